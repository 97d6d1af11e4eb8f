"""The node reconcilers' decisions."""

import math

import pytest

from berth import api
from berth.client.watching import Change
from berth.conventions import node_health
from berth.conventions.node_health import LEASES_NAMESPACE, NOT_READY, UNREACHABLE
from berth.machinery import objects
from berth_controller.reconcilers.nodes import health, node_util, pod_gc, taint_eviction, taints
from berth_controller.state import State
from tests.controller.builders import NOW, a_pod, a_set, deleting, run, stored
from tests.manifests import names


def a_node(name="n", ready="True", since=0, taints=(), agent=True, **conditions):
    node = stored(api.Node(metadata=api.ObjectMeta(name=name), spec=api.NodeSpec(taints=taints)))
    if agent:
        node.metadata.annotations[node_health.TIMEOUT_ANNOTATION] = "10"
    for type, status in ({"Ready": ready} if ready else {}).items() | conditions.items():
        objects.set_condition(node, type, status, since, "NodeStatusUnknown" if status == "Unknown" else "")
    return node


def a_lease(name, since=0, namespace=LEASES_NAMESPACE):
    spec = api.LeaseSpec(acquire_time=api.MicroTime(seconds=int(since)))
    return stored(api.Lease(metadata=api.ObjectMeta(name=name, namespace=namespace), spec=spec))


def evicting(key=UNREACHABLE, at=1):
    return api.Taint(key=key, effect="NoExecute", time_added=api.Time(seconds=int(at)))


def monitor(*objects, term_began=0):
    subject = stored(api.Namespace(metadata=api.ObjectMeta(name=LEASES_NAMESPACE)))
    return run(health, subject, a_lease("controller", term_began, "kube-system"), *objects)


def live(count, since=0):
    return [each for n in range(count) for each in (a_node(f"live-{n}"), a_lease(f"live-{n}", since))]


def silent(count, **fields):
    return [a_node(f"silent-{n}", "Unknown", **fields) for n in range(count)]


def keys(node):
    return [f"{taint.key.removeprefix('node.kubernetes.io/')}:{taint.effect}" for taint in node.spec.taints]


@pytest.mark.parametrize(
    ("node", "term_began", "marked", "again_at"),
    [
        (a_node(), 0, True, None),
        (a_node(ready="False"), 0, True, None),
        (a_node(since=NOW - 4), 0, False, NOW + 6),
        (a_node(), NOW - 3, False, NOW + 7),
        (a_node(agent=False), 0, False, None),
    ],
    ids=["silent", "not ready, then silent", "just registered", "after an outage", "no agent"],
)
def test_a_node_without_a_lease_is_marked_once_it_has_had_its_time(node, term_began, marked, again_at):
    plan = monitor(node, *live(2), term_began=term_began)
    assert ([*map(node_util.readiness, plan.update_status)], plan.again_at) == (
        ["Unknown"] * marked,
        again_at,
    )
    assert not plan.update


def test_a_node_whose_lease_is_back_is_ready_again():
    (update,) = monitor(a_node(ready="Unknown"), a_lease("n")).update_status
    assert node_util.readiness(update) == "True"


@pytest.mark.parametrize(
    ("cluster", "tainted", "again_at"),
    [
        ([*silent(1), *live(2)], 1, None),
        ([*silent(2), *live(1)], 2, None),
        ([*silent(50), *live(50)], 50, None),
        ([*silent(1, since=NOW - 1), *live(2)], 0, NOW + 2),
        ([*silent(6), *live(4)], 1, None),
        ([*silent(5), a_node("first", "Unknown", taints=[evicting(at=NOW - 4)]), *live(4)], 0, NOW + 6),
        ([*silent(3)], 0, None),
        ([*silent(1), a_node("model", agent=False)], 0, None),
        ([*silent(1), *live(5, since=NOW - 2)], 0, NOW + 8),
    ],
    ids=["one", "two of three", "half", "just now", "most", "most, later", "all", "all agents", "recovering"],
)
def test_evictions_slow_down_when_many_nodes_are_silent_and_stop_when_all_are(cluster, tainted, again_at):
    plan = monitor(*cluster)
    assert ([*map(keys, plan.update)], plan.again_at) == ([["unreachable:NoExecute"]] * tainted, again_at)


