"""The moves that are proposed, and how many more of a pod fit."""

import dataclasses
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berth import api
from berth.conventions import gangs, revisions
from berth.machinery import objects
from berth_scheduler import moves
from berth_scheduler.core import rebalance
from berth_scheduler.core.why.capacity import count_copies
from berth_scheduler.framework import node_score
from berth_scheduler.plugins import DEFAULT_PROFILE
from tests.scheduler.builders import bound, drain, node, pod, port, scheduler_of, taint

OWNER = api.ReplicaSet(
    metadata={
        "name": "web",
        "namespace": "default",
        "uid": "web",
        "owner_references": [{"kind": "Deployment", "uid": "d", "controller": True}],
    },
    spec={"replicas": 1},
)
WEB = {"match_labels": {"app": "web"}}


def owned(name, where, kind="ReplicaSet", cpu=1, labels=None, **fields):
    made = bound(pod(name, cpu=cpu, labels=labels or {"app": "web"}, **fields), where)
    made.metadata.owner_references.add(kind=kind, name="web", uid="web", controller=True)
    return made


def zones(names, cpu=8):
    return [node(name, cpu=cpu, memory="64Gi", labels={"zone": name}) for name in names]


def proposal(*existing, **options):
    return rebalance.propose(scheduler_of(*existing), lambda _: None, **options)


def after(pods, found):
    moved = {move.pod.pod.metadata.name: move.destination for move in found.moves}
    return [bound(each, moved.get(each.metadata.name, each.spec.node_name)) for each in pods]


def counts(pods):
    return Counter(each.spec.node_name for each in pods)


def test_load_is_evened_out_in_the_fewest_moves():
    pods = [owned(f"{where}{n}", where) for where in "ab" for n in range(6)]
    found = proposal(*zones("abcd"), OWNER, *pods)
    assert len(found.moves) == 6 and counts(after(pods, found)) == dict.fromkeys("abcd", 3)
    assert all(move.surges for move in found.moves) and len([*rebalance.waves(found.moves)]) == 1


@pytest.mark.parametrize(("most", "surges"), [("1", False), ("2", True)])
def test_a_deployment_that_allows_no_extra_pod_is_not_surged(most, surges):
    owner = objects.copy(OWNER)
    owner.metadata.annotations[revisions.MAX_REPLICAS] = most
    found = proposal(*zones("ab"), owner, *(owned(str(n), "a") for n in range(4)))
    assert [move.surges for move in found.moves] == [surges] * 2


def test_one_large_pod_moves_rather_than_several_small():
    pods = [owned("large", "a", cpu=3), *(owned(str(n), "a") for n in range(3))]
    assert [move.pod.pod.metadata.name for move in proposal(*zones("ab"), *pods).moves] == ["large"]


@pytest.mark.parametrize(
    ("made", "because"),
    [
        (lambda name: bound(pod(name, cpu=1), "a"), "no controller"),
        (lambda name: owned(name, "a", "Job"), "would lose work"),
        (lambda name: owned(name, "a", volumes=[{"volume_source": {"empty_dir": {}}}]), "local data"),
        (
            lambda name: owned(name, "a", volumes=[{"volume_source": {"host_path": {"path": "/"}}}]),
            "local data",
        ),
        (
            lambda name: owned(
                name, "a", volumes=[{"volume_source": {"persistent_volume_claim": {"claim_name": "c"}}}]
            ),
            "local data",
        ),
        (lambda name: owned(name, "a", labels={gangs.LABEL: "g"}), "gang"),
        (lambda name: owned(name, "a", "StatefulSet", labels={"app": "db"}), "budget"),
    ],
)
@pytest.mark.parametrize("pack", [False, True])
def test_some_pods_never_move(made, because, pack):
    budget = api.PodDisruptionBudget(
        metadata={"name": "b", "namespace": "default"}, spec={"selector": {"match_labels": {"app": "db"}}}
    )
    anchor = bound(pod("bare", cpu="100m"), "b")
    found = proposal(*zones("ab"), budget, anchor, *map(made, "wxyz"), pack=pack)
    assert not found.moves and any(
        because in reason and count >= 4 for reason, count in found.staying.items()
    )


def test_a_destination_passes_the_filters_and_is_liked_no_less():
    preference = [
        {
            "weight": 1,
            "preference": {"match_expressions": [{"key": "zone", "operator": "NotIn", "values": ["c"]}]},
        }
    ]
    affinity = {"node_affinity": {"preferred_during_scheduling_ignored_during_execution": preference}}
    pods = [owned(str(n), "a", affinity=affinity) for n in range(8)]
    found = proposal(*zones("acd"), node("b", cpu=8, taints=[taint("no")]), *pods)
    assert counts(after(pods, found)) == {"a": 4, "d": 4}


