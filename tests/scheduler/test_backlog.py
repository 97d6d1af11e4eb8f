"""Many pods that fit nowhere: what they cost, whom they may hold up, and who gets the room that is freed."""

import dataclasses
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from berth import api
from berth.conventions import gangs
from berth.machinery import objects
from berth_scheduler.framework import PostFilter, Remedy, node_filter
from berth_scheduler.framework.profile import Extender
from berth_scheduler.plugins import DEFAULT_PROFILE
from tests.scheduler.builders import bound, delete, drain, node, pod, port, put, scheduler_of, status_update

COUNT = 250
HOST = "kubernetes.io/hostname"


def host(name, **fields):
    return node(name, labels={HOST: name}, **fields)


def indexed(index, **fields):
    """As an Indexed Job makes it."""
    made = pod(f"job-{index}", labels={"job": "j", "index": str(index)}, hostname=f"job-{index}", **fields)
    made.metadata.annotations["index"] = str(index)
    return made


def avoiding(**labels):
    term = {"topology_key": HOST, "label_selector": {"match_labels": labels}}
    return {"pod_anti_affinity": {"required_during_scheduling_ignored_during_execution": [term]}}


def with_filter(function):
    part = node_filter(function).berth_part()
    return dataclasses.replace(DEFAULT_PROFILE, filters=(*DEFAULT_PROFILE.filters, part))


def end_a_pod(scheduler, where="n"):
    put(scheduler, passing := pod("passing", node_name=where))
    delete(scheduler, passing)


def placed(decided):
    return {name: where for name, where in decided.items() if where}


def steps_until_placed(scheduler, name, ending_on="n"):
    """Each step takes 1 ms, and a pod ends at every tenth."""
    for step in range(10 * COUNT):
        if step % 10 == 0:
            end_a_pod(scheduler, ending_on)
        decision = scheduler.decide(100 + step / 1000)
        if decision and decision.node:
            assert decision.pod.metadata.name == name
            return step
    return math.inf


@pytest.mark.parametrize(
    "profile",
    [
        DEFAULT_PROFILE,
        with_filter(lambda pod, node: pod.namespace == "default" and pod.labels.get("job") == "j"),
        dataclasses.replace(DEFAULT_PROFILE, extenders=[Extender("http://127.0.0.1:1", "filter")]),
    ],
    ids=["default", "function", "extender"],
)
def test_a_pod_that_ends_costs_one_attempt_for_each_distinct_need(profile):
    backlog = [indexed(index, cpu=20 + index % 2) for index in range(COUNT)]
    wary = pod("wary", node_name="n", affinity=avoiding(app="other"))
    scheduler = scheduler_of(host("n"), wary, *backlog, profile=profile)
    assert len(drain(scheduler)) == COUNT
    for now in range(10, 13):
        end_a_pod(scheduler)
        assert drain(scheduler, now) == {"job-0": None, "job-1": None}


def test_a_function_is_not_asked_again_about_a_pod_that_differs_in_nothing_that_it_reads():
    asked = []
    profile = with_filter(lambda pod, node: asked.append(pod.labels["job"]) or False)
    assert len(drain(scheduler_of(node("n"), *map(indexed, range(COUNT)), profile=profile))) == COUNT
    assert asked == ["j"]


@pytest.mark.parametrize(
    "is_last",
    [
        lambda pod: pod.labels.get("index") == "2",
        lambda pod: "2" in pod.labels.values(),
        lambda pod: (pod.annotations | {})["index"] == "2",
        lambda pod: pod.spec.hostname == "job-2",
    ],
)
def test_pods_are_told_apart_once_a_function_reads_where_they_differ(is_last):
    profile = with_filter(lambda pod, node: "open" in node.labels and is_last(pod))
    scheduler = scheduler_of(node("n"), *map(indexed, range(3)), profile=profile)
    assert not placed(drain(scheduler))
    put(scheduler, node("n", labels={"open": ""}))
    assert placed(drain(scheduler)) == {"job-2": "n"}


