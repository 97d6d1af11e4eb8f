"""A node's folder in memory, for what must never reach a disk."""

import hashlib
import os
import stat
from pathlib import Path

import psutil

from berth_agent.host.folders import Refused

_IN_MEMORY = ("tmpfs", "ramfs")


def find(state: Path) -> Path | None:
    """The folder of the node with this state folder, which need not exist. None if there is no tmpfs.

    The folder above holds those of all this user's nodes.
    """
    types = {each.mountpoint: each.fstype for each in psutil.disk_partitions(all=True)}
    # Any pod could fill /dev/shm, but only root may write to /run.
    for top in ("/dev/shm",) if os.geteuid() else ("/run", "/dev/shm"):
        if types.get(top) in _IN_MEMORY:
            return Path(top, f"berth-{os.geteuid()}", hashlib.sha256(bytes(state.resolve())).hexdigest()[:16])
    return None


def make_top(folder: Path | None) -> Path:
    """Make and return the parent of the node's folder in memory. Raises Refused or OSError."""
    if folder is None:
        raise Refused("it has to be kept in memory, and the node has no tmpfs at /dev/shm")
    folder.parent.mkdir(mode=0o700, exist_ok=True)
    if not is_ours(folder):
        raise Refused(
            f"it has to be kept in memory, and {folder.parent} is open to another user: remove that"
        )
    return folder.parent


def is_ours(folder: Path) -> bool:
    """Whether only we can use the folder's parent. Any user could have made it in /dev/shm."""
    try:
        found = folder.parent.lstat()
    except FileNotFoundError:
        return False
    return found.st_uid == os.geteuid() and stat.S_ISDIR(found.st_mode) and not found.st_mode & 0o077
