"""What the parts of a leader share during one term."""

import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from berth import AsyncClient, api
from berth_scheduler.core import Scheduler, outcomes


class Context(NamedTuple):
    client: AsyncClient
    fence: api.Fence
    scheduler: Scheduler
    # Waits until the cache has every write of earlier leaders, and is not in the middle of a relist.
    caught_up: Callable[[], Awaitable[None]]
    # Has the core asked for its next actions.
    notify: Callable[[], None]

    def send(self, outcome: outcomes.Outcome) -> None:
        self.scheduler.handle(outcome, time.monotonic())
        self.notify()
