"""How full a disk is, and how much of it a folder takes."""

import asyncio
import contextlib
import os
import stat
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from berth_agent.host import folders

# All walks share one thread, this many entries at a time, so a huge tree does not delay the others.
_SLICE = 1000
_THREAD = ThreadPoolExecutor(1, "disk-usage")
# The kubelet's names for what a disk can run out of.
BYTES, INODES = "ephemeral-storage", "inodes"


class Space(NamedTuple):
    available: int
    # 0 for the inodes of a file system that makes them as needed.
    capacity: int


class Disk(NamedTuple):
    device: int
    # By BYTES and INODES.
    space: dict[str, Space]

    @property
    def percent_used(self) -> float:
        """Of the bytes or the inodes, whichever is fuller."""
        shares = (1 - available / capacity for available, capacity in self.space.values() if capacity)
        return 100 * max(shares, default=0)


class DiskUsage(NamedTuple):
    """One part of what a pod has written."""

    device: int = 0
    bytes: int = 0
    inodes: int = 0
    # The container or emptyDir that it counts against. Both are empty if it counts only against the pod.
    container: str = ""
    volume: str = ""

    def of(self, resource: str) -> int:
        return self.inodes if resource == INODES else self.bytes


def disk(folder: Path) -> Disk:
    facts = os.statvfs(folder)
    size = Space(facts.f_bavail * facts.f_frsize, facts.f_blocks * facts.f_frsize)
    return Disk(folder.stat().st_dev, {BYTES: size, INODES: Space(facts.f_favail, facts.f_files)})


async def measure(folder: Path, *, container: str = "", volume: str = "") -> DiskUsage:
    """Measure a folder as `du` does. It follows no link, enters no mount, and skips what it cannot read."""
    walk, used = _walk(folder), DiskUsage()
    try:
        while so_far := await asyncio.wrap_future(_THREAD.submit(next, walk, None)):
            used = so_far
    finally:
        _THREAD.submit(walk.close)
    return used._replace(container=container, volume=volume)


def _walk(top: Path) -> Generator[DiskUsage, None, None]:
    """Yields the sum so far after each slice, and at the end."""
    device = size = inodes = 0
    linked: set[int] = set()
    for count, facts in enumerate(_entries(top), 1):
        device = device or facts.st_dev
        if facts.st_ino not in linked:
            size, inodes = size + facts.st_blocks * 512, inodes + 1
            if facts.st_nlink > 1 and not stat.S_ISDIR(facts.st_mode):
                linked.add(facts.st_ino)
        if not count % _SLICE:
            yield DiskUsage(device, size, inodes)
    yield DiskUsage(device, size, inodes)


class _Level(NamedTuple):
    name: str
    facts: os.stat_result
    unvisited: list[str]


def _entries(top: Path) -> Iterator[os.stat_result]:
    """Stat each entry of a tree that may change meanwhile. One folder is open at a time, at any depth."""
    with contextlib.ExitStack() as stack, contextlib.suppress(OSError):
        stack.callback(os.close, root := os.open(top, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW))
        stack.callback(os.close, here := os.dup(root))
        trail = [_Level("", os.fstat(here), [])]
        yield from _list(here, trail[-1])
        while trail[-1].unvisited or len(trail) > 1:
            if not trail[-1].unvisited:
                trail.pop()
                _go_back(here, root, trail)
            elif _go(here, name := trail[-1].unvisited.pop()):
                trail.append(_Level(name, os.fstat(here), []))
                yield from _list(here, trail[-1])


def _list(folder: int, level: _Level) -> Iterator[os.stat_result]:
    """Stat the folder and its files, and add its subfolders to `level.unvisited`."""
    yield level.facts
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                if entry.is_dir(follow_symlinks=False):
                    level.unvisited.append(entry.name)
                elif (facts := entry.stat(follow_symlinks=False)).st_dev == level.facts.st_dev:
                    yield facts


def _go(here: int, name: str) -> bool:
    """Point the descriptor `here` at one of its subfolders. Returns False if that cannot be entered."""
    try:
        entered = folders.enter(here, name)
    except (OSError, folders.Refused):
        return False
    os.dup2(entered, here, inheritable=False)
    os.close(entered)
    return True


def _go_back(here: int, root: int, trail: list[_Level]) -> None:
    """Point `here` at the trail's last folder. If that was moved, cut the trail to what still exists."""
    if _go(here, "..") and os.path.samestat(os.fstat(here), trail[-1].facts):
        return
    os.dup2(root, here, inheritable=False)
    for depth in range(1, len(trail)):
        if not _go(here, trail[depth].name):
            del trail[depth:]
            return