def test_when_all_nodes_are_silent_the_evicting_taints_come_off():
    mine = api.Taint(key="mine", effect="NoExecute")
    (update,) = monitor(a_node(ready="Unknown", taints=[evicting(), mine]), *silent(2)).update
    assert keys(update) == ["mine:NoExecute"]


def test_a_node_that_says_it_is_not_ready_is_emptied_at_once():
    (update,) = monitor(a_node(ready="False", since=NOW), a_lease("n"), *live(1)).update
    assert keys(update) == ["not-ready:NoExecute"]


def test_a_new_label_does_not_have_all_nodes_looked_at():
    node, state = a_node(), State([stored(api.Namespace(metadata=api.ObjectMeta(name=LEASES_NAMESPACE)))])
    relabelled = objects.copy(node)
    relabelled.metadata.labels["a"] = "b"
    assert not [*health.affected(Change("MODIFIED", relabelled, node), state)]
    assert [*health.affected(Change("MODIFIED", a_node(ready="False"), node), state)]


SHUNNING = api.Taint(key=UNREACHABLE, effect="NoSchedule")


@pytest.mark.parametrize(
    ("node", "after"),
    [
        (a_node(), None),
        (a_node(ready="Unknown"), ["unreachable:NoSchedule"]),
        (a_node(ready="Unknown", taints=[SHUNNING, evicting()]), None),
        (a_node(taints=[SHUNNING, evicting(), evicting("mine")]), ["mine:NoExecute"]),
        (
            a_node(ready="False", taints=[SHUNNING, evicting()]),
            ["not-ready:NoExecute", "not-ready:NoSchedule"],
        ),
        (a_node(MemoryPressure="True", DiskPressure="False"), ["memory-pressure:NoSchedule"]),
        (
            a_node(DiskPressure="True", PIDPressure="True"),
            ["disk-pressure:NoSchedule", "pid-pressure:NoSchedule"],
        ),
        (a_node(ready=None, taints=[SHUNNING, evicting()]), None),
    ],
)
def test_conditions_become_taints(node, after):
    updates = run(taints, node).update
    assert [*map(keys, updates)] == ([] if after is None else [after])
    assert all(not run(taints, update).update for update in updates)
    assert all(
        each.time_added.seconds == 1 for u in updates for each in u.spec.taints if each.effect == "NoExecute"
    )


def test_a_cordon_is_a_taint_while_it_lasts():
    node = a_node(ready=None)
    node.spec.unschedulable = True
    (node,) = run(taints, node).update
    assert keys(node) == ["unschedulable:NoSchedule"]
    node.spec.unschedulable = False
    assert keys(*run(taints, node).update) == []


def tolerating(*seconds, created=0):
    pod = a_pod("web", None, created=created)
    for each in seconds:
        pod.spec.tolerations.add(operator="Exists", effect="NoExecute", toleration_seconds=each)
    return pod


@pytest.mark.parametrize(
    ("pod", "due"),
    [
        (tolerating(), 0),
        (tolerating(0), 0),
        (tolerating(-5), 0),
        (tolerating(None), math.inf),
        (tolerating(5), 106),
        (tolerating(5, None), 106),
        (tolerating(5, created=200), 206),
    ],
)
def test_the_deadline_comes_from_stored_times(pod, due):
    assert taint_eviction.deadline(pod, evicting(at=100)) == due


