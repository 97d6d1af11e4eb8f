"""Finds a machine short of memory, disk or process ids, reports that as its node's conditions, and acts."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from berth import AsyncClient, Conflict, Invalid, NotFound, api
from berth.machinery import objects, quantity
from berth_agent.host import disk_usage
from berth_agent.host.disk_usage import Disk
from berth_agent.node.eviction import DISK_THRESHOLDS, Shortage, disk_shortage
from berth_agent.node.eviction_manager import EvictionManager

THRESHOLD_ANNOTATION = "berth.dev/min-available-memory"
_MEMORY_THRESHOLD = 100 << 20
_CHECK_SECONDS = 5
# As the kubelet does, so that a node near a threshold doesn't flap.
_HOLD_SECONDS = 300
# The reason with and without the pressure.
_REASONS = {
    "MemoryPressure": ("KubeletHasInsufficientMemory", "KubeletHasSufficientMemory"),
    "DiskPressure": ("KubeletHasDiskPressure", "KubeletHasNoDiskPressure"),
    "PIDPressure": ("KubeletHasInsufficientPID", "KubeletHasSufficientPID"),
}

log = logging.getLogger(__name__)


class Headroom(NamedTuple):
    memory_bytes: int
    # The free share, from 0 to 1.
    pids: float
    disks: Sequence[Disk]


def shortages(left: Headroom, memory: int = _MEMORY_THRESHOLD) -> set[str]:
    """By the kubelet's default thresholds. It has none for process ids."""
    short = {
        "MemoryPressure": left.memory_bytes < memory,
        "DiskPressure": any(disk_shortage(disk, each) for disk in left.disks for each in DISK_THRESHOLDS),
        "PIDPressure": left.pids < 0.05,
    }
    return {name for name, holds in short.items() if holds}


def is_reported_shortage(condition: api.NodeCondition) -> bool:
    return condition.type in _REASONS and condition.reason == _REASONS[condition.type][0]


def measure(folders: Iterable[Path]) -> Headroom:
    pids, disks = 1.0, []
    with contextlib.suppress(OSError):
        # Threads take ids too, and this file counts them.
        threads = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
        pids = 1 - threads / int(Path("/proc/sys/kernel/pid_max").read_text())
    for folder in folders:
        with contextlib.suppress(OSError):
            disks.append(disk_usage.disk(folder))
    return Headroom(psutil.virtual_memory().available, pids, disks)


def holding(last_short: dict[str, float], now: float) -> set[str]:
    return {name for name, seen in last_short.items() if now - seen < _HOLD_SECONDS}


def with_conditions(node: api.Node, last_short: dict[str, float], now: float) -> api.Node:
    """The node as it should be, given when each shortage was last seen."""
    changed: api.Node = objects.copy(node)
    for name, (short, ample) in _REASONS.items():
        holds = name in holding(last_short, now)
        objects.set_condition(changed, name, str(holds), now, short if holds else ample)
    return changed


def memory_threshold(node: api.Node) -> int:
    """In bytes. A wrong annotation is logged, and counts as none."""
    text = node.metadata.annotations.get(THRESHOLD_ANNOTATION)
    if text is not None:
        with contextlib.suppress(Invalid):
            if (count := quantity.amount("memory", text)) >= 0:
                return count
        log.warning("ignoring the annotation %s: %r is not an amount of memory", THRESHOLD_ANNOTATION, text)
    return _MEMORY_THRESHOLD


class Monitor:
    """Watches one real node. Its checks and evictions go on while the cluster can't be reached."""

    def __init__(
        self,
        client: AsyncClient,
        node: api.Node,
        folders: Callable[[], Sequence[Path]],
        manager: EvictionManager,
    ) -> None:
        """`folders` are on the disks to watch."""
        self._client, self._node, self._folders, self._manager = client, node, folders, manager
        self._threshold = _MEMORY_THRESHOLD
        self._last_short: dict[str, float] = {}
        self._checked = asyncio.Event()
        self._reset = asyncio.Event()

    @property
    def pressures(self) -> set[str]:
        return holding(self._last_short, time.time())

    def update(self, node: api.Node) -> None:
        before, self._node = self._node.metadata.annotations, node
        if node.metadata.annotations.get(THRESHOLD_ANNOTATION) != before.get(THRESHOLD_ANNOTATION):
            self._threshold = memory_threshold(node)
            # Pressure that was found under the old threshold does not count.
            self._last_short.pop("MemoryPressure", None)
            # Check at once, so that Admit uses the new threshold for the next pod.
            self._check()
            self._reset.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._report())
            # A task of its own: measuring pods' files can take long, and memory checks must not wait.
            tasks.create_task(self._watch_disks())
            while True:
                self._reset.clear()
                memory = Shortage("memory", self._threshold, self._check().memory_bytes)
                if not (memory.available < memory.threshold and await self._manager.reclaim_memory(memory)):
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._reset.wait(), _CHECK_SECONDS)

    async def _watch_disks(self) -> None:
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            with contextlib.suppress(OSError):
                for folder in {each.stat().st_dev: each for each in self._folders()}.values():
                    for resource in DISK_THRESHOLDS:
                        if disk_shortage(disk_usage.disk(folder), resource):
                            # Record DiskPressure first, so that it shows even if space is freed at once.
                            self._check()
                            await self._manager.reclaim_disk(folder, resource)

    def _check(self) -> Headroom:
        left = measure(self._folders())
        self._last_short |= dict.fromkeys(shortages(left, self._threshold), time.time())
        self._checked.set()
        return left

    async def _report(self) -> None:
        while await self._checked.wait():
            self._checked.clear()
            if with_conditions(self._node, self._last_short, time.time()) == self._node:
                continue
            with contextlib.suppress(Conflict, NotFound):
                node = await self._client.get("node", self._node.metadata.name)
                if (changed := with_conditions(node, self._last_short, time.time())) != node:
                    await self._client.update_status(changed)
