"""Keeps the cache in step with etcd, and is the one way to write to it."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from berth.client import retry
from berth.errors import Expired, Invalid, StoreFull, Unavailable
from berth.machinery import kinds
from berth.machinery.kinds import ELECTIONS_NAMESPACE
from berth.telemetry import metrics
from berth_apiserver.store import commit, compaction, defragmenting, layout, opening
from berth_apiserver.store.batcher import Batcher
from berth_apiserver.store.cache import Cache, Transition
from berth_apiserver.store.commit import Write
from berth_apiserver.store.encryption import Keys
from berth_apiserver.store.etcd import DEADLINE_SECONDS, Etcd
from berth_apiserver.store.layout import KeyValue
from berth_apiserver.store.space import Space
from berth_apiserver.store.watchers import Watchers

log = logging.getLogger(__name__)

LEASE = kinds.find("leases")
# Idle watchers hear from us this often, so that their versions stay within the history.
_BOOKMARK_SECONDS = 5
_PROBE_EVERY_SECONDS = 0.25
# Reads wait out an etcd leader election. A longer silence is an outage, in which every call fails at once.
_OUTAGE_SECONDS = 2
_NO_QUORUM = (
    "no quorum: the API server cannot reach a majority of etcd's members (see `berth status`). "
    "Running pods are not affected, and all resumes when etcd is back"
)
# If this many probes in a row see later revisions and the watch delivers nothing, it has lost events.
_SILENT_PROBES = 20
# Beside the encryption keys.
_MARKER = "cluster-exists"

_gaps = metrics.Counter(
    "berth_apiserver_etcd_watch_gaps_total",
    "Times that etcd's watch skipped a revision, and all was read again.",
)


class Store:
    def __init__(self, etcd: Etcd, cache: Cache, keys: Keys) -> None:
        self.etcd = etcd
        self.cache = cache
        self.keys = keys
        self.watchers = Watchers()
        self.space = Space(etcd, lambda: self.cache)
        self._advanced = asyncio.Event()
        self._outage = ""
        self._commits = Batcher(self._commit)
        self._heavy = asyncio.Lock()
        self._probes = Batcher(self._probe)
        # While a watch runs, this can end it.
        self._watching: asyncio.Timeout | None = None
        _gaps.add(0)

    @classmethod
    async def open(cls, etcd: Etcd, key_file: Path, seed: Path | None = None) -> Store:
        """Wait for etcd, claim or fill it if it is empty, and read it. Raises Invalid if we can't use it."""
        keys = Keys.load(key_file)
        retrying = retry.forever(before_sleep=_warning("still waiting for etcd: %s", first=10))
        return cls(etcd, await retrying(opening.prepare, etcd, keys, seed, key_file.with_name(_MARKER)), keys)

    async def run(self, compact_seconds: float) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(retry.forever(before_sleep=_warning("%s", first=1))(self._follow))
            for job in (self._commits.run, self._probes.run, self._monitor, self._bookmark, self.space.run):
                tasks.create_task(job())
            tasks.create_task(compaction.run(self.etcd, compact_seconds, lambda: self.cache.revision))
            tasks.create_task(defragmenting.run(self.etcd, compact_seconds))

    def require_etcd(self) -> None:
        """Raises Unavailable during an outage. Watchers are woken when one begins, to ask this."""
        if self._outage:
            raise Unavailable(self._outage)

    async def sync(self) -> None:
        """Wait until the cache shows every write that was acknowledged, by any server, before now."""
        self.require_etcd()
        (revision,) = await self._probes.submit([None])
        await self._wait_for_revision(revision)

    async def write(self, writes: Sequence[Write], *, alone: bool = False) -> Sequence[int]:
        """Commit, and wait until the cache shows it. Returns versions, with 0 where a check failed.

        Writes share transactions with other callers' unless `alone`. Use that for leased keys: a lease
        that has run out fails its whole transaction. After Unavailable the outcome is unknown.
        """
        await self.space.pace(writes)
        versions: list[int] = []
        # Under etcd's alarm, one caller's put would fail another's delete.
        if alone or self.space.has_alarm:
            versions += await self._commit(writes)
        elif not commit.is_heavy(writes):
            versions += await self._commits.submit(writes)
        else:
            # One such transaction at a time, so that other callers' writes go between them.
            for run in commit.transactions(writes):
                async with self._heavy:
                    versions += await self._commits.submit(run)
        await self._wait_for_revision(self.cache.revision_of(max(versions, default=0)))
        return versions

    async def _commit(self, writes: Sequence[Write]) -> list[int]:
        self.require_etcd()
        try:
            return await commit.commit(self.etcd, self.cache.epoch, writes, self.keys)
        except StoreFull:
            if any(len(write.puts) != 1 or write.puts[0].value is not None for write in writes):
                raise
        revisions = [await self.etcd.delete_if(write.checks, write.puts[0].key) for write in writes]
        return [revision and layout.version(self.cache.epoch, revision, 0) for revision in revisions]

    async def _probe(self, readers: list[None]) -> list[int]:
        seen = self.cache.revision
        try:
            revision: int = await retry.within(_OUTAGE_SECONDS)(self.etcd.revision)
        except Unavailable as error:
            raise self._fail(_NO_QUORUM, error) from error
        if revision < seen:
            raise self._fail(opening.LOST, f"it is at revision {revision}, and has been at {seen}")
        if self._outage:
            log.info("etcd answers again")
            self._outage = ""
        return [revision] * len(readers)

    def _fail(self, outage: str, cause: object) -> Unavailable:
        if outage != self._outage:
            log.warning("refusing all calls until etcd answers as before: %s", cause)
        self._outage = outage
        self.watchers.wake_all()
        return Unavailable(outage)

    async def _monitor(self) -> None:
        silent = 0
        while True:
            before = revision = self.cache.revision
            with contextlib.suppress(Unavailable):
                (revision,) = await self._probes.submit([None])
            await asyncio.sleep(_PROBE_EVERY_SECONDS)
            # If the latest revision is the one that was skipped, no later event shows the gap.
            silent = silent + 1 if self._watching and before == self.cache.revision < revision else 0
            if self._watching and silent == _SILENT_PROBES:
                self._watching.reschedule(0)

    async def _wait_for_revision(self, revision: int) -> None:
        if self.cache.revision >= revision:
            return
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                while self.cache.revision < revision:
                    await self._advanced.wait()
        except TimeoutError:
            raise Unavailable("the API server has fallen behind etcd") from None

    async def _follow(self) -> None:
        while True:
            if await opening.epoch(self.etcd) != self.cache.epoch:
                raise Invalid("etcd has been filled anew since this API server read it: start it again")
            await self.etcd.check_version()
            try:
                await self._apply_changes()
            except Expired as error:
                log.warning("%s: reading everything again", error)
                self.cache, _ = await opening.read(self.etcd, self.keys)
                self.watchers.cut_all()
                self._announce()

    async def _apply_changes(self) -> None:
        """Raises Expired once the cache can't be brought up to date by the watch."""
        try:
            async with (
                asyncio.timeout(None) as self._watching,
                contextlib.aclosing(self.etcd.watch(self.cache.revision)) as batches,
            ):
                async for events in batches:
                    if not is_consecutive(self.cache.revision, events):
                        break
                    transitions = self.cache.advance(events)
                    self.watchers.deliver(transitions, self.cache.floor)
                    # Writers wait for their own watch to reach a term, or the version of a repeat.
                    records = len(events) - len(transitions)
                    records -= records and sum(kv.key.startswith(layout.GUARDS) for kv, _ in events)
                    if records or any(map(_is_election, transitions)):
                        self.watchers.wake_all()
                    self._announce()
        except TimeoutError:
            pass
        finally:
            self._watching = None
        _gaps.add(1)
        raise Expired(f"etcd's watch has skipped a revision after {self.cache.revision}")

    def _announce(self) -> None:
        self._advanced.set()
        self._advanced = asyncio.Event()

    async def _bookmark(self) -> None:
        while True:
            await asyncio.sleep(_BOOKMARK_SECONDS)
            self.watchers.cut_behind(self.cache.floor)
            self.watchers.wake_all()


def _warning(text: str, first: int) -> Callable[[Any], None]:
    """For tenacity: log the error of the `first` attempt, and of every 20th after it."""

    def warn(state: Any) -> None:
        if state.attempt_number % 20 == first:
            log.warning(text, state.outcome.exception())

    return warn


def is_consecutive(after: int, events: Sequence[tuple[KeyValue, bool]]) -> bool:
    """Every revision changes a key and we watch them all, so each must come, once and in order."""
    revisions = [revision for revision, _ in itertools.groupby(kv.mod_revision for kv, _ in events)]
    return revisions == [*range(after + 1, after + 1 + len(revisions))]


def _is_election(transition: Transition) -> bool:
    """A Lease that a program writes for itself has no etcd lease."""
    _, kind, name, old, new = transition
    return kind is LEASE and name[0] == ELECTIONS_NAMESPACE and any(it and it.lease for it in (old, new))
