"""The few etcd calls that Berth makes, typed, with deadlines and with Berth's errors."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncGenerator, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import grpc
from aetcd import rpc

from berth.connection import Connection, channel_options
from berth.errors import Expired, Unavailable

ETCD_NAME = "etcd.berth"
# A call sent just as etcd's leader dies hangs for longer than this, and its outcome is unknown anyway.
DEADLINE_SECONDS = 5
# Without this, a member that is cut off from the others answers a watch with silence.
_REQUIRE_LEADER = (("hasleader", "true"),)
_PAGE = 2000
# As a range's start and end: the whole keyspace.
_ALL = b"\0"

# etcd allows 128 operations along any path of nested transactions. We nest groups, items and keys.
_GROUPS, _GROUP_ITEMS, MAX_ITEM_KEYS = 32, 64, 32
MAX_ITEMS = _GROUPS * _GROUP_ITEMS


class KeyValue(Protocol):
    key: bytes
    value: bytes
    create_revision: int
    mod_revision: int
    lease: int


class Check(NamedTuple):
    """Holds if the key was last changed (or else created) at this revision. 0 means absent."""

    key: bytes
    revision: int
    of_creation: bool = False


class Put(NamedTuple):
    """Sets a key, or with no value deletes it."""

    key: bytes
    value: bytes | None
    lease: int = 0


class _Member:
    def __init__(self, address: str, credentials: grpc.ChannelCredentials) -> None:
        self.address = address
        options = channel_options(ETCD_NAME, ping_timeout_ms=2000)
        self.channel = grpc.aio.secure_channel(f"ipv4:{address}", credentials, options)
        self.kv = rpc.KVStub(self.channel)
        self.watch = rpc.WatchStub(self.channel)
        self.lease = rpc.LeaseStub(self.channel)


class Etcd:
    """Talks to one member, and moves to the next after any failure."""

    def __init__(self, connection: Connection) -> None:
        credentials = grpc.ssl_channel_credentials(*connection.pems())
        self._members = [_Member(address, credentials) for address in connection.servers]

    async def close(self) -> None:
        for member in self._members:
            await member.channel.close()

    async def revision(self) -> int:
        """The current revision, confirmed by a quorum."""
        with self._member() as member:
            reply = await _call(member.kv.Range, rpc.RangeRequest(key=_ALL, count_only=True))
        return int(reply.header.revision)

    async def get(self, key: bytes) -> bytes | None:
        with self._member() as member:
            reply = await _call(member.kv.Range, rpc.RangeRequest(key=key))
        return bytes(reply.kvs[0].value) if reply.kvs else None

    async def scan(self, revision: int) -> AsyncGenerator[Sequence[KeyValue], None]:
        """The whole keyspace at one revision, in pages."""
        request = rpc.RangeRequest(key=_ALL, range_end=_ALL, revision=revision, limit=_PAGE)
        while True:
            with self._member() as member:
                reply = await _call(member.kv.Range, request, timeout=6 * DEADLINE_SECONDS)
            yield reply.kvs
            if not reply.more:
                return
            request.key = reply.kvs[-1].key + b"\0"

    async def watch(self, after: int) -> AsyncGenerator[list[tuple[KeyValue, bool]], None]:
        """Every later change, as (key, deleted), in whole revisions. Raises Expired if compacted."""
        # Start one early: a watch that starts just at the compaction revision loses a delete there.
        create = rpc.WatchCreateRequest(key=_ALL, range_end=_ALL, start_revision=after)
        with self._member() as member:
            stream = member.watch.Watch(metadata=_REQUIRE_LEADER)
            try:
                await stream.write(rpc.WatchRequest(create_request=create))
                async for reply in stream:
                    if reply.compact_revision:
                        raise Expired(f"etcd has compacted revision {after}")
                    if reply.canceled:
                        break
                    events = (event for event in reply.events if event.kv.mod_revision > after)
                    yield [(event.kv, event.type == rpc.Event.DELETE) for event in events]
            finally:
                stream.cancel()
            raise Unavailable(f"etcd at {member.address} ended the watch")

    async def transact(
        self, items: Sequence[tuple[Sequence[Check], Sequence[Put]]]
    ) -> tuple[int, list[bool]]:
        """Make each item's puts if all its checks hold. Returns the revision, and which items held.

        All checks see the state before the transaction, and no key may be put twice.
        """
        request = rpc.TxnRequest()
        for start in range(0, len(items), _GROUP_ITEMS):
            group = request.success.add().request_txn.success
            for checks, puts in items[start : start + _GROUP_ITEMS]:
                _fill(group.add().request_txn, checks, puts)
        with self._member() as member:
            reply = await _call(member.kv.Txn, request)
        held = [
            item.response_txn.succeeded for group in reply.responses for item in group.response_txn.responses
        ]
        return reply.header.revision, held

    async def compact(self, revision: int) -> None:
        # Another API server may have been first.
        with contextlib.suppress(Expired), self._member() as member:
            await _call(member.kv.Compact, rpc.CompactionRequest(revision=revision))

    async def grant(self, seconds: int) -> int:
        with self._member() as member:
            return int((await _call(member.lease.LeaseGrant, rpc.LeaseGrantRequest(TTL=seconds))).ID)

    async def revoke(self, lease: int) -> None:
        with self._member() as member:
            await _call(member.lease.LeaseRevoke, rpc.LeaseRevokeRequest(ID=lease))

    async def renew(self, leases: Sequence[int]) -> list[bool]:
        """Renew leases, on a stream of their own. Returns which were still alive."""
        requests = [rpc.LeaseKeepAliveRequest(ID=lease) for lease in leases]
        with self._member() as member:
            replies = _call(member.lease.LeaseKeepAlive, iter(requests))
            alive = {reply.ID async for reply in replies if reply.TTL > 0}
        return [lease in alive for lease in leases]

    @contextlib.contextmanager
    def _member(self) -> Iterator[_Member]:
        member = self._members[0]
        try:
            yield member
        except grpc.aio.AioRpcError as error:
            if "compacted" in (error.details() or ""):
                raise Expired("etcd has compacted that revision") from error
            if self._members[0] is member:
                self._members.append(self._members.pop(0))
            raise Unavailable(f"etcd at {member.address}: {error.details()}") from error


def _call(method: Any, request: Any, timeout: float = DEADLINE_SECONDS) -> Any:
    return method(request, timeout=timeout, metadata=_REQUIRE_LEADER)


def _fill(txn: Any, checks: Sequence[Check], puts: Sequence[Put]) -> None:
    for key, revision, of_creation in checks:
        if of_creation:
            txn.compare.add(key=key, target=rpc.Compare.CREATE, create_revision=revision)
        else:
            txn.compare.add(key=key, target=rpc.Compare.MOD, mod_revision=revision)
    for key, value, lease in puts:
        operation = txn.success.add()
        if value is None:
            operation.request_delete_range.key = key
        else:
            put = operation.request_put
            put.key, put.value, put.lease = key, value, lease
