"""Deletes the victims of preemption, and the pods of a gang whose bind can't be finished."""

from __future__ import annotations

import asyncio
import logging
import time

from berth import AsyncClient, BerthError, Conflict, Fenced, NotFound, Result, Unavailable, api
from berth.machinery import objects
from berth_scheduler.core.preemptions import Eviction
from berth_scheduler.core.scheduler import Scheduler
from berth_scheduler.service.reporter import status_of

log = logging.getLogger(__name__)

# For the watch to show a round's writes, or the changes that they lost to.
_PAUSE_SECONDS = 0.05
_UNDONE = "the rest of its gang could not be bound"


class Evictor:
    """Evicts whatever the core says is due, until the cache shows it going.

    Each victim is first marked at the version that the cache has. So a round that runs ahead of the
    watch writes nothing twice.
    """

    def __init__(self, client: AsyncClient, fence: api.Fence, scheduler: Scheduler) -> None:
        self._client = client
        self._fence = fence
        self._scheduler = scheduler

    async def evict(self) -> bool:
        """Do one round. Returns whether anything was due. Raises Fenced when the term is over."""
        due = self._scheduler.evictions()
        if not due:
            return False
        try:
            await self._write(due)
        except Fenced:
            raise
        except BerthError as error:
            for eviction in due:
                self._failed(eviction, error)
        await asyncio.sleep(_PAUSE_SECONDS)
        return True

    async def _write(self, due: list[Eviction]) -> None:
        client, fence = self._client, self._fence
        marked = self._done(due, await client.update_status_many(map(_mark, due), fence=fence))
        deleted = self._done(marked, await client.delete_many(map(_deletion, marked), fence=fence))
        # As in Kubernetes, an Event that can't be written is dropped.
        await client.create_many(map(_event, deleted), fence=fence)

    def _done(self, evictions: list[Eviction], results: list[Result]) -> list[Eviction]:
        done = []
        for eviction, result in zip(evictions, results, strict=True):
            if result.error:
                self._failed(eviction, result.error)
            else:
                done.append(eviction)
        return done

    def _failed(self, eviction: Eviction, error: BerthError) -> None:
        if isinstance(error, Fenced):
            raise error
        # After these, the victim is either gone or still due in the next round.
        if not isinstance(error, Conflict | NotFound | Unavailable):
            meta = eviction.victim.metadata
            why = f"cannot evict pod {meta.namespace}/{meta.name}: {error}"
            log.warning("%s", why, extra={"pod": eviction.preemptor})
            self._scheduler.preemption_failed(eviction.preemptor.metadata.uid, why, time.monotonic())


def _mark(eviction: Eviction) -> api.Pod:
    update = status_of(eviction.victim)
    why = _UNDONE if eviction.undoes_gang else "preempting to accommodate a higher priority pod"
    message = f"{eviction.preemptor.spec.scheduler_name}: {why}"
    objects.set_condition(update, "DisruptionTarget", "True", time.time(), "PreemptionByScheduler", message)
    return update


def _deletion(eviction: Eviction) -> api.Deletion:
    meta = eviction.victim.metadata
    return api.Deletion(kind="Pod", namespace=meta.namespace, name=meta.name, uid=meta.uid)


def _event(eviction: Eviction) -> api.Event:
    victim, node, preemptor, undoes_gang = eviction
    # By UID, as in Kubernetes: the preemptor may be in a namespace that the victim's owner can't see.
    message = (
        f"Deleted, as {_UNDONE}"
        if undoes_gang
        else f"Preempted by pod {preemptor.metadata.uid} on node {node}"
    )
    return objects.event(victim, preemptor.spec.scheduler_name, "Normal", "Preempted", message, time.time())
