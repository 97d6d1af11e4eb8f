"""Orders of events that have tripped up other schedulers. No periodic retry is there to hide a fault."""

import math

import pytest

from berth import api
from tests.scheduler.builders import bound, node, pod
from tests.scheduler.lagging import LaggingScheduler


def test_a_bind_with_no_answer_holds_its_room_through_time_and_relists():
    cluster = LaggingScheduler(node("a", 1), pod("slow", 1))
    assert cluster.settle() == {"slow": "a"}
    cluster.scheduler.stalled(cluster.pod("slow").metadata.uid, "timed out")
    cluster.now += 86400
    cluster.create(pod("next", 1))
    cluster.relist()
    assert cluster.settle() == {}
    cluster.bind(cluster.pod("slow").metadata.uid)
    assert cluster.settle() == {}


@pytest.mark.parametrize("is_bound", [False, True])
def test_a_relist_frees_the_room_of_a_pod_whose_delete_was_missed(is_bound):
    cluster = LaggingScheduler(node("a", 1), pod("first", 1), pod("second", 1))
    assert cluster.settle() == {"first": "a"}
    if is_bound:
        cluster.bind(cluster.pod("first").metadata.uid)
        cluster.deliver()
    cluster.delete(pod("first"))
    cluster.relist()
    assert cluster.settle() == {"second": "a"}


def test_a_node_that_appears_while_an_attempt_is_failing_wakes_the_pod():
    cluster = LaggingScheduler(node("small", 1), pod("web", 2))
    cluster.create(node("large", 2))
    assert cluster.decide().node is None
    assert cluster.scheduler.next_due() == math.inf
    assert cluster.settle() == {"web": "large"}


def test_a_pod_deleted_and_created_again_in_a_watch_gap_is_a_new_pod():
    cluster = LaggingScheduler(node("a", 1), pod("web", 1))
    assert cluster.settle() == {"web": "a"}
    old = cluster.pod("web").metadata.uid
    cluster.create(pod("web", 1))
    cluster.relist()
    assert cluster.settle() == {"web": "a"}
    assert cluster.assumed == {cluster.pod("web").metadata.uid: "a"}
    # The answer to the old bind must not free the new pod's room.
    cluster.scheduler.refused(old, "the UID differs", cluster.now)
    cluster.create(pod("other", 1, priority=0))
    assert cluster.settle() == {}


@pytest.mark.parametrize("show", [LaggingScheduler.deliver, LaggingScheduler.relist])
def test_a_node_deleted_and_created_again_does_not_look_empty(show):
    cluster = LaggingScheduler(node("a", 1), bound(pod("old", 1), "a"))
    cluster.create(node("a", 1), pod("new", 1))
    show(cluster)
    assert cluster.settle() == {}
    cluster.delete(pod("old"))
    assert cluster.settle() == {"new": "a"}


def preempting():
    """A pod needs both halves of a node, and has just chosen their holders as its victims."""
    cluster = LaggingScheduler(
        node("a", 2), bound(pod("x", 1), "a"), bound(pod("y", 1), "a"), pod("urgent", 2, priority=9)
    )
    assert cluster.settle() == {}
    return cluster


def test_nobody_is_evicted_until_the_nomination_is_stored():
    cluster = preempting()
    assert cluster.evict() == []
    cluster.store_nominations()
    cluster.deliver()
    assert cluster.evict() == ["x", "y"]


@pytest.mark.parametrize("fails_over", [False, True])
def test_the_room_that_a_preemptor_frees_goes_to_no_other_pod(fails_over):
    cluster = preempting()
    cluster.store_nominations()
    cluster.deliver()
    cluster.evict()
    if fails_over:
        cluster = LaggingScheduler(*cluster.store.everywhere(api.Node), *cluster.store.everywhere(api.Pod))
    cluster.delete(pod("x"))
    cluster.create(pod("opportunist", 1, priority=9))
    assert cluster.settle() == {}
    cluster.delete(pod("y"))
    assert cluster.settle() == {"urgent": "a"}
