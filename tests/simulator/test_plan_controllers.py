"""Plans for workloads that run already, on dumps that have more or less of them."""

import pytest

from tests.simulator.test_plan import berth, node, plan, pod, spec, workload  # noqa: F401

# ruff: noqa: F811


def running(name, kind, owner, digest, cpu=1, ready="True", on="a"):
    made = pod(name, cpu=cpu, nodeName=on)
    label = "pod-template-hash" if kind == "ReplicaSet" else "controller-revision-hash"
    reference = {"apiVersion": "apps/v1", "kind": kind, "name": owner, "uid": owner, "controller": True}
    made["metadata"] |= {"labels": {"app": "app", label: digest}, "ownerReferences": [reference]}
    return made | {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]}}


def stateful(cpu=1, partition=0, replicas=3, **status):
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"partition": partition}}
    made = workload("StatefulSet", "app", spec(cpu), replicas=replicas, updateStrategy=strategy)
    if status:
        made["metadata"]["uid"], made["status"] = "app", status
    return made


def member(ordinal, digest="app-old", **more):
    return running(f"app-{ordinal}", "StatefulSet", "app", digest, **more)


@pytest.mark.parametrize("has_set", [True, False])
def test_lowering_a_partition_rolls_the_other_pods(plan, has_set):
    cluster = [node("a", 6), member(0), member(1), member(2, "app-new", cpu=3)]
    cluster += [stateful(3, 2, currentRevision="app-old", updateRevision="app-new")] * has_set
    assert not plan(cluster, "-f", [stateful(3, 2)])["deleted"]
    found = plan(cluster, "-f", [stateful(3, 0)])
    assert (found["deleted"], [*found["pending"]]) == (["default/app-1"], ["default/app-1"])


@pytest.mark.parametrize("replicas", [6, 201])
def test_an_ordered_set_stops_at_its_first_pending_pod(plan, replicas):
    found = plan([node("a", 2)], "-f", [stateful(replicas=replicas)])
    assert [*found["pending"]] == ["default/app-2"]
    assert found["notes"] == [f"The rollout of app would stall, with {replicas - 3} pod(s) to go."]


def test_an_ordered_set_waits_for_a_pod_that_is_not_ready(plan):
    found = plan([node("a"), member(0, ready="False")], "-f", [stateful()])
    assert found["pending"] == {"default/app-1": "it can't be created until default/app-0 is ready"}


def test_nodes_are_added_for_all_of_a_set_that_is_stuck(plan):
    stuck = stateful(replicas=4, updateRevision="app-old")
    stuck["status"]["replicas"] = 2
    waiting = member(1, on="") | {"status": {"phase": "Pending"}}
    found = plan([node("a", 1), stuck, member(0), waiting], "--add-nodes", [node("spare", 1)])
    assert len(found["nodesAdded"]) == 3


@pytest.mark.parametrize(
    ("kind", "pods"),
    [
        ("Deployment", [running(f"app-x-{each}", "ReplicaSet", "app-x", "x", on=each) for each in "ab"]),
        ("DaemonSet", [running(f"app-{each}", "DaemonSet", "app", "x", on=each) for each in "ab"]),
        ("StatefulSet", [member(0), member(1)]),
    ],
)
def test_a_workload_that_the_dump_lacks_keeps_its_pods_unless_it_changes(plan, kind, pods):
    cluster = [node("a"), node("b"), *pods]
    same = plan(cluster, "-f", [workload(kind, "app")])
    assert (same["placed"], same["pending"], same["deleted"]) == ({}, {}, [])
    changed = plan(cluster, "-f", [workload(kind, "app", spec(image="newer"))])
    assert (len(changed["placed"]), changed["pending"], len(changed["deleted"])) == (2, {}, 2)
