"""Sends binds in the background, in batches."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Sequence

from berth import BerthError, Fenced, Invalid, Unavailable, api
from berth.client.operations import BATCH_ITEMS
from berth_scheduler.service.context import Cluster

log = logging.getLogger(__name__)

# Enough to keep the API server busy while etcd syncs; more would only make the batches smaller.
_IN_FLIGHT = 3
# Past this, deciding waits, so that a pod of high priority never queues behind many binds.
_BACKLOG = 2 * BATCH_ITEMS
_RESEND_SECONDS = 0.1
# One call costs as much as some dozens of binds in it. So while more binds are coming, calls are spaced this
# far apart.
_GATHER_SECONDS = 0.025


class Binder:
    """Sends each bind until its outcome is known, and calls `refused` for those that surely failed.

    A bind leaves at once if a sender is idle and no more follow, so only a backlog makes batches.
    """

    def __init__(
        self, client: Cluster, fence: api.Fence, refused: Callable[[api.PodBinding, BerthError], None]
    ) -> None:
        self._client = client
        self._fence = fence
        self._refused = refused
        self._backlog: list[api.PodBinding] = []
        self._has_any, self._is_urgent, self._has_room = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._awaited: dict[str, asyncio.Future[bool]] = {}

    async def submit(self, bindings: Sequence[api.PodBinding], more_follow: bool = False) -> None:
        """Waits only while the backlog is full."""
        self._backlog += bindings
        if self._backlog:
            self._has_any.set()
            if not more_follow or len(self._backlog) >= BATCH_ITEMS:
                self._is_urgent.set()
        while len(self._backlog) >= _BACKLOG:
            self._has_room.clear()
            await self._has_room.wait()

    async def bind(self, binding: api.PodBinding) -> bool:
        """Submit one bind, and wait to learn whether it succeeded."""
        outcome = self._awaited[binding.uid] = asyncio.Future[bool]()
        await self.submit([binding])
        return await outcome

    async def bind_together(self, bindings: Sequence[api.PodBinding]) -> tuple[set[str], str]:
        """Send these until the outcome is known. Returns the UIDs of those made, and why any was not.

        Where the cluster has transactions, that is all or none.
        """
        while True:
            try:
                results = await self._client.bind_many(bindings, together=True, fence=self._fence)
            except Fenced:
                raise
            except Invalid as refusal:
                return set(), str(refusal)
            except BerthError as failure:
                log.warning("sending a gang's %d binds again: %s", len(bindings), failure)
            else:
                errors = [*filter(None, (result.error for result in results))]
                if fenced := next((each for each in errors if isinstance(each, Fenced)), None):
                    raise fenced
                if not any(isinstance(each, Unavailable) for each in errors):
                    outcomes = zip(bindings, (result.outcome for result in results), strict=True)
                    made = {each.uid for each, outcome in outcomes if outcome not in ("failed", "withheld")}
                    return made, str(errors[0]) if errors else ""
            await asyncio.sleep(_RESEND_SECONDS)

    async def run(self) -> None:
        """Send until cancelled. Raises Fenced, in a group, when the term is over."""
        senders, gather_until = asyncio.Semaphore(_IN_FLIGHT), 0.0
        async with asyncio.TaskGroup() as tasks:
            while await senders.acquire() and await self._has_any.wait():
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout_at(gather_until):
                        await self._is_urgent.wait()
                gather_until = asyncio.get_running_loop().time() + _GATHER_SECONDS
                tasks.create_task(self._settle(self._take_batch())).add_done_callback(
                    lambda _: senders.release()
                )

    def _take_batch(self) -> list[api.PodBinding]:
        batch, self._backlog = self._backlog[:BATCH_ITEMS], self._backlog[BATCH_ITEMS:]
        if not self._backlog:
            self._has_any.clear()
            self._is_urgent.clear()
        self._has_room.set()
        return batch

    async def _settle(self, batch: list[api.PodBinding]) -> None:
        while batch := await self._send(batch):
            await asyncio.sleep(_RESEND_SECONDS)

    async def _send(self, batch: list[api.PodBinding]) -> list[api.PodBinding]:
        """Returns the binds that may or may not have been written."""
        try:
            results = await self._client.bind_many(batch, fence=self._fence)
        except Fenced:
            raise
        except BerthError as failure:
            log.warning("sending %d binds again: %s", len(batch), failure)
            return batch
        unknown = []
        for binding, result in zip(batch, results, strict=True):
            match result.error:
                case None:
                    pass
                case Fenced() as error:
                    raise error
                case Unavailable():
                    unknown.append(binding)
                    continue
                case BerthError() as error:
                    self._refused(binding, error)
            if self._awaited and (outcome := self._awaited.pop(binding.uid, None)) and not outcome.done():
                outcome.set_result(result.error is None)
        return unknown
