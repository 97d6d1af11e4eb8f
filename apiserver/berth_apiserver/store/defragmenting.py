"""Giving etcd's free pages back to the disk, one member at a time, when that pays."""

import asyncio
import contextlib
import logging
import math

from berth.errors import Unavailable
from berth_apiserver.store import layout, maintenance
from berth_apiserver.store.etcd import Etcd
from berth_apiserver.store.layout import Check, Put
from berth_apiserver.store.maintenance import Database

log = logging.getLogger(__name__)

# It stalls the member, so it has to free this share of the file, and this many bytes.
_SHARE, _LEAST_BYTES = 0.5, 100 << 20
# A busy cluster fills again what each compaction frees, so the pages must stay free over several.
_PERIODS, _LOOKS_PER_PERIOD = 4, 3


def pays(database: Database) -> bool:
    return database.size - database.used > max(database.size * _SHARE, _LEAST_BYTES)


async def run(etcd: Etcd, compact_seconds: float) -> None:
    # For each member, how many looks in a row have found that it would pay.
    looks: dict[str, int] = {}
    while True:
        await asyncio.sleep(compact_seconds / _LOOKS_PER_PERIOD)
        found = await maintenance.databases(etcd.members)
        looks = {each.member.address: looks.get(each.member.address, 0) + 1 for each in filter(pays, found)}
        due = [each for each in found if looks.get(each.member.address, 0) >= _PERIODS * _LOOKS_PER_PERIOD]
        # With one member away or busy, stalling another could stall the cluster.
        if due and len(found) == len(etcd.members):
            with contextlib.suppress(Unavailable):
                await _take_turn(etcd, min(due, key=lambda each: each.leads), compact_seconds)


async def _take_turn(etcd: Etcd, database: Database, pause: float) -> None:
    """Of all API servers, only one gets a turn in `pause` seconds. Longer work shows as a busy member."""
    if any(await asyncio.gather(*map(maintenance.is_busy, etcd.members))):
        return
    lease, key, member = await etcd.grant(math.ceil(pause)), layout.DEFRAGMENTING_KEY, database.member
    _, (is_ours,) = await etcd.transact([([Check(key, 0)], [Put(key, b"", lease)])])
    if is_ours:
        log.info(
            "defragmenting etcd at %s: %d of %d bytes are in use",
            member.address,
            database.used,
            database.size,
        )
        await maintenance.defragment(member)
