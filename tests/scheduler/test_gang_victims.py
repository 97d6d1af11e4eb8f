"""A gang is preempted whole or not at all, and the victims lose the least work."""

import dataclasses
import itertools
import math
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berth.conventions import gangs
from berth.machinery import objects
from berth_scheduler.core.algorithm import post_filter
from berth_scheduler.framework import Grouping
from berth_scheduler.framework.steps import finish
from berth_scheduler.plugins import DEFAULT_PROFILE
from berth_scheduler.plugins.preemption.gang_victims import BREAKS_GANG
from tests.scheduler.builders import delete, framework_of, node, pod, port, put, scheduler_of
from tests.scheduler.test_gangs import group
from tests.scheduler.test_preemption import (
    ZONE,
    Counting,
    budget,
    of_app,
    pod_term,
    preempted,
    remedy,
    running,
)

NOW = 1000


def lone(name, on, cpu=2, priority=0, age=10, **spec):
    return running(name, on, cpu, priority, NOW - age, **spec)


def member(name, on, *args, **spec):
    """Of the gang that the first letter names."""
    made = lone(name, on, *args, **spec)
    made.metadata.labels[gangs.LABEL] = name[0]
    return made


def gang(name, least, places, *args, **spec):
    """A PodGroup, and a pod on each node of `places`."""
    return [group(name, least), *(member(f"{name}{n}", on, *args, **spec) for n, on in enumerate(places))]


def cluster(*existing, cpu=2, **options):
    """With each node that a pod is on."""
    names = {each.spec.node_name for each in existing if hasattr(each.spec, "node_name")}
    scheduler = scheduler_of(*(node(name, cpu) for name in sorted(names)), *existing, **options)
    scheduler.cache.nodes.now = NOW
    return scheduler


def evicted(scheduler, cpu=2, **spec):
    found = remedy(scheduler, pod("urgent", cpu, priority=100, **spec))
    return f"{found.node}: {' '.join(sorted(found.victims))}" if found.node else None


BOSS = member("g9", "z", priority=100)

