"""Keeping room in etcd. At its quota etcd refuses every put and lease, and so every election too.

So API servers stop short of it: they drop history early, slow the large writes that make it, and refuse
new data. If etcd raises its alarm all the same, they make room and lift it. Every server does all of this by
itself, since under the alarm none could win the job.
"""

from __future__ import annotations

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Callable, Sequence

from berth.errors import StoreFull, Unavailable
from berth.machinery.kinds import Object
from berth_apiserver.store import layout, maintenance
from berth_apiserver.store.cache import Cache, Entry
from berth_apiserver.store.commit import LARGE_BYTES, Write
from berth_apiserver.store.etcd import DEADLINE_SECONDS, Etcd
from berth_apiserver.store.maintenance import FULL

log = logging.getLogger(__name__)

# Shares of the quota. Above the first, history is dropped whenever there is `_HISTORY` more of it.
_COMPACT, _HISTORY = 0.5, 1 / 16
# Above FULL nothing new is stored, and above this no object may grow at all.
_BRIMFUL = 0.9
# A file larger than this is about to raise the alarm.
_FILE = 0.97
# Defragmenting stalls a member, so it has to promise this much.
_WORTHWHILE = 0.05
# What one server may write between two looks at etcd, before its large writes wait for the next.
_ALLOWANCE = 1 / 32
# Enough for a taint, a cordon or a finalizer.
_SLIGHT_BYTES = 1024
_LOOK_SECONDS, _QUOTA_SECONDS = 1, 60
# etcd writes its file, and updates its sizes, every 0.1 s.
_COMMIT_SECONDS = 0.12


