import asyncio
import contextlib
import queue
import signal

import pytest

from berth import Client, Fenced, Invalid, api
from berth.client.operations import Call
from berth.component import election
from berth.component.election import term_of
from berth_apiserver.handlers.elections import keeping_leases_alive
from berth_apiserver.store.etcd import Etcd
from tests.manifests import message, names, plain
from tests.support import ControlPlane, eventually, eventually_async


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(api_servers=2) as plane:
        yield plane


class Candidate:
    """A candidate on one server, whose heartbeats the test sends."""

    def __init__(self, plane, election, identity, server=0, term=0, seconds=60):
        self.client = Client(plane.connection.to_each_server()[server])
        self._beat = api.Candidacy(election=election, identity=identity, lease_seconds=seconds, term=term)
        self._beats = queue.Queue()
        self._beats.put(self._beat)
        self._standings = self.client._stream("Campaign", iter(self._beats.get, None), 30)
        self.term = next(self._standings).term

    @property
    def fence(self):
        return api.Fence(election=self._beat.election, term=self.term)

    def await_term(self, leading=True):
        self.term = next(each.term for each in self._standings if bool(each.term) == leading)

    def close(self):
        self._standings.close()
        self._beats.put(None)
        self.client.close()


@pytest.fixture
def stand(plane, namespace):
    with contextlib.ExitStack() as stack:
        yield lambda *args, **kw: stack.enter_context(
            contextlib.closing(Candidate(plane, namespace, *args, **kw))
        )


def write(client, namespace, name, fence):
    return client.create(message(plain("ConfigMap", name, namespace)), fence=fence)


def test_a_broken_stream_ends_the_term_at_once_and_fences_its_writes(stand, client, namespace):
    first, second = stand("first"), stand("second", server=1)
    assert first.term and not second.term
    write(client, namespace, "in-term", first.fence)
    first.close()
    second.await_term()
    assert second.term > first.term
    assert client.get("lease", namespace, "kube-system").spec.holder_identity == "second"
    with pytest.raises(Fenced):
        write(client, namespace, "deposed", first.fence)
    write(client, namespace, "next-term", second.fence)
    assert names(client.list("cm", namespace)) == ["in-term", "next-term"]


def test_a_silent_leader_loses_its_term_though_its_stream_is_open(stand):
    silent, other = stand("silent", seconds=2), stand("other")
    other.await_term()
    silent.await_term(leading=False)
    assert other.term and not silent.term


def test_a_term_carried_to_another_server_outlives_its_first_stream(plane, stand, client, namespace):
    first = stand("leader")
    assert stand("impostor", server=1, term=first.term).term == 0
    moved = stand("leader", server=1, term=first.term)
    assert moved.term == first.term
    first.close()
    # Broken streams are dealt with in order, so once this later one's term has ended, ours has been too.
    later = Candidate(plane, f"{namespace}-later", "later")
    later.close()
    eventually(lambda: f"{namespace}-later" not in names(client.list("leases")))
    assert write(client, namespace, "still-leading", moved.fence)
    lease = client.get("lease", namespace, "kube-system")
    assert term_of(lease) == first.term < int(lease.metadata.resource_version)


def test_a_stream_left_open_by_a_leader_that_has_moved_comes_to_rest(stand):
    first = stand("leader", seconds=2)
    moved = stand("leader", server=1, term=first.term)
    terms = []
    while not terms or terms[-1]:
        moved._beats.put(moved._beat)
        terms.append(next(first._standings).term)
        assert len(terms) < 50


async def test_a_starting_server_keeps_leases_alive_only_while_it_starts(plane, stand, namespace):
    def held():
        with Client(plane.connection.to_each_server()[1]) as survivor:
            return names(survivor.list("leases")).count(namespace)

    def outlive_the_lease():
        with contextlib.closing(
            Candidate(plane, f"{namespace}-witness", "it", server=1, seconds=3)
        ) as witness:
            witness.await_term(leading=False)

    leader = stand("leader", seconds=2)
    leader.client._call(
        Call("AcquireNodeLease", api.AcquireNodeLeaseRequest(nodes=[namespace], lease_seconds=2))
    )
    plane.kill("apiserver-1")
    try:
        async with contextlib.aclosing(Etcd(plane.etcd_connection)) as etcd, keeping_leases_alive(etcd):
            await asyncio.to_thread(outlive_the_lease)
            assert held() == 2
        eventually(lambda: not held())
    finally:
        plane.restart("apiserver-1")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
async def test_a_leader_keeps_its_term_when_its_api_server_goes(plane, namespace, how):
    terms = []

    async def lead(fence):
        terms.append(fence)
        await asyncio.Event().wait()

    def outlive_the_lease():
        witness = Candidate(
            plane, f"{namespace}-witness", "witness", server=1, seconds=election.LEASE_SECONDS + 1
        )
        witness.await_term(leading=False)
        witness.close()

    # With the second server down at first, the leader must be on the first.
    plane.kill("apiserver-2")
    campaign = asyncio.create_task(election.campaign(plane.connection, namespace, "leader", lead))
    try:
        await eventually_async(lambda: terms)
        await asyncio.to_thread(plane.restart, "apiserver-2")
        plane.processes["apiserver-1"].send_signal(how)
        await asyncio.to_thread(outlive_the_lease)
        assert len(terms) == 1
        with Client(plane.connection.to_each_server()[1]) as survivor:
            assert write(survivor, namespace, "same-term", terms[0])
    finally:
        campaign.cancel()
        await asyncio.wait([campaign])
        plane.restart("apiserver-1")


def test_node_leases_show_live_nodes_and_expire(client):
    def acquire(*nodes, seconds):
        request = api.AcquireNodeLeaseRequest(nodes=nodes, lease_seconds=seconds)
        return client._call(Call("AcquireNodeLease", request)).id

    def renew(*ids):
        return client._call(Call("RenewNodeLeases", api.RenewNodeLeasesRequest(ids=ids))).expired

    renewed, dropped = acquire("a", "b", seconds=3), acquire("c", seconds=4)
    live = client.list("leases", "kube-node-lease")
    assert names(live) == ["a", "b", "c"]
    eventually(lambda: not renew(renewed) and client.list("leases", "kube-node-lease") == live[:2])
    assert renew(renewed, dropped) == [dropped]
    with pytest.raises(Invalid, match="not a valid name"):
        acquire("a/b", seconds=5)
