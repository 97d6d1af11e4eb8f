"""What process containers use, read from their processes, since most of them have no cgroup."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterable

import psutil

from berth_agent.runtime import Usage


def measure(mains: Iterable[int]) -> dict[int, Usage]:
    """By the id of each container's main process. One that has just ended is left out. It blocks."""
    parents: dict[int, int] = {}
    children: defaultdict[int, list[psutil.Process]] = defaultdict(list)
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            parents[process.pid] = parent = process.ppid()
            children[parent].append(process)
    usage = {}
    for main in mains:
        with contextlib.suppress(KeyError, psutil.Error):
            # All of a container descends from its shim. The time of the dead is with whoever reaped them.
            times = psutil.Process(shim := parents[main]).cpu_times()
            seconds, memory, left = times.children_user + times.children_system, 0, children.pop(shim, [])
            while left:
                left += children.pop((process := left.pop()).pid, [])
                with contextlib.suppress(psutil.Error):
                    seconds += sum(process.cpu_times()[:4])
                    memory += _memory(process)
            usage[main] = Usage(seconds, memory)
    return usage


def _memory(process: psutil.Process) -> int:
    """Pages that processes share are split between them, where the system tells."""
    try:
        return int(process.memory_full_info().pss)
    except (psutil.AccessDenied, AttributeError):
        return int(process.memory_info().rss)
