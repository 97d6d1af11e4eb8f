"""Measures what a machine and its containers use, when someone asks. Nothing is stored."""

import asyncio
import logging
import time
from collections.abc import Collection, Mapping
from typing import TypeAlias

import psutil

from berth import api
from berth_agent.runtime import Runtime, Usage

# By pod UID and container name.
Readings: TypeAlias = Mapping[str, Mapping[str, Usage]]
# Ten periods of the kernel's CPU throttling, so that a container at its limit shows its limit.
_WINDOW_SECONDS = 1
_READ_SECONDS = 2

log = logging.getLogger(__name__)


async def read(runtimes: Collection[Runtime]) -> Readings:
    """What running containers use. A runtime that fails to answer is left out."""
    found: dict[str, Mapping[str, Usage]] = {}
    for runtime in runtimes:
        try:
            found |= await asyncio.wait_for(runtime.usage(), _READ_SECONDS)
        except Exception as error:
            log.warning("cannot read what containers use: %r", error)
    return found


async def measure(node: str, runtimes: Collection[Runtime]) -> api.NodeUsage:
    """Watch the machine and these runtimes' containers for a moment."""
    before, busy, began = await read(runtimes), busy_seconds(), time.monotonic()
    await asyncio.sleep(_WINDOW_SECONDS)
    after = await read(runtimes)
    seconds, memory = time.monotonic() - began, psutil.virtual_memory()
    return api.NodeUsage(
        name=node,
        cpu_millis=_millis(busy_seconds() - busy, seconds),
        memory_bytes=memory.total - memory.available,
        containers=rates(before, after, seconds),
    )


def rates(before: Readings, after: Readings, seconds: float) -> list[api.ContainerUsage]:
    """Usage of the containers that ran at both readings. One that restarted in between may show no CPU."""
    return [
        api.ContainerUsage(
            pod_uid=uid,
            name=name,
            cpu_millis=_millis(now.cpu_seconds - then.cpu_seconds, seconds),
            memory_bytes=now.memory_bytes,
        )
        for uid, containers in after.items()
        for name, now in containers.items()
        if (then := before.get(uid, {}).get(name))
    ]


def _millis(cpu_seconds: float, seconds: float) -> int:
    return max(0, round(1000 * cpu_seconds / seconds))


def busy_seconds() -> float:
    times = psutil.cpu_times()
    return float(sum(getattr(times, name, 0) for name in ("user", "nice", "system", "irq", "softirq")))
