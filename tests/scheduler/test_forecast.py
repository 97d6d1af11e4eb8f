"""Where pods would go if they left their nodes."""

import dataclasses

import pytest

from berth import api
from berth_scheduler.core import why
from berth_scheduler.framework import Annotate, node_filter
from berth_scheduler.plugins import DEFAULT_PROFILE
from tests.scheduler.builders import bound, delete, drain, node, pod, put, scheduler_of


def steps(scheduler, *names, surge=False, cordoned=("a",)):
    moves = [api.PodMove(uid=name, surge=surge) for name in names]
    return why.forecasts.forecast(scheduler, api.ForecastRequest(cordoned=cordoned, moves=moves))


def forecast(*args, **options):
    return why.finish(steps(*args, **options))


def affinity(side, app):
    terms = [{"label_selector": {"match_labels": {"app": app}}, "topology_key": "zone"}]
    return {side: {"required_during_scheduling_ignored_during_execution": terms}}


def test_pods_compete_for_the_room_in_order_and_the_scheduler_is_untouched():
    pods = [bound(pod(name, cpu=2), "a") for name in "xy"]
    scheduler = scheduler_of(node("a"), node("b", cpu=3), *pods)
    found = forecast(scheduler, "y", "x", "absent")
    assert found["placed"] == {"default/y": "b"}
    assert found["pending"] == {
        "default/x": "0/2 nodes are available: 1 Insufficient cpu, 1 node(s) were unschedulable."
    }
    assert not scheduler.cache.nodes.node("a").spec.unschedulable
    put(scheduler, pod("real", cpu=3))
    assert drain(scheduler) == {"real": "b"}


def test_later_changes_to_the_scheduler_do_not_disturb_it():
    existing = [node("a"), node("b"), bound(pod("x"), "a")]
    scheduler = scheduler_of(*existing)
    work = steps(scheduler, "x")
    next(work)
    delete(scheduler, *existing)
    assert why.finish(work)["placed"] == {"default/x": "b"}


def test_a_pod_follows_one_that_is_placed_after_it():
    follower = bound(pod("x", affinity=affinity("pod_affinity", "db")), "a")
    nodes = [node(name, labels={"zone": name}) for name in "ab"]
    scheduler = scheduler_of(*nodes, follower, bound(pod("y", labels={"app": "db"}), "a"))
    found = forecast(scheduler, "x", "y")
    assert (found["placed"], found["pending"]) == ({"default/x": "b", "default/y": "b"}, {})


def test_a_surging_pod_stands_in_its_replacements_way():
    loner = bound(pod("x", labels={"app": "web"}, affinity=affinity("pod_anti_affinity", "web")), "a")
    scheduler = scheduler_of(*(node(name, labels={"zone": "one"}) for name in "ab"), loner)
    assert forecast(scheduler, "x")["placed"] == {"default/x": "b"}
    assert "anti-affinity" in forecast(scheduler, "x", surge=True)["pending"]["default/x"]


def test_preemption_takes_bystanders_and_earlier_replacements():
    pods = [bound(pod("low", cpu=1), "a"), bound(pod("high", cpu=3, priority=9), "a")]
    scheduler = scheduler_of(node("a"), node("b", cpu=3), *pods, bound(pod("there", cpu=1), "b"))
    found = forecast(scheduler, "low", "high")
    assert (found["placed"], [*found["pending"]]) == ({"default/high": "b"}, ["default/low"])
    assert found["preempted"] == ["default/there"]


def test_another_schedulers_pod_is_not_judged():
    found = forecast(scheduler_of(node("a"), bound(pod("x", scheduler_name="other"), "a")), "x")
    assert (found["pending"], found["notes"]) == ({}, ['default/x is left to the scheduler "other".'])


def test_a_supposed_pod_has_the_annotations_of_its_bind():
    class Seat(Annotate):
        def annotations(self, pod, node, nodes):
            return {"seat": "taken"}

    @node_filter
    def free_seat(pod, node):
        return not any("seat" in other.annotations for other in node.pods)

    profile = dataclasses.replace(
        DEFAULT_PROFILE, annotate=[Seat()], filters=[*DEFAULT_PROFILE.filters, free_seat.berth_part()]
    )
    scheduler = scheduler_of(node("a"), node("b"), *(bound(pod(name), "a") for name in "xy"), profile=profile)
    found = forecast(scheduler, "x", "y")
    assert (found["placed"], [*found["pending"]]) == ({"default/x": "b"}, ["default/y"])


@pytest.mark.parametrize("kind", [api.ReplicaSet, api.StatefulSet])
def test_a_replacement_goes_to_the_node_that_its_template_names_now(kind):
    def owner(node_name):
        meta = {"name": "db", "namespace": "default", "uid": "db"}
        return kind(metadata=meta, spec={"template": {"spec": {"node_name": node_name}}})

    member = bound(pod("x"), "a")
    member.metadata.owner_references.add(kind=kind.__name__, name="db", uid="db", controller=True)
    scheduler = scheduler_of(node("a"), node("b"), owner("a"), member)
    assert forecast(scheduler, "x")["placed"] == {"default/x": "a"}
    put(scheduler, owner(""))
    assert forecast(scheduler, "x")["placed"] == {"default/x": "b"}
