"""etcd's members: how they are, and adding and removing them without risk to the quorum."""

import contextlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import grpc
from aetcd import rpc

from berth.client.connection import Connection
from berth.errors import Invalid, Unavailable
from berth_deploy.machines.etcd_calls import CALL_SECONDS, ask_any, ask_with_retries

_URL_TAKEN = "Peer URLs already exists"


class Member(NamedTuple):
    id: int
    # Empty until the member has started once.
    name: str
    peer_url: str
    # It has no vote until it has caught up and is promoted.
    is_learner: bool
    address: str = ""
    # Its StatusResponse, or None if it doesn't answer.
    status: Any = None

    @property
    def is_up(self) -> bool:
        return bool(self.status and self.status.leader)

    @property
    def leads(self) -> bool:
        return bool(self.status and self.status.leader == self.id)

    @property
    def state(self) -> str:
        if not self.status:
            return "down"
        return (
            "learner"
            if self.is_learner
            else "leader"
            if self.leads
            else "voter"
            if self.is_up
            else "leaderless"
        )


def status(connection: Connection, address: str) -> Any:
    with contextlib.suppress(Unavailable):
        return ask_any(
            replace(connection, servers=(address,)),
            lambda channel: rpc.MaintenanceStub(channel).Status(rpc.StatusRequest(), timeout=CALL_SECONDS),
        )
    return None


def listed(connection: Connection) -> list[Member]:
    def with_status(member: Member) -> Member:
        return member._replace(status=member.address and status(connection, member.address))

    with ThreadPoolExecutor() as threads:
        return [*threads.map(with_status, ask_any(connection, _listed))]


def _listed(channel: grpc.Channel) -> list[Member]:
    found = rpc.ClusterStub(channel).MemberList(rpc.MemberListRequest(), timeout=CALL_SECONDS).members
    return [
        Member(
            it.ID, it.name, it.peerURLs[0], it.isLearner, "".join(it.clientURLs[:1]).removeprefix("https://")
        )
        for it in found
    ]


def has_quorum(members: Sequence[Member]) -> bool:
    voters = [each for each in members if not each.is_learner]
    return 2 * sum(each.is_up for each in voters) > len(voters)


def check_admission(members: Sequence[Member], peer_url: str) -> None:
    """Raises Invalid unless etcd can now take a learner at this URL."""
    others = [each for each in members if each.peer_url != peer_url]
    if learner := next((each for each in others if each.is_learner), None):
        raise Invalid(
            f"etcd takes one new member at a time, and the one at {learner.peer_url} has not caught up yet. "
            "Nothing was changed. Start that machine's services, or remove it, and try again"
        )
    if not has_quorum(members):
        raise Invalid("most of etcd's members are down. Nothing was changed. Start them, or restore a backup")


def admit(others: Connection, peer_url: str) -> list[Member]:
    """Have etcd await a learner at this URL, in place of any member there. Safe to repeat."""

    def swap(channel: grpc.Channel) -> list[Member]:
        cluster, add = rpc.ClusterStub(channel), rpc.MemberAddRequest(peerURLs=[peer_url], isLearner=True)
        old = next((each for each in _listed(channel) if each.peer_url == peer_url), None)
        if old and old.name:
            _check_can_add(cluster, add, others)
            cluster.MemberRemove(rpc.MemberRemoveRequest(ID=old.id), timeout=CALL_SECONDS)
        if not old or old.name:
            cluster.MemberAdd(add, timeout=CALL_SECONDS)
        return _listed(channel)

    return ask_with_retries(others, swap)


def _check_can_add(cluster: Any, add: Any, others: Connection) -> None:
    """Fail early if etcd would refuse the new member, before the old one is removed.

    With --strict-reconfig-check, etcd allows a removal but no addition while another member is down.
    """
    try:
        # This always fails, since the URL is taken. But the strict check comes first.
        cluster.MemberAdd(add, timeout=CALL_SECONDS)
    except grpc.RpcError as error:
        if _URL_TAKEN in (error.details() or ""):
            return
    if down := next((each for each in others.servers if not status(others, each)), None):
        raise Invalid(
            f"etcd takes no new member while {down} is down. Nothing was changed. Start that member, "
            "or run `berth init` on each machine that is left and restart its etcd, and try again"
        )


def promote(connection: Connection, id: int) -> None:
    """Raises Unavailable until the learner has caught up."""
    request = rpc.MemberPromoteRequest(ID=id)
    ask_any(connection, lambda channel: rpc.ClusterStub(channel).MemberPromote(request, timeout=CALL_SECONDS))


def remove(connection: Connection, peer_url: str) -> None:
    """Safe to repeat. Raises Invalid, with nothing changed, if the others would have no quorum."""
    members = listed(connection)
    staying = [each for each in members if each.peer_url != peer_url]
    if not (leaving := next((each for each in members if each not in staying), None)):
        return
    if not has_quorum(staying):
        down = ", ".join(each.name or each.peer_url for each in staying if each.is_learner or not each.is_up)
        raise Invalid(f"the other members would have no quorum without {down}. Nothing was changed")
    voters_left = [each for each in staying if each.is_up and not each.is_learner]
    if leaving.leads:
        # Transfer leadership first, or writes would stall during an election.
        move = rpc.MoveLeaderRequest(targetID=voters_left[0].id)
        with contextlib.suppress(Unavailable):
            ask_any(
                replace(connection, servers=(leaving.address,)),
                lambda channel: rpc.MaintenanceStub(channel).MoveLeader(move, timeout=CALL_SECONDS),
            )

    def drop(channel: grpc.Channel) -> None:
        if any(each.id == leaving.id for each in _listed(channel)):
            rpc.ClusterStub(channel).MemberRemove(
                rpc.MemberRemoveRequest(ID=leaving.id), timeout=CALL_SECONDS
            )

    ask_with_retries(replace(connection, servers=tuple(each.address for each in voters_left)), drop)
