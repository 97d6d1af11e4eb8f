"""Stores the volumes and nodes that were picked for a pod's claims, and waits until those are bound.

All that is written here outlives the term, and the next leader's filter reads it: a volume that names the
claim, or the claim's selected node. So that leader sends the pod the same way.
"""

import asyncio
import contextlib
import time
from collections.abc import Iterator, Sequence

from berth import BerthError, Change, Conflict, Fenced, NotFound, Unavailable
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_scheduler.core import outcomes
from berth_scheduler.core.actions import BindPod, Booking, VolumeTracker
from berth_scheduler.service.context import Context

# Changes to its claims and volumes wake a pod at once. This is for the rest, such as its node's deletion.
_POLL_SECONDS = 2
_WRITES_AT_ONCE = 32
# The core has released these volumes itself, and may have given the pod another node since.
SUPERSEDED = "its volumes were given up"


class VolumeBinder:
    def __init__(self, context: Context) -> None:
        self._context, self._scheduler = context, context.scheduler
        self._writing = asyncio.Semaphore(_WRITES_AT_ONCE)
        # By the namespace and name of a claim or a volume.
        self._waiters: dict[tuple[str, str], set[asyncio.Event]] = {}

    def wake(self, changes: Sequence[Change]) -> None:
        """Wake the pods that wait for these claims or volumes."""
        for meta in (change.object.metadata for change in changes) if self._waiters else ():
            for waiter in self._waiters.get((meta.namespace, meta.name), ()):
                waiter.set()

    async def bind(self, bind: BindPod) -> str | None:
        """Returns why the pod can't be bound, or None if it now may be."""
        if (booking := bind.volumes) is None:
            return None
        uid = bind.pod.metadata.uid
        with self._listening(booking) as changed:
            failure = await self._wait_until_bound(uid, booking, changed)
        if self._scheduler.booking(uid) is not booking:
            return SUPERSEDED
        if not failure:
            self._context.send(outcomes.VolumesBound(uid))
        return failure

    async def _wait_until_bound(self, uid: str, booking: Booking, changed: asyncio.Event) -> str | None:
        deadline, tracker = time.monotonic() + booking.timeout_seconds, VolumeTracker(booking)
        while True:
            await self._context.caught_up()
            changed.clear()
            latest = self._scheduler.assumed(uid)
            if latest is None or objects.is_deleting(latest) or self._scheduler.booking(uid) is not booking:
                return "the pod no longer waits for this node"
            steps = self._scheduler.volume_progress(tracker)
            if failure := next((step.failure for step in steps if step.failure), None):
                return failure
            if all(step.done for step in steps):
                return None
            try:
                for write in await self._write([step.write for step in steps if step.write]):
                    tracker.stored(write)
            except Fenced:
                raise
            except BerthError as error:
                return f"cannot bind its volumes: {error}"
            if (left := deadline - time.monotonic()) <= 0:
                return f"its claims were not bound within {booking.timeout_seconds} s"
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), min(left, _POLL_SECONDS))

    async def _write(self, updates: list[Object]) -> list[Object]:
        """Returns those that were stored. One that lost a race is decided again when the watch shows why."""
        if not updates:
            return []
        async with self._writing:
            results = await self._context.client.update_many(updates, fence=self._context.fence)
        for result in results:
            if (error := result.error) and not isinstance(error, Conflict | NotFound | Unavailable):
                raise error
        return [update for update, result in zip(updates, results, strict=True) if not result.error]

    @contextlib.contextmanager
    def _listening(self, booking: Booking) -> Iterator[asyncio.Event]:
        names = {(pick.claim.namespace, pick.claim.name) for pick in booking.picks}
        names |= {("", pick.volume) for pick in booking.picks if pick.volume}
        changed = asyncio.Event()
        for name in names:
            self._waiters.setdefault(name, set()).add(changed)
        try:
            yield changed
        finally:
            for name in names:
                self._waiters[name].remove(changed)
                if not self._waiters[name]:
                    del self._waiters[name]