def test_a_post_filter_of_a_user_is_asked_about_every_pod():
    class Named(PostFilter):
        name = "Named"

        def remedy(self, attempt):
            return Remedy(remark=attempt.pod.pod.metadata.name)

    profile = dataclasses.replace(DEFAULT_PROFILE, post_filters=[Named()])
    scheduler = scheduler_of(node("n"), *(indexed(index, cpu=9) for index in range(3)), profile=profile)
    drain(scheduler)
    end_a_pod(scheduler)
    assert len(drain(scheduler)) == 3
    assert all(each.failure.message.endswith(uid) for uid, each in scheduler.queue.entries.items())


@pytest.mark.parametrize("nominated", [False, True])
def test_a_selector_that_appears_later_holds_back_only_the_pods_that_it_picks(nominated):
    filler = pod("filler", cpu=4, node_name="n")
    scheduler = scheduler_of(host("n"), filler, *(indexed(index, cpu=2) for index in range(4)))
    drain(scheduler)
    wary = pod("wary", affinity=avoiding(index="0"))
    wary.status.nominated_node_name = "n"
    put(scheduler, wary if nominated else bound(wary, "n"))
    delete(scheduler, filler)
    assert placed(drain(scheduler)).keys() - {"wary"} == {"job-1", "job-2"}


def test_every_pod_of_a_class_gets_the_latest_message_but_behind_first_reports():
    scheduler = scheduler_of(node("n"), *(indexed(index, cpu=9) for index in range(3)))
    drain(scheduler)
    for entry in [*scheduler.pending.unreported.values()]:
        stored = objects.copy(entry.info.pod)
        stored.status.CopyFrom(status_update(entry, now=0).status)
        put(scheduler, stored)
    scheduler.pending.unreported.clear()
    put(scheduler, node("other"), pod("new", cpu=8))
    assert [*drain(scheduler)] == ["job-0", "new"]
    assert all(each.failure.message.startswith("0/2") for each in scheduler.queue.entries.values())
    assert [*scheduler.pending.unreported] == ["new"]
    assert len(scheduler.pending.reworded) == 3


def too_large(index):
    return pod(f"big-{index}", cpu=f"{20_000 + index}m", priority=1, preemption_policy="Never")


def wanting_a_taken_port(index):
    return pod(f"big-{index}", ports=[port(80), port(1000 + index)], priority=1, preemption_policy="Never")


def crowded(make, *more):
    """Two nodes, and a backlog of pods that all differ."""
    holders = [pod(f"holder-{name}", ports=[port(80)], priority=1, node_name=name) for name in ("n", "other")]
    scheduler = scheduler_of(node("n", cpu=8), node("other"), *holders, *map(make, range(COUNT)), *more)
    assert not placed(drain(scheduler))
    return scheduler


@pytest.mark.parametrize("make", [too_large, wanting_a_taken_port])
def test_a_new_pod_overtakes_the_retries_of_pods_that_all_differ(make):
    scheduler = crowded(make)
    put(scheduler, pod("small", cpu="1m"))
    assert steps_until_placed(scheduler, "small") <= 150


@pytest.mark.parametrize("make", [too_large, wanting_a_taken_port])
@pytest.mark.parametrize("has_waited", [False, True])
def test_endless_retries_shut_out_no_pod_that_fits_only_where_pods_end(make, has_waited):
    filler, last = pod("filler", cpu=8, node_name="n"), pod("last", cpu=5)
    scheduler = crowded(make, filler, *[last] * has_waited)
    delete(scheduler, filler)
    put(scheduler, last)
    assert steps_until_placed(scheduler, "last") <= 3 * COUNT


