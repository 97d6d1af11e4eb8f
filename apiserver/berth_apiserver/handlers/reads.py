"""Get, list and watch, all served from the cache once it has caught up with etcd."""

import asyncio
import base64
import bisect
import contextlib
import json
import time
from collections import deque
from collections.abc import AsyncGenerator, Iterable, Iterator, MutableSequence, Sequence
from operator import attrgetter
from typing import TypeVar

from google.protobuf.any_pb2 import Any as Packed

from berth import api
from berth.errors import Expired, Invalid, Unavailable
from berth.machinery import encoded
from berth.machinery.catalog import Catalog
from berth.machinery.kinds import Kind
from berth_apiserver import metrics
from berth_apiserver.access import attributes
from berth_apiserver.flowcontrol import fairness
from berth_apiserver.store import frames, naming
from berth_apiserver.store.cache import Entry, Transition
from berth_apiserver.store.layout import Name
from berth_apiserver.store.matching import AnyMatch, Match
from berth_apiserver.store.store import Store

T = TypeVar("T")
MAX_SELECTIONS = 200_000
STALL_SECONDS = 30
_PAGED_LISTS = 8
_Entries = list[Entry]
_ADDED, _MODIFIED, _DELETED = api.WatchEvent.ADDED, api.WatchEvent.MODIFIED, api.WatchEvent.DELETED
_by_name = attrgetter("name")


class Reads:
    def __init__(self, store: Store) -> None:
        self._store = store
        # The lists being paged through, by kind and version, so that their pages don't each sort them.
        self._paged: dict[tuple[Kind, int], _Entries] = {}

    @property
    def catalog(self) -> Catalog:
        return self._store.cache.catalog

    async def definitions(self, _: api.DefinitionsRequest) -> api.DefinitionList:
        await self._store.sync()
        found = api.DefinitionList()
        for name, definition in self.catalog.definitions.items():
            spec = found.definitions.add(metadata={"name": name}, spec=definition.spec).spec
            for version in spec.versions:
                version.ClearField("schema")
        return found

    async def find(self, kind: Kind, namespace: str, name: str) -> Entry:
        await self._store.sync()
        if entry := self._store.cache.objects[kind].get(naming.name(kind, namespace, name)):
            return entry
        raise naming.not_found(kind, name)

    async def selected(self, selection: api.Selection) -> Sequence[Entry]:
        match, found = Match(self.catalog.find(selection.kind), selection), []
        await self._store.sync()
        for entry in [*match.candidates(self._store.cache)]:
            if match(entry):
                found.append(entry)
            if fairness.should_yield():
                await fairness.pause()
        return sorted(found, key=_by_name)

    async def latest_version(self) -> int:
        await self._store.sync()
        return self._store.cache.version

    def pod_uids(self, nodes: Iterable[str], namespace: str) -> set[str]:
        by_node = self._store.cache.pods_by_node
        pods = (pod for node in nodes for at, pod in by_node.get(node, {}).items() if at[0] == namespace)
        return {pod.decode().metadata.uid for pod in pods}

    def present_version(self) -> int:
        """The cache's version. Every watcher gets a bookmark for it now, so that it can be waited for."""
        self._store.watchers.wake_all()
        return self._store.cache.version

    async def get(self, request: api.GetRequest) -> Packed:
        entry = await self.find(self.catalog.find(request.kind), request.namespace, request.name)
        return Packed(type_url=entry.kind.type_url, value=entry.data)

    async def list(self, request: api.ListRequest) -> AsyncGenerator[bytes, None]:
        match = Match(self.catalog.find(request.selection.kind), request.selection)
        await self._store.sync()
        await fairness.checkpoint()
        cache = self._store.cache
        if request.continue_token:
            version, last = _read_token(request.continue_token)
            entries = self._after(match.kind, version, last)
        else:
            version, entries = cache.version, sorted(match.candidates(cache), key=_by_name)

        chunk, size, found, more = [], 0, 0, ""
        for seen, entry in enumerate(entries, 1):
            if match.takes_all or match(entry):
                chunk.append(entry.data)
                size += len(entry.data)
                found += 1
                if found == request.limit:
                    more = token(version, entry.name) if seen < len(entries) else ""
                    break
            if size >= frames.CHUNK_BYTES:
                with _unless_stalled(entries):
                    yield frames.list_chunk(match.kind, chunk, version)
                chunk, size = [], 0
                await fairness.checkpoint()
            elif fairness.should_yield():
                await fairness.pause()
        entries.clear()
        if request.continue_token and not more:
            self._paged.pop((match.kind, version), None)
        yield frames.list_chunk(match.kind, chunk, version, more)

    def _after(self, kind: Kind, version: int, last: Name) -> _Entries:
        kept = self._paged.pop((kind, version), None)
        entries = kept or sorted(self._store.cache.as_of(kind, version), key=_by_name)
        self._paged[kind, version] = entries
        if len(self._paged) > _PAGED_LISTS:
            del self._paged[next(iter(self._paged))]
        return entries[bisect.bisect(entries, last, key=_by_name) :]

    async def watch(self, request: api.WatchRequest) -> AsyncGenerator[bytes, None]:
        if not 0 < len(request.selections) <= MAX_SELECTIONS:
            raise Invalid(f"a watch needs from 1 to {MAX_SELECTIONS} selections")
        match = AnyMatch()
        for selection in request.selections:
            match.add(Match(attributes.watched_kind(self.catalog, selection), selection))
            if fairness.should_yield():
                await fairness.pause()
        await self._store.sync()
        await fairness.checkpoint()
        cache = self._store.cache
        if cache.version < request.seen_version:
            raise Unavailable(f"the API server is at version {cache.version}, behind {request.seen_version}")
        with self._store.watchers.open(match.by_topic) as watcher:
            if request.version:
                watcher.pending.extend(cache.since(request.version))
            else:
                version, existing = cache.version, deque(match.candidates(cache))
                while existing:
                    await fairness.checkpoint()
                    with _unless_stalled(existing):
                        yield frames.watch_batch(_take(_as_creates(existing), match), 0)
                yield frames.watch_batch([], version)
            watcher.woken.set()
            while await watcher.woken.wait():
                await fairness.checkpoint()
                # During an outage the watch would look idle, so send the client to another server.
                self._store.require_etcd()
                if watcher.cut_off:
                    raise Expired("the watch has fallen too far behind: list again")
                oldest = watcher.pending[0].version if watcher.pending else 0
                events = _take(_drained(watcher.pending), match)
                if not watcher.pending:
                    watcher.woken.clear()
                if not events and not watcher.needs_bookmark:
                    continue
                watcher.needs_bookmark &= bool(watcher.pending)
                reached = watcher.pending[0].version - 1 if watcher.pending else cache.version
                yield frames.watch_batch(events, reached)
                if events and (heard := self._store.etcd.heard_at(cache.revision_of(oldest))):
                    metrics.watch_lag.observe(time.monotonic() - heard)


