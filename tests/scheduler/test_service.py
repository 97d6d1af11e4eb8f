"""Scheduler processes against a real API server and etcd."""

import signal
import subprocess
import sys

import pytest

from berth import Conflict, NotFound, api
from berth.machinery import objects
from berth_scheduler.core.queue.entries import Failure, QueuedPod
from berth_scheduler.framework import PodInfo
from tests.scheduler import builders
from tests.scheduler.builders import status_update
from tests.support import eventually

REPLICAS = ("scheduler-1", "scheduler-2")


@pytest.fixture(scope="module", autouse=True)
def replicas(plane):
    for name in REPLICAS:
        plane.start(name, "-m", "berth_scheduler", "--connection", str(plane.connection_file), "--name", name)
    yield
    for name in REPLICAS:
        assert "Traceback" not in plane.log(name)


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
    message += " preemption: 0/1 nodes are available: 1 Preemption is not helpful for scheduling."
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
    eventually(lambda: "0/1 nodes are available: 1 Insufficient cpu." in pool.shown("second"))
    client.delete("pod", "first", pool.name, grace_period_seconds=0)
    eventually(lambda: pool.pod("second").spec.node_name)


def test_a_late_report_cannot_overwrite_a_bound_pod(client, pool):
    pool.add_pods("web")
    eventually(pool.messages)
    seen = pool.pod("web")
    entry = QueuedPod(seen.metadata.uid, PodInfo(seen, builders.shape_of(seen)), age=(0, 0))
    entry.failure = Failure("Unschedulable", pool.messages()["web"])
    assert status_update(entry, now=0) is None

    pool.add_node("a")
    eventually(pool.load)
    entry.failure = Failure("Unschedulable", "out of date")
    with pytest.raises(Conflict):
        client.update_status(status_update(entry, now=0))


def test_pods_of_other_names_are_left_to_an_outside_scheduler_and_count_once_bound(client, pool):
    node = pool.add_node("a", cpu=2).metadata.name
    pool.add_pods("outside", cpu=1, scheduler_name="mine")
    pool.add_pods("classic", cpu=1, scheduler_name="classic")
    eventually(lambda: pool.node_of("classic"))
    assert (pool.node_of("outside"), pool.shown("outside")) == ("", "")

    binding = api.PodBinding(namespace=pool.name, name="outside", node=node)
    assert client.bind_many([binding])[0].error is None
    pool.add_pods("late", cpu=1)
    eventually(lambda: "Insufficient cpu" in pool.shown("late"))


def test_a_bad_config_ends_the_process_at_start(plane, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("{kind: Policy, apiVersion: v1, predicates: [{name: NoSuchThing}]}")
    options = ["--connection", plane.connection_file, "--name", "bad", "--config", config]
    ended = subprocess.run(
        [sys.executable, "-m", "berth_scheduler", *options], capture_output=True, text=True
    )
    assert ended.returncode == 1
    assert "config.yaml" in ended.stderr and "NoSuchThing" in ended.stderr
    assert "Traceback" not in ended.stderr


@pytest.mark.parametrize("kill_leader", [False, True])
def test_the_room_that_a_preemptor_frees_is_kept_for_it(plane, client, pool, kill_leader):
    client.create(api.PriorityClass(metadata={"name": pool.name}, value=100))
    node = pool.add_node("a", cpu=2).metadata.name
    pool.add_pods("low-1", "low-2", cpu=1, termination_grace_period_seconds=77)
    eventually(lambda: pool.load().total() == 2)
    # The rival is as important and older, and would fit as soon as one victim has gone.
    client.create(
        api.PriorityClass(metadata={"name": f"{pool.name}-meek"}, value=100, preemption_policy="Never")
    )
    pool.add_pods("rival", cpu=1, priority_class_name=f"{pool.name}-meek")
    pool.add_pods("high", cpu=2, priority_class_name=pool.name)

    eventually(lambda: len(pool.events("Preempted")) == 2)
    high = pool.pod("high")
    assert high.status.nominated_node_name == node
    for victim in map(pool.pod, ("low-1", "low-2")):
        assert objects.condition(victim, "DisruptionTarget").reason == "PreemptionByScheduler"
        assert victim.metadata.deletion_grace_period_seconds == 77
    if kill_leader:
        plane.kill(first := leader(client))

    # With no agent here, the test ends the victims.
    client.delete("pod", "low-1", pool.name, grace_period_seconds=0)
    pool.add_pods("thief", cpu=1)
    eventually(lambda: "Insufficient cpu" in pool.shown("thief"))
    client.delete("pod", "low-2", pool.name, grace_period_seconds=0)
    eventually(lambda: pool.node_of("high"))
    assert (pool.node_of("rival"), pool.node_of("thief")) == ("", "")
    assert len(pool.events("Preempted")) == 2
    if kill_leader:
        plane.restart(first)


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
