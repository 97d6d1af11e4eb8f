"""Stores the volumes and nodes that were picked for a pod's claims, and waits until those are bound.

All that is written here outlives the term, and the next leader's filter reads it: a volume that names the
claim, or the claim's selected node. So that leader sends the pod the same way.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator

from berth import AsyncClient, BerthError, Conflict, Fenced, NotFound, Unavailable, api
from berth.conventions import volumes
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_scheduler.core.scheduler import Scheduler
from berth_scheduler.plugins.volumes.progress import progress
from berth_scheduler.plugins.volumes.stock import Booking, Stock

# Changes to its claims and volumes wake a pod at once. This is for the rest, such as its node's deletion.
_LOOK_SECONDS = 2
_WRITES_AT_ONCE = 32
# The scheduler knows of this already, and may have given the pod another node since.
SUPERSEDED = "its volumes were given up"


class VolumeBinder:
    def __init__(
        self,
        client: AsyncClient,
        fence: api.Fence,
        scheduler: Scheduler,
        caught_up: Callable[[], Awaitable[None]],
    ) -> None:
        self._client = client
        self._fence = fence
        self._scheduler = scheduler
        self._nodes = scheduler.cache.nodes
        self._caught_up = caught_up
        self._writing = asyncio.Semaphore(_WRITES_AT_ONCE)
        # By the namespace and name of a claim or a volume.
        self._sleepers: dict[tuple[str, str], set[asyncio.Event]] = {}

    def booking(self, pod: api.Pod) -> Booking | None:
        return self._nodes.index(Stock).bookings.get(pod.metadata.uid)

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        """Hear of changes to claims and volumes. `bind` needs this."""
        lists = [self._nodes.objects.followers[k] for k in (api.PersistentVolume, api.PersistentVolumeClaim)]
        for followers in lists:
            followers.append(self._wake)
        try:
            yield
        finally:
            for followers in lists:
                followers.remove(self._wake)

    def _wake(self, obj: Object, gone: bool) -> None:
        for sleeper in self._sleepers.get((obj.metadata.namespace, obj.metadata.name), ()):
            sleeper.set()

    async def bind(self, pod: api.Pod, booking: Booking) -> str | None:
        """Returns why the pod can't be bound, or None if it now may be."""
        with self._listening(booking) as news:
            failure = await self._see_through(pod, booking, news)
        if self.booking(pod) is not booking:
            return SUPERSEDED
        if not failure:
            self._nodes.index(Stock).release(pod.metadata.uid)
        return failure

    async def _see_through(self, pod: api.Pod, booking: Booking, news: asyncio.Event) -> str | None:
        deadline = time.monotonic() + booking.timeout_seconds
        # The objects written, as they were before: while the cache shows them so, it lags.
        sent: set[tuple[str, str]] = set()
        ordered: set[str] = set()
        while True:
            await self._caught_up()
            news.clear()
            latest = self._scheduler.assumed(pod.metadata.uid)
            if latest is None or objects.is_deleting(latest) or self.booking(pod) is not booking:
                return "the pod no longer waits for this node"
            steps = []
            for pick in booking.picks:
                claim = self._nodes.objects.get(
                    api.PersistentVolumeClaim, pick.claim.name, pick.claim.namespace
                )
                if claim and volumes.SELECTED_NODE in claim.metadata.annotations:
                    ordered.add(pick.claim.uid)
                lags = claim is not None and _version(claim) in sent
                steps.append(progress(pick, self._nodes, pick.claim.uid in ordered and not lags))
            if failure := next((step.failure for step in steps if step.failure), None):
                return failure
            if all(step.done for step in steps):
                return None
            try:
                for stored in await self._write(
                    [s.write for s in steps if s.write and _version(s.write) not in sent]
                ):
                    sent.add(_version(stored))
                    ordered.add(stored.metadata.uid)
            except Fenced:
                raise
            except BerthError as error:
                return f"cannot bind its volumes: {error}"
            if (left := deadline - time.monotonic()) <= 0:
                return f"its claims were not bound within {booking.timeout_seconds} s"
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(news.wait(), min(left, _LOOK_SECONDS))

    async def _write(self, updates: list[Object]) -> list[Object]:
        """Returns those that were stored. One that lost a race is decided again when the watch shows why."""
        if not updates:
            return []
        async with self._writing:
            results = await self._client.update_many(updates, fence=self._fence)
        for result in results:
            if (error := result.error) and not isinstance(error, Conflict | NotFound | Unavailable):
                raise error
        return [update for update, result in zip(updates, results, strict=True) if not result.error]

    @contextlib.contextmanager
    def _listening(self, booking: Booking) -> Iterator[asyncio.Event]:
        names = {(pick.claim.namespace, pick.claim.name) for pick in booking.picks}
        names |= {("", pick.volume) for pick in booking.picks if pick.volume}
        news = asyncio.Event()
        for name in names:
            self._sleepers.setdefault(name, set()).add(news)
        try:
            yield news
        finally:
            for name in names:
                self._sleepers[name].remove(news)
                if not self._sleepers[name]:
                    del self._sleepers[name]


def _version(obj: Object) -> tuple[str, str]:
    return obj.metadata.uid, obj.metadata.resource_version
