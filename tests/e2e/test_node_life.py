"""Nodes that die, return and are deleted, with real agents and two controllers."""

import time

import psutil
import pytest

from berth import Client, api
from berth.conventions import node_health
from berth.machinery import objects
from berth_agent.shutdown import Shutdown
from tests.manifests import message, names, pod, workload
from tests.support import ControlPlane, eventually

SLEEPER = {"name": "app", "image": "none", "command": ["sh", "-c", "echo $$$$; exec sleep 1000"]}


@pytest.fixture(scope="module")
def plane():
    with (
        ControlPlane(api_server_flags=["--toleration-seconds=1"]) as plane,
        Client(plane.connection) as client,
    ):
        for role, name in (("scheduler", "scheduler"), *(("controller", f"controller-{n}") for n in "12")):
            plane.start(name, "-m", f"berth_{role}", "--connection", plane.connection_file, "--name", name)
        for name in "abc":
            flags = [
                "--node-timeout=3",
                "--no-pressure-checks",
                "--simulate",
                "--state-dir",
                plane.home / name,
            ]
            plane.start(name, "-m", "berth_agent", "--name", name, *flags)
        eventually(lambda: len(client.list("leases")) == 5, timeout=60)
        try:
            yield plane
        finally:
            for name in "abc":
                plane.kill(name)
                Shutdown(print, now=True).stop_pods([plane.home / name])


def preferring(node):
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    preferred = [{"weight": 100, "preference": term}]
    return {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}}


def running(client, namespace):
    pods = client.list("pods", namespace)
    return {each.metadata.name: each.spec.node_name for each in pods if each.status.phase == "Running"}


def taints(client, node):
    return {(each.key, each.effect) for each in client.get("node", node).spec.taints}


def set_taints(client, name, *taints):
    node = client.get("node", name)
    node.spec.ClearField("taints")
    node.spec.taints.extend(taints)
    return client.update(node)


def test_a_killed_agents_pods_run_elsewhere_and_stop_when_it_returns(plane, client, namespace):
    spec = {"containers": [SLEEPER], "runtimeClassName": "process", **preferring("a")}
    patient = pod("patient", namespace, nodeName="a", tolerations=[{"operator": "Exists"}])
    client.apply([workload("Deployment", "web", namespace, **spec), patient])
    eventually(lambda: [*running(client, namespace).values()] == ["a", "a"])
    (old,) = running(client, namespace).keys() - {"patient"}
    pid = int(eventually(lambda: b"".join(client.logs(old, namespace))))

    plane.kill("a")
    eventually(lambda: {*running(client, namespace).values()} in ({"b"}, {"c"}))
    assert taints(client, "a") == {
        (node_health.UNREACHABLE, effect) for effect in ("NoSchedule", "NoExecute")
    }
    assert objects.is_deleting(client.get("pod", old, namespace)) and psutil.pid_exists(pid)
    assert client.get("pod", "patient", namespace).status.phase == "Unknown"

    plane.restart("a")
    eventually(lambda: old not in names(client.list("pods", namespace)) and not taints(client, "a"))
    eventually(lambda: not psutil.pid_exists(pid))
    eventually(lambda: objects.ready_since(client.get("pod", "patient", namespace)))
    assert client.get("pod", "patient", namespace).status.reason == ""


def test_a_toleration_runs_out_on_time_across_a_controller_failover(plane, client, namespace):
    def tolerating(name, node, seconds):
        toleration = {
            "key": "drain",
            "operator": "Exists",
            "effect": "NoExecute",
            "tolerationSeconds": seconds,
        }
        return pod(name, namespace, nodeName=node, tolerations=[toleration])

    client.apply([tolerating("timed", "b", 5), tolerating("spared", "c", 4), tolerating("early", "b", 3)])
    client.apply([pod("intolerant", namespace, nodeName="b")])
    eventually(lambda: len(running(client, namespace)) == 4)
    began, taint = time.time(), api.Taint(key="drain", effect="NoExecute")
    (stamped,) = set_taints(client, "b", taint).spec.taints
    set_taints(client, "c", taint)
    changes = client.watch("pods", namespace, timeout=30)
    leaving = (each.object for each in changes if objects.is_deleting(each.object))

    eventually(lambda: "intolerant" not in running(client, namespace))
    set_taints(client, "c")
    next(each for each in leaving if each.metadata.name == "early")
    leader = client.get("lease", "controller", "kube-system").spec.holder_identity
    plane.kill(leader)
    failed_over = time.time()
    timed = next(each for each in leaving if each.metadata.name == "timed")
    assert time.time() >= began + 5
    evicted = objects.condition(timed, "DisruptionTarget").last_transition_time.seconds
    # A clock that began again with the new leader would have run this long.
    assert stamped.time_added.seconds + 5 <= evicted < int(failed_over) + 5
    assert "spared" in running(client, namespace)
    set_taints(client, "b")
    plane.restart(leader)


def test_pressure_repels_new_pods_until_it_is_over(client, namespace):
    def report(status):
        node = client.get("node", "c")
        objects.set_condition(node, "DiskPressure", status, time.time())
        client.update_status(node)

    report("True")
    eventually(lambda: taints(client, "c") == {("node.kubernetes.io/disk-pressure", "NoSchedule")})
    client.create(message(pod("web", namespace, nodeSelector={"kubernetes.io/hostname": "c"})))
    scheduled = eventually(lambda: objects.condition(client.get("pod", "web", namespace), "PodScheduled"))
    assert "untolerated taint" in scheduled.message
    report("False")
    eventually(lambda: running(client, namespace) == {"web": "c"})


def test_a_stateful_pod_on_a_dead_node_is_replaced_only_once_the_node_is_deleted(plane, client, namespace):
    database = workload("StatefulSet", "db", namespace, **preferring("c"))
    client.apply([database, workload("Deployment", "web", namespace, **preferring("c"))])
    eventually(lambda: [*running(client, namespace).values()] == ["c", "c"])
    first = client.get("pod", "db-0", namespace).metadata.uid

    plane.kill("c")
    eventually(lambda: {*running(client, namespace).values()} in ({"a"}, {"b"}))
    waiting = eventually(lambda: objects.is_deleting(found := client.get("pod", "db-0", namespace)) and found)
    assert waiting.metadata.uid == first

    client.delete("node", "c")
    eventually(lambda: running(client, namespace).get("db-0") in ("a", "b"))
    eventually(lambda: not client.list("pods", field_selector="spec.nodeName=c"))