@pytest.mark.parametrize("make", [too_large, wanting_a_taken_port])
@pytest.mark.parametrize("now", [0, 100], ids=["between rounds", "in a round"])
@pytest.mark.parametrize("in_gang", ["", "heir", "new"])
def test_freed_room_goes_to_the_most_important_pod_behind_a_backlog(make, now, in_gang):
    def pair(name, priority):
        labels = {gangs.LABEL: "g"} if name == in_gang else None
        return [pod(f"{name}-{n}", cpu=4, memory="1Gi", priority=priority, labels=labels) for n in (0, 1)]

    group = api.PodGroup(metadata={"name": "g", "namespace": "default"}, spec={"min_member": 2})
    fillers = [pod(f"filler-{at}", cpu=cpu, priority=1, node_name=at) for at, cpu in (("n", 8), ("other", 4))]
    scheduler = crowded(make, group, *fillers, *pair("heir", 0))
    delete(scheduler, fillers[0])
    put(scheduler, *pair("new", 0))
    drain(scheduler, now)
    drain(scheduler, 200)
    assert [*filter(scheduler.assumed, scheduler.queue.entries)] == ["heir-0", "heir-1"]


def test_pods_that_an_extender_keeps_refusing_take_turns_with_new_ones():
    profile = dataclasses.replace(DEFAULT_PROFILE, extenders=[Extender("http://127.0.0.1:1", "filter")])
    scheduler = scheduler_of(node("n"), *map(indexed, range(COUNT)), profile=profile)
    drain(scheduler)
    while entry := scheduler.queue.unpark("default-scheduler"):
        scheduler.decide_with_extenders(entry.info, TimeoutError(), now=0)
    put(scheduler, pod("new"))
    drain(scheduler, now=100)
    assert "new" in [scheduler.queue.unpark("default-scheduler").uid for _ in range(2)]


_PODS = st.fixed_dictionaries(
    {
        "cpu": st.sampled_from([1, 3]),
        "priority": st.sampled_from([0, 0, 1]),
        "labels": st.sampled_from([{"index": "0"}, {"index": "1"}, {"index": "2"}]),
        "affinity": st.sampled_from([None, None, None, avoiding(index="0"), avoiding(index="1")]),
    }
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.lists(_PODS | st.integers(0, 9), min_size=1, max_size=5), min_size=3, max_size=12))
def test_the_same_pods_get_the_same_nodes_as_if_every_waiting_pod_were_tried(history):
    scheduler, plain = (scheduler_of(host("a"), host("b")) for _ in range(2))
    made, running = {}, []
    for now, batch in enumerate(history):
        for change in batch:
            if isinstance(change, dict):
                new = made[f"p{len(made)}"] = pod(f"p{len(made)}", preemption_policy="Never", **change)
                put(scheduler, new)
                put(plain, new)
            elif running:
                gone = running.pop(change % len(running))
                delete(scheduler, gone)
                delete(plain, gone)
        # This puts every waiting pod back in line.
        plain.forget_unconfirmed()
        decided = placed(drain(scheduler, now))
        assert decided == placed(drain(plain, now))
        for name, where in decided.items():
            running.append(bound(made[name], where))
            put(scheduler, running[-1])
            put(plain, running[-1])


def test_a_preemptor_whose_victim_has_gone_is_not_overtaken_by_pods_that_have_yet_to_preempt():
    lows = [pod(f"low-{at}", cpu=4, node_name=f"n{at:03}") for at in range(COUNT)]
    highs = [pod(f"high-{at}", cpu=4, priority=10) for at in range(COUNT)]
    scheduler = scheduler_of(*(node(f"n{at:03}") for at in range(COUNT)), *lows, *highs)
    for _ in range(COUNT // 2):
        assert scheduler.decide(0).node is None
    where = scheduler.cache.nodes.nominations.node_of("high-50")
    delete(scheduler, next(each for each in lows if each.spec.node_name == where))
    decision = scheduler.decide(0)
    assert (decision.pod.metadata.name, decision.node) == ("high-50", where)
