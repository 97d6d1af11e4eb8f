"""The queue and the cache, through the scheduler that joins them. The tests move the clock."""

import math

import pytest

from berth.machinery import objects
from berth_scheduler.core.queue import scheduling_queue
from tests.scheduler.builders import bound, delete, drain, node, pod, port, put, scheduler_of, taint


def deleting(obj):
    marked = objects.copy(obj)
    marked.metadata.deletion_timestamp.seconds = 1
    return marked


def test_pods_go_by_priority_then_arrival():
    pods = [pod("z"), pod("low", priority=-1), pod("a"), pod("high", priority=5), pod("m")]
    assert [*drain(scheduler_of(node("n"), *pods))] == ["high", "z", "a", "m", "low"]


def test_listed_pods_go_by_creation_time():
    younger, older = pod("a"), pod("b")
    younger.metadata.creation_timestamp.seconds, older.metadata.creation_timestamp.seconds = 20, 10
    assert [*drain(scheduler_of(node("n"), younger, older))] == ["b", "a"]


@pytest.mark.parametrize(
    "other",
    [
        pod(node_name="n"),
        pod(scheduler_name="another"),
        pod(scheduling_gates=[{"name": "quota"}]),
        pod(phase="Failed"),
        deleting(pod()),
    ],
)
def test_pods_that_are_not_ours_to_place_are_left_alone(other):
    assert drain(scheduler_of(node("n"), other)) == {}
    assert drain(scheduler_of(node("n"), pod(), other)) == {}


def test_a_pod_is_placed_once_its_gates_are_gone():
    assert drain(scheduler_of(node("n"), pod(scheduling_gates=[{"name": "quota"}]), pod())) == {"p": "n"}


FILLER = pod("filler", cpu=4, ports=[port(80)], node_name="n")


@pytest.mark.parametrize(
    ("before", "candidate", "change"),
    [
        ([], pod(), node("n")),
        ([node("small", cpu=1)], pod(cpu=2), node("n")),
        ([node("n", cpu=1)], pod(cpu=2), node("n")),
        ([node("n")], pod(node_selector={"a": "b"}), node("n", labels={"a": "b"})),
        ([node("n", taints=[taint("a")])], pod(), node("n")),
        ([node("n", unschedulable=True)], pod(), node("n")),
        ([node("n", runtimes=["process"])], pod(), node("n", runtimes=["simulated"])),
        ([node("n"), FILLER], pod(cpu=1), pod("filler", node_name="n", phase="Succeeded")),
        ([node("n"), FILLER], pod(cpu=1), pod("filler", cpu=3, node_name="n")),
        ([node("n"), FILLER], pod(ports=[port(80)]), pod("filler", node_name="n", phase="Failed")),
        ([node("n", taints=[taint("a")])], pod(), pod(tolerations=[{"key": "a"}])),
    ],
)
def test_a_waiting_pod_is_placed_the_moment_that_it_fits(before, candidate, change):
    scheduler = scheduler_of(*before, candidate)
    assert drain(scheduler) == {"p": None}
    assert scheduler.queue.next_due() == math.inf
    put(scheduler, change)
    assert drain(scheduler) == {"p": "n"}


def test_changes_that_cannot_help_wake_nobody():
    scheduler = scheduler_of(node("n"), node("other"), pod(cpu=9), pod("picky", node_selector={"a": "b"}))
    assert drain(scheduler) == {"p": None, "picky": None}
    put(scheduler, FILLER, node("n"), node("n", taints=[taint("a")]), pod(cpu=9, phase="Pending"))
    delete(scheduler, node("other"))
    assert drain(scheduler, now=1e6) == {}
    delete(scheduler, FILLER)
    assert drain(scheduler, now=1e6) == {"p": None}


def test_freed_room_goes_to_the_first_in_rank_however_often_it_has_failed():
    scheduler = scheduler_of(node("n"), FILLER, pod("high", cpu=4, priority=1))
    for n in range(20):
        put(scheduler, node(f"tiny-{n}", cpu=1))
        assert drain(scheduler) == {"high": None}
    put(scheduler, pod("low", cpu=4))
    delete(scheduler, FILLER)
    assert drain(scheduler) == {"high": "n", "low": None}


def test_many_failed_retries_are_followed_by_a_rest_that_lets_others_through():
    crowd = (pod(f"huge-{n}", cpu=9 + n, priority=1) for n in range(300))
    scheduler = scheduler_of(node("n"), FILLER, *crowd)
    assert len(drain(scheduler)) == 300
    delete(scheduler, FILLER)
    put(scheduler, pod("small"))
    assert drain(scheduler) == {"small": "n"}
    assert 0 < scheduler.queue.next_due() <= scheduling_queue.LONGEST_REST
    assert len(drain(scheduler, now=scheduler.queue.next_due())) == 300


def test_an_assumed_pod_holds_its_room_for_as_long_as_its_bind_is_unsettled():
    scheduler = scheduler_of(node("n"), pod("first", cpu=3), pod("second", cpu=3))
    assert drain(scheduler) == {"first": "n", "second": None}
    put(scheduler, deleting(pod("first", cpu=3, labels={"a": "b"})))
    assert "n" not in drain(scheduler, now=1e6).values()
    scheduler.refused("first", "it is being deleted", now=1e6)
    assert drain(scheduler, now=2e6) == {"second": "n"}


def test_a_refused_bind_is_retried_after_a_growing_pause():
    scheduler, now, pauses = scheduler_of(node("n"), pod(cpu=4)), 0, []
    for _ in range(9):
        assert drain(scheduler, now) == {"p": "n"}
        scheduler.refused("p", "no", now)
        due = scheduler.queue.next_due()
        assert drain(scheduler, due - 0.01) == {}
        pauses.append(due - now)
        now = due
    assert pauses == pytest.approx([0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 10, 10])


def test_a_pod_that_another_bound_elsewhere_moves_and_a_late_refusal_changes_nothing():
    scheduler = scheduler_of(node("n"), pod(cpu=4))
    assert drain(scheduler) == {"p": "n"}
    put(scheduler, node("other"), bound(pod(cpu=4), "other"), pod("a", cpu=4), pod("b", cpu=4))
    scheduler.refused("p", "already bound", now=0)
    assert drain(scheduler, now=60) == {"a": "n", "b": None}


def test_a_node_that_is_deleted_and_created_again_keeps_its_pods():
    scheduler = scheduler_of(FILLER, node("n"))
    delete(scheduler, node("n"))
    put(scheduler, node("n", uid="second"), pod("big", cpu=1), pod("small"))
    delete(scheduler, node("n"))
    assert drain(scheduler) == {"big": None, "small": "n"}


def test_standing_down_takes_back_all_that_is_unconfirmed():
    scheduler = scheduler_of(node("n"), *(pod(name, cpu=2) for name in "abc"))
    assert drain(scheduler) == {"a": "n", "b": "n", "c": None}
    put(scheduler, bound(pod("a", cpu=2), "n"))
    scheduler.forget_unconfirmed()
    assert drain(scheduler) == {"b": "n", "c": None}


def test_a_standby_keeps_nothing_of_the_pods_that_its_leader_placed():
    scheduler = scheduler_of(node("n"), pod("stays"))
    for n in range(100):
        put(scheduler, pod(f"p{n}"), pod(f"p{n}", node_name="n"))
    assert [*scheduler.queue.entries] == ["stays"]
    assert len(scheduler.queue.entries["stays"].line._items) < 5
