"""Reads etcd's history with watches of its own, and hands it to the checker."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Callable
from typing import NamedTuple

from berth import api
from berth.client import retry
from berth.client.connection import Connection
from berth.errors import Expired
from berth.machinery.kinds import Object
from berth_apiserver.store.etcd import Etcd
from berth_apiserver.store.layout import KeyValue
from berth_deploy.drills import history
from berth_deploy.drills.checker import SERIAL, Checker, is_bind
from berth_deploy.drills.history import DrillFailed, Invariant, Write


class LeaderWrite(NamedTuple):
    """A bind, or a controller's create, and when we saw it committed."""

    at: float
    term: int
    # The serial of the write that created the pod, if the load did.
    serial: int


class Recorder:
    """Watches every etcd member and takes each revision from the first, so one's fault adds no delay."""

    def __init__(self, connection: Connection, on_lease: Callable[[Write, Object], None]) -> None:
        self.checker = Checker()
        self.state = self.checker.state
        self.writes: dict[str, list[LeaderWrite]] = {"scheduler": [], "controller": []}
        self.advanced = asyncio.Event()
        # Called after each revision, for checks of a drill's own.
        self.observers: list[Callable[[], None]] = []
        self._connection, self._on_lease = connection, on_lease
        # Every key's latest revision, to compare with etcd's contents.
        self._keys: dict[bytes, int] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for member in self._connection.to_each_server():
                tasks.create_task(self._follow(member))

    async def wait_for_revision(self, revision: int) -> None:
        while self.state.revision < revision:
            await self.advanced.wait()

    async def compact(self) -> int:
        """Compact etcd up to the last recorded revision. Returns the revision."""
        revision = self.state.revision
        async with contextlib.aclosing(Etcd(self._connection)) as etcd:
            await retry.within(10)(etcd.compact, revision)
        return revision

    async def check_contents(self, members: Connection | None = None) -> None:
        """Compare each member's keys with the recorded history, to detect a member that lost a write."""
        revision, keys = self.state.revision, dict(self._keys)
        for member in (members or self._connection).to_each_server():
            async with contextlib.aclosing(Etcd(member)) as etcd:
                async for attempt in retry.within(30):
                    with attempt:
                        held = {kv.key: kv.mod_revision async for page in etcd.scan(revision) for kv in page}
            if differing := sorted(held.items() ^ keys.items()):
                where = f"etcd at {member.servers[0]} differs from the history in {differing[0][0]!r}"
                raise DrillFailed(Invariant.NO_LOST_WRITE, f"revision {revision}: {where}")

    async def _follow(self, member: Connection) -> None:
        async with contextlib.aclosing(Etcd(member)) as etcd:
            async for attempt in retry.forever():
                with attempt:
                    await self._follow_once(etcd)

    async def _follow_once(self, etcd: Etcd) -> None:
        while True:
            start = self.state.revision
            try:
                async with contextlib.aclosing(etcd.watch(start)) as batches:
                    async for events in batches:
                        for revision, group in itertools.groupby(events, lambda event: event[0].mod_revision):
                            if revision > self.state.revision:
                                self._take(revision, [*group])
            except Expired as error:
                # A compacted watch loses nothing if another member has delivered those revisions meanwhile.
                if self.state.revision == start:
                    raise DrillFailed(Invariant.WHOLE_HISTORY, str(error)) from error

    def _take(self, revision: int, events: list[tuple[KeyValue, bool]]) -> None:
        now = time.monotonic()
        for kv, deleted in events:
            self._keys[kv.key] = revision
            if deleted:
                del self._keys[kv.key]
        writes = [write for event in events if (write := history.decode(*event))]
        for write, old in zip(writes, self.checker.take(revision, writes), strict=True):
            if is_bind(old, write.obj):
                serial = int(write.obj.metadata.annotations.get(SERIAL, 0))
                self.writes["scheduler"].append(LeaderWrite(now, write.term, serial))
            elif write.kind.message is api.Pod and write.term and not old:
                self.writes["controller"].append(LeaderWrite(now, write.term, 0))
            elif write.kind.message is api.Lease:
                self._on_lease(write, old)
        for observe in self.observers:
            observe()
        self.advanced.set()
        self.advanced.clear()
