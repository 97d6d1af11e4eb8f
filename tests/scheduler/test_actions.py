"""The core as a host sees it: changes and outcomes in, actions out."""

from dataclasses import replace

import pytest

from berth.client.watching import Change
from berth_scheduler.core import Extender, FailedNode, Scheduler, actions, outcomes
from berth_scheduler.plugins import DEFAULT_PROFILE
from tests.scheduler.builders import bound, drain, node, pod, put, scheduler_of


def core_of(*existing, profile=DEFAULT_PROFILE):
    core = Scheduler([profile], seed=0)
    core.observe(Change("ADDED", obj) for obj in existing)
    return core


def due(core, now=0):
    return [action for step in iter(lambda: core.next_actions(now), None) for action in step]


def test_the_next_report_waits_for_the_last_and_a_lost_one_comes_again():
    core = core_of(node("a", cpu=1), pod("first", cpu=2), pod("second", cpu=3))
    [report] = due(core)
    assert type(report) is actions.Report and [each.pod.metadata.name for each in report.updates] == ["first"]
    core.handle(outcomes.ReportLost("first"), 0)
    assert due(core) == []
    core.handle(outcomes.Done(report), 0)
    assert [each.pod.metadata.name for each in due(core)[0].updates] == ["second", "first"]


def test_victims_are_evicted_once_the_nomination_is_stored_and_until_they_go():
    victim, urgent = bound(pod("victim", cpu=1), "a"), pod("urgent", cpu=1, priority=9)
    core = core_of(node("a", cpu=1), victim, urgent)
    [nominate] = due(core)
    assert isinstance(nominate, actions.Nominate)
    urgent.status.CopyFrom(nominate.updates[0].write(now=1).status)
    core.observe([Change("MODIFIED", urgent)])
    for _ in range(2):
        [evict] = due(core)
        assert [each.victim for each in evict.evictions] == [victim]
        core.handle(outcomes.Done(evict), 0)
    core.observe([Change("DELETED", victim)])
    [bind] = due(core, now=1)
    assert (bind.pod, bind.node) == (urgent, "a")


def test_extenders_are_asked_about_one_pod_at_a_time_and_afresh_by_the_next_leader():
    profile = replace(DEFAULT_PROFILE, extenders=[Extender("unused", filter_verb="filter")])
    core = core_of(node("a"), node("b"), pod("first"), pod("second"), profile=profile)
    assert len(due(core)) == 1
    core.forget_unconfirmed()
    [ask] = due(core)
    core.handle(outcomes.ExtendersAnswered(ask, ask.result({"a": FailedNode()}, {})), 0)
    bind, ask = due(core)
    assert (bind.pod.metadata.name, bind.node, ask.pod.pod.metadata.name) == ("first", "b", "second")


@pytest.mark.parametrize(("generation", "fits"), [(1, "n"), (2, None)])
def test_a_pod_whose_spec_changed_before_its_bind_was_seen_takes_what_it_now_asks(generation, fits):
    first = pod("first", cpu=1)
    first.metadata.generation = 1
    scheduler = scheduler_of(node("n"), first)
    assert drain(scheduler) == {"first": "n"}
    seen = pod("first", cpu=1 if generation == 1 else 4, node_name="n")
    seen.metadata.generation = generation
    put(scheduler, seen, pod("second", cpu=2))
    assert drain(scheduler) == {"second": fits}
