"""Answers about pending and placed pods, and the changes that they suggest."""

import json
from dataclasses import replace

import pytest

from berth.machinery import objects
from berth_scheduler.core import why
from berth_scheduler.core.algorithm.extenders import EXTENDER_FILTER, FailedNode, FilterResult
from berth_scheduler.core.algorithm.runtime import ExtenderResult
from berth_scheduler.framework import Filter
from berth_scheduler.plugins import DEFAULT_PROFILE
from tests.scheduler.builders import (
    bound,
    delete,
    drain,
    node,
    pod,
    port,
    put,
    requiring,
    scheduler_of,
    taint,
    term,
)

GPU = [taint("gpu", "true")]
WEB = {"app": "web"}


def ask(scheduler, about):
    return why.finish(why.answers.answer(scheduler, about))


def verdicts(answer):
    return {each["name"]: each for each in answer["nodes"]}


def suggested(answer):
    return {" + ".join(each["changes"]): each["nodeCount"] for each in answer["suggestions"]}


def pod_terms(side):
    terms = [{"label_selector": {"match_labels": WEB}, "topology_key": "zone"}]
    return {side: {"required_during_scheduling_ignored_during_execution": terms}}


def spread():
    rule = {"max_skew": 1, "topology_key": "zone", "when_unsatisfiable": "DoNotSchedule"}
    return [{**rule, "label_selector": {"match_labels": WEB}}]


def zoned(name, **fields):
    return node(name, labels={"zone": name}, **fields)


def test_a_node_has_its_first_reasons_and_all_its_failures():
    answer = ask(scheduler_of(node("a", cpu=1, taints=GPU)), pod(cpu=2, node_selector={"disk": "ssd"}))
    [verdict] = json.loads(json.dumps(answer))["nodes"]
    assert verdict["reasons"] == ["node(s) had untolerated taint(s)"]
    plugins = [each["plugin"] for each in verdict["failures"]]
    assert plugins == ["TaintToleration", "NodeAffinity", "NodeResourcesFit"]
    assert "gpu=true:NoSchedule" in verdict["failures"][0]["particulars"]
    assert (answer["state"], answer["selected"]) == ("Unschedulable", None)


def test_a_pod_that_one_filter_refuses_outright_still_hears_from_the_others():
    claim = {"name": "data", "volume_source": {"persistent_volume_claim": {"claim_name": "gone"}}}
    [verdict] = ask(scheduler_of(node("a")), pod(cpu=9, volumes=[claim]))["nodes"]
    assert verdict["reasons"] == ['persistentvolumeclaim "gone" not found']
    assert "Insufficient cpu" in [each["reason"] for each in verdict["failures"]]


