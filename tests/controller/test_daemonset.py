from collections import Counter

import pytest

from berth import api
from berth.api import ControllerRevision, DaemonSet, Node
from berth.machinery import objects
from berth_controller.reconcilers.workloads.daemon_nodes import node_of
from tests.controller.workloads import Workloads, app, image, is_ready
from tests.manifests import message, plain


def node(name, labels=None, taint=None, runtimes=()):
    key, _, effect = (taint or "").partition(":")
    manifest = plain("Node", name, spec={"taints": [{"key": key, "effect": effect}] if taint else []})
    manifest["metadata"]["labels"] = labels
    return manifest | {"status": {"runtimeHandlers": [{"name": each} for each in runtimes]}}


def fleet(count=4, pod_spec=None, **spec):
    return Workloads(*(node(f"n{i}") for i in range(count)), app("DaemonSet", pod_spec, **spec)).run()


def placed(cluster):
    return sorted(map(node_of, cluster.pods()))


def images(cluster):
    return Counter(map(image, cluster.pods()))


def pace(surge, unavailable):
    return {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


@pytest.mark.parametrize(
    ("facts", "pod_spec", "runs"),
    [
        ({"taint": "gpu:NoSchedule"}, {}, False),
        ({"taint": "gpu:PreferNoSchedule"}, {}, True),
        ({"taint": "gpu:NoExecute"}, {"tolerations": [{"operator": "Exists"}]}, True),
        ({"taint": "node.kubernetes.io/unschedulable:NoSchedule"}, {}, True),
        ({"taint": "node.kubernetes.io/disk-pressure:NoSchedule"}, {}, True),
        ({"taint": "node.kubernetes.io/network-unavailable:NoSchedule"}, {}, False),
        ({"taint": "node.kubernetes.io/network-unavailable:NoSchedule"}, {"hostNetwork": True}, True),
        ({"labels": {"disk": "hdd"}}, {"nodeSelector": {"disk": "ssd"}}, False),
        ({"runtimes": ["process"]}, {}, False),
        ({"runtimes": ["simulated"]}, {}, True),
        ({}, {"nodeName": "other"}, False),
    ],
)
def test_which_nodes_get_the_pod(facts, pod_spec, runs):
    cluster = Workloads(node("n", **facts), app("DaemonSet", pod_spec)).run()
    assert (placed(cluster), cluster.one(DaemonSet).status.desired_number_scheduled) == (["n"] * runs, runs)


def test_a_pod_goes_through_the_scheduler_and_never_leaves_a_silent_node():
    limited = {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"}
    cluster = Workloads(node("n"), app("DaemonSet", {"tolerations": [limited | {"tolerationSeconds": 5}]}))
    cluster.settle()
    (pod,) = cluster.pods()
    assert (pod.spec.node_name, node_of(pod)) == ("", "n")
    assert not any(each.HasField("toleration_seconds") for each in pod.spec.tolerations)


def test_pods_follow_nodes_labels_and_taints():
    cluster = Workloads(
        *(node(name, {"on": "yes"}) for name in "abcd"), app("DaemonSet", {"nodeSelector": {"on": "yes"}})
    )
    a, b, c, d = cluster.run().all(Node)
    cluster.store.remove(a)
    cluster.edit(b, lambda it: it.metadata.labels.clear())
    cluster.edit(c, lambda it: it.spec.taints.add(key="k", effect="NoExecute"))
    cluster.edit(d, lambda it: it.spec.taints.add(key="k", effect="NoSchedule"))
    assert placed(cluster.run()) == ["d"]
    cluster.store.create(message(node("e", {"on": "yes"})))
    status = cluster.run().one(DaemonSet).status
    assert placed(cluster) == ["d", "e"]
    assert (status.desired_number_scheduled, status.number_available, status.number_misscheduled) == (1, 1, 1)


def test_a_terminating_pod_keeps_its_node_and_a_second_pod_is_deleted():
    cluster = fleet(2)
    first, second = cluster.pods()
    twin = api.Pod(metadata=second.metadata, spec=second.spec)
    twin.metadata.name = "twin"
    cluster.store.create(twin)
    cluster.delete(first)
    cluster.settle()
    assert cluster.pods() == [second]
    assert placed(cluster.run()) == ["n0", "n1"]


@pytest.mark.parametrize(
    ("surge", "unavailable", "extra", "down"), [(0, 1, 0, 1), (0, "30%", 0, 2), ("30%", 0, 2, 0)]
)
def test_a_rolling_update_uses_its_allowance_and_no_more(surge, unavailable, extra, down):
    cluster, seen = fleet(4, updateStrategy=pace(surge, unavailable)), []
    cluster.check = lambda: seen.append({node_of(pod) for pod in cluster.pods() if is_ready(pod)})
    cluster.set(DaemonSet, "unready")
    assert images(cluster.run()) == {"app:1": 4 - down, "unready": extra + down}
    cluster.set(DaemonSet, "app:2")
    assert images(cluster.run()) == {"app:2": 4}
    assert min(map(len, seen)) == 4 - down
    assert cluster.one(DaemonSet).status.updated_number_scheduled == 4


def test_a_rolling_update_waits_for_min_ready_seconds():
    cluster = fleet(2, minReadySeconds=5).run(5)
    cluster.set(DaemonSet, "app:2")
    assert images(cluster.run(4)) == {"app:1": 1, "app:2": 1}
    assert images(cluster.run(1)) == {"app:2": 2}


def test_on_delete_replaces_only_what_is_deleted_and_keeps_the_revisions_in_use():
    cluster = fleet(2, updateStrategy={"type": "OnDelete"}, revisionHistoryLimit=0)
    cluster.set(DaemonSet, "app:2")
    cluster.set(DaemonSet, "app:3")
    cluster.delete(cluster.pods()[0])
    assert images(cluster.run()) == {"app:1": 1, "app:3": 1}
    assert [each.revision for each in cluster.all(ControllerRevision)] == [1, 3]
    cluster.set(DaemonSet, "app:1")
    assert [each.revision for each in cluster.all(ControllerRevision)] == [4, 3]


def test_refused_pods_are_replaced_ever_more_slowly_until_the_template_changes():
    cluster, made = fleet(20, updateStrategy=pace(0, "100%")), set()
    cluster.check = lambda: made.update(pod.metadata.creation_timestamp.seconds for pod in cluster.pods())
    cluster.set(DaemonSet, "refused")
    cluster.run(40)
    assert sorted(made) == [1000, 1001, 1003, 1007, 1015, 1031]
    assert [*map(objects.is_finished, cluster.pods())] == [True] * 6
    cluster.set(DaemonSet, "app:2")
    assert images(cluster.run()) == {"app:2": 20}
