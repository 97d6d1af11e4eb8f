"""The I/O around quotas: counting in slices, taking turns with other servers, and reporting the use."""

import asyncio
import math
import time
import uuid
from collections.abc import Iterable, Iterator

from berth import api
from berth.errors import Unavailable
from berth.machinery.kinds import Kind
from berth_apiserver.flowcontrol import fairness
from berth_apiserver.rules import quota_usage
from berth_apiserver.rules.quota_usage import BYTES, OBJECTS
from berth_apiserver.store import layout
from berth_apiserver.store.cache import Guard
from berth_apiserver.store.commit import Write
from berth_apiserver.store.layout import Put
from berth_apiserver.store.ledger import Ledger
from berth_apiserver.store.namespaces import QUOTA, Contents
from berth_apiserver.store.store import Store

_REPORT_SECONDS = 0.2
# The longest that a server holds back for another, which may have died.
_TURN_SECONDS, _POLL_SECONDS = 0.5, 0.002


async def count(ledger: Ledger, needed_by: Kind | None = None) -> None:
    """Catch up in slices, since a new quota may have a whole namespace to count."""
    while (needed_by is None or needed_by in ledger.quotas.kinds) and ledger.count_some():
        if fairness.should_yield():
            await fairness.pause()


class Turns:
    """Keeps a fast API server from always winning the race to commit against a namespace's quota.

    A server that has lost asks for the next turn by writing its id into the namespace's guard key. The
    others wait until its commit clears the id. This is only for fairness: no quota depends on it.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._server_id = uuid.uuid4().bytes
        self._asking: set[str] = set()

    async def wait(self, namespaces: Iterable[str], has_lost: bool) -> None:
        """Call this just before a commit that charges these namespaces' quotas."""
        store, asked = self._store, {*namespaces}
        end = time.monotonic() + _TURN_SECONDS
        for namespace in asked:
            while self._is_another_servers_turn(store.cache.guard(namespace)) and time.monotonic() < end:
                await asyncio.sleep(_POLL_SECONDS)
        if not has_lost:
            return
        # Of several calls that have lost together, the first asks for all.
        if asked := {
            each for each in asked - self._asking if store.cache.guard(each).waiter != self._server_id
        }:
            self._asking |= asked
            try:
                await store.write(
                    [Write([], [Put(layout.guard_key(each), self._server_id)]) for each in asked]
                )
            finally:
                self._asking -= asked

    def _is_another_servers_turn(self, guard: Guard) -> bool:
        if guard.waiter in (b"", self._server_id):
            return False
        return time.monotonic() < (self._store.etcd.heard_at(guard.revision) or 0) + _TURN_SECONDS


async def report_usage(store: Store) -> None:
    """Keeps ResourceQuota statuses up to date. Every server does this, and their writes are conditional."""
    while True:
        await asyncio.sleep(_REPORT_SECONDS)
        cache, writes = store.cache, []
        due, cache.unreported = cache.unreported, set()
        for namespace in due:
            if (contents := cache.namespaces.get(namespace)) and (ledger := contents.policy.ledger):
                await count(ledger)
                for quota in _outdated(contents, ledger) if ledger is contents.policy.ledger else ():
                    unchanged = cache.unchanged(QUOTA, (namespace, quota.metadata.name))
                    writes.append(Write([unchanged], [Put(unchanged.key, quota.SerializeToString())]))
                if ledger.next_release < math.inf:
                    cache.unreported.add(namespace)
            if fairness.should_yield():
                await fairness.pause()
        try:
            # A write fails only if something changed, and that change marks the namespace for another report.
            if writes:
                await store.write(writes)
        except Unavailable:
            cache.unreported |= due


def _outdated(contents: Contents, ledger: Ledger) -> Iterator[api.ResourceQuota]:
    """Updated copies of the quotas whose stored status is out of date."""
    used = ledger.used(time.time())
    stored = {BYTES: contents.bytes[False] * 1000, OBJECTS: contents.count[False] * 1000}
    for (kind, name), quota in contents.policies.items():
        if kind is QUOTA:
            status = api.ResourceQuotaStatus(hard=quota.spec.hard)
            for resource in quota.spec.hard:
                amount = stored.get(resource, used[name, resource])
                status.used[resource].string = quota_usage.show(resource, amount)
            if status != quota.status:
                new = api.ResourceQuota(metadata=quota.metadata, spec=quota.spec, status=status)
                new.metadata.ClearField("resource_version")
                yield new
