"""Runs the monitor plugins of the profiles that are in use, on the leader and the standbys alike."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable

from berth import AsyncClient
from berth_scheduler.core.hooks import Monitor
from berth_scheduler.core.plugin import ClusterEvent
from berth_scheduler.core.scheduler import Scheduler

log = logging.getLogger(__name__)

_IDLE_SECONDS, _SHORTEST_PERIOD, _LONGEST_LOOK = 1, 0.1, 60


async def run(scheduler: Scheduler, client: AsyncClient, on_look: Callable[[], None]) -> None:
    """Until cancelled. `on_look` is called after each look, when pods may have been woken."""
    users: dict[Monitor, set[str]] = {}
    for name, placer in scheduler.placers.items():
        for plugin in placer.profile.monitors:
            users.setdefault(plugin, set()).add(name)
    async with asyncio.TaskGroup() as tasks:
        for plugin, profiles in users.items():
            tasks.create_task(_keep_looking(plugin, profiles, scheduler, client, on_look))


async def _keep_looking(
    plugin: Monitor,
    profiles: set[str],
    scheduler: Scheduler,
    client: AsyncClient,
    on_look: Callable[[], None],
) -> None:
    last_fault = ""
    while True:
        fault, pause = "", float(_IDLE_SECONDS)
        if profiles & scheduler.in_use:
            try:
                pause = max(float(plugin.period_seconds), _SHORTEST_PERIOD)
                async with asyncio.timeout(_LONGEST_LOOK):
                    await plugin.look(scheduler.cache.nodes, client, time.time())
                # What it has found may open a node to a pod that a filter turned away.
                scheduler.cache.notify(ClusterEvent.NODE_CHANGED)
                on_look()
            except (Exception, SystemExit) as error:
                fault = f"{type(error).__name__}: {error}"
                if fault != last_fault:
                    log.warning("plugin %s failed to look: %s", plugin.name, fault)
        last_fault = fault
        await asyncio.sleep(pause)