SUGGESTIONS = {
    "taint": (
        [node("a", taints=GPU), node("b", taints=GPU), node("c", taints=[taint("db")])],
        pod(),
        {"tolerate gpu=true:NoSchedule": 2, "tolerate db:NoSchedule": 1},
    ),
    "the roomiest node that nothing else rules out": (
        [node("a", cpu=2), bound(pod("x", cpu="500m"), "a"), node("b", cpu=1), node("c", cpu=3, taints=GPU)],
        pod(cpu=8),
        {"request cpu 1500m or less": 1},
    ),
    "overhead is not the containers' to give up": (
        [node("a")],
        pod(cpu=8, overhead={"cpu": {"string": "1"}}),
        {"request cpu 3 or less": 1},
    ),
    "two resources": (
        [node("a")],
        pod(cpu=8, memory="9Gi"),
        {"request cpu 4 or less + request memory 8Gi or less": 1},
    ),
    "a resource that no node has": ([node("a")], pod(extended={"x.io/gpu": 1}), {"request no x.io/gpu": 1}),
    "selector": (
        [node("a", labels={"disk": "hdd"}), node("b")],
        pod(node_selector={"disk": "ssd"}),
        {"drop disk=ssd from nodeSelector": 2, "change nodeSelector disk=ssd to disk=hdd": 1},
    ),
    "node affinity": (
        [zoned("a"), node("b")],
        pod(affinity=requiring(term("zone In z"))),
        {"drop zone=z from the required node affinity": 2, "allow zone=a in the required node affinity": 1},
    ),
    "only the port that clashes": (
        [node("a"), bound(pod("x", ports=[port(81)]), "a")],
        pod(ports=[port(80), port(81)]),
        {"use a host port other than 81": 1},
    ),
    "cordon": (
        [node("a", unschedulable=True, taints=[taint("node.kubernetes.io/unschedulable")])],
        pod(),
        {"uncordon a": 1},
    ),
    "anti-affinity": (
        [zoned("a"), bound(pod("x", labels=WEB), "a")],
        pod(affinity=pod_terms("pod_anti_affinity")),
        {"drop the required anti-affinity to app=web by zone": 1},
    ),
    "another pod's anti-affinity": (
        [zoned("a"), bound(pod("x", affinity=pod_terms("pod_anti_affinity")), "a")],
        pod(labels={**WEB, "tier": "front"}),
        {"drop the label app=web": 1},
    ),
    "spread": (
        [zoned("a"), zoned("b", pods=0), bound(pod("x", labels=WEB), "a")],
        pod(labels=WEB, topology_spread_constraints=spread()),
        {"raise maxSkew of the spread over zone to 2": 1, "make the spread over zone ScheduleAnyway": 1},
    ),
    "a guess that fails its trial is left out": (
        [zoned("a"), zoned("b", pods=0), *(bound(pod(name, labels=WEB), "a") for name in "xyz")],
        pod(labels=WEB, topology_spread_constraints=spread()),
        {"make the spread over zone ScheduleAnyway": 1},
    ),
    "a triple": (
        [node("a", cpu=1, taints=GPU)],
        pod(cpu=2, node_selector={"disk": "ssd"}),
        {"request cpu 1 or less + drop disk=ssd from nodeSelector + tolerate gpu=true:NoSchedule": 1},
    ),
    "nothing helps": ([node("a", pods=0)], pod(), {}),
}


@pytest.mark.parametrize(("cluster", "about", "expected"), SUGGESTIONS.values(), ids=SUGGESTIONS)
def test_suggestions(cluster, about, expected):
    assert suggested(ask(scheduler_of(*cluster), about)) == expected


def test_suggestions_are_few_when_every_node_wants_another():
    cluster = [node(f"n{n}", taints=[taint("team", str(n))]) for n in range(300)]
    found = suggested(ask(scheduler_of(*cluster, node("small", cpu=1)), pod(cpu=2)))
    assert len(found) == 4
    assert "request cpu 1 or less" in found


def test_an_extender_is_blamed_only_for_its_own_refusals_and_they_stand():
    scheduler = scheduler_of(node("a"), node("b", taints=GPU))
    external = ExtenderResult([(EXTENDER_FILTER, FilterResult([], {"a": FailedNode("no licence")}))])
    answer = why.finish(why.answers.answer(scheduler, pod(), external))
    plugins = [[failure["plugin"] for failure in each["failures"]] for each in answer["nodes"]]
    assert plugins == [["Extenders"], ["TaintToleration"]]
    assert suggested(answer) == {"tolerate gpu=true:NoSchedule": 1}


def test_asking_changes_no_later_decision():
    def decisions(asking):
        cluster = [node(f"n{n}") for n in range(20)] + [node("off", cpu=64, unschedulable=True)]
        scheduler = scheduler_of(*cluster, first := bound(pod("first", cpu=1), "n0"))
        for about in (pod(cpu=1), pod(cpu=32), first) if asking else ():
            ask(scheduler, about)
        put(scheduler, pod("big", cpu=32), *(pod(f"p{n}", cpu=1) for n in range(30)))
        return drain(scheduler)

    assert decisions(asking=True) == decisions(asking=False)


