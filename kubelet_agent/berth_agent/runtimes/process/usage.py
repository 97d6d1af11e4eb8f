"""What process containers use, read from their processes, since most of them have no cgroup. It blocks."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterable

import psutil

from berth_agent.runtime import Usage

# What the kernel could not take back from a cgroup at its limit: not the pages of programs and mapped files.
# The first are quick to read, but count a page in full for each process that shares it.
_ROUGH = "status", (b"RssAnon:", b"RssShmem:", b"VmSwap:")
_EXACT = "smaps_rollup", (b"Pss_Anon:", b"Pss_Shmem:", b"SwapPss:")


class ProcessTree:
    """The machine's process tree. It reads only new processes, so it is cheap to refresh often."""

    def __init__(self) -> None:
        self.parents: dict[int, int] = {}
        self._children: defaultdict[int, list[int]] = defaultdict(list)
        self.refresh()

    def refresh(self) -> None:
        pids, known = {*psutil.pids()}, self.parents
        self.parents, self._children = {}, defaultdict(list)
        for pid in pids:
            with contextlib.suppress(psutil.Error):
                # An orphan has a new parent.
                is_current = pid in known and (known[pid] in pids or not known[pid])
                self.parents[pid] = parent = known[pid] if is_current else psutil.Process(pid).ppid()
                self._children[parent].append(pid)

    def below(self, roots: Iterable[int]) -> set[int]:
        found: set[int] = set()
        left = [*roots]
        while left:
            new = {*self._children.get(left.pop(), ())} - found
            found |= new
            left += new
        return found


def measure(mains: Iterable[int]) -> dict[int, Usage]:
    """By the id of each container's main process. One that has just ended is left out."""
    tree, usage = ProcessTree(), {}
    for main in mains:
        with contextlib.suppress(KeyError, psutil.Error):
            # Every process of a container descends from its shim. The CPU time of one that has exited is
            # counted in the process that reaped it.
            times = psutil.Process(shim := tree.parents[main]).cpu_times()
            seconds, memory = times.children_user + times.children_system, 0
            for pid in tree.below([shim]):
                with contextlib.suppress(psutil.Error):
                    seconds += sum((process := psutil.Process(pid)).cpu_times()[:4])
                    memory += _memory(process)
            usage[main] = Usage(seconds, memory)
    return usage


def exceeds(tree: ProcessTree, shims: Collection[int], limit: int) -> bool:
    """Whether the processes below these shims hold more memory than the limit."""
    if sum(map(_held_roughly, tree.below(shims))) <= limit:
        return False
    first = {pid: _held(pid) for pid in tree.below(shims)}
    if sum(first.values()) <= limit:
        return False
    # A kill rests on a new tree, in case an id was reused, and on two readings: from vfork until exec, a
    # child shows all of its parent's memory.
    members = ProcessTree().below(shims)
    return sum(min(used, _held(pid)) for pid, used in first.items() if pid in members) > limit


def _held(pid: int) -> int:
    exact = _read(pid, *_EXACT)
    return _held_roughly(pid) if exact is None else exact


def _held_roughly(pid: int) -> int:
    if psutil.LINUX:
        return _read(pid, *_ROUGH) or 0
    with contextlib.suppress(psutil.Error):
        return int(psutil.Process(pid).memory_info().rss)
    return 0


def _read(pid: int, name: str, fields: tuple[bytes, ...]) -> int | None:
    """The sum of some fields of a file in /proc, in bytes. None unless it has them all."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/{name}", "rb") as file:
        found = [int(line.split()[1]) << 10 for line in file.read().split(b"\n") if line.startswith(fields)]
        if len(found) == len(fields):
            return sum(found)
    return None


def _memory(process: psutil.Process) -> int:
    """Pages that processes share are split between them, where the system tells."""
    try:
        return int(process.memory_full_info().pss)
    except (psutil.AccessDenied, AttributeError):
        return int(process.memory_info().rss)
