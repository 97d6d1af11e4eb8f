"""The one work loop: it runs reconcilers on the cache, and makes their writes in fenced batches."""

import asyncio
import contextlib
import time
from collections.abc import Sequence

from berth import api
from berth.client.clients import AsyncClient
from berth.client.operations import Result
from berth.client.watching import Change
from berth.component.informer import Informer
from berth.errors import Fenced
from berth.machinery import kinds
from berth_controller.metrics import Metrics
from berth_controller.plan import VERBS, Reconciler
from berth_controller.state import State
from berth_controller.turns import Limits, Turns

# A round decides for as long as the last one's writes took, within these bounds, so that slow writes are
# shared by more work. Deciding holds up the event loop, and with it our heartbeats.
_LEAST_DECIDE_SECONDS, _MOST_DECIDE_SECONDS = 0.02, 0.04


class WorkLoop:
    """Keeps the cache up to date on every replica, and reconciles only while `lead` runs."""

    def __init__(self, client: AsyncClient, reconcilers: Sequence[Reconciler]) -> None:
        self._client = client
        self._reconcilers = reconcilers
        self._state = State()
        self._turns: Turns | None = None
        self._woken = asyncio.Event()
        names = [each.name for each in reconcilers]
        self._metrics = Metrics(names, lambda: self._turns.queue.due() if self._turns else (), self._state)
        self.informer = Informer(
            client,
            [api.Selection(kind=kind.plural) for kind in (*kinds.KINDS, kinds.ANY_CUSTOM)],
            self._observe,
            compact=True,
        )

    async def lead(self, fence: api.Fence) -> None:
        await self.informer.wait_for_version(fence.term)
        turns = self._turns = Turns(
            self._reconcilers, self._state, Limits(), self._metrics.decided, self._metrics.retried
        )
        try:
            for count, uid in enumerate([*self._state.by_uid], 1):
                if obj := self._state.by_uid.get(uid):
                    turns.observe_existing(obj)
                if count % 1000 == 0:
                    await asyncio.sleep(0)
            written, decided_at, events = fence.term, time.monotonic(), list[api.Event]()
            while True:
                # Wait for the cache to show our last writes, or reconcilers would repeat them.
                await self.informer.wait_for_version(written)
                waited = time.monotonic() - decided_at
                turns.decide(time.time(), min(max(waited, _LEAST_DECIDE_SECONDS), _MOST_DECIDE_SECONDS))
                decided_at = time.monotonic()
                # Send the last round's Events in parallel with this round's writes, so they delay nothing.
                version, _ = await asyncio.gather(
                    self._write(turns, waited, fence), self._client.create_many(events, fence=fence)
                )
                written, events = max(written, version), turns.conclude(time.time())
                if turns.is_idle and not events:
                    await self._idle(turns.queue.next_timer())
                    decided_at = time.monotonic()
                await asyncio.sleep(0)
        finally:
            self._turns = None
            turns.close()

    def _observe(self, changes: list[Change]) -> None:
        for change in changes:
            self._state.apply(change)
            if self._turns:
                self._turns.observe(change)
        self._woken.set()

    async def _write(self, turns: Turns, waited: float, fence: api.Fence) -> int:
        """Make a round's writes, and return the version at which the cache will show them all."""
        version, taken = 0, turns.take_writes(waited)
        for verb in VERBS:
            writes = [write for write in taken if write.verb == verb]
            send = getattr(self._client, f"{verb}_many")
            results: list[Result] = await send([write.item for write in writes], fence=fence)
            for write, result in zip(writes, results, strict=True):
                version = max(version, result.version)
                if isinstance(error := result.error, Fenced):
                    raise error
                if error:
                    turns.failed(write, error)
        return version

    async def _idle(self, until: float | None) -> None:
        self._woken.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(until and until - time.time()):
                await self._woken.wait()
