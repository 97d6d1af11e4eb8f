"""The one work loop: it runs reconcilers on the cache, and makes their writes in fenced batches."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from berth import api, kinds, objects
from berth.client import AsyncClient
from berth.errors import AlreadyExists, BerthError, Conflict, Fenced, NotFound
from berth.informer import Informer
from berth.kinds import Object
from berth.operations import Result
from berth.watching import Change
from berth_controller.agenda import Agenda, Job
from berth_controller.meters import Meters
from berth_controller.plan import Plan, Reconciler
from berth_controller.state import State

log = logging.getLogger(__name__)

# Deciding holds up the event loop, and with it our heartbeats.
_DECIDE_SECONDS = 0.02
# Someone else got there first. Their write will reach the cache, and we decide again.
_RACES = (Conflict, NotFound, AlreadyExists)


@dataclass
class _Turn:
    job: Job
    subject: Object
    plan: Plan
    errors: list[BerthError] = field(default_factory=list)


class Manager:
    """Keeps the state warm at all times, and reconciles while `lead` runs."""

    def __init__(self, client: AsyncClient, reconcilers: Sequence[Reconciler]) -> None:
        self._client = client
        self._reconcilers = {reconciler.name: reconciler for reconciler in reconcilers}
        self._state = State()
        self._agenda: Agenda | None = None
        self._woken = asyncio.Event()
        self._meters = Meters(
            self._reconcilers, lambda: self._agenda.due() if self._agenda else (), self._state
        )
        self.informer = Informer(
            client, [api.Selection(kind=kind.plural) for kind in kinds.KINDS], self._observe
        )

    async def lead(self, fence: api.Fence) -> None:
        await self.informer.reach(fence.term)
        agenda = self._agenda = Agenda()
        try:
            for count, obj in enumerate(list(self._state.by_uid.values()), 1):
                self._schedule(agenda, Change("ADDED", obj))
                if count % 1000 == 0:
                    await asyncio.sleep(0)
            written = fence.term
            while True:
                # Counting from a cache that lacks our own last writes would make them again.
                await self.informer.reach(written)
                if turns := self._decide(agenda):
                    written = max(written, await self._carry_out(turns, fence))
                    await self._conclude(agenda, turns, fence)
                    await asyncio.sleep(0)
                else:
                    await self._idle(agenda.next_timer())
        finally:
            self._agenda = None

    def _observe(self, changes: list[Change]) -> None:
        for change in changes:
            self._state.apply(change)
            if self._agenda:
                self._schedule(self._agenda, change)
        self._woken.set()

    def _schedule(self, agenda: Agenda, change: Change) -> None:
        for name, reconciler in self._reconcilers.items():
            try:
                for uid in reconciler.affected(change, self._state):
                    agenda.add((name, uid))
            except Exception:
                # Every new leader is shown the same object, so ending here would end them all.
                meta = change.object.metadata
                log.exception("%s failed on a change to %s/%s", name, meta.namespace, meta.name)

    def _decide(self, agenda: Agenda) -> list[_Turn]:
        turns: list[_Turn] = []
        now, end = time.time(), time.monotonic() + _DECIDE_SECONDS
        while (not turns or time.monotonic() < end) and (job := agenda.pop(now)):
            subject = self._state.by_uid.get(job[1])
            if subject is None:
                agenda.succeeded(job)
                continue
            began = time.monotonic()
            try:
                turns.append(
                    _Turn(job, subject, self._reconcilers[job[0]].reconcile(subject, self._state, now))
                )
            except Exception:
                # One odd object must not stop the others' reconciling.
                log.exception("%s failed on %s/%s", job[0], subject.metadata.namespace, subject.metadata.name)
                self._retry(agenda, job, now)
            self._meters.durations[job[0]].observe(time.monotonic() - began)
        return turns

    async def _carry_out(self, turns: list[_Turn], fence: api.Fence) -> int:
        """Make the plans' writes, and return the version at which the cache will show them all."""
        version = 0
        for verb in ("update", "create", "delete", "update_status"):
            writes = [(turn, item) for turn in turns for item in getattr(turn.plan, verb)]
            send = getattr(self._client, f"{verb}_many")
            results: list[Result] = await send([item for _, item in writes], fence=fence)
            for (turn, _), result in zip(writes, results, strict=True):
                version = max(version, result.version)
                if isinstance(error := result.error, Fenced):
                    raise error
                if error:
                    turn.errors.append(error)
        return version

    async def _conclude(self, agenda: Agenda, turns: list[_Turn], fence: api.Fence) -> None:
        now, events = time.time(), []
        for turn in turns:
            source, meta = turn.job[0], turn.subject.metadata
            if turn.plan.again_at:
                agenda.add_at(turn.job, turn.plan.again_at)
            if turn.errors:
                self._retry(agenda, turn.job, now)
            else:
                agenda.succeeded(turn.job)
                for type, notes in (("Normal", turn.plan.notes), ("Warning", turn.plan.warnings)):
                    events += [objects.event(turn.subject, source, type, *note, now) for note in notes]
            if refusal := next((error for error in turn.errors if not isinstance(error, _RACES)), None):
                log.warning("%s on %s/%s: %s", source, meta.namespace, meta.name, refusal)
                reason = "FailedCreate" if turn.plan.create else "FailedSync"
                events.append(objects.event(turn.subject, source, "Warning", reason, str(refusal), now))
        await self._client.create_many(events, fence=fence)

    def _retry(self, agenda: Agenda, job: Job, now: float) -> None:
        agenda.failed(job, now)
        self._meters.retries.add(1, job[0])

    async def _idle(self, until: float | None) -> None:
        self._woken.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(until and until - time.time()):
                await self._woken.wait()
