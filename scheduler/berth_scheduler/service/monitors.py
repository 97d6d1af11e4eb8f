"""Runs the monitor plugins of the profiles that are in use, on the leader and the standbys alike."""

import asyncio
import logging
import time
from collections.abc import Callable

from berth import AsyncClient
from berth_scheduler.core import Scheduler, outcomes
from berth_scheduler.framework import Monitor

log = logging.getLogger(__name__)

_IDLE_SECONDS, _SHORTEST_PERIOD, _LONGEST_LOOK = 1, 0.1, 60


async def run(plugin: Monitor, scheduler: Scheduler, client: AsyncClient, notify: Callable[[], None]) -> None:
    """Runs until cancelled. `notify` is called after each look, which may have made pods due."""
    last_fault = ""
    while True:
        fault, pause = "", float(_IDLE_SECONDS)
        if any(plugin in profile.monitors for profile in scheduler.profiles_in_use()):
            try:
                pause = max(float(plugin.period_seconds), _SHORTEST_PERIOD)
                async with asyncio.timeout(_LONGEST_LOOK):
                    await plugin.look(scheduler.table_for_monitors(), client, time.time())
                scheduler.handle(outcomes.MonitorUpdated(), time.monotonic())
                notify()
            except (Exception, SystemExit) as error:
                fault = f"{type(error).__name__}: {error}"
                if fault != last_fault:
                    log.warning("plugin %s failed to look: %s", plugin.name, fault)
        last_fault = fault
        await asyncio.sleep(pause)
