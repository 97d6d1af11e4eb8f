"""Dropping etcd's history, but not from under a long read, which would then never finish."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from berth.errors import Unavailable
from berth_apiserver.store import layout
from berth_apiserver.store.etcd import Etcd
from berth_apiserver.store.layout import Put

# Below the shortest period, so a read that ends sooner is safe, and need write nothing.
_RENEW_SECONDS = 0.5
# How long a reader that was killed still holds compaction back.
_LEASE_SECONDS = 60


async def run(etcd: Etcd, period: float, latest: Callable[[], int]) -> None:
    """Keep between one and two periods of history."""
    compacted = 0
    while True:
        revision = latest()
        await asyncio.sleep(period)
        with contextlib.suppress(Unavailable):
            if revision > compacted and not await etcd.leased_under(layout.READERS):
                await etcd.compact(revision)
                compacted = revision


@contextlib.asynccontextmanager
async def postponed(etcd: Etcd) -> AsyncIterator[None]:
    """Have no API server compact during the block. A full etcd refuses that, but gains no history either."""
    lease = 0

    async def hold() -> None:
        nonlocal lease
        is_held = False
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            with contextlib.suppress(Unavailable):
                is_held = is_held and all(await etcd.renew([lease]))
                if not is_held:
                    lease = await etcd.grant(_LEASE_SECONDS)
                    await etcd.transact([([], [Put(b"%b%x" % (layout.READERS, lease), b"", lease)])])
                    is_held = True

    holding = asyncio.create_task(hold())
    try:
        yield
    finally:
        holding.cancel()
        await asyncio.wait([holding])
        if lease:
            with contextlib.suppress(Unavailable):
                await etcd.revoke(lease)