class Space:
    def __init__(self, etcd: Etcd, cache: Callable[[], Cache]) -> None:
        self._etcd, self._cache = etcd, cache
        # In bytes, of the member with the least room. The quota is 0 while it is not known.
        self.quota = self.size = self.used = 0
        self.has_alarm = False
        # What is used with no history left to drop. While that is being dropped, `used` says too much.
        self._kept = 0
        self._databases: list[maintenance.Database] = []
        self._quota_read_at = -math.inf
        self._compacted_revision = self._least_used = 0
        # The objects' bytes when etcd was last defragmented, or found to be full.
        self._objects_when_full = math.inf
        self._written = 0
        self._due, self._looked = asyncio.Event(), asyncio.Event()

    @property
    def is_full(self) -> bool:
        return self.has_alarm or 0 < self.quota * FULL < self._kept

    def require_room(self, obj: Object, stored: Entry | None) -> None:
        """While `is_full`, raises StoreFull unless `obj` is hardly larger than what it replaces."""
        growth = obj.ByteSize() - (stored.decode().ByteSize() if stored else 0)
        is_slight = stored and growth <= _SLIGHT_BYTES and self._kept <= self.quota * _BRIMFUL
        if growth > 0 and not is_slight:
            raise StoreFull(
                f"etcd is full ({self.used / 2**20:,.0f}Mi of its quota of {self.quota / 2**20:,.0f}Mi), so "
                "nothing is added to it: delete objects that are not needed, or raise its quota"
            )

    async def pace(self, writes: Sequence[Write]) -> None:
        """Count writes that are about to be sent. Large ones may have to wait until history is dropped."""
        sizes = [len(value) for write in writes for _, value, _ in write.puts if value]
        if self._is_spent() and max(sizes, default=0) > LARGE_BYTES:
            try:
                async with asyncio.timeout(DEADLINE_SECONDS):
                    while self._is_spent():
                        await self._looked.wait()
            except TimeoutError:
                raise Unavailable("etcd is short of room, and large writes wait until it has more") from None
        self._written += sum(sizes)
        if self._is_spent():
            self._due.set()

    def _is_spent(self) -> bool:
        return 0 < self.quota * _ALLOWANCE < self._written

    async def run(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_SECONDS):
                    await self._due.wait()
            await asyncio.sleep(_COMMIT_SECONDS)
            self._due.clear()
            await self.look()

    async def look(self) -> None:
        """Find out how full etcd is, and make what room is needed."""
        was_full, written = self.is_full, self._written
        with contextlib.suppress(Unavailable):
            await self._measure()
            await self._read_quota()
            if await self._compact():
                await self._defragment()
                self._kept = self.used
                self._written -= written
                await self._disarm()
        if self.is_full != was_full:
            state = "is full: refusing new data" if self.is_full else "has room again"
            log.warning("etcd %s (%d of %d bytes are in use)", state, self.used, self.quota)
        self._looked.set()
        self._looked = asyncio.Event()

    def _exceeds(self, size: int, share: float) -> bool:
        return 0 < self.quota * share < size

    async def _measure(self) -> None:
        if not (found := await maintenance.databases(self._etcd.members)):
            raise Unavailable("no member of etcd answers")
        self._databases = found
        self.size, self.used = max(each.size for each in found), max(each.used for each in found)
        self.has_alarm = any(each.has_alarm for each in found)
        self._least_used = min(self._least_used, self.used)

    async def _read_quota(self) -> None:
        # Someone may be raising the quota of a full etcd.
        if self.is_full or time.monotonic() > self._quota_read_at + _QUOTA_SECONDS:
            connection, is_first = self._etcd.connection, self._quota_read_at < 0
            asks = [
                asyncio.to_thread(maintenance.quota, d.member.address, connection) for d in self._databases
            ]
            self.quota = min(filter(None, await asyncio.gather(*asks)), default=self.quota)
            self._quota_read_at = time.monotonic()
            if is_first and not self.quota:
                log.warning("etcd's /metrics tell no quota, so room is made only once it is full")

    async def _compact(self) -> bool:
        """Drop all history if it takes needed room. Returns False if that has to wait for a long read."""
        is_tight = self.has_alarm or self._exceeds(self.used, FULL)
        has_piled_up = self._exceeds(self.used, _COMPACT) and self._exceeds(
            self.used - self._least_used, _HISTORY
        )
        if not (is_tight or has_piled_up) or (revision := self._cache().revision) == self._compacted_revision:
            return True
        if not self.has_alarm and await self._etcd.leased_under(layout.READERS):
            return False
        await maintenance.compact(self._databases[0].member, revision)
        await self._measure()
        # etcd counts pages as free only some commits later. A lease makes a commit, and no history.
        for _ in range(3):
            if self._exceeds(self.used, FULL) and not self.has_alarm:
                with contextlib.suppress(StoreFull):
                    await self._etcd.grant(1)
                await asyncio.sleep(_COMMIT_SECONDS)
                await self._measure()
        self._compacted_revision, self._least_used = revision, self.used
        return True

    async def _defragment(self) -> None:
        """Only if the file is too large, or if deletes have left a full etcd's pages half empty."""
        is_bloated = self._exceeds(self.size, _FILE) and self._exceeds(self.size - self.used, _WORTHWHILE)
        if not (self.has_alarm or self._exceeds(self.used, FULL) or is_bloated):
            self._objects_when_full = math.inf
            return
        held = sum(len(entry.data) for kind in self._cache().objects.values() for entry in kind.values())
        if not self.has_alarm and self._objects_when_full == math.inf:
            self._objects_when_full = held
        is_stuck = self.has_alarm and (not self.quota or self._exceeds(self.size, _FILE))
        may_shrink = held < self._objects_when_full * (1 - _WORTHWHILE)
        if not (is_bloated or (may_shrink and (is_stuck or self._exceeds(self.used, FULL)))):
            return
        # All servers go in one order, and none starts on a member while another member is busy.
        for member in sorted(self._etcd.members, key=lambda member: member.address):
            if any(await asyncio.gather(*map(maintenance.is_busy, self._etcd.members))):
                raise Unavailable("another API server is defragmenting etcd")
            if any(each.size > self.quota * FULL for each in await maintenance.databases([member])):
                log.warning("defragmenting etcd at %s", member.address)
                await maintenance.defragment(member)
        self._objects_when_full = held
        await self._measure()

    async def _disarm(self) -> None:
        if self.has_alarm and not self._exceeds(self.size, _FILE):
            await maintenance.disarm(self._databases[0].member)
            self.has_alarm = False
