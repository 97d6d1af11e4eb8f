"""Nodes that are lost, removed and added."""

import pytest

from tests.cli.builders import manifest
from tests.simulator.test_plan import berth, node, plan, pod, quota, spec, workload  # noqa: F401

# ruff: noqa: F811
WEB = {"matchLabels": {"app": "web"}}


def web(name, on, **more):
    made = pod(name, "ReplicaSet", nodeName=on, **more)
    made["metadata"]["labels"] = {"app": "web"}
    return made


def test_a_lost_zone_counts_for_spread_and_a_removed_one_does_not(plan):
    rule = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": WEB}
    cluster = [node(each, zone=each) for each in "abc"]
    cluster += [web(f"web-{each}", each, topologySpreadConstraints=[rule]) for each in "abc"]
    assert "topology spread" in plan(cluster, "--without-nodes", "zone=c")["pending"]["default/web-c"]
    assert [*plan(cluster, "--remove-nodes", "zone=c")["placed"]] == ["default/web-c"]


def test_a_pod_that_stays_terminating_repels_its_replacement(plan):
    term = {"topologyKey": "zone", "labelSelector": WEB}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    cluster = [node("a", zone="x"), node("b", zone="x"), web("p", "a", affinity=apart)]
    assert "anti-affinity" in plan(cluster, "--without-node", "a")["pending"]["default/p"]
    assert plan(cluster, "--remove-node", "a")["placed"] == {"default/p": "b"}


@pytest.mark.parametrize(
    ("lost", "why"),
    [
        (pod("p", "StatefulSet", nodeName="a"), "stays Terminating"),
        (pod("p", "ReplicaSet", nodeName="a", tolerations=[{"operator": "Exists"}]), "no time limit"),
    ],
)
def test_some_pods_leave_only_with_their_node(plan, lost, why):
    cluster = [node("a"), node("b"), lost]
    found = plan(cluster, "--without-node", "a")
    assert why in found["pending"]["default/p"] and found["stranded"] == ["default/p"]
    assert plan(cluster, "--remove-node", "a")["placed"] == {"default/p": "b"}


def test_a_pod_that_is_bound_to_a_lost_node_does_not_start(plan):
    found = plan([node("a")], "--without-node", "a", "-f", [pod("p", tolerations=[{"operator": "Exists"}])])
    assert "unreachable" in found["pending"]["default/p"]


@pytest.mark.parametrize(("cpus", "placed"), [(2, 1), (1, 0)])
def test_a_replacement_must_pass_the_quota_without_the_pod_that_it_replaces(plan, cpus, placed):
    found = plan([node("a"), node("b"), web("p", "a"), web("q", "b"), quota(cpus)], "--without-node", "a")
    assert (len(found["placed"]), len(found["pending"])) == (placed, 1 - placed)


def limit(name, count):
    driver = {"name": "disk.example.com", "nodeID": name, "allocatable": {"count": count}}
    return manifest("CSINode", name, "storage.k8s.io/v1", spec={"drivers": [driver]})


def disks(mode="WaitForFirstConsumer"):
    return manifest(
        "StorageClass", "disk", "storage.k8s.io/v1", provisioner="disk.example.com", volumeBindingMode=mode
    )


CLAIM = {
    "accessModes": ["ReadWriteOnce"],
    "resources": {"requests": {"storage": "1Gi"}},
    "storageClassName": "disk",
}


def database(replicas):
    claims = [{"metadata": {"name": "data"}, "spec": CLAIM}]
    return workload("StatefulSet", "db", spec("100m"), replicas=replicas, volumeClaimTemplates=claims)


@pytest.mark.parametrize("mode", ["Immediate", "WaitForFirstConsumer"])
@pytest.mark.parametrize(("given", "needed"), [([], 3), ([limit("spare", 3)], 2)])
def test_added_nodes_have_volume_limits(plan, mode, given, needed):
    found = plan(
        [node("a"), limit("a", 2), disks(mode)], "-f", [database(8)], "--add-nodes", [node("spare"), *given]
    )
    assert (len(found["nodesAdded"]), found["pending"]) == (needed, {})


@pytest.mark.parametrize(
    "resident",
    [
        pod("agent-x", "DaemonSet", cpu=2, nodeName="a"),
        pod("proxy-a", "Node", cpu=2, nodeName="a"),
        workload("DaemonSet", "agent", spec(2, nodeSelector={"pool": "new"})),
    ],
)
def test_added_nodes_hold_their_daemons_before_pods_that_wait(plan, resident):
    waiting = [pod(f"p{number}", cpu=2) for number in range(3)]
    cluster = [node("a", 2), pod("full", cpu=2, nodeName="a"), resident, *waiting]
    found = plan(cluster, "--add-nodes", [node("spare", pool="new")])
    assert (len(found["nodesAdded"]), found["pending"]) == (3, {})


def test_a_spare_is_healthy_and_reserves_what_its_peers_do(plan):
    peer, spare = node("a"), node("spare")
    peer["status"]["allocatable"] = peer["status"]["capacity"] | {"cpu": 3}
    spare["spec"] = {
        "unschedulable": True,
        "taints": [{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}],
    }
    found = plan([peer], "-f", [workload("Deployment", "web", replicas=7)], "--add-nodes", [spare])
    assert (len(found["nodesAdded"]), found["pending"]) == (2, {})


def test_a_jobs_pod_is_replaced_though_it_was_stored_with_other_defaults(plan):
    stored = pod("p", "Job", nodeName="a", schedulerName="default-scheduler", restartPolicy="Never")
    stored["metadata"] |= {"uid": "p", "resourceVersion": "1"}
    stored["metadata"]["finalizers"] = ["batch.kubernetes.io/job-tracking"]
    assert plan([node("a"), node("b"), stored], "--without-node", "a")["placed"] == {"default/p": "b"}


@pytest.mark.parametrize(("room", "placed"), [(1, []), (2, [0]), (3, [0, 2])])
def test_an_ordered_sets_lost_pods_come_back_in_order(plan, room, placed):
    members = workload("StatefulSet", "owner", replicas=3)
    members["metadata"]["uid"] = "owner"
    pods = [pod(f"owner-{at}", "StatefulSet", nodeName=on) for at, on in enumerate("aba")]
    found = plan([node("a"), node("b", cpu=room), members, *pods], "--remove-node", "a")
    assert [*found["placed"]] == [f"default/owner-{at}" for at in placed]
    assert ("until default/owner-0 is ready" in found["pending"].get("default/owner-2", "")) == (room == 1)
