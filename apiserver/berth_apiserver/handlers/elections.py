"""Elections. Each is one leased key, and the version at which that key was created is the term."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import AsyncGenerator, AsyncIterator

from berth import api
from berth.client import retry
from berth.component.election import TERM_ANNOTATION
from berth.conventions.node_health import LEASES_NAMESPACE
from berth.errors import Fenced, Invalid, Unavailable
from berth.machinery.kinds import ELECTIONS_NAMESPACE
from berth_apiserver import metrics
from berth_apiserver.handlers import leases
from berth_apiserver.store import layout
from berth_apiserver.store.cache import Cache, Entry
from berth_apiserver.store.commit import Write
from berth_apiserver.store.etcd import Etcd
from berth_apiserver.store.layout import Check, KeyValue, Put
from berth_apiserver.store.store import LEASE, Store

log = logging.getLogger(__name__)

# The interval is well within the shortest lease. The duration is several times the slowest start-up.
_KEEP_ALIVE_EVERY_SECONDS, _KEEP_ALIVE_SECONDS = 0.5, 60


def _running_term(cache: Cache, election: str, term: int) -> Entry | None:
    """The election's key, if that term is running."""
    entry = cache.objects[LEASE].get((ELECTIONS_NAMESPACE, election))
    return entry if entry and layout.version(cache.epoch, entry.create_revision, 0) == term else None


def check(cache: Cache, fence: api.Fence) -> Check:
    """What a fenced write's transaction must check. Raises Fenced if the cache shows no such term."""
    if entry := _running_term(cache, fence.election, fence.term):
        return Check(layout.key(LEASE, entry.name), entry.create_revision, of_creation=True)
    raise Fenced(f'term {fence.term} of the election "{fence.election[:253]}" is over')


@contextlib.asynccontextmanager
async def keeping_leases_alive(etcd: Etcd) -> AsyncIterator[None]:
    """Keep the running terms alive while a server starts: their leaders may have no other to renew them.

    A server that a leader is connected to still ends its term as usual, since it deletes the key. Nodes'
    leases are kept too, or a controller that has led throughout would take their silence for death.
    """

    async def keep_alive(namespace: str) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_KEEP_ALIVE_SECONDS):
                prefix = layout.key(LEASE, (namespace, ""))
                running: list[KeyValue] = await retry.forever()(etcd.leased_under, prefix)
                while running:
                    await retry.forever()(etcd.renew, [*{each.lease for each in running}])
                    await asyncio.sleep(_KEEP_ALIVE_EVERY_SECONDS)

    tasks = [asyncio.create_task(keep_alive(each)) for each in (ELECTIONS_NAMESPACE, LEASES_NAMESPACE)]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


class _Candidate:
    """One candidate's state, for one stream."""

    def __init__(self, store: Store, candidacy: api.Candidacy) -> None:
        leases.check(candidacy.election, candidacy.lease_seconds)
        if not 0 < len(candidacy.identity) <= 253:
            raise Invalid("a candidate needs an identity of 1 to 253 characters")
        self._store = store
        self._candidacy = candidacy
        self._name = ELECTIONS_NAMESPACE, candidacy.election
        self.term = 0
        self._lease = 0
        # The revision of this stream's own put. While the key still has it, no other stream holds the term.
        self._held_at = 0

    async def resume(self, term: int) -> None:
        """Take over a term that the candidate won through another stream, if it is still running."""
        while not self.term:
            await self._store.sync()
            entry = _running_term(self._store.cache, self._name[1], term)
            if not entry or entry.decode().spec.holder_identity != self._candidacy.identity:
                return
            carried = entry.decode()
            carried.metadata.annotations[TERM_ANNOTATION] = str(term)
            if await self._put(carried, entry.lease, self._store.cache.unchanged(LEASE, self._name)):
                self.term, self._lease = term, entry.lease

    async def contend(self) -> None:
        if self._name in self._store.cache.objects[LEASE]:
            return
        seconds = self._candidacy.lease_seconds
        self._lease = await self._store.etcd.grant(seconds)
        obj = leases.new(self._name, self._candidacy.identity, seconds)
        if version := await self._put(obj, self._lease, Check(layout.key(LEASE, self._name), 0)):
            self.term = version
            metrics.term_began(self._name[1])
            log.info("%s leads %s in term %d", self._candidacy.identity, self._name[1], version)
        else:
            # Another was first. The lease runs out by itself.
            self._lease = 0

    async def confirm(self, renew: bool) -> None:
        running = _running_term(self._store.cache, self._name[1], self.term)
        if not running or (renew and not all(await self._store.etcd.renew([self._lease]))):
            self.term = self._lease = self._held_at = 0

    async def leave(self) -> None:
        """End the term, unless the leader has moved it to another stream. Waits out an outage."""
        if self._held_at:
            key = layout.key(LEASE, self._name)
            ending = Write([Check(key, self._held_at)], [Put(key, None)])
            # The lease, now without a key, runs out by itself.
            await retry.forever()(self._store.write, [ending], alone=True)
        elif self._lease:
            # A put whose outcome is unknown may have won. Nobody was told of that term, so revoke it.
            await retry.forever()(self._store.etcd.revoke, self._lease)
        self.term = self._lease = self._held_at = 0

    async def _put(self, obj: api.Lease, lease: int, condition: Check) -> int:
        (version,) = await self._store.write([Write([condition], [leases.put(obj, lease)])], alone=True)
        self._held_at = self._store.cache.revision_of(version)
        return version


class Elections:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._leaving: asyncio.Queue[_Candidate] = asyncio.Queue()

    async def run(self) -> None:
        """End the terms of leaders whose streams broke. Cancel this before stopping the server:
        the streams that our own shutdown breaks have live leaders, who carry on through another server.
        """
        while candidate := await self._leaving.get():
            await candidate.leave()

    async def campaign(self, heartbeats: AsyncIterator[api.Candidacy]) -> AsyncGenerator[api.Standing, None]:
        first = await anext(heartbeats)
        candidate = _Candidate(self._store, first)
        clock = asyncio.get_running_loop().time
        heard = clock()
        renewed = 0.0

        with self._store.watchers.open([(LEASE, first.election)]) as watcher:

            async def listen() -> None:
                nonlocal heard
                async for _ in heartbeats:
                    heard = clock()
                    watcher.woken.set()

            listening = asyncio.create_task(listen())
            listening.add_done_callback(lambda _: watcher.woken.set())
            goes_on = False
            try:
                if first.term:
                    await candidate.resume(first.term)
                while not listening.done():
                    watcher.woken.clear()
                    watcher.pending.clear()
                    self._store.require_etcd()
                    silent_for = clock() - heard
                    if candidate.term:
                        # The lease would expire too, but etcd checks leases only twice a second.
                        if silent_for >= first.lease_seconds:
                            await candidate.leave()
                        else:
                            # Only the leader's own heartbeat renews.
                            fresh, renewed = heard > renewed, heard
                            await candidate.confirm(renew=fresh)
                    # A candidate that has gone quiet would only waste a term.
                    elif silent_for < first.lease_seconds / 2:
                        await candidate.contend()
                    yield api.Standing(term=candidate.term)
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout_at(
                            heard + first.lease_seconds if candidate.term else None
                        ):
                            await watcher.woken.wait()
                listening.result()
            except Unavailable:
                # This server's outage is no reason to end a live leader's term.
                goes_on = bool(candidate.term)
                raise
            finally:
                listening.cancel()
                if not goes_on:
                    self._leaving.put_nowait(candidate)
