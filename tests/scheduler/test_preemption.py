"""Whom preemption evicts, from which node, and what it says when it can't."""

import dataclasses
import random

import pytest

from berth import api
from berth.machinery import objects
from berth_scheduler.core.algorithm import post_filter
from berth_scheduler.framework import Filter, Reads
from berth_scheduler.framework.steps import finish
from berth_scheduler.plugins import DEFAULT_PROFILE
from berth_scheduler.plugins.preemption import DefaultPreemption
from tests.scheduler import reference
from tests.scheduler.builders import delete, framework_of, node, pod, port, put, scheduler_of, taint

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
NO_VICTIMS = "No preemption victims found for incoming pod"
NOT_HELPFUL = "Preemption is not helpful for scheduling"


def running(name, on, cpu, priority=0, start=None, app="x", **spec):
    made = pod(name, cpu, labels={"app": app} if app else {}, node_name=on, priority=priority, **spec)
    if start:
        made.status.start_time.seconds = start
    return made


def preempted(victim, reason="PreemptionByScheduler"):
    marked = objects.copy(victim)
    marked.metadata.deletion_timestamp.seconds = 1
    marked.status.conditions.add(type="DisruptionTarget", status="True", reason=reason)
    return marked


def budget(selector, allowed=0, disrupted=(), name="budget", namespace="default"):
    return api.PodDisruptionBudget(
        metadata={"name": name, "namespace": namespace, "uid": name},
        spec={"selector": selector},
        status={"disruptions_allowed": allowed, "disrupted_pods": {each: {} for each in disrupted}},
    )


def of_app(app):
    return {"match_labels": {"app": app}}


def pod_term(kind, app, key):
    terms = [{"label_selector": of_app(app), "topology_key": key}]
    return {kind: {"required_during_scheduling_ignored_during_execution": terms}}


def nominate(scheduler, nominee, node_name):
    scheduler.cache.nodes.nominations.set(nominee.metadata.uid, scheduler.shapes.info(nominee), node_name)


def remedy(scheduler, preemptor):
    found = finish(post_filter.search(framework_of(scheduler), scheduler.shapes.info(preemptor)))
    return found._replace(victims=[victim.metadata.name for victim in found.victims])


def choice(scheduler, preemptor):
    return remedy(scheduler, preemptor)[:2]


URGENT = pod("urgent", 2, priority=100)
PAIR = [running("kept", "a", 2, 1, app="db"), running("other", "a", 2, 5)]
DB_FIRST = [running("db1", "a", 2, start=1, app="db"), running("db2", "a", 2, start=2, app="db")]


@pytest.mark.parametrize(
    ("existing", "victims"),
    [
        pytest.param(PAIR, ["kept"], id="the lower priority goes"),
        pytest.param(DB_FIRST, ["db2"], id="the later start goes"),
        pytest.param([running("new", "a", 2), running("old", "a", 2, start=9)], ["new"], id="not started"),
        pytest.param(
            [running("big", "a", 3, 5), running("small", "a", 1, 1)], ["big"], id="what fits is spared"
        ),
        pytest.param([*PAIR, budget(of_app("db"))], ["other"], id="a budget outweighs priority"),
        pytest.param([*PAIR, budget(of_app("db"), allowed=1)], ["kept"], id="a budget that allows it"),
        pytest.param([*PAIR, budget(of_app("db"), disrupted=["kept"])], ["kept"], id="counted already"),
        pytest.param([*PAIR, budget(of_app("db"), namespace="far")], ["kept"], id="another namespace"),
        pytest.param([*DB_FIRST, budget(of_app("db"), allowed=1)], ["db1"], id="allowance goes to the first"),
        pytest.param([*DB_FIRST, budget({}, allowed=1)], ["db2"], id="an empty selector"),
        pytest.param([*DB_FIRST, budget(of_app("db"))], ["db2"], id="a budget is broken if need be"),
    ],
)
def test_victims_on_one_node(existing, victims):
    assert choice(scheduler_of(node("a"), *existing), URGENT) == ("a", victims)


