"""Scheduler processes against a real API server and etcd."""

import signal
from collections import Counter

import pytest

from berth import Conflict, NotFound, objects
from berth_scheduler.core.pods import PodInfo
from berth_scheduler.core.queue import Entry, Failure
from berth_scheduler.service.reporter import status_update
from tests.scheduler import builders
from tests.support import eventually

REPLICAS = ("scheduler-1", "scheduler-2")


@pytest.fixture(scope="module", autouse=True)
def replicas(plane):
    for name in REPLICAS:
        plane.start(name, "-m", "berth_scheduler", "--connection", str(plane.connection_file), "--name", name)
    yield
    for name in REPLICAS:
        assert "Traceback" not in plane.log(name)


class Pool:
    """A namespace, with nodes that only its pods select."""

    def __init__(self, client, name):
        self.client, self.name = client, name

    def add_node(self, name, labelled=True, **fields):
        labels = {"pool": self.name} if labelled else {}
        return self.client.create(builders.node(f"{self.name}-{name}", uid="", labels=labels, **fields))

    def add_pods(self, *names, **fields):
        pods = [builders.pod(name, node_selector={"pool": self.name}, **fields) for name in names]
        for pod in pods:
            pod.metadata.namespace, pod.metadata.uid = self.name, ""
        assert [result.error for result in self.client.create_many(pods)] == [None] * len(pods)

    def pod(self, name):
        return self.client.get("pod", name, self.name)

    def messages(self):
        """What each pod that is marked Unschedulable says."""
        pods = self.client.list("pods", self.name)
        shown = {pod.metadata.name: objects.condition(pod, "PodScheduled") for pod in pods}
        return {name: each.message for name, each in shown.items() if each and each.reason == "Unschedulable"}

    def load(self):
        """How many pods each node has."""
        return Counter(filter(None, (pod.spec.node_name for pod in self.client.list("pods", self.name))))


@pytest.fixture
def pool(client, namespace):
    yield Pool(client, namespace)
    for node in client.list("nodes"):
        client.delete("node", node.metadata.name)


def leader(client):
    try:
        return client.get("lease", "scheduler", "kube-system").spec.holder_identity
    except NotFound:
        return None


def test_a_pending_pod_says_why_and_is_placed_once_a_node_suits_it(client, pool):
    pool.add_pods("web")
    eventually(lambda: pool.messages() == {"web": "no nodes available to schedule pods"})
    node = pool.add_node("a", labelled=False)
    message = "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector."
    eventually(lambda: pool.messages() == {"web": message})

    node.metadata.labels["pool"] = pool.name
    client.update(node)
    assert eventually(lambda: pool.pod("web").spec.node_name) == node.metadata.name
    assert objects.condition(pool.pod("web"), "PodScheduled").status == "True"
    eventually(lambda: len(client.list("events", pool.name)) == 2)
    assert {
        (e.type, e.reason, e.involved_object.uid, e.message) for e in client.list("events", pool.name)
    } == {
        ("Warning", "FailedScheduling", pool.pod("web").metadata.uid, text)
        for text in ("no nodes available to schedule pods", message)
    }


def test_a_deleted_pods_room_goes_to_the_next(client, pool):
    pool.add_node("a", cpu=1)
    pool.add_pods("first", "second", cpu=1)
    eventually(lambda: pool.messages() == {"second": "0/1 nodes are available: 1 Insufficient cpu."})
    client.delete("pod", "first", pool.name, grace_period_seconds=0)
    eventually(lambda: pool.pod("second").spec.node_name)


def test_a_late_report_cannot_overwrite_a_bound_pod(client, pool):
    pool.add_pods("web")
    eventually(pool.messages)
    seen = pool.pod("web")
    entry = Entry(seen.metadata.uid, PodInfo(seen, builders.shape_of(seen)), age=(0, 0))
    entry.failure = Failure("Unschedulable", pool.messages()["web"])
    assert status_update(entry, now=0) is None

    pool.add_node("a")
    eventually(pool.load)
    entry.failure = Failure("Unschedulable", "out of date")
    with pytest.raises(Conflict):
        client.update_status(status_update(entry, now=0))


def fill_nodes_around(pool, upset):
    """Offer 700 pods to nodes with room for 600, and upset something while they are being placed."""
    for n in range(6):
        pool.add_node(n, cpu=10)
    pool.add_pods("first", cpu="100m")
    eventually(pool.load)
    pool.add_pods(*(f"early-{n}" for n in range(499)), cpu="100m")
    upset()
    pool.add_pods(*(f"late-{n}" for n in range(200)), cpu="100m")
    eventually(lambda: len(pool.messages()) == 100 and pool.load().total() >= 600)
    assert [*pool.load().values()] == [100] * 6


def test_a_standby_takes_over_from_a_killed_leader_without_overbooking(plane, client, pool):
    first = eventually(lambda: leader(client))
    fill_nodes_around(pool, lambda: plane.kill(first))
    assert leader(client) != first
    plane.restart(first)


def test_binds_cut_off_by_an_api_server_crash_are_neither_lost_nor_doubled(plane, pool):
    fill_nodes_around(pool, lambda: plane.restart("apiserver-1"))


def test_a_frozen_leader_wakes_harmlessly_and_can_lead_again(plane, client, pool):
    frozen = eventually(lambda: leader(client))
    fill_nodes_around(pool, lambda: plane.processes[frozen].send_signal(signal.SIGSTOP))
    successor = leader(client)
    plane.processes[frozen].send_signal(signal.SIGCONT)
    plane.kill(successor)

    pool.add_node("spare", cpu=5)
    eventually(lambda: pool.load().total() >= 650)
    assert leader(client) == frozen
    assert sorted(pool.load().values()) == [50] + [100] * 6
    plane.restart(successor)
