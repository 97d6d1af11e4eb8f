"""Asking each of etcd's members about its database file, and shrinking that."""

import asyncio
import contextlib
import http.client
import re
import ssl
from collections.abc import Iterator
from typing import NamedTuple

import grpc
from aetcd import rpc

from berth.client import cancellation
from berth.client.connection import Connection
from berth.errors import Unavailable
from berth_apiserver.store.etcd import DEADLINE_SECONDS, Member
from berth_apiserver.store.paging import ALL

# The share of etcd's quota above which it counts as full.
FULL = 0.8
_ASK_SECONDS = 1
# Rewriting a database of many gigabytes.
_WORK_SECONDS = 600
_QUOTA = re.compile(rb"^etcd_server_quota_backend_bytes (\S+)$", re.MULTILINE)


class Database(NamedTuple):
    """One member's. etcd's quota is on `size`, which only defragmenting lowers."""

    member: Member
    size: int
    # Without the pages that compaction has freed, which later writes fill first.
    used: int
    has_alarm: bool
    leads: bool


async def databases(members: list[Member]) -> list[Database]:
    """Of the voting members that answer. A learner refuses to be compacted or defragmented."""

    async def ask(member: Member) -> Database | None:
        with contextlib.suppress(Unavailable), _errors(member):
            said = await member.maintenance.Status(rpc.StatusRequest(), timeout=_ASK_SECONDS)
            if said.isLearner:
                return None
            has_alarm, leads = any("NOSPACE" in e for e in said.errors), said.leader == said.header.member_id
            return Database(member, said.dbSize, said.dbSizeInUse, has_alarm, leads)
        return None

    return [*filter(None, await asyncio.gather(*map(ask, members)))]


def quota(address: str, connection: Connection) -> int:
    """The member's --quota-backend-bytes, or 0 if it doesn't tell. Before 3.6, only its metrics do."""
    with contextlib.suppress(OSError, ValueError, http.client.HTTPException):
        context = ssl.create_default_context(cafile=connection.ca)
        context.load_cert_chain(connection.certificate or "", connection.key)
        link = http.client.HTTPSConnection(address, timeout=_ASK_SECONDS, context=context)
        with contextlib.closing(link):
            link.request("GET", "/metrics")
            if found := _QUOTA.search(link.getresponse().read()):
                return max(int(float(found[1])), 0)
    return 0


async def is_busy(member: Member) -> bool:
    """Whether it is there, and yet can't read its own file, as while it is being defragmented."""
    request = rpc.RangeRequest(key=ALL, count_only=True, serializable=True)
    with cancellation.kept():
        code = await member.kv.Range(request, timeout=_ASK_SECONDS).code()
    return bool(code == grpc.StatusCode.DEADLINE_EXCEEDED)


async def compact(member: Member, revision: int) -> None:
    """Returns once the member has freed the pages, or at once if another API server was first."""
    with _errors(member):
        call = member.kv.Compact(
            rpc.CompactionRequest(revision=revision, physical=True), timeout=_WORK_SECONDS
        )
        if await call.code() != grpc.StatusCode.OUT_OF_RANGE:
            await call


async def defragment(member: Member) -> None:
    with _errors(member):
        await member.maintenance.Defragment(rpc.DefragmentRequest(), timeout=_WORK_SECONDS)


async def disarm(member: Member) -> None:
    """Lift the NOSPACE alarms of all members. A member that is still over its quota raises its own again."""
    with _errors(member):
        for each in (await member.maintenance.Alarm(rpc.AlarmRequest(), timeout=DEADLINE_SECONDS)).alarms:
            if each.alarm == rpc.NOSPACE:
                off = rpc.AlarmRequest(
                    action=rpc.AlarmRequest.DEACTIVATE, memberID=each.memberID, alarm=each.alarm
                )
                await member.maintenance.Alarm(off, timeout=DEADLINE_SECONDS)


@contextlib.contextmanager
def _errors(member: Member) -> Iterator[None]:
    try:
        with cancellation.kept():
            yield
    except grpc.aio.AioRpcError as error:
        raise Unavailable(f"etcd at {member.address}: {error.details() or error.code().name}") from error
