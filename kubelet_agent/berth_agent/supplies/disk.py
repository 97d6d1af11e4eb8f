"""A pod's volumes on the node. All of this may block, and is safe to repeat.

A pod's folder has `pod`, for the next agent, `volumes/NAME`, and for each subPath `CONTAINER-INDEX` in
`subpaths` or `copies`.
"""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import shutil
import stat
from collections.abc import Callable, Sequence
from pathlib import Path

from berth import files
from berth_agent import state
from berth_agent.storage import folders, mounts, nfs
from berth_agent.storage.folders import Place, Refused
from berth_agent.storage.provisioner import OPEN_TO_ALL
from berth_agent.supplies import projection
from berth_agent.supplies.plans import Files, NodePath, Plan, Remote, Scratch

# In the node's state folder. Only the agent's user may enter it, which is what keeps Secrets private.
FOLDER = "supplies"
POD, VOLUMES, SUBPATHS, COPIES = "pod", "volumes", "subpaths", "copies"

_TYPES: dict[str, tuple[Callable[[int], bool], str]] = {
    "Directory": (stat.S_ISDIR, "a directory"),
    "File": (stat.S_ISREG, "a file"),
    "Socket": (stat.S_ISSOCK, "a socket"),
    "CharDevice": (stat.S_ISCHR, "a character device"),
    "BlockDevice": (stat.S_ISBLK, "a block device"),
}

log = logging.getLogger(__name__)


def make_home(home: Path, pod: bytes) -> None:
    home.parent.mkdir(mode=0o700, exist_ok=True)
    (home / VOLUMES).mkdir(parents=True, exist_ok=True)
    files.write(home / POD, pod, durable=False)


def provide(plan: Plan, at: Path, roots: Sequence[Path], group: int | None, always: bool) -> Path:
    """Returns the volume's path, which has no link in it. Raises Refused or OSError.

    It is given to the fsGroup `group`: `always`, or else only if its top folder isn't yet.
    """
    if isinstance(plan, NodePath):
        at = _node_path(plan, roots)
    elif isinstance(plan, Remote):
        nfs.mount(plan.export, at)
    elif isinstance(plan, Files):
        folders.make(Place(at.parent, (at.name,)), 0o755)
        projection.write(at, plan.by_path, group)
    else:
        _scratch(plan, at)
    shared = isinstance(plan, Scratch) or (
        not isinstance(plan, Files) and plan.managed and not plan.read_only
    )
    if group is not None and shared:
        folders.give_to_group(at, group, always=always and not isinstance(plan, Scratch))
    return at.resolve()


def _scratch(plan: Scratch, at: Path) -> None:
    if not at.exists() or not any(at.iterdir()):
        if at.resolve() in mounts.under(at.parent):
            return
        folders.make(Place(at.parent, (at.name,)), OPEN_TO_ALL)
        if plan.in_memory:
            size = f",size={plan.size}" if plan.size > 0 else ""
            try:
                mounts.run("mount", "-t", "tmpfs", "-o", f"mode=0777,nosuid,nodev{size}", "tmpfs", str(at))
            except (Refused, OSError):
                _warn_once("this agent may not mount a tmpfs, so an emptyDir of medium Memory is on disk")


@functools.cache
def _warn_once(message: str) -> None:
    log.warning(message)


def _node_path(plan: NodePath, roots: Sequence[Path]) -> Path:
    path = Path("/", plan.path)
    if "\0" in plan.path:
        raise Refused(f"{plan.path!r} is not a path")
    real = Path(os.path.realpath(path))
    try:
        place = folders.locate(str(path), roots)
    except Refused:
        # Elsewhere, links are the operator's.
        pass
    else:
        if real != place.root.resolve().joinpath(*place.names):
            raise Refused(f"{path} leads through a symbolic link under the storage root {place.root}")
    if not real.exists():
        # With no type, container runtimes make a folder.
        if plan.type in ("", "DirectoryOrCreate"):
            real.mkdir(0o755, parents=True, exist_ok=True)
        elif plan.type == "FileOrCreate":
            real.touch(0o644)
        else:
            raise Refused(f"{path} does not exist")
    if plan.type:
        is_right, wanted = _TYPES[plan.type.removesuffix("OrCreate")]
        if not is_right(real.stat().st_mode):
            raise Refused(f"{path} is not {wanted}")
    return real


def descend(volume: Path, sub_path: str, pin: Path | None) -> Path:
    """A subPath's place, made if need be. Links are followed only as far as they stay in the volume.

    A container that runs meanwhile could swap a link in. A `pin` is where to mount the place out of its
    reach. Raises Refused or OSError; neither tells the path, which may have come from a Secret.
    """
    real = _within(volume, sub_path)
    with folders.reached(Place(volume, real.relative_to(volume).parts)) as found:
        if pin is None:
            return real
        pin.parent.mkdir(exist_ok=True)
        _remove(pin, mounts.under(pin.parent))
        pin.mkdir() if stat.S_ISDIR(os.fstat(found).st_mode) else pin.touch()
        mounts.run("mount", "--no-canonicalize", "--bind", f"/proc/{os.getpid()}/fd/{found}", str(pin))
        return pin


def copy_out(volume: Path, sub_path: str, at: Path) -> Path:
    """`descend` for a volume made of objects, whose next update deletes the files that it has now."""
    real = _within(volume, sub_path)
    at.parent.mkdir(exist_ok=True)
    state.discard(at) if at.is_dir() else at.unlink(missing_ok=True)
    # Hard links keep the mode and group, and an update never writes to an old file.
    if real.is_file():
        os.link(real, at)
    elif real.is_dir():
        try:
            shutil.copytree(real, at, symlinks=True, copy_function=os.link)
        except shutil.Error as error:
            raise Refused("its files cannot be copied") from error
    else:
        # Not in the volume, where it would hide a key of that name that comes later.
        folders.make(Place(at.parent, (at.name,)), 0o755)
    return at


def _within(volume: Path, sub_path: str) -> Path:
    if sub_path.startswith("/") or ".." in sub_path.split("/") or "\0" in sub_path:
        raise Refused("it must be a relative path without '..'")
    real = Path(os.path.realpath(volume / sub_path))
    if not real.is_relative_to(volume):
        raise Refused("a symbolic link leads out of the volume")
    return real


def unmount(home: Path) -> None:
    """Take away the mounts that were made for a pod, and no others."""
    for point in mounts.under(home):
        if point.parent.name in (VOLUMES, SUBPATHS) and point.parent.parent == home.resolve():
            try:
                mounts.detach(point)
            except (Refused, OSError) as error:
                log.warning("cannot unmount %s: %s", point, error)


def clear(home: Path) -> None:
    if not home.is_symlink():
        unmount(home)
        # One by one, so that a volume which has to stay keeps no Secret on the disk.
        for volume in (home / COPIES, *(home / VOLUMES).glob("*")):
            state.discard(volume)
    state.discard(home)


def _remove(pin: Path, mounted: Sequence[Path]) -> None:
    for _ in range(mounted.count(pin)):
        mounts.detach(pin)
    with contextlib.suppress(FileNotFoundError):
        pin.rmdir() if pin.is_dir() else pin.unlink()
