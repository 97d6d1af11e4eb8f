from collections import Counter

import pytest

from berth import api, objects
from berth.api import ControllerRevision, DaemonSet, Node
from berth_controller.reconcilers.workloads.daemon_nodes import node_of
from tests.controller.world import World, app, image, is_ready
from tests.manifests import message, plain


def node(name, labels=None, taint=None, runtimes=()):
    key, _, effect = (taint or "").partition(":")
    manifest = plain("Node", name, spec={"taints": [{"key": key, "effect": effect}] if taint else []})
    manifest["metadata"]["labels"] = labels
    return manifest | {"status": {"runtimeHandlers": [{"name": each} for each in runtimes]}}


def fleet(count=4, pod_spec=None, **spec):
    return World(*(node(f"n{i}") for i in range(count)), app("DaemonSet", pod_spec, **spec)).run()


def placed(world):
    return sorted(map(node_of, world.pods()))


def images(world):
    return Counter(map(image, world.pods()))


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
    world = World(node("n", **facts), app("DaemonSet", pod_spec)).run()
    assert (placed(world), world.one(DaemonSet).status.desired_number_scheduled) == (["n"] * runs, runs)


def test_a_pod_goes_through_the_scheduler_and_never_leaves_a_silent_node():
    limited = {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"}
    world = World(node("n"), app("DaemonSet", {"tolerations": [limited | {"tolerationSeconds": 5}]}))
    world.settle()
    (pod,) = world.pods()
    assert (pod.spec.node_name, node_of(pod)) == ("", "n")
    assert not any(each.HasField("toleration_seconds") for each in pod.spec.tolerations)


def test_pods_follow_nodes_labels_and_taints():
    world = World(
        *(node(name, {"on": "yes"}) for name in "abcd"), app("DaemonSet", {"nodeSelector": {"on": "yes"}})
    )
    a, b, c, d = world.run().all(Node)
    world.remove(a)
    world.edit(b, lambda it: it.metadata.labels.clear())
    world.edit(c, lambda it: it.spec.taints.add(key="k", effect="NoExecute"))
    world.edit(d, lambda it: it.spec.taints.add(key="k", effect="NoSchedule"))
    assert placed(world.run()) == ["d"]
    world.create(message(node("e", {"on": "yes"})))
    status = world.run().one(DaemonSet).status
    assert placed(world) == ["d", "e"]
    assert (status.desired_number_scheduled, status.number_available, status.number_misscheduled) == (1, 1, 1)


def test_a_terminating_pod_keeps_its_node_and_a_second_pod_is_deleted():
    world = fleet(2)
    first, second = world.pods()
    twin = api.Pod(metadata=second.metadata, spec=second.spec)
    twin.metadata.name = "twin"
    world.create(twin)
    world.delete(first)
    world.settle()
    assert world.pods() == [second]
    assert placed(world.run()) == ["n0", "n1"]


@pytest.mark.parametrize(
    ("surge", "unavailable", "extra", "down"), [(0, 1, 0, 1), (0, "30%", 0, 2), ("30%", 0, 2, 0)]
)
def test_a_rolling_update_uses_its_allowance_and_no_more(surge, unavailable, extra, down):
    world, seen = fleet(4, updateStrategy=pace(surge, unavailable)), []
    world.check = lambda: seen.append({node_of(pod) for pod in world.pods() if is_ready(pod)})
    world.set(DaemonSet, "unready")
    assert images(world.run()) == {"app:1": 4 - down, "unready": extra + down}
    world.set(DaemonSet, "app:2")
    assert images(world.run()) == {"app:2": 4}
    assert min(map(len, seen)) == 4 - down
    assert world.one(DaemonSet).status.updated_number_scheduled == 4


def test_a_rolling_update_waits_for_min_ready_seconds():
    world = fleet(2, minReadySeconds=5).run(5)
    world.set(DaemonSet, "app:2")
    assert images(world.run(4)) == {"app:1": 1, "app:2": 1}
    assert images(world.run(1)) == {"app:2": 2}


def test_on_delete_replaces_only_what_is_deleted_and_keeps_the_revisions_in_use():
    world = fleet(2, updateStrategy={"type": "OnDelete"}, revisionHistoryLimit=0)
    world.set(DaemonSet, "app:2")
    world.set(DaemonSet, "app:3")
    world.delete(world.pods()[0])
    assert images(world.run()) == {"app:1": 1, "app:3": 1}
    assert [each.revision for each in world.all(ControllerRevision)] == [1, 3]
    world.set(DaemonSet, "app:1")
    assert [each.revision for each in world.all(ControllerRevision)] == [4, 3]


def test_refused_pods_are_replaced_ever_more_slowly_until_the_template_changes():
    world, made = fleet(20, updateStrategy=pace(0, "100%")), set()
    world.check = lambda: made.update(pod.metadata.creation_timestamp.seconds for pod in world.pods())
    world.set(DaemonSet, "refused")
    world.run(40)
    assert sorted(made) == [1000, 1001, 1003, 1007, 1015, 1031]
    assert [*map(objects.is_finished, world.pods())] == [True] * 6
    world.set(DaemonSet, "app:2")
    assert images(world.run()) == {"app:2": 20}
