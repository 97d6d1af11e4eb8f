"""The few etcd calls that Berth makes, typed, with deadlines and with Berth's errors."""

import asyncio
import contextlib
import time
from bisect import bisect
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import grpc
from aetcd import rpc

from berth.client import cancellation, retry
from berth.client.connection import Connection, ConnectionWatcher, channel_options, target
from berth.errors import Expired, Invalid, StoreFull, Unavailable
from berth.telemetry import metrics
from berth_apiserver.store import etcd_versions, paging
from berth_apiserver.store.layout import Check, KeyValue
from berth_apiserver.store.paging import ALL

DEADLINE_SECONDS = 5
# Asking for the revision is cheap, so a member that takes longer is given up on.
_PROBE_SECONDS = 1
_FULL = (
    "etcd is full, and takes only deletes that remove an object at once. The API server makes what room it "
    "can: if this lasts, delete objects that are not needed, or raise etcd's quota"
)
# Without this, a member that is cut off from the others answers a watch with silence.
_REQUIRE_LEADER = (("hasleader", "true"),)

# etcd allows 128 operations along any path of nested transactions. We nest groups, items and keys.
_GROUPS, _GROUP_ITEMS, MAX_ITEM_KEYS = 32, 64, 32
MAX_ITEMS = _GROUPS * _GROUP_ITEMS
_REMEMBERED_REPLIES = 4096
_DELETE, _CREATE, _MOD = rpc.Event.DELETE, rpc.Compare.CREATE, rpc.Compare.MOD

_durations = metrics.Histogram(
    "etcd_request_duration_seconds", "Calls to etcd, failed ones too.", metrics.CALL_SECONDS, "operation"
)
_errors = metrics.Counter("etcd_request_errors_total", "Calls to etcd that failed.", "operation")


Item: TypeAlias = tuple[Sequence[Check], Sequence[tuple[bytes, bytes | None, int]]]


class Member:
    def __init__(self, address: str) -> None:
        self.address = address
        # Includes channels made before the certificate was renewed, whose calls may still run.
        self.channels: list[grpc.aio.Channel] = []
        self.waits: set[asyncio.Timeout] = set()

    def connect(self, credentials: grpc.ChannelCredentials) -> None:
        channel = grpc.aio.secure_channel(target(self.address), credentials, channel_options(self.address))
        self.channels.append(channel)
        self.kv = rpc.KVStub(channel)
        self.watch = rpc.WatchStub(channel)
        self.lease = rpc.LeaseStub(channel)
        self.maintenance = rpc.MaintenanceStub(channel)

    async def check_version(self) -> None:
        status = await self.maintenance.Status(rpc.StatusRequest(), timeout=_PROBE_SECONDS)
        if (version := etcd_versions.parse(status.version)) and (fault := etcd_versions.fault(version)):
            raise Invalid(f"the member at {self.address} {fault}")

    def abandon(self) -> None:
        """Fail the calls that now wait for this member."""
        while self.waits:
            self.waits.pop().reschedule(0)


