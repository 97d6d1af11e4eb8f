"""Deletes old Events, which nobody else would."""

from __future__ import annotations

import asyncio
import contextlib
import time

from berth import api, kinds
from berth.errors import Unavailable
from berth.operations import BATCH_ITEMS
from berth.pacing import Pacer
from berth_apiserver.store.commit import Write
from berth_apiserver.store.etcd import Put
from berth_apiserver.store.store import Store

_EVENT = kinds.find("events")
_SWEEPS_PER_LIFETIME = 20


def has_expired(event: api.Event, now: float, lifetime: float) -> bool:
    """An Event lives from when it last happened. A time far in the future does not make it immortal."""
    last = event.last_timestamp.seconds
    since = max(event.metadata.creation_timestamp.seconds, last if last <= now + lifetime else 0)
    return bool(since + lifetime <= now)


async def expire_events(store: Store, lifetime: float) -> None:
    """Every server does this. Their deletes are conditional, so they can't harm each other."""
    while True:
        await asyncio.sleep(lifetime / _SWEEPS_PER_LIFETIME)
        with contextlib.suppress(Unavailable):
            await _sweep(store, lifetime)


async def _sweep(store: Store, lifetime: float) -> None:
    cache, now, pacer = store.cache, time.time(), Pacer()
    writes = []
    for name in [*cache.objects[_EVENT]]:
        if (entry := cache.objects[_EVENT].get(name)) and has_expired(entry.decode(), now, lifetime):
            unchanged = cache.unchanged(_EVENT, name)
            writes.append(Write([unchanged], [Put(unchanged.key, None)]))
        if pacer.is_due():
            await pacer.pause()
    for start in range(0, len(writes), BATCH_ITEMS):
        await store.write(writes[start : start + BATCH_ITEMS])