def test_a_score_of_ones_own_is_a_preference_whatever_its_name():
    @node_score(name="RackSpread")
    def anywhere_but_c(pod, node):
        return 0 if node.name == "c" else 100

    weights = {**DEFAULT_PROFILE.weights, anywhere_but_c.berth_part(): 1}
    pods = [owned(str(n), "a") for n in range(8)]
    scheduler = scheduler_of(
        *zones("acd"), *pods, profile=dataclasses.replace(DEFAULT_PROFILE, weights=weights)
    )
    assert counts(after(pods, rebalance.propose(scheduler, lambda _: None))) == {"a": 4, "d": 4}


@pytest.mark.parametrize("how", ["DoNotSchedule", "ScheduleAnyway"])
@pytest.mark.parametrize("pack", [False, True])
def test_spread_is_mended_and_stays_so(how, pack):
    rule = {"max_skew": 1, "topology_key": "zone", "when_unsatisfiable": how, "label_selector": WEB}
    pods = [owned(str(n), "a", cpu="1m", topology_spread_constraints=[rule]) for n in range(6)]
    found = proposal(*zones("abc"), *pods, pack=pack)
    assert counts(after(pods, found)) == dict.fromkeys("abc", 2) and len(found.moves) == 4
    assert not proposal(*zones("abc"), *after(pods, found), pack=pack).moves


def test_packing_puts_no_third_domain_over_the_limit():
    rule = {
        "max_skew": 2,
        "topology_key": "zone",
        "when_unsatisfiable": "DoNotSchedule",
        "label_selector": WEB,
    }
    pods = [owned(str(n), where, topology_spread_constraints=[rule]) for n, where in enumerate("abccc")]
    assert not proposal(*zones("abc"), *pods, pack=True).moves


def test_violated_affinity_is_mended():
    apart = {
        "pod_anti_affinity": {
            "required_during_scheduling_ignored_during_execution": [
                {"label_selector": WEB, "topology_key": "zone"}
            ]
        }
    }
    pods = [owned(name, "a", affinity=apart) for name in "xy"]
    pods.append(owned("z", "b", labels={"app": "other"}, node_selector={"zone": "c"}))
    found = proposal(*zones("abc"), *pods, tolerance=10)
    assert sorted(move.reason for move in found.moves) == ["mends node affinity", "mends pod affinity"]
    assert not proposal(*zones("abc"), *after(pods, found), tolerance=10).moves


def test_packing_empties_whole_nodes_or_leaves_them():
    pods = [
        owned(f"{where}{n}", where)
        for where, count in zip("abcd", (6, 5, 2, 4), strict=True)
        for n in range(count)
    ]
    daemons = [owned(f"daemon-{where}", where, "DaemonSet", cpu=0) for where in "abcde"]
    found = proposal(*zones("abcde"), *pods, *daemons, pack=True)
    assert found.emptied == ["c"] and counts(after(pods, found)) == {"a": 8, "b": 5, "d": 4}


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 8)), max_size=14), st.booleans())
def test_moves_overbook_nothing_and_come_to_an_end(sizes, pack):
    nodes = [*zones("abc", cpu=112), *zones("de", cpu=10)]
    pods = [owned(str(n), where, cpu=cpu) for n, (where, cpu) in enumerate(sizes)]
    for _ in range(5):
        if not (found := proposal(*nodes, *pods, pack=pack)).moves:
            break
        pods = after(pods, found)
        assert (scheduler_of(*nodes, *pods).cache.nodes.resource("cpu").presumed_free >= 0).all()
    assert not found.moves


def test_replacements_go_where_they_are_expected_until_enough_are_there():
    full, empty = zones("ab")
    moves.expect(full, {"web": 3})
    pods = [owned("there", "a"), *(owned(str(n), "") for n in range(3))]
    assert [*drain(scheduler_of(full, empty, *pods)).values()] == ["a", "a", "b"]


def test_capacity_says_what_runs_out_first():
    nodes = [node("a"), node("b", memory="2Gi"), node("c", taints=[taint("no")]), bound(pod("x", cpu=1), "a")]
    found = count_copies(scheduler_of(*nodes), pod(cpu=1, memory="1Gi"), print)
    assert (found["count"], found["nodes"]) == (5, {"a": 3, "b": 2})
    assert found["runsOut"] == {"Insufficient cpu": 1, "Insufficient memory": 1}
    assert found["ruledOut"] == {"node(s) had untolerated taint(s)": 1}
    assert count_copies(scheduler_of(*nodes), pod(ports=[port(80)]), print)["count"] == 2


@given(st.lists(st.tuples(*[st.integers(0, 9)] * 3), max_size=5), st.integers(0, 3), st.integers(0, 3))
def test_dividing_gives_what_placing_does(sizes, cpu, memory):
    nodes = [node(str(n), *size) for n, size in enumerate(sizes)]
    quick, slow = (
        count_copies(scheduler_of(*nodes), pod(cpu=cpu, memory=memory), print, each) for each in (True, False)
    )
    assert quick == slow
