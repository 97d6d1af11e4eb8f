"""Deletes old Events and expired Credentials, which nobody else would."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from functools import partial

from berth import api
from berth.client.operations import BATCH_ITEMS
from berth.errors import Unavailable
from berth.machinery import kinds
from berth.machinery.kinds import Kind, Object
from berth_apiserver.access import users
from berth_apiserver.access.registry import CREDENTIAL
from berth_apiserver.flowcontrol import fairness
from berth_apiserver.store.commit import Write
from berth_apiserver.store.layout import Put
from berth_apiserver.store.store import Store

_EVENT = kinds.find("events")
_SWEEPS_PER_LIFETIME = 20


def has_expired(event: api.Event, now: float, lifetime: float) -> bool:
    """An Event's lifetime counts from its last occurrence, unless that is implausibly far in the future."""
    last = event.last_timestamp.seconds
    since = max(event.metadata.creation_timestamp.seconds, last if last <= now + lifetime else 0)
    return bool(since + lifetime <= now)


async def expire(store: Store, lifetime: float) -> None:
    """Every server does this. Their deletes are conditional, so they can't harm each other."""
    while True:
        await asyncio.sleep(lifetime / _SWEEPS_PER_LIFETIME)
        with contextlib.suppress(Unavailable):
            await _sweep(store, _EVENT, partial(has_expired, lifetime=lifetime))
            await _sweep(store, CREDENTIAL, users.has_expired)


async def _sweep(store: Store, kind: Kind, is_over: Callable[[Object, float], bool]) -> None:
    cache, now = store.cache, time.time()
    writes = []
    for name in [*cache.objects[kind]]:
        if (entry := cache.objects[kind].get(name)) and is_over(entry.decode(), now):
            unchanged = cache.unchanged(kind, name)
            writes.append(Write([unchanged], [Put(unchanged.key, None)]))
        if fairness.should_yield():
            await fairness.pause()
    for start in range(0, len(writes), BATCH_ITEMS):
        await store.write(writes[start : start + BATCH_ITEMS])