CASES = {
    "all of it goes": (gang("g", 3, "abc"), "a: g0 g1 g2"),
    "a surplus pod goes alone": (gang("g", 2, "abc"), "a: g0"),
    "a terminating pod is no surplus": (
        [*gang("g", 2, "ab"), preempted(member("g2", "c", priority=100))],
        "a: g0 g1",
    ),
    "one that is below its minimum goes whole": (gang("g", 3, "ab"), "a: g0 g1"),
    "a minimum of one makes no gang": (gang("g", 1, "ab"), "a: g0"),
    "nor does a missing PodGroup": (gang("g", 2, "ab")[1:], "a: g0"),
    "a pod of no lower priority shields it": ([*gang("g", 3, "ab"), BOSS], None),
    "but not its surplus": ([*gang("g", 2, "ab"), BOSS], "a: g0"),
    "the highest priority of all its pods counts": (
        [*gang("g", 3, "ab"), member("g2", "c", priority=9), lone("x", "d", priority=5, age=900)],
        "d: x",
    ),
    "priority comes before work": ([*gang("g", 2, "ab", age=900), lone("x", "c", priority=1)], "a: g0 g1"),
    "the work of all its pods counts": ([*gang("g", 2, "ab", age=10), lone("x", "c", age=19)], "c: x"),
    "work comes before number": ([*gang("g", 2, "ab", age=10), lone("x", "c", age=21)], "a: g0 g1"),
    "then the fewest go": ([*gang("g", 2, "ab", age=10), lone("x", "c", age=20)], "c: x"),
    "size counts as time does": ([*gang("g", 2, "ab", age=10), *gang("h", 2, "cd", 1, age=19)], "c: h0 h1"),
    "a budget on another node counts": (
        [*gang("g", 3, "ab"), member("g2", "c", app="db"), budget(of_app("db")), lone("x", "d", priority=9)],
        "d: x",
    ),
    "a budget must allow all of it": (
        [*gang("g", 2, "ab", app="db"), budget(of_app("db"), 1), lone("x", "c", priority=9)],
        "c: x",
    ),
    "room that is being freed costs nothing": (
        [*gang("g", 2, "ab"), lone("x", "c", priority=-5), preempted(member("g2", "d", age=900))],
        "d: g2",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_victims_across_nodes(case):
    existing, expected = CASES[case]
    assert evicted(cluster(*existing)) == expected


ON_ONE_NODE = {
    "it is spared for a lone pod": ([*gang("g", 2, "ab", 4, age=6), lone("x", "a", 4)], "a: x"),
    "its other pods' room is used": ([*gang("g", 2, "aa", 2, age=1), lone("x", "a", 4)], "a: g0 g1"),
    "more than the surplus takes all": (gang("g", 4, "aaaab", 2), "a: g0 g1 g2 g3 g4"),
    "the youngest are the surplus": (
        [group("g", 2), *(member(f"g{n}", "a", age=age) for n, age in enumerate([5, 9, 3, 7]))],
        "a: g0 g2",
    ),
    "the surplus is the pod that makes room": (
        [*gang("g", 2, "aa", 2, age=1), member("g2", "a", 4, age=900)],
        "a: g2",
    ),
    "one costly gang before many pods that lose more": (
        [*gang("g", 2, "ab", 4, age=10), *(lone(f"x{n}", "a", "100m", age=30) for n in range(40))],
        "a: g0 g1",
    ),
}


@pytest.mark.parametrize("case", ON_ONE_NODE)
def test_victims_on_one_node(case):
    existing, expected = ON_ONE_NODE[case]
    assert evicted(cluster(*existing, node("b", 0), cpu=8), cpu=4) == expected


def test_work_is_the_dominant_share_of_the_cluster():
    one_gpu = {"example.com/gpu": 1}
    existing = *gang("g", 2, "aa", 1, extended=one_gpu), *gang("h", 2, "bc", age=11)
    assert (
        evicted(cluster(*existing, node("a", 2, extended={"example.com/gpu": 2}), node("d", 1))) == "b: h0 h1"
    )


def test_the_choice_follows_the_clock():
    scheduler = cluster(*gang("g", 2, "ab", age=10), lone("x", "c", age=30))
    assert evicted(scheduler) == "a: g0 g1"
    scheduler.cache.nodes.now += 11
    assert evicted(scheduler) == "c: x"


def test_the_remark_says_that_a_gang_is_in_the_way():
    found = remedy(cluster(*gang("g", 3, "ab"), BOSS), pod(cpu=2, priority=100))
    assert f"2 {BREAKS_GANG}" in found.remark


def test_a_pod_does_not_end_its_own_gang():
    assert evicted(cluster(*gang("g", 2, "ab")), labels={gangs.LABEL: "g"}) is None


def test_a_gang_stays_if_the_preemptor_needs_its_pod_on_another_node():
    zoned = [node(name, 2, labels={ZONE: "one"}) for name in "abc"]
    existing = *gang("g", 2, "a"), member("g1", "b", app="db"), lone("x", "c", priority=5)
    assert evicted(cluster(*existing, *zoned), affinity=pod_term("pod_affinity", "db", ZONE)) == "c: x"


def test_a_host_port_takes_a_gang_too():
    existing = *gang("g", 2, "a", 0, ports=[port(80)]), member("g1", "b", 0), lone("x", "a", 0)
    assert evicted(cluster(*existing, node("b", 0)), ports=[port(80)]) == "a: g0 g1"


def test_a_node_with_more_pods_than_slots():
    crowd = [lone(f"x{n}", "a", 0) for n in range(300)]
    assert evicted(cluster(*gang("g", 2, "abc"), *crowd, node("a", 2, pods=400))) == "a: g0"
    assert evicted(cluster(*gang("g", 2, "aa", 1), *crowd, node("a", 2, pods=400)), cpu=1) == "a: g0 g1"


def test_a_grouping_of_ones_own():
    class ByApp(Grouping):
        name, label = "ByApp", "app"

        def minimum(self, name, namespace, nodes):
            return 2

    profile = dataclasses.replace(DEFAULT_PROFILE, groupings=[ByApp()])
    assert evicted(cluster(lone("x", "a"), lone("y", "b"), profile=profile)) == "a: x y"


def test_victims_that_become_a_gang_while_the_search_is_paused():
    pod_group, *pods = gang("g", 2, "ab", 0, ports=[port(80)])
    scheduler = cluster(*pods, *(lone(f"x{on}", on, 0, ports=[port(81)]) for on in "ab"))
    urgent = scheduler.shapes.info(pod("urgent", priority=1, ports=[port(80), port(81)]))
    steps = post_filter.search(framework_of(scheduler), urgent)
    next(steps)
    put(scheduler, pod_group)
    assert [each.metadata.name for each in finish(steps).victims] == ["g0", "g1", "xa"]


def test_only_the_best_of_many_nodes_is_tried():
    counting = Counting()
    profile = dataclasses.replace(DEFAULT_PROFILE, filters=[counting, *DEFAULT_PROFILE.filters])
    existing = [
        each
        for n, name in enumerate("ghijklmnopqrstuvwxyz")
        for each in gang(name, 4, [f"n{n}", f"n{n}", f"n{(n + 1) % 20}", f"n{(n + 2) % 20}"], 1, age=50 - n)
    ]
    assert evicted(cluster(*existing, cpu=4, profile=profile), cpu=3) == "n19: y0 y1 y2 y3 z0 z1 z2 z3"
    assert counting.tried == {"n19"}


def cheapest(pods, minimums, allowed, chosen, cpus, wanted, priority):
    """By trying every set of victims on every node: each allowed answer, with its cost."""
    answers = {}

    def gang_of(each):
        name = each.metadata.labels.get(gangs.LABEL)
        return name if minimums.get(name, 0) > 1 and not objects.is_deleting(each) else None

    for name, cpu in cpus.items():
        here = [each for each in pods if each.spec.node_name == name]
        for picks in itertools.product([False, True], repeat=len(here)):
            gone = {each.metadata.uid for each in itertools.compress(here, picks)}
            staying = Counter(gang_of(each) for each in pods if each.metadata.uid not in gone | chosen)
            hit = {gang_of(each) for each in pods if each.metadata.uid in gone} - {None}
            broken = {each for each in hit if staying[each] < minimums[each]}
            gone |= {each.metadata.uid for each in pods if gang_of(each) in broken}
            victims = [each for each in pods if each.metadata.uid in gone]
            used = sum(cores(each) for each in here if each.metadata.uid not in gone)
            if used + wanted > cpu or any(each.spec.priority >= priority for each in victims):
                continue
            lost = [
                each for each in victims if not objects.is_deleting(each) and each.metadata.uid not in chosen
            ]
            answers[name, frozenset(gone)] = (
                max(sum(each.metadata.labels["app"] == "db" for each in lost) - allowed, 0),
                max((each.spec.priority for each in lost), default=-math.inf),
                sum(cores(each) * (NOW - each.status.start_time.seconds) for each in lost),
                len(lost),
                sum(each.spec.priority for each in lost),
                name,
            )
    return answers


def cores(each):
    return int(each.spec.containers[0].resources.requests["cpu"].string)


some_pod = st.tuples(
    st.sampled_from("gggghhx"),
    st.sampled_from([1, 1, 2, 3]),
    st.sampled_from([0, 0, 0, 0, 1, 1, 5]),
    st.integers(1, 9),
    st.sampled_from(["x", "x", "db"]),
    st.sampled_from(["runs"] * 8 + ["terminates", "is chosen"]),
)
some_cluster = st.tuples(
    st.dictionaries(st.sampled_from("abcd"), st.lists(some_pod, min_size=1, max_size=5), min_size=1),
    st.fixed_dictionaries({"g": st.integers(2, 6), "h": st.integers(1, 3)}),
    st.integers(0, 3),
    st.integers(1, 5),
)


@given(st.lists(some_cluster, min_size=1, max_size=3))
def test_the_choice_is_the_cheapest_of_all_as_the_cluster_changes(states):
    scheduler, pods = cluster(), []
    for layout, minimums, allowed, wanted in states:
        # The nodes that are not in this layout stay as they were.
        delete(scheduler, *(each for each in pods if each.spec.node_name in layout))
        pods, chosen = [each for each in pods if each.spec.node_name not in layout], {}
        for on, specs in layout.items():
            put(scheduler, node(on, sum(spec[1] for spec in specs)))
            for n, (kind, cpu, priority, age, app, state) in enumerate(specs):
                made = (lone if kind == "x" else member)(f"{kind}{on}{n}", on, cpu, priority, age, app=app)
                pods.append(preempted(made) if state == "terminates" else made)
                chosen |= {made.metadata.uid: on} if state == "is chosen" else {}
        put(scheduler, *pods, budget(of_app("db"), allowed), *itertools.starmap(group, minimums.items()))
        scheduler.cache.nodes.victims["earlier"] = chosen
        cpus, room = Counter(), Counter()
        for each in pods:
            cpus[each.spec.node_name] += cores(each)
            room[each.spec.node_name] += cores(each) * (each.spec.priority < 5)
        answers = cheapest(pods, minimums, allowed, {*chosen}, cpus, wanted, 5)
        found = remedy(scheduler, pod("urgent", wanted, priority=5))
        assert bool(found.node) == bool(answers)
        if found.node:
            cost = answers[found.node, frozenset(found.victims)]
            at_risk = [
                each for each in pods if each.spec.priority < 5 and room[each.spec.node_name] >= wanted
            ]
            if any(minimums.get(each.metadata.labels.get(gangs.LABEL), 0) > 1 for each in at_risk):
                assert cost == min(answers.values())