@pytest.mark.parametrize(
    ("on_a", "on_b", "winner"),
    [
        pytest.param([(0, 1, "db")], [(9, 1), (9, 1)], "b", id="fewest budgets broken"),
        pytest.param([(5, 1)], [(4, 1), (4, 1)], "b", id="lowest top victim"),
        pytest.param([(5, 9), (4, 9)], [(5, 1), (3, 1)], "b", id="lowest sum"),
        pytest.param([(-5, 9), (-9, 9)], [(-5, 1)], "b", id="negative priorities add to the sum"),
        pytest.param([(5, 9), (-(2**31), 9)], [(5, 1)], "b", id="fewest victims"),
        pytest.param([(5, 2), (5, 9)], [(5, 3), (5, 4)], "b", id="latest start of the earliest"),
        pytest.param([(5, 9)], [(5, None)], "b", id="not started is latest"),
        pytest.param([(5, 1)], [(5, 1)], "a", id="first name"),
    ],
)
def test_choice_of_node(on_a, on_b, winner):
    scheduler = scheduler_of(node("b", 2), node("a", 2), budget(of_app("db")))
    for name, pods in ("a", on_a), ("b", on_b):
        put(scheduler, *(running(f"{name}{n}", name, 2 // len(pods), *each) for n, each in enumerate(pods)))
    assert remedy(scheduler, URGENT).node == winner


def test_a_start_that_is_reported_later_changes_the_choice():
    scheduler = scheduler_of(node("a", 2), node("b", 2), running("x", "a", 2), running("y", "b", 2, start=5))
    assert choice(scheduler, URGENT) == ("a", ["x"])
    put(scheduler, running("x", "a", 2, start=4))
    assert choice(scheduler, URGENT) == ("b", ["y"])


def test_amounts_too_large_for_floats_and_crowded_nodes_are_exact():
    huge = 2**60
    scheduler = scheduler_of(node("a", memory=huge + 2), running("big", "a", 0, 100, memory=huge))
    put(scheduler, running("x", "a", 0, start=1, memory=1), running("y", "a", 0, start=2, memory=1))
    assert choice(scheduler, pod(memory=1, priority=9)) == ("a", ["y"])
    crowd = [running(f"p{n}", "a", 0, start=n + 1) for n in range(300)]
    assert choice(scheduler_of(node("a", pods=300), *crowd), URGENT) == ("a", ["p299"])


def test_the_remark_counts_the_reasons_and_the_nomination_is_dropped():
    scheduler = scheduler_of(node("equal"), node("tight"), node("tiny", 1), node("off", taints=[taint("x")]))
    put(scheduler, running("e", "equal", 4, 100), running("t", "tight", 3, 200), running("low", "tight", 1))
    assert remedy(scheduler, URGENT) == (
        "",
        [],
        f"preemption: 0/4 nodes are available: 1 Insufficient cpu, 1 {NO_VICTIMS}, 2 {NOT_HELPFUL}.",
    )


def test_a_pod_that_never_preempts():
    polite = pod(cpu=2, priority=100, preemption_policy="Never")
    assert remedy(scheduler_of(node("a"), *PAIR), polite) == (
        None,
        [],
        "preemption: not eligible due to preemptionPolicy=Never.",
    )


def test_a_nominated_pod_waits_for_its_victims_while_that_can_help():
    victim = running("victim", "a", 2, 5)
    scheduler = scheduler_of(node("a", 2), node("b", 2), preempted(victim), running("low", "b", 2))
    nominate(scheduler, URGENT, "a")
    waiting = None, [], "preemption: not eligible due to a terminating pod on the nominated node."
    assert remedy(scheduler, URGENT) == waiting
    put(scheduler, preempted(victim, reason="EvictionByEvictionAPI"))
    assert choice(scheduler, URGENT) == ("b", ["low"])
    put(scheduler, preempted(victim), node("a", 2, taints=[taint("x")]))
    assert choice(scheduler, URGENT) == ("b", ["low"])


@pytest.mark.parametrize(("priority", "victims"), [(100, ["other", "kept"]), (99, ["kept"])])
def test_room_is_left_for_nominated_pods_of_no_lower_priority(priority, victims):
    scheduler = scheduler_of(node("a"), *PAIR)
    nominate(scheduler, pod("first", 2, priority=priority), "a")
    assert choice(scheduler, URGENT) == ("a", victims)


class Counting(Filter):
    """Passes every node, and notes those that it is asked about one by one."""

    name, reads = "Counting", Reads.USAGE

    def __init__(self):
        self.tried = set()

    def prepare(self, pod, nodes):
        return True

    def filter(self, need, nodes, rows):
        if isinstance(rows, int):
            self.tried.add(nodes.infos[rows].name)
        return {}


@pytest.mark.parametrize(
    "needs", [{"cpu": 2}, {"ports": [port(80)]}, {"affinity": pod_term("pod_anti_affinity", "web", HOST)}]
)
def test_only_the_best_node_is_tried(needs):
    counting = Counting()
    filters = [counting, *DEFAULT_PROFILE.filters]
    profile = dataclasses.replace(DEFAULT_PROFILE, filters=filters, post_filters=[DefaultPreemption()])
    scheduler = scheduler_of(profile=profile)
    for n in range(50):
        put(scheduler, node(f"n{n}", labels={HOST: f"n{n}"}), running(f"new{n}", f"n{n}", 1, start=100 + n))
        put(scheduler, running(f"web{n}", f"n{n}", 3, start=1 + n, app="web", ports=[port(80)]))
    assert choice(scheduler, pod(priority=1, **needs)) == ("n49", ["web49"])
    assert counting.tried == {"n49"}


def any_needs(rng):
    app = rng.choice("xyz")
    spread = {"max_skew": 1, "topology_key": rng.choice([HOST, ZONE]), "when_unsatisfiable": "DoNotSchedule"}
    disk = {"name": "disk", "volume_source": {"gce_persistent_disk": {"pd_name": "disk"}}}
    extras = [
        {"ports": [port(80)]},
        {"affinity": pod_term("pod_anti_affinity", app, rng.choice([HOST, HOST, ZONE]))},
        {"affinity": pod_term("pod_affinity", app, rng.choice([HOST, ZONE]))},
        {"topology_spread_constraints": [{**spread, "label_selector": of_app(app)}]},
        {"volumes": [disk]},
    ]
    needs = {"cpu": rng.choice([0, "500m", 1, 1, 2, 3]), "memory": rng.choice([None, "1Gi", "3Gi"])}
    for extra in rng.sample(extras, rng.choice([0, 0, 1, 2])):
        needs |= extra
    return {**needs, "app": rng.choice([app, "x", "y", ""]), "priority": rng.randrange(-1, 4)}


@pytest.mark.parametrize("seed", range(30))
def test_the_shortcuts_give_the_answer_of_the_plain_algorithm(seed):
    rng = random.Random(seed)
    names = [f"n{n}" for n in range(rng.choice([2, 5, 10]))]
    kinds, budgets = [any_needs(rng) for _ in range(8)], {}
    preemptors = [running(f"urgent{n}", "", **any_needs(rng) | {"priority": 1 + n % 4}) for n in range(5)]
    scheduler = scheduler_of()
    framework, residents = framework_of(scheduler), {}

    def set_node(name):
        labels = {HOST: name, ZONE: rng.choice("ab")}
        put(scheduler, node(name, rng.choice([2, 4, 6]), pods=rng.choice([4, 110]), labels=labels))

    def set_pod(number):
        name = f"p{number}"
        residents.setdefault(name, (rng.choice(names), rng.choice(kinds)))
        put(scheduler, running(name, residents[name][0], start=rng.randrange(5), **residents[name][1]))

    def set_budget(name):
        disrupted = rng.sample(sorted(residents), 2)
        budgets[name] = budget(of_app(name), rng.randrange(3), disrupted, name)
        put(scheduler, budgets[name])

    for name in names:
        set_node(name)
    for number in range(6 * len(names)):
        set_pod(number)
    changes = [
        lambda: set_node(rng.choice(names)),
        lambda: set_pod(rng.randrange(8 * len(names))),
        lambda: set_budget(rng.choice("xy")),
        lambda: delete(scheduler, pod(rng.choice(sorted(residents)))),
        lambda: nominate(scheduler, rng.choice(preemptors), rng.choice(names)),
        lambda: framework.nodes.nominations.drop(rng.choice(preemptors).metadata.uid),
    ]
    for _ in range(50):
        rng.choice(changes)()
        preemptor = scheduler.shapes.info(rng.choice(preemptors))
        if isinstance(framework.choose(preemptor.shape, preemptor.pod.metadata.uid), str):
            continue
        expected = reference.preemption(framework, preemptor, list(budgets.values()))
        if expected[0]:
            assert choice(scheduler, preemptor.pod) == expected
        else:
            listed = ", ".join(sorted(f"{count} {reason}" for reason, count in expected[1].items()))
            remark = f"preemption: 0/{len(names)} nodes are available: {listed}."
            assert remedy(scheduler, preemptor.pod) == ("", [], remark)
