"""Namespaces share the scheduler's time, and room still goes to the most important pods."""

import dataclasses

import pytest

from berth.client.watching import Change
from berth_scheduler.core import Scheduler
from berth_scheduler.framework import Index
from berth_scheduler.framework.profile import Extender
from berth_scheduler.plugins import DEFAULT_PROFILE
from tests.scheduler.builders import delete, drain, node, pod, port, put, requiring, scheduler_of, term
from tests.scheduler.costly import REQUIRED, ZONE, Costly, inside, pod_term


def fitting(index, priority):
    return pod(f"p{index}", cpu="1m", priority=priority)


def hopeless(index, priority):
    near = {"pod_affinity": {REQUIRED: [pod_term(ZONE, nobody=str(index))]}}
    return pod(f"p{index}", priority=priority, affinity=near)


@pytest.mark.parametrize("make", [fitting, hopeless])
@pytest.mark.parametrize("priority", [0, 1000])
@pytest.mark.parametrize("seconds", [0.005, 0.1])
def test_costly_and_numerous_pods_hardly_delay_another_namespace(make, priority, seconds):
    nodes = [node(f"n{at}", pods=1000, labels={ZONE: "a"}) for at in range(3)]
    cluster = Costly(*nodes, *(make(index, priority) for index in range(1000)), seconds=seconds)
    for turn in range(8):
        cluster.run_for(0.2)
        assert cluster.wait_of(inside("other", pod(f"small-{turn}"))) < 1


def test_retries_of_costly_pods_hardly_delay_the_retry_of_another_namespace():
    filler = pod("filler", cpu=4, node_name="n")
    waiting = [hopeless(index, 1000) for index in range(150)]
    cluster = Costly(node("n"), filler, *waiting, inside("other", pod("small", cpu=1)), seconds=0.05)
    cluster.run()
    began = cluster.now
    delete(cluster.scheduler, filler)
    cluster.run(until=lambda: "small" in cluster.placed)
    assert cluster.now - began < 1


def test_a_newcomer_goes_before_any_number_of_busy_namespaces():
    crowd = [inside(f"team-{at % 100}", pod(f"p{at}")) for at in range(3000)]
    scheduler = scheduler_of(*crowd)
    for now in range(250):
        assert scheduler.queue.pop(now)
        scheduler.queue.charge(0.05)
    put(scheduler, inside("other", pod("small")))
    assert scheduler.queue.pop(250).uid == "small"


@pytest.mark.parametrize("have_waited", [False, True])
def test_scarce_room_goes_to_the_more_important_namespace_however_long_that_takes(have_waited):
    nodes = [node(f"n{at}", cpu=10) for at in range(10)]
    highs = [pod(f"high-{at}", cpu=1, priority=9, preemption_policy="Never") for at in range(100)]
    lows = [inside("other", pod(f"low-{at}", cpu=1)) for at in range(100)]
    cluster = Costly(node("tiny", cpu="1m"), *lows, *highs, seconds=0.004)
    if have_waited:
        cluster.run()
    put(cluster.scheduler, *nodes)
    cluster.run()
    assert cluster.placed.keys() == {each.metadata.name for each in highs}


def test_a_freed_port_goes_to_the_more_important_pod_of_a_busy_namespace():
    busy = [pod(f"p{at}", ports=[port(1000 + at)], priority=9) for at in range(10)]
    cluster = Costly(node("n"), *busy, pod("high", ports=[port(80)], priority=9, preemption_policy="Never"))
    put(cluster.scheduler, inside("other", pod("low", ports=[port(80)])))
    cluster.run()
    assert "high" in cluster.placed and "low" not in cluster.placed


def test_namespaces_share_the_time_of_the_extenders():
    profile = dataclasses.replace(DEFAULT_PROFILE, extenders=[Extender("http://127.0.0.1:1", "filter")])
    crowd = [pod(f"p{at}") for at in range(50)]
    scheduler = scheduler_of(node("n"), *crowd, inside("other", pod("small")), profile=profile)
    drain(scheduler)
    assert "small" in [scheduler.queue.unpark("default-scheduler", now / 10).uid for now in range(3)]


def test_a_pod_whose_rules_overrun_backs_off_with_a_message_and_others_carry_on():
    now = [0.0]

    def clock():
        now[0] += 0.001
        return now[0]

    heavy = pod("heavy", affinity=requiring(*(term(f"k{at} Exists") for at in range(900))))
    core = Scheduler([DEFAULT_PROFILE], clock=clock)
    core.observe([Change("ADDED", each) for each in (node("n"), heavy, pod("small"))])
    actions = [action for step in iter(lambda: core.next_actions(0), None) for action in step]
    (update,) = actions[0].updates
    assert update.failure.reason == "SchedulerError" and "so it is set aside" in update.event(0).message
    assert core.node_of("small") == "n" and core.next_due() == 0.1 and now[0] < 0.5


def test_an_object_that_cannot_be_read_or_counted_stops_no_replica():
    class Faulty(Index):
        def count(self, row, pod, change):
            raise KeyError(row)

    core = Scheduler([DEFAULT_PROFILE])
    core.table_for_monitors().index(Faulty)
    stored = [pod("unreadable", cpu="lots", node_name="n"), pod("uncounted", cpu=3, node_name="n")]
    core.observe([Change("ADDED", each) for each in (node("n"), *stored, pod("big", cpu=2), pod("small"))])
    assert [*iter(lambda: core.next_actions(0), None)]
    assert (core.node_of("big"), core.node_of("small")) == (None, "n")
    core.observe([Change("DELETED", each) for each in stored])
    assert [*iter(lambda: core.next_actions(1), None)] and core.node_of("big") == "n"


def test_a_standby_keeps_nothing_of_namespaces_that_have_no_waiting_pods():
    scheduler = scheduler_of(node("n"), pod("stays"))
    for at in range(500):
        put(scheduler, inside(f"team-{at}", pod()), inside(f"team-{at}", pod(node_name="n")))
    assert len(scheduler.queue._namespaces) < 100 and len(scheduler.queue.turns._listings) < 100
    assert drain(scheduler) == {"stays": "n"}