def test_the_cluster_may_change_between_steps():
    cluster = [node(f"n{n:03}", cpu=1, taints=GPU) for n in range(250)]
    scheduler = scheduler_of(*cluster)

    def churning():
        steps = why.answers.answer(scheduler, pod(cpu=2))
        for gone in reversed(cluster):
            try:
                yield next(steps)
            except StopIteration as stop:
                return stop.value
            delete(scheduler, gone)
            put(scheduler, node(f"new-{gone.metadata.name}", cpu=1, taints=[taint("other")]))

    answer = why.finish(churning())
    taints = {(each["name"][:3] == "new", each["failures"][0]["particulars"]) for each in answer["nodes"]}
    assert len(answer["nodes"]) == 250
    assert taints == {(False, "gpu=true:NoSchedule"), (True, "other:NoSchedule"), (False, "")}


def test_room_held_for_a_nominated_pod_is_named():
    nominee = pod("nominee", cpu=3, priority=10)
    nominee.status.nominated_node_name = "a"
    scheduler = scheduler_of(node("a"), nominee)
    answer = ask(scheduler, pod(cpu=2))
    assert verdicts(answer)["a"]["failures"][0]["particulars"] == "room is held for default/nominee"
    assert suggested(answer) == {"request cpu 1 or less": 1}
    assert ask(scheduler, nominee)["selected"] == "a"


def test_a_placed_pod_has_the_scores_of_its_placement():
    scheduler = scheduler_of(*(node(f"n{n}", cpu=n + 1) for n in range(9)))
    before = ask(scheduler, mine := pod(cpu=2))
    put(scheduler, mine)
    assert drain(scheduler) == {"p": "n8"}
    put(scheduler, bound(pod("later", cpu=5), "n8"))
    answer = ask(scheduler, bound(mine, "n8"))
    assert [answer[key] for key in ("state", "asOf", "feasibleCount", "nodeCount")] == [
        "Placed",
        "placement",
        8,
        9,
    ]
    assert answer["nodes"] == before["nodes"][-5:]


@pytest.mark.parametrize(("count", "recorded"), [(500, 500), (600, 10)])
def test_a_flood_of_pods_is_sampled_until_it_ebbs(count, recorded):
    scheduler = scheduler_of(node("a", pods=1000), *(pod(f"p{n}") for n in range(count)))
    placed = drain(scheduler, now=0)
    assert sum(scheduler.records.get(uid) is not None for uid in placed) == recorded
    put(scheduler, late := pod("late"))
    drain(scheduler, now=1)
    assert scheduler.records.get("late").nodes == ("a",)
    delete(scheduler, late)
    assert scheduler.records.get("late") is None


def test_without_a_record_a_placed_pod_is_not_in_its_own_way():
    mine = bound(pod(cpu=3, ports=[port(80)]), "a")
    objects.set_condition(mine, "PodScheduled", "True", 0)
    answer = ask(scheduler_of(node("a"), node("b"), mine), mine)
    assert (answer["state"], answer["asOf"], answer["selected"]) == ("Placed", "now", "a")
    assert verdicts(answer)["a"]["scores"] == verdicts(answer)["b"]["scores"] != {}


@pytest.mark.parametrize(
    ("about", "state", "words"),
    [
        (pod(scheduling_gates=[{"name": "quota"}]), "Held", "quota"),
        (pod(phase="Succeeded"), "Finished", "Succeeded"),
        (pod(node_name="absent"), "Pinned", "There is no node absent"),
        (pod(scheduler_name="theirs"), "OtherScheduler", '"theirs"'),
    ],
)
def test_a_pod_that_is_not_up_for_scheduling_says_so(about, state, words):
    answer = ask(scheduler_of(node("a"), about), about)
    assert answer["state"] == state
    assert words in " ".join(answer["notes"])


class Broken(Filter):
    name = "Broken"

    def prepare(self, pod, nodes):
        return True

    def filter(self, need, nodes, rows):
        raise KeyError("rack")


def test_a_plugin_that_raises_is_the_answer():
    scheduler = scheduler_of(node("a"), mine := pod(), profile=replace(DEFAULT_PROFILE, filters=[Broken()]))
    drain(scheduler)
    answer = ask(scheduler, mine)
    assert (answer["state"], answer["message"]) == ("Error", "plugin Broken failed: KeyError: 'rack'")
    assert answer["notes"] == [f"Its last attempt failed: {answer['message']}"]
