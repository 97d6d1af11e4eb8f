from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berth import api
from berth.machinery import objects
from berth_controller.plan import BURST
from berth_controller.reconcilers.workloads import replicaset
from tests.controller.builders import NOW, a_pod, a_set, deleted, deleting, run, stored
from tests.manifests import message, workload


@pytest.mark.parametrize(("replicas", "created"), [(1, 0), (3, 2), (10_000, BURST)])
def test_a_set_makes_what_it_lacks_and_counts_no_ended_pod(replicas, created):
    rs = a_set(replicas)
    plan = run(replicaset, rs, a_pod("a", rs), a_pod("b", rs, "Failed"), deleting(a_pod("c", rs)))
    assert (len(plan.create), plan.delete) == (created, [])
    assert all(objects.controller_of(new).uid == rs.metadata.uid for new in plan.create)


def test_scaling_down_takes_the_least_useful_pods_first():
    rs = a_set(1)
    cheap = a_pod("cheap", rs, node="c", ready=0)
    cheap.metadata.annotations["controller.kubernetes.io/pod-deletion-cost"] = "-1"
    pods = [
        a_pod("oldest", rs, node="a", ready=0, created=1),
        a_pod("crowding", rs, node="a", ready=0, created=2),
        a_pod("newest", rs, node="b", ready=0, created=3),
        cheap,
        a_pod("unready", rs),
        a_pod("starting", rs, "Pending"),
        a_pod("unplaced", rs, "Pending", node=""),
    ]
    assert deleted(run(replicaset, rs, *pods)) == [
        "unplaced",
        "starting",
        "unready",
        "cheap",
        "crowding",
        "newest",
    ]


def test_a_set_adopts_and_releases_before_it_counts():
    rs, rival = a_set(5), a_set(1)
    pods = [a_pod("orphan", None), a_pod("stray", rs, app="db"), a_pod("theirs", rival)]
    pods += [
        a_pod("other", None, app="db"),
        a_pod("far", None, namespace="far"),
        deleting(a_pod("going", None)),
    ]
    plan = run(replicaset, rs, *pods)
    assert {obj.metadata.name: len(obj.metadata.owner_references) for obj in plan.update} == {
        "orphan": 1,
        "stray": 0,
    }
    assert not plan.create


def test_refused_pods_are_replaced_ever_more_slowly_and_few_are_kept():
    rs = a_set(1)
    waits = []
    for attempts in (1, 3, 20):
        failed = [
            a_pod(f"{i}-{j}", rs, "Failed", created=int(NOW) - i) for i in range(attempts) for j in "ab"
        ]
        plan = run(replicaset, rs, *failed)
        assert not plan.create and len(failed) - len(plan.delete) == min(attempts, 7)
        assert run(replicaset, rs, *failed, now=plan.again_at).create
        waits.append(plan.again_at - NOW)
    assert waits == [1, 4, 64]


def test_a_pod_is_available_after_min_ready_seconds():
    rs = a_set(3)
    rs.spec.min_ready_seconds = 10
    plan = run(replicaset, rs, a_pod("a", rs, ready=NOW - 10), a_pod("b", rs, ready=NOW - 4), a_pod("c", rs))
    status = plan.update_status[0].status
    assert (status.replicas, status.ready_replicas, status.available_replicas) == (3, 2, 1)
    assert plan.again_at == NOW + 6


def on_nodes(rs, **pods_by_node):
    """Node `a1` is in zone a and rack 1. Later pods are newer."""
    found = []
    for node, count in pods_by_node.items():
        labels = {"topology.kubernetes.io/zone": node[0], "rack": node[1]}
        found.append(stored(api.Node(metadata={"name": node, "labels": labels})))
        found += [a_pod(f"{node}-{i}", rs, node=node, ready=0, created=len(found) + i) for i in range(count)]
    return found


def test_scaling_down_keeps_zones_even_before_nodes():
    rs = a_set(2)
    assert deleted(run(replicaset, rs, *on_nodes(rs, a1=1, a2=1, a3=1, b1=2))) == ["a3-0", "b1-1", "a2-0"]


def test_a_pods_own_spread_keys_come_before_zones():
    rs = a_set(3)
    rs.spec.template.spec.topology_spread_constraints.add(topology_key="rack")
    assert deleted(run(replicaset, rs, *on_nodes(rs, a2=1, a3=1, a1=1, b1=1))) == ["a1-0"]
    assert deleted(run(replicaset, rs, *on_nodes(rs, b1=2, a2=1, a3=1))) == ["b1-1"]


def test_the_pods_of_sibling_sets_count_for_the_spread():
    parent = stored(message(workload("Deployment", "web")))
    old, new = stored(a_set(1), parent), stored(a_set(1), parent)
    cluster = [parent, new, *on_nodes(old, a1=1, b1=1), a_pod("new", new, node="a1")]
    assert deleted(run(replicaset, old, *cluster)) == ["a1-0"]


def test_a_pod_that_is_ready_but_not_yet_available_goes_before_a_crowded_one():
    rs = a_set(2)
    rs.spec.min_ready_seconds = 10
    assert deleted(run(replicaset, rs, *on_nodes(rs, a1=2), a_pod("fresh", rs, ready=NOW))) == ["fresh"]


@given(st.lists(st.integers(1, 4), min_size=6, max_size=6), st.integers(0, 6))
def test_no_zone_loses_a_pod_while_another_has_more(counts, replicas):
    rs = a_set(replicas)
    before = dict(zip(["a1", "a2", "a3", "b1", "b2", "c1"], counts, strict=True))
    gone = deleted(run(replicaset, rs, *on_nodes(rs, **before)))
    left = Counter(node[0] for node in Counter(before).elements())
    left.subtract(name[0] for name in gone)
    assert left.total() == replicas
    assert all(left[name[0]] >= max(left.values()) - 1 for name in gone)
