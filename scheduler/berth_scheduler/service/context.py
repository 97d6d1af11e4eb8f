"""What the parts of a leader share during one term."""

import time
from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple, Protocol

from berth import Result, api
from berth.machinery.kinds import Object
from berth_scheduler.core import Scheduler, outcomes


class Cluster(Protocol):
    """The calls of `AsyncClient` that a leader makes. A Kubernetes cluster has a client with the same."""

    async def get(self, kind: str, name: str, namespace: str = ...) -> Object: ...

    async def create_many(self, objects: Iterable[Object], *, fence: api.Fence) -> list[Result]: ...

    async def update_many(self, objects: Iterable[Object], *, fence: api.Fence) -> list[Result]: ...

    async def update_status_many(self, objects: Iterable[Object], *, fence: api.Fence) -> list[Result]: ...

    async def delete_many(self, deletions: Iterable[api.Deletion], *, fence: api.Fence) -> list[Result]: ...

    async def bind_many(
        self, bindings: Iterable[api.PodBinding], *, together: bool = ..., fence: api.Fence
    ) -> list[Result]: ...


class Context(NamedTuple):
    client: Cluster
    fence: api.Fence
    scheduler: Scheduler
    # Waits until the cache has every write of earlier leaders, and is not in the middle of a relist.
    caught_up: Callable[[], Awaitable[None]]
    # Wakes the leader's loop, which then asks the core for its next actions.
    notify: Callable[[], None]

    def send(self, outcome: outcomes.Outcome) -> None:
        self.scheduler.handle(outcome, time.monotonic())
        self.notify()
