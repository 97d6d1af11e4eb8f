"""An API server that loses etcd, or is behind it."""

import contextlib
import dataclasses
import signal

import pytest

from berth import Client, Unavailable, api
from berth_apiserver.store.etcd import Etcd
from tests.manifests import names, pod
from tests.support import ControlPlane, eventually


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(api_servers=2, etcds=3) as plane:
        yield plane


@contextlib.contextmanager
def frozen(plane, *names):
    for name in names:
        plane.processes[name].send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for name in names:
            plane.processes[name].send_signal(signal.SIGCONT)


def test_without_quorum_calls_and_watches_fail_with_the_reason_and_then_resume(plane, client, namespace):
    stream = client._stream("Watch", api.WatchRequest(selections=[api.Selection(kind="ns")]), 30)
    next(stream)
    with frozen(plane, "etcd-2", "etcd-3"), Client(plane.connection, retry_for=0) as hasty:
        with pytest.raises(Unavailable, match="no quorum"):
            list(stream)
        with pytest.raises(Unavailable, match="no quorum"):
            hasty.apply([pod("web", namespace)])
        # The server that is tried last is dead, and the other one's reason is the one to show.
        plane.kill("apiserver-2")
        with Client(plane.connection, retry_for=0) as fresh, pytest.raises(Unavailable, match="no quorum"):
            fresh.list("pods")
    plane.restart("apiserver-2")
    client.apply([pod("web", namespace)])
    assert names(client.list("pods", namespace)) == ["web"]


async def test_a_watch_on_a_member_without_a_leader_ends_instead_of_hanging(plane, client):
    client.list("ns")
    async with contextlib.aclosing(Etcd(plane.etcd_connection.to_each_server()[0])) as etcd:
        batches = etcd.watch(await etcd.revision())
        await anext(batches)
        with frozen(plane, "etcd-2", "etcd-3"), pytest.raises(Unavailable, match="no leader"):
            async for _ in batches:
                pass


@pytest.mark.parametrize("member", ["etcd-1", "etcd-2", "etcd-3"])
def test_watches_and_writes_go_on_without_any_one_member(plane, client, namespace, member):
    changes = client.watch("pods", namespace, version=client.list("pods").version, timeout=30)
    with frozen(plane, member):
        client.apply([pod("web", namespace)])
        assert next(changes).object.metadata.name == "web"


def test_a_client_that_may_not_wait_still_tries_every_server(plane):
    connection = dataclasses.replace(plane.connection, servers=plane.connection.servers[::-1])
    with Client(plane.connection.to_each_server()[0]) as first:
        first.list("ns")
    plane.kill("apiserver-2")
    with Client(connection, retry_for=0) as client:
        assert "default" in names(client.list("ns"))
    plane.restart("apiserver-2")


def test_a_server_will_not_list_for_a_watcher_that_has_seen_more(client):
    seen = eventually(lambda: client.list("ns").version)
    request = api.WatchRequest(selections=[api.Selection(kind="ns")], seen_version=seen)
    assert next(client._stream("Watch", request, 10)).events
    request.seen_version += 10**10
    with pytest.raises(Unavailable, match="behind"):
        next(client._stream("Watch", request, 10))
