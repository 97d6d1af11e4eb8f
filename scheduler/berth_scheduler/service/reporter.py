"""Tells users why their pods are pending, with a condition on the pod and an Event."""

from __future__ import annotations

import asyncio
import itertools
import logging
import time
from collections.abc import Mapping

from berth import AsyncClient, BerthError, Conflict, Fenced, NotFound, Result, Unavailable, api, objects
from berth_scheduler.core.queue import Entry

log = logging.getLogger(__name__)

# One small batch at a time and a pause after each, so that reports leave the API server to the binds.
_BATCH = 100
_PAUSE_SECONDS = 0.05


def status_update(entry: Entry, now: float) -> api.Pod | None:
    """The write that makes a pod show its failure, or None if there is nothing new to show.

    It carries the UID and version that we saw, so it can't land on a pod that has since been bound.
    """
    pod, failure = entry.info.pod, entry.failure
    shown = objects.condition(pod, "PodScheduled")
    if failure is None or (shown and (shown.status, shown.reason, shown.message) == ("False", *failure)):
        return None
    meta = pod.metadata
    update = api.Pod(
        metadata=api.ObjectMeta(
            namespace=meta.namespace, name=meta.name, uid=meta.uid, resource_version=meta.resource_version
        ),
        status=pod.status,
    )
    objects.set_condition(update, "PodScheduled", "False", now, failure.reason, failure.message)
    return update


class Reporter:
    """Brings the conditions of queued pods into line with their entries.

    Only a pod's latest failure is written. A write that loses a race needs no retry here: the change
    that it lost to arrives by the watch, and has the pod checked again.
    """

    def __init__(self, client: AsyncClient, entries: Mapping[str, Entry], source: str) -> None:
        self._client = client
        self._entries = entries
        self._source = source
        self._unchecked: dict[str, None] = {}
        self._has_work = asyncio.Event()

    def check(self, uid: str) -> None:
        """Call when an attempt has failed, or an object has changed."""
        if (entry := self._entries.get(uid)) and entry.failure:
            self._unchecked[uid] = None
            self._has_work.set()

    async def run(self, fence: api.Fence) -> None:
        """Write until cancelled. Raises Fenced when the term is over."""
        while True:
            await self._has_work.wait()
            updates = self._next_updates()
            try:
                await self._write(updates, fence)
            except Fenced:
                raise
            except BerthError as error:
                log.warning("cannot report on %d pending pods: %s", len(updates), error)
                for update in updates:
                    self.check(update.metadata.uid)
            await asyncio.sleep(_PAUSE_SECONDS if updates else 0)

    def _next_updates(self) -> list[api.Pod]:
        uids = [*itertools.islice(self._unchecked, _BATCH)]
        for uid in uids:
            del self._unchecked[uid]
        if not self._unchecked:
            self._has_work.clear()
        entries = filter(None, map(self._entries.get, uids))
        return [update for entry in entries if (update := status_update(entry, time.time())) is not None]

    async def _write(self, updates: list[api.Pod], fence: api.Fence) -> None:
        events = []
        results = await self._client.update_status_many(updates, fence=fence)
        for pod, result in zip(updates, results, strict=True):
            if _succeeded(result):
                message = objects.condition(pod, "PodScheduled").message
                events.append(
                    objects.event(pod, self._source, "Warning", "FailedScheduling", message, time.time())
                )
            elif isinstance(result.error, Unavailable):
                self.check(pod.metadata.uid)
        # As in Kubernetes, an Event that can't be written is dropped.
        for result in await self._client.create_many(events, fence=fence):
            _succeeded(result)


def _succeeded(result: Result) -> bool:
    """Raises Fenced, and logs any failure that is not an ordinary race."""
    error = result.error
    if isinstance(error, Fenced):
        raise error
    if error and not isinstance(error, Conflict | NotFound):
        log.warning("cannot report on a pending pod: %s", error)
    return error is None
