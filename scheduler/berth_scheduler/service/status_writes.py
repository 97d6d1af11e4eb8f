"""Stores pending pods' status and namespaces' usage, and evicts victims. All may raise Fenced.

A write that loses a race is not retried here. The change that it lost to arrives by the watch, and the core
then asks again. As in Kubernetes, an Event that can't be written is dropped.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from berth import BerthError, Conflict, Fenced, NotFound, Result, Unavailable, api
from berth.machinery.objects import name_of
from berth_scheduler.core import actions, outcomes
from berth_scheduler.service.context import Context

log = logging.getLogger(__name__)

T = TypeVar("T")

# After each batch: it leaves the API server to the binds, and gives the watch time to show the writes.
_PAUSE_SECONDS = 0.05
# Shorter where a pod waits for the next batch: for its nomination, or for its victims to go.
_PREEMPTING_SECONDS = 0.01
# The counts in a backlog's message can change with every pod that ends, so each such write adds this pause.
_REWORDING_SECONDS = 0.01
# If every replica dies at once, about this much of the latest use is lost.
_RECORD_SECONDS = 2
# The limit on the last write when stepping down. It is short because a standby is waiting to take over.
_LAST_RECORD_SECONDS = 0.1


async def report(context: Context, action: actions.Report) -> None:
    def failed(update: actions.StatusUpdate, error: BerthError) -> None:
        pod = update.pod
        if isinstance(error, Unavailable):
            context.send(outcomes.ReportLost(pod.metadata.uid))
        elif not isinstance(error, Conflict | NotFound):
            log.warning("cannot report on pod %s: %s", name_of(pod), error, extra={"pod": pod})
            context.send(outcomes.PreemptionFailed(pod.metadata.uid, str(error)))

    client, fence, updates, now = context.client, context.fence, action.updates, time.time()
    try:
        writes = [each.write(now) for each in updates]
        stored = await _succeeded(updates, client.update_status_many(writes, fence=fence), failed)
        await client.create_many(filter(None, (each.event(now) for each in stored)), fence=fence)
    except Fenced:
        raise
    except BerthError as error:
        log.warning("cannot report on %d pending pods: %s", len(updates), error)
        for each in updates:
            context.send(outcomes.ReportLost(each.pod.metadata.uid))
    pause = _PREEMPTING_SECONDS if isinstance(action, actions.Nominate) else _PAUSE_SECONDS
    await asyncio.sleep(_REWORDING_SECONDS * len(updates) if action.message_only else pause)
    context.send(outcomes.Done(action))


async def evict(context: Context, action: actions.Evict) -> None:
    """Each victim is first marked at the version in the cache, so a round that is repeated writes nothing."""

    def failed(eviction: actions.Eviction, error: BerthError) -> None:
        # After these, the victim is either gone or still due in the next round.
        if not isinstance(error, Conflict | NotFound | Unavailable):
            why = f"cannot evict pod {name_of(eviction.victim)}: {error}"
            log.warning("%s", why, extra={"pod": eviction.preemptor})
            context.send(outcomes.PreemptionFailed(eviction.preemptor.metadata.uid, why))

    client, fence, due = context.client, context.fence, action.evictions
    try:
        marks = [each.mark(time.time()) for each in due]
        marked = await _succeeded(due, client.update_status_many(marks, fence=fence), failed)
        deletions = [each.deletion() for each in marked]
        deleted = await _succeeded(marked, client.delete_many(deletions, fence=fence), failed)
        await client.create_many([each.event(time.time()) for each in deleted], fence=fence)
    except Fenced:
        raise
    except BerthError as error:
        for each in due:
            failed(each, error)
    await asyncio.sleep(_PREEMPTING_SECONDS)
    context.send(outcomes.Done(action))


async def keep_records(context: Context) -> None:
    """Store the namespaces' UsageRecords as they change, and a last time when the term is given up."""
    try:
        while True:
            await asyncio.sleep(_RECORD_SECONDS)
            await context.caught_up()
            await _store_records(context)
    except asyncio.CancelledError:
        with contextlib.suppress(TimeoutError, Fenced):
            async with asyncio.timeout(_LAST_RECORD_SECONDS):
                await _store_records(context)
        raise


async def _store_records(context: Context) -> None:
    def failed(record: api.UsageRecord, error: BerthError) -> None:
        if not isinstance(error, Conflict | NotFound | Unavailable):
            log.warning("cannot store the usage of namespace %s: %s", record.metadata.name, error)
        context.send(outcomes.RecordLost(record.metadata.name))

    client, due = context.client, context.scheduler.unsaved_records()
    for exists, write in (False, client.create_many), (True, client.update_many):
        records = [record for record, is_stored in due if is_stored == exists]
        try:
            await _succeeded(records, write(records, fence=context.fence), failed)
        except Fenced:
            raise
        except BerthError as error:
            for record in records:
                failed(record, error)


async def _succeeded(
    items: Sequence[T], call: Awaitable[list[Result]], failed: Callable[[T, BerthError], None]
) -> list[T]:
    done = []
    for item, result in zip(items, await call, strict=True):
        if isinstance(result.error, Fenced):
            raise result.error
        if result.error:
            failed(item, result.error)
        else:
            done.append(item)
    return done
