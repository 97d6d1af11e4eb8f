"""Stores what the core knows of pending pods: why they wait, and where they are nominated."""

from __future__ import annotations

import asyncio
import logging
import time
from collections import OrderedDict

from berth import AsyncClient, BerthError, Conflict, Fenced, NotFound, Unavailable, api
from berth.machinery import objects
from berth_scheduler.core.entries import BINDING_GANG, GATED, Entry, Failure
from berth_scheduler.core.scheduler import Scheduler

log = logging.getLogger(__name__)

# One small batch at a time and a pause after each, so that reports leave the API server to the binds.
_BATCH = 100
_PAUSE_SECONDS = 0.05
# The counts in a backlog's message can change with every pod that ends, so each such write earns this pause.
_REWORDING_SECONDS = 0.01
_LONGEST_MESSAGE = 8192


def status_of(pod: api.Pod) -> api.Pod:
    """A status write that changes nothing yet. It lands only on this version of this pod."""
    meta = pod.metadata
    return api.Pod(
        metadata=api.ObjectMeta(
            namespace=meta.namespace, name=meta.name, uid=meta.uid, resource_version=meta.resource_version
        ),
        status=pod.status,
    )


def storable(message: str) -> str:
    """Plugins and extenders may say anything, at any length."""
    return message[:_LONGEST_MESSAGE].encode(errors="replace").decode()


def status_update(entry: Entry, now: float) -> api.Pod | None:
    """The write that makes a pod show its failure and its nomination, or None if it does."""
    pod, failure = entry.info.pod, _unshown(entry)
    if failure is None and pod.status.nominated_node_name == entry.nomination:
        return None
    update = status_of(pod)
    if entry.nomination:
        update.status.nominated_node_name = entry.nomination
    else:
        update.status.ClearField("nominated_node_name")
    if failure:
        objects.set_condition(update, "PodScheduled", "False", now, *failure)
    return update


def _unshown(entry: Entry) -> Failure | None:
    if entry.failure is None:
        return None
    pod, failure = entry.info.pod, entry.failure._replace(message=storable(entry.failure.message))
    shown = objects.condition(pod, "PodScheduled")
    if not shown or (shown.status, shown.reason) != ("False", failure.reason):
        return failure
    # The API server has said so already, and a write would only get in the way of whoever lifts the gates.
    gated = entry.held and pod.spec.scheduling_gates
    return None if gated or shown.message == failure.message else failure


def _event(entry: Entry) -> api.Event | None:
    pod, failure = entry.info.pod, _unshown(entry)
    if failure is None or failure.reason in (GATED, BINDING_GANG):
        return None
    source = pod.spec.scheduler_name
    return objects.event(pod, source, "Warning", "FailedScheduling", failure.message, time.time())


class Reporter:
    """Brings the status of queued pods into line with their entries.

    Only a pod's latest state is written. A write that loses a race needs no retry here: the change
    that it lost to arrives by the watch, and has the pod checked again.
    """

    def __init__(self, client: AsyncClient, fence: api.Fence, scheduler: Scheduler) -> None:
        self._client = client
        self._fence = fence
        self._scheduler = scheduler

    async def report(self) -> bool:
        """Do one batch. Returns whether there was one. Raises Fenced when the term is over."""
        return await self._report(self._scheduler.pending.unreported, _PAUSE_SECONDS)

    async def reword(self) -> bool:
        """The same, for the pods of which only the message has changed."""
        return await self._report(self._scheduler.pending.reworded, pause_each=_REWORDING_SECONDS)

    async def _report(
        self, unreported: OrderedDict[str, Entry], pause: float = 0, pause_each: float = 0
    ) -> bool:
        if not unreported:
            return False
        entries = [unreported.popitem(last=False)[1] for _ in range(min(len(unreported), _BATCH))]
        updates = {entry: update for entry in entries if (update := status_update(entry, time.time()))}
        try:
            await self._write(updates)
        except Fenced:
            raise
        except BerthError as error:
            log.warning("cannot report on %d pending pods: %s", len(updates), error)
            for entry in updates:
                self._check_again(entry)
        await asyncio.sleep(pause + pause_each * len(updates) if updates else 0)
        return True

    async def _write(self, updates: dict[Entry, api.Pod]) -> None:
        events = {entry: _event(entry) for entry in updates}
        results = await self._client.update_status_many(updates.values(), fence=self._fence)
        for entry, result in zip(updates, results, strict=True):
            if result.error:
                del events[entry]
                self._failed(entry, result.error)
        # As in Kubernetes, an Event that can't be written is dropped.
        await self._client.create_many(filter(None, events.values()), fence=self._fence)

    def _failed(self, entry: Entry, error: BerthError) -> None:
        if isinstance(error, Fenced):
            raise error
        if isinstance(error, Unavailable):
            self._check_again(entry)
        elif not isinstance(error, Conflict | NotFound):
            log.warning("cannot report on pod %s: %s", entry.name, error, extra={"pod": entry.info.pod})
            self._scheduler.preemption_failed(entry.uid, str(error), time.monotonic())

    def _check_again(self, entry: Entry) -> None:
        if self._scheduler.queue.entries.get(entry.uid) is entry:
            self._scheduler.pending.report(entry)
