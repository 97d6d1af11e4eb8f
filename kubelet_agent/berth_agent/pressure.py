"""Reports a machine that is short of memory, disk or process ids, as its node's conditions."""

from __future__ import annotations

import asyncio
import contextlib
import math
import os
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from berth import AsyncClient, Conflict, NotFound, api, objects

_CHECK_SECONDS = 5
# As the kubelet does, so that a node near a threshold doesn't flap.
_HOLD_SECONDS = 300
# The reason with and without the pressure.
_REASONS = {
    "MemoryPressure": ("KubeletHasInsufficientMemory", "KubeletHasSufficientMemory"),
    "DiskPressure": ("KubeletHasDiskPressure", "KubeletHasNoDiskPressure"),
    "PIDPressure": ("KubeletHasInsufficientPID", "KubeletHasSufficientPID"),
}


class Headroom(NamedTuple):
    memory_bytes: int
    # Free shares, from 0 to 1.
    disk: float
    inodes: float
    pids: float


def shortages(left: Headroom) -> set[str]:
    """By the kubelet's default thresholds. It has none for process ids."""
    short = {
        "MemoryPressure": left.memory_bytes < 100 << 20,
        "DiskPressure": left.disk < 0.10 or left.inodes < 0.05,
        "PIDPressure": left.pids < 0.05,
    }
    return {name for name, holds in short.items() if holds}


def is_reported_shortage(condition: api.NodeCondition) -> bool:
    return condition.type in _REASONS and condition.reason == _REASONS[condition.type][0]


def measure(folder: Path) -> Headroom:
    disk, pids = os.statvfs(folder), 1.0
    with contextlib.suppress(OSError):
        # Threads take ids too, and this file counts them.
        threads = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
        pids = 1 - threads / int(Path("/proc/sys/kernel/pid_max").read_text())
    return Headroom(
        psutil.virtual_memory().available,
        disk.f_bavail / disk.f_blocks if disk.f_blocks else 1,
        disk.f_favail / disk.f_files if disk.f_files else 1,
        pids,
    )


def with_conditions(node: api.Node, last_short: dict[str, float], now: float) -> api.Node:
    """The node as it should be, given when each shortage was last seen."""
    changed: api.Node = objects.copy(node)
    for name, (short, ample) in _REASONS.items():
        holds = now - last_short.get(name, -math.inf) < _HOLD_SECONDS
        objects.set_condition(changed, name, str(holds), now, short if holds else ample)
    return changed


async def report(client: AsyncClient, name: str, folder: Path) -> None:
    """Run until cancelled."""
    last_short: dict[str, float] = {}
    while True:
        last_short |= dict.fromkeys(shortages(measure(folder)), time.time())
        with contextlib.suppress(Conflict, NotFound):
            node = await client.get("node", name)
            if (changed := with_conditions(node, last_short, time.time())) != node:
                await client.update_status(changed)
        await asyncio.sleep(_CHECK_SECONDS)
