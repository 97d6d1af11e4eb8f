"""Gangs as victims, from the scheduler's choice to the pods' end."""

import pytest

from berth import api
from berth.conventions import gangs
from berth.machinery import objects
from berth_scheduler.core import Scheduler, actions
from berth_scheduler.plugins import DEFAULT_PROFILE
from berth_sim.cluster import Cluster
from berth_sim.scheduler import listing, without_side_effects
from berth_sim.store import Store
from tests.cli.builders import manifest
from tests.manifests import message
from tests.simulator.test_plan import berth, node, pod  # noqa: F401

URGENT = manifest("PriorityClass", "urgent", "scheduling.k8s.io/v1", value=9)


def gang(name, least, count, **spec):
    pods = [pod(f"{name}{n}", cpu=4, **spec) for n in range(count)]
    for each in pods:
        each["metadata"]["labels"] = {gangs.LABEL: name}
    return [manifest("PodGroup", name, "scheduling.x-k8s.io/v1alpha1", spec={"minMember": least}), *pods]


def vip(name="vip"):
    return pod(name, cpu=4, priorityClassName="urgent")


def cluster_of(nodes, *manifests, store=None):
    cluster = Cluster(store or Store(now=1000), without_side_effects([DEFAULT_PROFILE]))
    create(cluster, *map(node, nodes), *manifests)
    cluster.settle()
    return cluster


def create(cluster, *manifests):
    for each in manifests:
        cluster.store.create(message(each))


def names(cluster, holds=lambda each: each.spec.node_name):
    return " ".join(sorted(each.metadata.name for each in cluster.store.everywhere(api.Pod) if holds(each)))


def test_the_gang_that_has_run_less_goes_and_nothing_else_while_it_leaves():
    cluster = cluster_of("abcde", URGENT, *gang("old", 2, 2))
    cluster.advance(600)
    create(cluster, *gang("new", 3, 3))
    cluster.advance(60)
    for name in "vip", "next":
        create(cluster, vip(name))
        for _ in range(3):
            cluster.scheduler.run()
        assert names(cluster, objects.is_deleting) == "new0 new1 new2"
    assert names(cluster, lambda each: objects.condition(each, "DisruptionTarget")) == "new0 new1 new2"
    cluster.settle()
    assert names(cluster) == "next old0 old1 vip"


def test_a_small_gang_goes_once_a_larger_one_has_done_more():
    cluster = cluster_of("abcde", URGENT, *gang("old", 2, 2))
    cluster.advance(600)
    create(cluster, *gang("new", 3, 3))
    cluster.advance(1300)
    create(cluster, vip())
    cluster.settle()
    assert names(cluster) == "new0 new1 new2 vip"


@pytest.mark.parametrize(
    ("preemptors", "left"),
    [
        ([vip("v0")], 2),
        ([vip("v0"), vip("v1")], 0),
        (gang("v", 2, 2, priorityClassName="urgent"), 0),
    ],
)
def test_the_surplus_is_taken_once(preemptors, left):
    cluster = cluster_of("abc", URGENT, *gang("g", 2, 3))
    create(cluster, *preemptors)
    cluster.settle()
    assert names(cluster).count("g") == left
    assert not names(cluster, lambda each: not each.spec.node_name)


@pytest.mark.parametrize(
    ("marked", "deleted"), [([], []), ([2], []), ([0, 1, 2], [0]), ([0, 1, 2], [1, 2]), ([0, 1], [0])]
)
def test_a_leader_that_dies_amid_the_evictions_leaves_no_part_of_a_gang(marked, deleted):
    cluster = cluster_of("abc", URGENT, *gang("g", 3, 3))
    create(cluster, vip())
    store, core = cluster.store, Scheduler([DEFAULT_PROFILE])
    due = []
    while not due:
        core.observe(listing(store))
        for action in core.next_actions(0):
            if isinstance(action, actions.Nominate):
                store.put_status(action.updates[0].write(store.now))
            due += action.evictions if isinstance(action, actions.Evict) else ()
    for each in marked:
        store.put_status(due[each].mark(store.now))
    for each in deleted:
        store.delete(due[each].deletion())
    cluster = cluster_of("", store=store)
    cluster.advance(600)
    assert names(cluster) == "vip"


def test_why_and_plan_list_the_victims_on_all_nodes(berth):  # noqa: F811
    group, *pods = gang("g", 2, 2)
    for each, name in zip(pods, "ab", strict=True):
        each["spec"]["nodeName"] = name
    asked = "--cluster", [node("a"), node("b"), URGENT, group, *pods], "-f", [vip()], "-o", "json"
    assert berth("why", *asked)["preemption"] == {"node": "a", "victims": ["default/g0", "default/g1"]}
    assert sorted(berth("plan", *asked)["preempted"]) == ["default/g0", "default/g1"]
