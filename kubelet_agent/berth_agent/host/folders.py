"""Makes and deletes folders under the storage roots, and nowhere else.

Below a root no path is ever given to the kernel: each step opens one name in a folder that is already
open, and follows no link. So a link that is swapped in meanwhile leads nowhere either.
"""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from berth_agent.host.squashing import as_owner

# The mode of a new volume, since pods run as any user.
OPEN_TO_ALL = 0o777
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_CLOEXEC
# Opens a file or folder without read access. Only Linux has O_PATH.
_HANDLE = getattr(os, "O_PATH", os.O_RDONLY | os.O_NONBLOCK) | os.O_NOFOLLOW


class Refused(Exception):
    """An operation on files was refused or failed, and changed nothing. The message says why."""


def printable(message: object) -> str:
    """Make an error fit for an Event or a status, which take only UTF-8. File names may be any bytes."""
    return str(message)[:1000].encode(errors="replace").decode()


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
    """Create the folder, whose parent must exist. Safe to repeat."""
    with _opened(place.root, place.names[:-1]) as parent:
        with contextlib.suppress(FileExistsError):
            os.mkdir(place.names[-1], dir_fd=parent)
        with _closing(enter(parent, place.names[-1])) as folder:
            if mode:
                os.fchmod(folder, mode)


def delete(place: Place, *, keep_folder: bool = False) -> None:
    """Delete the folder and its contents. Safe to repeat.

    Raises Refused, with nothing deleted, if the path has a symbolic link or the tree has a mount point.
    """
    # A root that is missing may be a disk that isn't mounted, so that is no proof that the data is gone.
    os.stat(place.root)
    with contextlib.ExitStack() as stack:
        try:
            parent = stack.enter_context(_opened(place.root, place.names[:-1]))
            folder = stack.enter_context(_closing(enter(parent, place.names[-1], unlock=True)))
        except FileNotFoundError:
            return
        _walk(folder, lambda *_: None)
        _walk(folder, _unlink, deleting=True)
        if not keep_folder:
            as_owner(parent, partial(os.rmdir, place.names[-1], dir_fd=parent))


@contextlib.contextmanager
def reached(place: Place) -> Iterator[int]:
    """Open the file or folder without following links. Missing folders are made with the root's mode."""
    found = os.open(place.root, _HANDLE)
    try:
        mode = stat.S_IMODE(os.fstat(found).st_mode)
        for name in place.names:
            with _closing(os.dup(found)) as parent:
                if not os.access(name, os.F_OK, dir_fd=parent, follow_symlinks=False):
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(name, dir_fd=parent)
                        with _closing(os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=parent)) as made:
                            os.fchmod(made, mode)
                with _closing(os.open(name, _HANDLE, dir_fd=parent)) as entered:
                    os.dup2(entered, found, inheritable=False)
            if stat.S_ISLNK(os.fstat(found).st_mode):
                raise Refused("a symbolic link is in the way")
        yield found
    finally:
        os.close(found)


def give_to_group(path: Path, group: int, *, always: bool) -> None:
    """Apply an fsGroup to a tree. Unless `always`, skip a tree whose top has it already (OnRootMismatch)."""
    for_folders = stat.S_ISGID | 0o770

    # As with the kubelet, a file that the server lets nobody here change stays as it is.
    tolerated = (FileNotFoundError, PermissionError) if os.geteuid() == 0 else (FileNotFoundError,)

    def give(descriptor: int, bits: int) -> None:
        mode = stat.S_IMODE(os.fstat(descriptor).st_mode)

        def change() -> None:
            os.fchown(descriptor, -1, group)
            os.fchmod(descriptor, mode | bits)
            # For a user outside the group, the server drops the setgid bit with no error.
            if bits & ~os.fstat(descriptor).st_mode and os.geteuid() == 0:
                raise PermissionError

        with contextlib.suppress(*tolerated):
            as_owner(descriptor, change, group)

    def visit(folder: int, others: list[str]) -> None:
        for name in others:
            with contextlib.suppress(*tolerated), _closing(_handle(folder, name)) as handle:
                if stat.S_ISREG(os.fstat(handle).st_mode):
                    with _closing(_reopen(handle, os.O_RDONLY | os.O_NONBLOCK)) as file:
                        give(file, 0o660)
        # Change the top last: OnRootMismatch takes it as proof that the whole tree is done.
        if not os.path.samestat(os.fstat(folder), before):
            give(folder, for_folders)

    with _opened(path, ()) as top:
        before = os.fstat(top)
        if always or before.st_gid != group or before.st_mode & for_folders != for_folders:
            _walk(top, visit)
            give(top, for_folders)


