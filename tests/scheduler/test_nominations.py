"""What becomes of a preemption between the decision and the bind. The tests play the watch."""

from dataclasses import replace

import pytest

from berth.machinery import objects
from berth_scheduler.framework import Filter, Permit, Reads, Wait
from berth_scheduler.plugins import DEFAULT_PROFILE
from tests.scheduler.builders import delete, drain, node, pod, put, scheduler_of, status_update

HIGH = pod("high", cpu=4, priority=10)
LOWS = [pod(name, cpu=2, node_name="n") for name in ("a", "b")]


def nominated(unbound, node_name="n"):
    changed = objects.copy(unbound)
    changed.status.nominated_node_name = node_name
    return changed


def evicted(victim):
    changed = objects.copy(victim)
    objects.set_condition(changed, "DisruptionTarget", "True", 0, "PreemptionByScheduler")
    changed.metadata.deletion_timestamp.seconds = 1
    return changed


def due(scheduler):
    return sorted(eviction.victim.metadata.name for eviction in scheduler.pending.preemptions.due())


@pytest.fixture
def scheduler():
    """One that has just decided to evict both LOWS for HIGH."""
    scheduler = scheduler_of(node("n"), *LOWS, pod("backlog", cpu=9, priority=20), HIGH)
    assert drain(scheduler) == {"backlog": None, "high": None}
    return scheduler


def test_the_nomination_is_stored_first_and_victims_are_due_until_seen_to_go(scheduler):
    first = next(iter(scheduler.pending.unreported.values()))
    assert status_update(first, now=0).status.nominated_node_name == "n"
    assert due(scheduler) == []
    put(scheduler, nominated(HIGH))
    assert due(scheduler) == ["a", "b"]
    put(scheduler, evicted(LOWS[0]))
    assert due(scheduler) == ["b"]
    delete(scheduler, LOWS[1])
    assert due(scheduler) == []


def test_a_pod_does_not_preempt_again_while_its_victims_are_still_to_go(scheduler):
    put(scheduler, pod("cheaper", cpu=4, priority=-5, node_name="m"), node("m"), nominated(HIGH))
    assert drain(scheduler)["high"] is None
    assert due(scheduler) == ["a", "b"]
    put(scheduler, *map(evicted, LOWS))
    assert drain(scheduler)["high"] is None
    assert (due(scheduler), scheduler.cache.nodes.nominations.node_of("high")) == ([], "n")


def test_a_stale_event_does_not_give_the_freed_room_away(scheduler):
    put(scheduler, HIGH, pod("thief", cpu=2), pod("peer", cpu=2, priority=10, preemption_policy="Never"))
    delete(scheduler, LOWS[0])
    assert not any(drain(scheduler).values())
    delete(scheduler, LOWS[1])
    assert {name for name, place in drain(scheduler).items() if place} == {"high"}


@pytest.mark.parametrize("ending", [lambda it: delete(it, HIGH), lambda it: put(it, nominated(HIGH, ""))])
def test_a_stored_nomination_is_honoured_and_its_end_wakes_others(ending):
    scheduler = scheduler_of(node("n"), evicted(LOWS[0]), nominated(HIGH), pod(cpu=2))
    assert drain(scheduler) == {"high": None, "p": None}
    ending(scheduler)
    assert scheduler.cache.nodes.nominations.by_node == {}
    assert "p" in drain(scheduler)


def test_victims_are_spared_once_the_preemptor_fits_elsewhere(scheduler):
    put(scheduler, nominated(HIGH), node("new"))
    assert drain(scheduler)["high"] == "new"
    assert (due(scheduler), scheduler.cache.nodes.nominations.by_node) == ([], {})


def test_a_more_important_preemptor_takes_the_node_over(scheduler):
    put(scheduler, nominated(HIGH), pod("higher", cpu=4, priority=11))
    drain(scheduler)
    assert [*scheduler.cache.nodes.nominations.by_node["n"]] == ["higher"]
    assert status_update(scheduler.queue.entries["high"], now=0).status.nominated_node_name == ""
    assert due(scheduler) == []


def test_a_refused_eviction_is_shown_and_leads_to_a_new_attempt(scheduler):
    put(scheduler, nominated(HIGH))
    scheduler.preemption_failed("high", "forbidden", now=0)
    assert scheduler.queue.entries["high"].failure == ("SchedulerError", "preemption failed: forbidden")
    assert due(scheduler) == []
    drain(scheduler, now=1)
    assert due(scheduler) == ["a", "b"]


@pytest.mark.parametrize("stored", ["", "n"])
def test_standing_down_keeps_only_a_stored_nomination(scheduler, stored):
    put(scheduler, nominated(HIGH, stored))
    scheduler.forget_unconfirmed()
    assert (scheduler.cache.nodes.nominations.node_of("high"), due(scheduler)) == (stored, [])


def test_a_victim_that_is_only_assumed_is_spared_if_its_bind_fails():
    scheduler = scheduler_of(node("n"), pod(cpu=4))
    assert drain(scheduler) == {"p": "n"}
    put(scheduler, HIGH)
    drain(scheduler)
    put(scheduler, nominated(HIGH))
    assert due(scheduler) == ["p"]
    scheduler.refused("p", "no", now=0)
    assert due(scheduler) == []
    assert drain(scheduler, now=1) == {"high": "n", "p": None}


def test_a_victim_that_waits_for_a_permit_goes_back_to_the_queue():
    class Slow(Permit):
        name = "Slow"

        def permit(self, pod, node, nodes):
            return None if pod.spec.priority else Wait(60)

    scheduler = scheduler_of(node("n"), pod(cpu=4), profile=replace(DEFAULT_PROFILE, permit=[Slow()]))
    drain(scheduler)
    put(scheduler, HIGH)
    assert drain(scheduler)["high"] == "n"
    assert "preempted by pod default/high" in scheduler.queue.entries["p"].failure.message


def test_a_pod_is_woken_when_a_filter_that_it_never_reached_lets_it_preempt():
    class Labelled(Filter):
        name, reads = "Labelled", Reads.NODE

        def prepare(self, pod, nodes):
            return "yes"

        def filter(self, need, nodes, rows):
            return {"unlabelled": ~nodes.label("ok").among([need], rows)}

    profile = replace(DEFAULT_PROFILE, filters=[*DEFAULT_PROFILE.filters, Labelled()])
    scheduler = scheduler_of(node("n"), *LOWS, HIGH, profile=profile)
    drain(scheduler)
    assert scheduler.cache.nodes.nominations.by_node == {}
    put(scheduler, node("n", labels={"ok": "yes"}))
    drain(scheduler)
    assert scheduler.cache.nodes.nominations.node_of("high") == "n"