class Etcd:
    """Talks to one member, and moves to the next when that fails.

    A write sent just as etcd's leader dies hangs for many seconds. So calls in flight are abandoned, with
    an unknown outcome, once `revision` meets a new leader or a failed member. Call that often.
    """

    def __init__(self, connection: Connection) -> None:
        self._changes, self.connection = ConnectionWatcher(connection), connection
        self.members: list[Member] = []
        # Includes those that have left, whose calls may still run.
        self._known: dict[str, Member] = {}
        self._connect()
        self._raft_term = 0
        # The first revision of each of the watch's latest replies, and when that came.
        self._heard: deque[tuple[int, float]] = deque(maxlen=_REMEMBERED_REPLIES)

    def _connect(self) -> None:
        credentials = grpc.ssl_channel_credentials(*self.connection.pems())
        in_turn = tuple(each.address for each in self.members) or self.connection.servers
        self.connection = replace(self.connection, servers=in_turn).current()
        self.members = [self._known.setdefault(each, Member(each)) for each in self.connection.servers]
        for member in self.members:
            member.connect(credentials)

    async def aclose(self) -> None:
        for member in self._known.values():
            for channel in member.channels:
                await channel.close()

    def heard_at(self, revision: int) -> float | None:
        """When the watch brought a revision, by `time.monotonic`. For one long past, some time after that."""
        index = max(0, bisect(self._heard, revision, key=lambda reply: reply[0]) - 1)
        return self._heard[index][1] if self._heard else None

    async def revision(self) -> int:
        """The current revision, confirmed by a quorum."""
        async with self._calling("revision") as member:
            reply = await _call(member.kv.Range, rpc.RangeRequest(key=ALL, count_only=True), _PROBE_SECONDS)
        if 0 < self._raft_term < reply.header.raft_term:
            member.abandon()
        self._raft_term = reply.header.raft_term
        return int(reply.header.revision)

    async def check_version(self, *, of_all: bool = False) -> None:
        """Raises Invalid if the member in use can't be trusted; `of_all`, or any other that answers."""
        async with self._calling("version") as member:
            await member.check_version()
        for other in self.members[1:] if of_all else ():
            with contextlib.suppress(grpc.aio.AioRpcError), cancellation.kept():
                await other.check_version()

    async def get(self, key: bytes) -> bytes | None:
        async with self._calling("get") as member:
            reply = await _call(member.kv.Range, rpc.RangeRequest(key=key))
        return bytes(reply.kvs[0].value) if reply.kvs else None

    async def leased_under(self, prefix: bytes) -> list[KeyValue]:
        request = rpc.RangeRequest(key=prefix, range_end=prefix + b"\xff")
        async with self._calling("get") as member:
            return [kv for kv in (await _call(member.kv.Range, request)).kvs if kv.lease]

    async def scan(self, revision: int) -> AsyncGenerator[Sequence[KeyValue], None]:
        """The whole keyspace at one revision, in order, in pages. It reads one page ahead of the caller."""
        unread = [paging.Range()]
        # One failed call must not undo all the pages before it.
        read_page = retry.within(DEADLINE_SECONDS).wraps(self._page)
        reading = asyncio.ensure_future(read_page(unread[-1], revision))
        try:
            while unread:
                part, reply = unread.pop(), await reading
                if reply.more:
                    left = reply.count - len(reply.kvs)
                    unread += reversed(paging.remainder(part, reply.kvs[-1].key, left))
                if unread:
                    reading = asyncio.ensure_future(read_page(unread[-1], revision))
                    # The request leaves after two turns of the loop: one for our task, and one for gRPC's.
                    await asyncio.sleep(0)
                    await asyncio.sleep(0)
                yield reply.kvs
        finally:
            reading.cancel()
            await asyncio.gather(reading, return_exceptions=True)

    async def _page(self, part: paging.Range, revision: int) -> Any:
        request = rpc.RangeRequest(
            key=part.start, range_end=part.end, revision=revision, limit=paging.PAGE_KEYS
        )
        async with self._calling("scan") as member:
            return await _call(member.kv.Range, request, timeout=6 * DEADLINE_SECONDS)

    async def watch(self, after: int) -> AsyncGenerator[list[tuple[KeyValue, bool]], None]:
        """Every later change, as (key, deleted), in whole revisions. Raises Expired if compacted."""
        # Start one early: a watch that starts just at the compaction revision loses a delete there.
        # Without fragments, one that is catching up gets 1,000 revisions in a reply, which can be 1.5 GiB.
        create = rpc.WatchCreateRequest(key=ALL, range_end=ALL, start_revision=after, fragment=True)
        events: list[tuple[KeyValue, bool]] = []
        member = self.members[0]
        stream = member.watch.Watch(iter([rpc.WatchRequest(create_request=create)]), metadata=_REQUIRE_LEADER)
        try:
            while member is self.members[0]:
                async with self._using():
                    reply = await stream.read()
                if reply is not grpc.aio.EOF and reply.compact_revision:
                    raise Expired(f"etcd has compacted revision {after}")
                if reply is grpc.aio.EOF or reply.canceled:
                    break
                if reply.events:
                    self._heard.append((reply.events[0].kv.mod_revision, time.monotonic()))
                events += [
                    (kv, each.type == _DELETE)
                    for each in reply.events
                    if (kv := each.kv).mod_revision > after
                ]
                whole = len(events)
                # The last revision of a fragment may go on in the next.
                last = events[-1][0].mod_revision if reply.fragment and events else None
                while whole and events[whole - 1][0].mod_revision == last:
                    whole -= 1
                yield events[:whole]
                del events[:whole]
        finally:
            stream.cancel()
        raise Unavailable(f"the watch on etcd at {member.address} has ended")

    async def transact(self, items: Sequence[Item]) -> tuple[int, list[bool]]:
        """Make each item's puts if all its checks hold. Returns the revision, and which items held.

        All checks see the state before the transaction, and no key may be put twice.
        """
        request = rpc.TxnRequest()
        if any(value is not None for _, puts in items for _, value, _ in puts):
            # Never run. etcd's quota overlooks nested puts, and from 3.6 lets a request without any pass.
            request.failure.add().request_put.key = ALL
        for start in range(0, len(items), _GROUP_ITEMS):
            _fill_group(request.success.add().request_txn, items[start : start + _GROUP_ITEMS])
        async with self._calling("transact") as member:
            reply = await _call(member.kv.Txn, request)
        held = [False] * len(items)
        for start, group in zip(range(0, len(items), _GROUP_ITEMS), reply.responses, strict=True):
            # A group whose shared checks failed has none.
            outcomes = [item.response_txn.succeeded for item in group.response_txn.responses]
            held[start : start + len(outcomes)] = outcomes
        return reply.header.revision, held

    async def delete_if(self, checks: Sequence[Check], key: bytes) -> int:
        """Returns the revision, or 0 if a check fails. Only for an etcd under its NOSPACE alarm.

        Before 3.6 it then refuses any transaction, but not a plain delete. The checks are made first, which
        is as good while nothing can be put.
        """
        async with self._calling("delete") as member:
            for check in checks:
                found = (await _call(member.kv.Range, rpc.RangeRequest(key=check.key, keys_only=True))).kvs
                seen = found and (found[0].create_revision if check.of_creation else found[0].mod_revision)
                if (seen or 0) != check.revision:
                    return 0
            reply = await _call(member.kv.DeleteRange, rpc.DeleteRangeRequest(key=key))
        return int(reply.header.revision) if reply.deleted else 0

    async def compact(self, revision: int) -> None:
        # Another API server may have been first.
        with contextlib.suppress(Expired):
            async with self._calling("compact") as member:
                await _call(member.kv.Compact, rpc.CompactionRequest(revision=revision))

    async def grant(self, seconds: int) -> int:
        async with self._calling("grant") as member:
            return int((await _call(member.lease.LeaseGrant, rpc.LeaseGrantRequest(TTL=seconds))).ID)

    async def revoke(self, lease: int) -> None:
        async with self._calling("revoke") as member:
            call = _call(member.lease.LeaseRevoke, rpc.LeaseRevokeRequest(ID=lease))
            if await call.code() != grpc.StatusCode.NOT_FOUND:
                await call

    async def renew(self, leases: Sequence[int]) -> list[bool]:
        """Renew leases, on a stream of their own. Returns which were still alive."""
        requests = [rpc.LeaseKeepAliveRequest(ID=lease) for lease in leases]
        async with self._calling("renew") as member:
            replies = _call(member.lease.LeaseKeepAlive, iter(requests))
            alive = {reply.ID async for reply in replies if reply.TTL > 0}
        return [lease in alive for lease in leases]

    @contextlib.asynccontextmanager
    async def _calling(self, operation: str) -> AsyncIterator[Member]:
        """One call, timed."""
        began, failed = time.monotonic(), False
        try:
            async with self._using() as member:
                yield member
        except Unavailable:
            failed = True
            raise
        finally:
            _durations.of(operation).observe(time.monotonic() - began)
            _errors.add(failed, operation)

    @contextlib.asynccontextmanager
    async def _using(self) -> AsyncIterator[Member]:
        if self._changes.has_new():
            with contextlib.suppress(Invalid):
                self._connect()
        member = self.members[0]
        try:
            async with asyncio.timeout(None) as wait:
                member.waits.add(wait)
                try:
                    with cancellation.kept():
                        yield member
                finally:
                    member.waits.discard(wait)
        except TimeoutError:
            raise Unavailable(f"etcd at {member.address} failed, or changed leaders, in mid-call") from None
        except grpc.aio.AioRpcError as error:
            details = error.details() or error.code().name
            if "compacted" in details:
                raise Expired("etcd has compacted that revision") from error
            if "database space exceeded" in details:
                raise StoreFull(_FULL) from error
            if error.code() == grpc.StatusCode.NOT_FOUND:
                raise Unavailable("a lease ran out before etcd could use it") from error
            if self.members[0] is member and len(self.members) > 1:
                self.members.append(self.members.pop(0))
                member.abandon()
            raise Unavailable(f"etcd at {member.address}: {details}") from error


def _call(method: Any, request: Any, timeout: float = DEADLINE_SECONDS) -> Any:
    return method(request, timeout=timeout, metadata=_REQUIRE_LEADER)


def _fill_group(group: Any, items: Sequence[Item]) -> None:
    """What all items check, such as their leader's term, is checked once."""
    # A lone item's checks stay beside its puts, where they don't add to their count.
    shared = set(items[0][0]).intersection(*(checks for checks, _ in items)) if items[1:] else set()
    for check in shared:
        _compare(group, *check)
    add = group.success.add
    for checks, puts in items:
        txn = add().request_txn
        txn.SetInParent()
        for check in checks:
            if check not in shared:
                _compare(txn, *check)
        for key, value, lease in puts:
            if value is None:
                txn.success.add().request_delete_range.key = key
            else:
                put = txn.success.add().request_put
                put.key, put.value, put.lease = key, value, lease


def _compare(txn: Any, key: bytes, revision: int, of_creation: bool) -> None:
    compare = txn.compare.add()
    compare.key = key
    if of_creation:
        compare.target, compare.create_revision = _CREATE, revision
    else:
        compare.target, compare.mod_revision = _MOD, revision
