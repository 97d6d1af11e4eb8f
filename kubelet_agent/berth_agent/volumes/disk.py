"""A pod's volumes on the node. All of this may block, and is safe to repeat.

A pod's folder has `pod`, for the next agent, `volumes/NAME`, and for each subPath `CONTAINER-INDEX` in
`subpaths` or `copies`. A second folder, in memory, has the `volumes` and `copies` that hold Secrets.
"""

import contextlib
import logging
import os
import shutil
import stat
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError

from berth import api
from berth.util import files
from berth_agent.host import folders, mounts, state
from berth_agent.host.folders import OPEN_TO_ALL, Place, Refused
from berth_agent.volumes import memory, projection
from berth_agent.volumes.plans import EmptyDir, Files, HostPath, NfsMount, Plan, is_files
from berth_agent.volumes.provisioning import nfs

# In the node's state folder. Only the agent's user may enter it.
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


class PodDirs(NamedTuple):
    """A pod's folder on disk, and where its folder in memory goes."""

    on_disk: Path
    # The node's folder in memory, from `memory.find`.
    node_memory: Path | None

    def make(self) -> None:
        self.on_disk.parent.mkdir(mode=0o700, exist_ok=True)
        (self.on_disk / VOLUMES).mkdir(parents=True, exist_ok=True)

    def place(self, name: str, plan: Plan) -> Path:
        """Where to `provide` a volume. Raises Refused or OSError."""
        self.make()
        at = self.on_disk / VOLUMES / state.file_name(name)
        if isinstance(plan, EmptyDir) and plan.in_memory:
            in_memory = not _mount_tmpfs(at, plan.size)
        else:
            in_memory = isinstance(plan, Files) and plan.has_secrets
        # Format 1 of the state folder has these on disk, and a container may still be using one there.
        if in_memory and not at.exists():
            memory.make_top(self.node_memory)
            assert self.node_memory
            at = self.node_memory / self.on_disk.name / VOLUMES / at.name
            at.parent.mkdir(parents=True, exist_ok=True)
        return at

    def places(self, name: str) -> list[Path]:
        """All that `place` may have given for a volume."""
        homes = [self.on_disk, *([self.node_memory / self.on_disk.name] if self.node_memory else [])]
        return [home / VOLUMES / state.file_name(name) for home in homes]

    def read_pod(self) -> api.Pod | None:
        with contextlib.suppress(OSError, DecodeError):
            # The file is not synced, so a power cut can leave it empty.
            if data := (self.on_disk / POD).read_bytes():
                return api.Pod.FromString(data)
        return None

    def write_pod(self, pod: api.Pod) -> None:
        self.make()
        files.write(self.on_disk / POD, pod.SerializeToString(), durable=False)

    def forget_files(self) -> None:
        """Delete the ConfigMap, Secret and downward API volumes on disk. No container may be running."""
        for volume in filter(is_files, (self.read_pod() or api.Pod()).spec.volumes):
            state.discard(self.on_disk / VOLUMES / state.file_name(volume.name))
        state.discard(self.on_disk / COPIES)

    def shut_down(self) -> None:
        """Unmount the volumes and drop those in memory or made from API objects, as a reboot would."""
        unmount(self.on_disk)
        self.forget_files()
        if self.node_memory and memory.is_ours(self.node_memory):
            state.discard(self.node_memory / self.on_disk.name)

    def clear(self) -> None:
        if not self.on_disk.is_symlink():
            self.shut_down()
            # Delete volumes one by one, so that one with someone else's mount in it does not keep the others.
            for volume in [*(self.on_disk / VOLUMES).glob("*")]:
                state.discard(volume)
        state.discard(self.on_disk)


def provide(plan: Plan, at: Path, roots: Sequence[Path], group: int | None, always: bool) -> Path:
    """Returns the volume's path, which has no link in it. Raises Refused or OSError.

    It is given to the fsGroup `group`: `always`, or else only if its top folder isn't yet.
    """
    if isinstance(plan, HostPath):
        at = _host_path(plan, roots)
    elif isinstance(plan, NfsMount):
        nfs.mount(plan.export, at)
    elif isinstance(plan, Files):
        folders.make(Place(at.parent, (at.name,)), 0o755)
        projection.write(at, plan.by_path, group)
    elif not at.exists() or not (at.is_mount() or any(at.iterdir())):
        folders.make(Place(at.parent, (at.name,)), OPEN_TO_ALL)
    if group is not None and isinstance(plan, EmptyDir):
        folders.give_to_group(at, group, always=False)
    elif group is not None and isinstance(plan, HostPath | NfsMount) and plan.managed and not plan.read_only:
        folders.give_to_group(at, group, always=always)
    return at.resolve()


def _mount_tmpfs(at: Path, size: int) -> bool:
    """Mount a tmpfs at `at` if possible, and return whether one is there.

    That needs root. Only with its own tmpfs does the kernel hold the volume to its size.
    """
    if at.resolve() in mounts.under(at.parent):
        return True
    if os.geteuid() or (at.exists() and any(at.iterdir())):
        return False
    at.mkdir(exist_ok=True)
    options = "mode=0777,nosuid,nodev" + (f",size={size}" if size > 0 else "")
    try:
        mounts.run("mount", "-t", "tmpfs", "-o", options, "tmpfs", str(at))
    except (Refused, OSError):
        at.rmdir()
        return False
    return True


def _host_path(plan: HostPath, roots: Sequence[Path]) -> Path:
    path = Path("/", plan.path)
    if "\0" in plan.path:
        raise Refused(f"{plan.path!r} is not a path")
    real = Path(os.path.realpath(path))
    try:
        place = folders.locate(str(path), roots)
    except Refused:
        # Outside the storage roots, symbolic links are the operator's, and are followed.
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


def resolve_sub_path(volume: Path, sub_path: str, pin: Path | None) -> Path:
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


def copy_sub_path(volume: Path, sub_path: str, at: Path) -> Path:
    """Copy a subPath out of a ConfigMap, Secret or downward API volume, whose next update deletes it."""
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


def _remove(pin: Path, mounted: Sequence[Path]) -> None:
    for _ in range(mounted.count(pin)):
        mounts.detach(pin)
    with contextlib.suppress(FileNotFoundError):
        pin.rmdir() if pin.is_dir() else pin.unlink()