@contextlib.contextmanager
def _closing(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _opened(root: Path, names: Sequence[str]) -> Iterator[int]:
    with _closing(os.open(root, _HANDLE & ~os.O_NOFOLLOW | os.O_DIRECTORY)) as handle:
        folder = _reopen(handle, _FOLDER)
    try:
        for name in names:
            folder = _move(folder, name)
        yield folder
    finally:
        os.close(folder)


def enter(parent: int, name: str, unlock: bool = False) -> int:
    """Open a folder that is no link and no mount. With `unlock`, also one that a pod has locked."""
    with _closing(_handle(parent, name)) as handle:
        if not stat.S_ISDIR(mode := os.fstat(handle).st_mode):
            raise Refused(f'"{name}" is {"a symbolic link" if stat.S_ISLNK(mode) else "not a folder"}')
        if _mount_of(handle) != _mount_of(parent):
            raise Refused(f'"{name}" is a mount point')
        enter_it = partial(as_owner, handle, partial(os.open, ".", _FOLDER, dir_fd=handle))
        try:
            return enter_it()
        except PermissionError:
            if not unlock:
                raise
        as_owner(handle, partial(os.chmod, f"/proc/self/fd/{handle}", stat.S_IRWXU))
        return enter_it()


def _handle(folder: int, name: str) -> int:
    return as_owner(folder, partial(os.open, name, _HANDLE, dir_fd=folder))


def _reopen(handle: int, flags: int) -> int:
    return as_owner(handle, partial(os.open, f"/dev/fd/{handle}", flags))


def _move(folder: int, name: str, unlock: bool = False) -> int:
    """Enter a subfolder and close `folder`. On an error, `folder` stays open."""
    entered = enter(folder, name, unlock)
    os.close(folder)
    return entered


def _mount_of(folder: int) -> tuple[int, bytes]:
    """Identify an open folder's mount by device and mount id: a bind mount shares its source's device."""
    number = b""
    with contextlib.suppress(FileNotFoundError), open(f"/proc/self/fdinfo/{folder}", "rb") as facts:
        number = next((line for line in facts if line.startswith(b"mnt_id:")), b"")
    return os.fstat(folder).st_dev, number


def _walk(top: int, visit: Callable[[int, list[str]], None], deleting: bool = False) -> None:
    """Visit every folder, with the names of its files. One is open at a time, so depth is no obstacle."""
    folder = os.dup(top)
    try:
        trail = [("", os.fstat(folder), _subfolders(folder, visit))]
        while True:
            name, _, left = trail[-1]
            if left:
                name = left.pop()
                folder = _move(folder, name, unlock=True)
                trail.append((name, os.fstat(folder), _subfolders(folder, visit)))
                continue
            trail.pop()
            if not trail:
                return
            folder = _move(folder, "..")
            if not os.path.samestat(os.fstat(folder), trail[-1][1]):
                raise Refused(f'"{name}" was moved meanwhile')
            if deleting:
                as_owner(folder, partial(os.rmdir, name, dir_fd=folder))
    finally:
        os.close(folder)


def _subfolders(folder: int, visit: Callable[[int, list[str]], None]) -> list[str]:
    def listing() -> dict[str, bool]:
        with os.scandir(folder) as entries:
            return {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}

    found = as_owner(folder, listing)
    visit(folder, [name for name, is_folder in found.items() if not is_folder])
    return [name for name, is_folder in found.items() if is_folder]


def _unlink(folder: int, names: list[str]) -> None:
    # Package caches leave folders that even their owner may not write to.
    if not (mode := os.fstat(folder).st_mode) & stat.S_IWUSR:
        as_owner(folder, partial(os.fchmod, folder, mode | stat.S_IWUSR))
    for name in names:
        with contextlib.suppress(FileNotFoundError):
            as_owner(folder, partial(os.unlink, name, dir_fd=folder))
