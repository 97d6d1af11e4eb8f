"""Makes and deletes folders under the storage roots, and nowhere else.

Below a root no path is ever given to the kernel: each step opens one name in a folder that is already
open, and follows no link. So a link that is swapped in meanwhile leads nowhere either.
"""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_CLOEXEC


class Refused(Exception):
    """Nothing was done. Its text says why."""


class Place(NamedTuple):
    """A folder below a root. The root is the operator's choice, and may itself be reached by links."""

    root: Path
    names: tuple[str, ...]

    def __str__(self) -> str:
        return str(self.root.joinpath(*self.names))


def locate(path: str, roots: Sequence[Path]) -> Place:
    """Raises Refused unless the path lies under a root, and neither is one nor holds one."""
    wanted = Path(path)
    if not wanted.is_absolute() or ".." in wanted.parts or "\0" in path:
        raise Refused(f"{path} is not a plain absolute path")
    spellings = [spelling for root in roots for spelling in (root, root.resolve())]
    holders = [root for root in spellings if wanted.is_relative_to(root)]
    if not holders:
        listed = ", ".join(map(str, roots)) or "it has none"
        raise Refused(f"{path} is not under a storage root of its node ({listed})")
    root = max(holders, key=lambda each: len(each.parts))
    place = Place(root, wanted.relative_to(root).parts)
    if any(each.is_relative_to(root.resolve().joinpath(*place.names)) for each in spellings):
        raise Refused(f"{path} is a storage root, or holds one")
    return place


def make(place: Place, mode: int) -> None:
    """Safe to repeat. The folder above must exist."""
    with _opened(place.root, place.names[:-1]) as parent:
        with contextlib.suppress(FileExistsError):
            os.mkdir(place.names[-1], dir_fd=parent)
        with _closing(_enter(parent, place.names[-1])) as folder:
            if mode:
                os.fchmod(folder, mode)


def delete(place: Place, *, keep_folder: bool = False) -> None:
    """Safe to repeat. Raises Refused, with nothing deleted, for a link on the way or a mount anywhere."""
    # A root that is missing may be a disk that isn't mounted, so that is no proof that the data is gone.
    os.stat(place.root)
    with contextlib.ExitStack() as stack:
        try:
            parent = stack.enter_context(_opened(place.root, place.names[:-1]))
            folder = stack.enter_context(_closing(_enter(parent, place.names[-1])))
        except FileNotFoundError:
            return
        _walk(folder, deleting=False)
        _walk(folder, deleting=True)
        if not keep_folder:
            os.rmdir(place.names[-1], dir_fd=parent)


@contextlib.contextmanager
def _closing(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _opened(root: Path, names: Sequence[str]) -> Iterator[int]:
    folder = os.open(root, _FOLDER)
    try:
        for name in names:
            folder = _move(folder, name)
        yield folder
    finally:
        os.close(folder)


def _enter(parent: int, name: str) -> int:
    try:
        folder = os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=parent)
    except OSError as error:
        if error.errno not in (errno.ELOOP, errno.ENOTDIR):
            raise
        is_link = stat.S_ISLNK(os.lstat(name, dir_fd=parent).st_mode)
        raise Refused(f'"{name}" is {"a symbolic link" if is_link else "not a folder"}') from error
    if _mount_of(folder) != _mount_of(parent):
        os.close(folder)
        raise Refused(f'"{name}" is a mount point')
    return folder


def _move(folder: int, name: str) -> int:
    """Open the one, and only then close the other."""
    entered = _enter(folder, name)
    os.close(folder)
    return entered


def _mount_of(folder: int) -> tuple[int, bytes]:
    """A bind mount has its source's device, so Linux is asked for the mount's own number too."""
    number = b""
    with contextlib.suppress(FileNotFoundError), open(f"/proc/self/fdinfo/{folder}", "rb") as facts:
        number = next((line for line in facts if line.startswith(b"mnt_id:")), b"")
    return os.fstat(folder).st_dev, number


def _walk(top: int, deleting: bool) -> None:
    """Enter every folder below `top`. Only one is open at a time, so that depth is no obstacle."""
    folder = os.dup(top)
    try:
        trail = [("", os.fstat(folder), _subfolders(folder, deleting))]
        while True:
            name, _, left = trail[-1]
            if left:
                name = left.pop()
                folder = _move(folder, name)
                trail.append((name, os.fstat(folder), _subfolders(folder, deleting)))
                continue
            trail.pop()
            if not trail:
                return
            folder = _move(folder, "..")
            if not os.path.samestat(os.fstat(folder), trail[-1][1]):
                raise Refused(f'"{name}" was moved meanwhile')
            if deleting:
                os.rmdir(name, dir_fd=folder)
    finally:
        os.close(folder)


def _subfolders(folder: int, deleting: bool) -> list[str]:
    """When deleting, this unlinks all else in the folder."""
    with os.scandir(folder) as entries:
        found = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
    if deleting:
        # Package caches leave folders that even their owner may not write to.
        if not (mode := os.fstat(folder).st_mode) & stat.S_IWUSR:
            os.fchmod(folder, mode | stat.S_IWUSR)
        for name in (name for name, is_folder in found.items() if not is_folder):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(name, dir_fd=folder)
    return [name for name, is_folder in found.items() if is_folder]
