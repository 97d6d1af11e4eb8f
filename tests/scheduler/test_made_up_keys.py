"""Names and keys that users make up cost the other namespaces nothing that lasts."""

import sys

import pytest

from berth import api
from berth_scheduler.plugins import affinity_terms
from berth_scheduler.plugins.preemption.pod_table import PreemptionCache
from tests.scheduler.builders import delete, drain, node, pod, put, requiring, scheduler_of, term, totals
from tests.scheduler.costly import HOST, REQUIRED, inside, pod_term

PREFERRED = "preferred_during_scheduling_ignored_during_execution"


def hosts(count):
    return [node(f"n{at}", labels={HOST: str(at)}, pods=10_000) for at in range(count)]


def calls(work):
    """How many Python functions it calls."""
    events = []
    sys.setprofile(lambda _frame, event, _arg: events.append(event))
    try:
        work()
    finally:
        sys.setprofile(None)
    return events.count("call")


def disliking(*values, key=HOST):
    """Every pod of every namespace, in a term for each value."""

    def selector(value):
        return {"match_expressions": [{"key": "x", "operator": "NotIn", "values": [str(value)]}]}

    terms = [
        {"topology_key": key, "label_selector": selector(each), "namespace_selector": {}} for each in values
    ]
    return {"pod_anti_affinity": {PREFERRED: [{"weight": 1, "pod_affinity_term": each} for each in terms]}}


KEYS = [f"k{at}" for at in range(200)]


@pytest.mark.parametrize(
    "fields",
    [
        {"affinity": {"pod_affinity": {REQUIRED: [pod_term(key, a="b") for key in KEYS]}}},
        {"affinity": {"pod_anti_affinity": {REQUIRED: [pod_term(key, a="b") for key in KEYS]}}},
        {"affinity": requiring(*(term(f"{key} Exists") for key in KEYS))},
        {"affinity": requiring(*(term(f"{HOST} Gt {at}") for at in range(200)))},
        {
            "topology_spread_constraints": [
                {**pod_term(key, a="b"), "max_skew": 1, "when_unsatisfiable": "DoNotSchedule"} for key in KEYS
            ]
        },
    ],
)
def test_no_step_is_terms_times_nodes_in_python(fields):
    def cost(count):
        scheduler = scheduler_of(
            *hosts(count), pod("there", labels={"a": "b"}, node_name="n0"), pod(**fields)
        )
        return calls(lambda: drain(scheduler))

    assert cost(110) - cost(10) < 100 * 50


def test_only_what_nodes_have_gets_a_row_or_a_column():
    strays = [pod(f"stray-{at}", cpu=4, node_name=f"made-up-{at}") for at in range(100)]
    greedy = pod("greedy", extended={f"example.com/r{at}": 1 for at in range(100)}, node_name="n")
    scheduler = scheduler_of(node("n"), greedy, *strays)
    table = scheduler.cache.nodes
    assert len(table.infos) < 10 and len(table._resources) == 3

    # They count once a node has them.
    put(scheduler, node("made-up-7"), node("n", cpu=0, extended={"example.com/r7": 1}))
    put(scheduler, pod("cpu", cpu=1), pod("device", extended={"example.com/r7": 1}))
    assert drain(scheduler) == {"cpu": None, "device": None}
    delete(scheduler, greedy, *strays)
    assert drain(scheduler) == {"cpu": "made-up-7", "device": "n"}
    assert len(table.infos[table.row_of("n")].requested) < 5


def test_a_namespace_reaches_others_with_only_so_many_preferences():
    wary = [
        pod(f"wary-{at}", node_name="n0", affinity=disliking(*range(at, at + 40)))
        for at in range(0, 1000, 40)
    ]
    scheduler = scheduler_of(*hosts(2), *wary)
    held, outsider = scheduler.cache.nodes.index(affinity_terms.HeldTerms), inside("other", pod())

    def felt(by):
        return sum(bool(holders.rows) for _, holders in held.concerning(scheduler.shapes.of(by)))

    assert felt(pod()) == 1000 and 400 < felt(outsider) < 500
    delete(scheduler, *wary[:-2])
    assert felt(pod()) == felt(outsider) == 80


def test_selectors_that_pick_every_pod_soon_cease_to_cost_other_namespaces():
    scheduler = scheduler_of(*hosts(2))
    totals(scheduler, pod(affinity=disliking(*range(1000))))

    def cost(at):
        return calls(lambda: put(scheduler, inside("other", pod(f"p{at}", node_name="n0"))))

    first, *_, last = map(cost, range(45))
    assert last < 100 and first > 1000
    found = totals(scheduler, pod(affinity=disliking(*range(1000))))
    assert found["n0"] < found["n1"] - 100


def test_a_new_budget_has_only_its_own_namespaces_nodes_ranked_again():
    full = [inside(f"team-{at}", pod(f"p{at}", cpu=4, node_name=f"n{at}")) for at in range(10)]
    scheduler = scheduler_of(*hosts(10), *full)
    table = scheduler.cache.nodes.index(PreemptionCache).pod_table
    [*table.refresh()]
    before = table.changes.clock
    spec = {"selector": {"match_labels": {"a": "b"}}}
    put(scheduler, api.PodDisruptionBudget(metadata={"name": "b", "namespace": "team-3"}, spec=spec))
    [*table.refresh()]
    assert table.changes.clock == before + 1