def test_a_pod_is_marked_and_then_evicted_unless_the_taint_goes_in_time():
    pod, node, lease = tolerating(5), a_node(taints=[evicting("mine", NOW - 2)]), a_lease("n")
    assert run(taint_eviction, pod, node, lease).again_at == NOW + 4
    assert run(taint_eviction, pod, a_node(), lease, now=NOW + 4) == taint_eviction.Plan()
    (update,) = run(taint_eviction, pod, node, lease, now=NOW + 4).update_status
    assert objects.condition(update, "DisruptionTarget").status == "True"
    pod.status.CopyFrom(update.status)
    assert [each.name for each in run(taint_eviction, pod, node, lease, now=NOW + 4).delete] == ["web"]


@pytest.mark.parametrize(("key", "evicted"), [(UNREACHABLE, False), (NOT_READY, True)])
def test_silence_evicts_nobody_while_no_node_is_heard(key, evicted):
    assert bool(run(taint_eviction, tolerating(), a_node(taints=[evicting(key)])).update_status) == evicted


def test_after_an_outage_a_tainted_node_has_time_to_report_before_its_overdue_pods_go():
    cluster = tolerating(5), *silent(1, taints=[evicting()]), a_lease("other", NOW - 1)
    cluster[0].spec.node_name = "silent-0"
    term = a_lease("controller", NOW - 1, "kube-system")
    assert run(taint_eviction, *cluster, term) == taint_eviction.Plan(again_at=NOW + 9)
    assert run(taint_eviction, *cluster, term, now=NOW + 9).update_status
    # A lease that outlasted the election shows that there was no outage.
    assert run(taint_eviction, *cluster, term, a_lease("steady")).update_status


def test_an_eviction_that_waits_for_any_node_to_be_heard_is_not_forgotten():
    assert run(taint_eviction, tolerating(), a_node(taints=[evicting()])).again_at == NOW + 10


@pytest.mark.parametrize(
    ("pinned", "phase", "age", "again_at"),
    [
        ("n", "Pending", 1, NOW + 63),
        ("n", "Failed", 1, NOW + 63),
        ("n", "Failed", 64, None),
        ("n", "Running", 1, None),
        ("", "Pending", 1, None),
    ],
)
def test_an_owner_that_names_a_tainted_node_is_not_raced(pinned, phase, age, again_at):
    owner = a_set(1)
    owner.spec.template.spec.node_name = pinned
    pod = a_pod("web", owner, phase, created=int(NOW - age))
    plan = run(taint_eviction, pod, owner, a_node(taints=[evicting("mine")]))
    assert (plan.again_at, bool(plan.update_status or plan.delete)) == (again_at, not again_at)


def test_a_silent_nodes_running_pods_are_unknown_and_not_ready():
    node = a_node(ready="Unknown")
    (update,) = run(pod_gc, a_pod("web", None, ready=1), node).update_status
    assert (update.status.phase, update.status.reason, objects.ready_since(update)) == (
        "Unknown",
        "NodeLost",
        None,
    )
    assert not run(pod_gc, a_pod("done", None, "Succeeded"), node).update_status
    assert not run(pod_gc, a_pod("web", None), node, a_lease("n")).update_status


def test_a_deleted_nodes_pods_fail_and_go_but_one_may_wait_for_its_node():
    pod = a_pod("web", None, created=int(NOW))
    assert run(pod_gc, pod).again_at == NOW + 40
    pod.status.start_time.seconds = 1
    (update,) = run(pod_gc, pod).update_status
    assert update.status.phase == "Failed"
    pod.status.CopyFrom(update.status)
    assert [each.grace_period_seconds for each in run(pod_gc, pod).delete] == [0]


@pytest.mark.parametrize("out_of_service", [True, False])
def test_a_terminating_pod_on_a_dead_node_stays_until_someone_vouches_for_its_end(out_of_service):
    node = a_node(ready="Unknown", taints=[evicting("node.kubernetes.io/out-of-service")] * out_of_service)
    plan = run(pod_gc, deleting(a_pod("db-0", None, "Unknown")), node)
    assert names(plan.update_status) == ["db-0"] * out_of_service
