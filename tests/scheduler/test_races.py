"""Orders of events that have tripped up other schedulers. No periodic retry is there to hide a fault."""

import math

import pytest

from tests.scheduler.builders import bound, node, pod
from tests.scheduler.world import World


def test_a_bind_with_no_answer_holds_its_room_through_time_and_relists():
    world = World(node("a", 1), pod("slow", 1))
    assert world.settle() == {"slow": "a"}
    world.scheduler.stalled(world.pod("slow").metadata.uid, "timed out")
    world.now += 86400
    world.create(pod("next", 1))
    world.relist()
    assert world.settle() == {}
    world.bind(world.pod("slow").metadata.uid)
    assert world.settle() == {}


@pytest.mark.parametrize("is_bound", [False, True])
def test_a_relist_frees_the_room_of_a_pod_whose_delete_was_missed(is_bound):
    world = World(node("a", 1), pod("first", 1), pod("second", 1))
    assert world.settle() == {"first": "a"}
    if is_bound:
        world.bind(world.pod("first").metadata.uid)
        world.deliver()
    world.delete(pod("first"))
    world.relist()
    assert world.settle() == {"second": "a"}


def test_a_node_that_appears_while_an_attempt_is_failing_wakes_the_pod():
    world = World(node("small", 1), pod("web", 2))
    world.create(node("large", 2))
    assert world.decide().node is None
    assert world.scheduler.next_due() == math.inf
    assert world.settle() == {"web": "large"}


def test_a_pod_deleted_and_created_again_in_a_watch_gap_is_a_new_pod():
    world = World(node("a", 1), pod("web", 1))
    assert world.settle() == {"web": "a"}
    old = world.pod("web").metadata.uid
    world.create(pod("web", 1))
    world.relist()
    assert world.settle() == {"web": "a"}
    assert world.assumed == {world.pod("web").metadata.uid: "a"}
    # The answer to the old bind must not free the new pod's room.
    world.scheduler.refused(old, "the UID differs", world.now)
    world.create(pod("other", 1, priority=0))
    assert world.settle() == {}


@pytest.mark.parametrize("show", [World.deliver, World.relist])
def test_a_node_deleted_and_created_again_does_not_look_empty(show):
    world = World(node("a", 1), bound(pod("old", 1), "a"))
    world.create(node("a", 1), pod("new", 1))
    show(world)
    assert world.settle() == {}
    world.delete(pod("old"))
    assert world.settle() == {"new": "a"}


def preempting():
    """A pod needs both halves of a node, and has just chosen their holders as its victims."""
    world = World(
        node("a", 2), bound(pod("x", 1), "a"), bound(pod("y", 1), "a"), pod("urgent", 2, priority=9)
    )
    assert world.settle() == {}
    return world


def test_nobody_is_evicted_until_the_nomination_is_stored():
    world = preempting()
    assert world.evict() == []
    world.store_nominations()
    world.deliver()
    assert world.evict() == ["x", "y"]


@pytest.mark.parametrize("fails_over", [False, True])
def test_the_room_that_a_preemptor_frees_goes_to_no_other_pod(fails_over):
    world = preempting()
    world.store_nominations()
    world.deliver()
    world.evict()
    if fails_over:
        world = World(*world.stored.values())
    world.delete(pod("x"))
    world.create(pod("opportunist", 1, priority=9))
    assert world.settle() == {}
    world.delete(pod("y"))
    assert world.settle() == {"urgent": "a"}