@contextlib.contextmanager
def _unless_stalled(listing: MutableSequence[Entry]) -> Iterator[None]:
    """Expire a listing whose client has stopped reading, since it keeps old object versions in memory."""
    timer = asyncio.get_running_loop().call_later(STALL_SECONDS, listing.clear)
    try:
        yield
    finally:
        timer.cancel()
    if asyncio.get_running_loop().time() >= timer.when() - 1:
        raise Expired(f"the caller has read nothing for {STALL_SECONDS} s: list again")


def _drained(queue: deque[T]) -> Iterator[T]:
    while queue:
        yield queue.popleft()


def _as_creates(entries: deque[Entry]) -> Iterator[Transition]:
    return (Transition(entry.version, entry.kind, entry.name, None, entry) for entry in _drained(entries))


def _take(pending: Iterator[Transition], match: AnyMatch) -> list[tuple[api.WatchEvent.Type, Kind, bytes]]:
    """Turn one batch's worth of transitions into the events that this watcher should see."""
    events, size = [], 0
    for version, kind, _name, old, new in pending:
        if new and match(new):
            events.append((_MODIFIED if old and match(old) else _ADDED, kind, new.data))
            size += len(new.data)
        elif old and match(old):
            events.append((_DELETED, kind, encoded.with_version(old.data, version)))
            size += len(old.data)
        if size >= frames.CHUNK_BYTES or (kind not in match.whole_kinds and fairness.should_yield()):
            break
    return events


def token(version: int, last: Name) -> str:
    """The continue token for the page that follows `last` in a list at this version."""
    return base64.urlsafe_b64encode(json.dumps([version, *last]).encode()).decode()


def _read_token(token: str) -> tuple[int, Name]:
    try:
        version, namespace, name = json.loads(base64.urlsafe_b64decode(token))
        return int(version), (str(namespace), str(name))
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise Invalid("the continue token is not one that a list returned") from error
