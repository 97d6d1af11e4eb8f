"""Preemption within a queue, and to reclaim what was lent."""

import dataclasses

import pytest

from berth import api
from berth_scheduler.plugins import DEFAULT_PROFILE
from tests.scheduler.builders import bound, node, port
from tests.scheduler.queue_builders import Cluster, cohort, flavor, job, jobs, pod_group, team

BIG = node("big", cpu=100)
LOWER = {"policy": "LowerPriority"}


def on(name, *pods):
    return [bound(pod, name) for pod in pods]


def evicted(*existing, **more):
    """The victims of the pod `a`, which starts if there are any, with no second round of evictions."""
    cluster = Cluster(flavor(), *existing, **more).run()
    victims = sorted(cluster.evicted)
    assert not cluster.restarted().run().evicted
    assert ("a" in cluster.finish().run().bound) == bool(victims)
    assert sorted(cluster.evicted) == victims
    return victims


@pytest.mark.parametrize(
    ("policy", "pod", "victims"),
    [
        ("", job("a", priority=9), []),
        ("LowerPriority", job("a", priority=9), ["a-low"]),
        ("LowerPriority", job("a", 2, priority=9), ["a-low", "a-mid"]),
        ("LowerPriority", job("a", 3, priority=9), []),
        ("LowerPriority", job("a", priority=9, preemption_policy="Never"), []),
        ("LowerPriority", job("a", priority=1, created=1), []),
        ("LowerOrNewerEqualPriority", job("a", priority=1, created=1), ["a-low"]),
        ("LowerOrNewerEqualPriority", job("a", priority=1, created=9), []),
    ],
)
@pytest.mark.parametrize("lacks", ["quota", "room"])
def test_within_a_queue(policy, pod, victims, lacks):
    running = on("n", job("a-low", priority=1, created=5), job("a-mid", priority=5))
    quota, room = (2, 9) if lacks == "quota" else (9, 2)
    assert evicted(node("n", cpu=room), *team("a", quota, within=policy), *running, pod) == victims


@pytest.mark.parametrize(
    ("rules", "pod", "count"),
    [
        ({}, job("a", priority=9), 0),
        ({"reclaim": "Any"}, job("a"), 1),
        ({"reclaim": "Any"}, job("a", 2), 2),
        ({"reclaim": "LowerPriority"}, job("a", priority=5), 0),
        ({"reclaim": "LowerPriority"}, job("a", priority=6), 1),
        # It would borrow.
        ({"reclaim": "Any"}, job("a", 3, priority=9), 0),
        ({"reclaim": "Any", "borrow": LOWER}, job("a", 3, priority=9), 3),
        ({"reclaim": "Any", "borrow": LOWER}, job("a", 3, priority=5), 0),
        ({"reclaim": "Any", "borrow": {**LOWER, "max_priority_threshold": 4}}, job("a", 3, priority=9), 0),
        # It would take some of the other's nominal quota.
        ({"reclaim": "Any", "borrow": LOWER}, job("a", 4, priority=9), 0),
    ],
)
@pytest.mark.parametrize("lacks", ["quota", "room"])
def test_between_queues(rules, pod, count, lacks):
    shared, room = (1, 99) if lacks == "quota" else (99, 5)
    teams = *team("a", 2, **rules), *team("b", 2), cohort("all", shared)
    assert len(evicted(node("n", cpu=room), *teams, *on("n", *jobs("b", 5, priority=5)), pod)) == count


def test_a_profile_without_preemption_still_reclaims():
    profile = dataclasses.replace(DEFAULT_PROFILE, post_filters=())
    teams = *team("a", 1, reclaim="Any"), *team("b", 0)
    assert evicted(BIG, *teams, *on("big", job("b")), job("a"), profile=profile) == ["b"]


@pytest.mark.parametrize(
    ("running", "cpus", "victims"),
    [
        # The one that has run least.
        ([job("b0", 2, started=1), job("b1", 2, started=900), job("b2", 2, started=5)], 1, ["b1"]),
        # Not the one that would leave its queue below the nominal quota, though it is of lower priority.
        ([job("b0", 5), job("b1", 1, priority=1)], 1, ["b1"]),
        # The small one is given back, since the large one has to go in any case.
        ([job("b0", 5), job("b1", 1, priority=1)], 4, ["b0"]),
        # From the queue of the highest share.
        ([job("b0", 2), job("b1", 1), job("c0", 1, priority=1), job("c1", 2, priority=2)], 1, ["c0"]),
    ],
)
def test_the_choice_of_victims(running, cpus, victims):
    teams = *team("a", 4, reclaim="Any"), *team("b", 2), *team("c", 0)
    assert evicted(BIG, *teams, *on("big", *running), job("a", cpus)) == victims


def test_a_budget_is_respected_where_it_can_be():
    meta = {"name": "web", "namespace": "b", "uid": "web"}
    budget = api.PodDisruptionBudget(metadata=meta, spec={"selector": {"match_labels": {"app": "web"}}})
    setup = BIG, *team("a", 2, reclaim="Any"), *team("b", 0), budget
    running = on("big", job("b0", labels={"app": "web"}), job("b1", priority=1))
    assert evicted(*setup, *running, job("a")) == ["b1"]
    assert evicted(*setup, *running, job("a", 2)) == ["b0", "b1"]


def test_victims_make_room_on_one_node_and_quota_on_another():
    teams = *team("a", 2, reclaim="Any"), *team("b", 0)
    running = *on("n", job("b0")), *on("m", job("b1"))
    assert evicted(node("n", cpu=2), node("m", cpu=1), *teams, *running, job("a", 2)) == ["b0", "b1"]


def test_a_borrower_first_gets_within_its_quota_from_its_own_queue():
    teams = *team("a", 4, reclaim="Any", within="LowerPriority"), *team("b", 0)
    running = on("big", job("a-low", 2), job("b", 2, priority=99))
    assert evicted(BIG, *teams, *running, job("a", 4, priority=1)) == ["a-low", "b"]


def test_a_cohort_reclaims_from_outside_what_its_member_borrows_inside():
    cohorts = cohort("x", 2, "root"), cohort("y", None, "root")
    teams = *team("a", 0, "x", reclaim="Any"), *team("b", 0, "x"), *team("c", 0, "y")
    assert evicted(BIG, *cohorts, *teams, *on("big", job("b"), job("c", priority=9)), job("a")) == ["c"]
    assert evicted(BIG, *cohorts, *teams, *on("big", *jobs("b", 2)), job("a")) == []


def test_it_reclaims_in_the_flavor_where_it_has_quota():
    pools = [(flavor(name, {"pool": name}), node(name, labels={"pool": name})) for name in ("spot", "fixed")]
    a = team("a", groups=[{"spot": {"cpu": 0}, "fixed": {"cpu": 1}}], reclaim="Any")
    b = team("b", groups=[{"spot": {"cpu": 1}, "fixed": {"cpu": 0}}])
    running = *on("spot", job("b0")), *on("fixed", job("b1", priority=9))
    assert evicted(*pools[0], *pools[1], *a, *b, *running, job("a")) == ["b1"]


@pytest.mark.parametrize(("quota", "victims"), [(1, ["free"]), (0, [])])
def test_only_a_pod_within_its_nominal_quota_preempts_outside_queues(quota, victims):
    setup = node("n", cpu=1), *team("a", quota), cohort("all", 9), *on("n", job("free"))
    assert evicted(*setup, job("a", priority=1)) == victims


def test_a_pod_outside_queues_preempts_by_priority():
    assert evicted(node("n", cpu=1), *team("b", 1), *on("n", job("b")), job("a", priority=1)) == ["b"]


@pytest.mark.parametrize(("shared", "room", "ports"), [(0, 9, []), (9, 1, []), (9, 9, [port(80)])])
def test_what_is_reclaimed_is_not_lent_again_whatever_the_priority(shared, room, ports):
    teams = *team("a", 1, reclaim="Any"), *team("b", 0), cohort("all", shared)
    first, second = jobs("b", 2, priority=99, ports=ports)
    cluster = Cluster(flavor(), node("n", cpu=room), *teams, *on("n", first), job("a", ports=ports)).run()
    assert cluster.evicted == ["b0"]
    assert cluster.put(second).finish().run().bound == {"a": "n"}


def test_a_borrower_gets_no_claim_on_quota_that_is_coming_free():
    teams = *team("a", 0, reclaim="Any"), *team("b", 0), *team("c", 2)
    running = on("big", *jobs("b", 2))
    running[0].metadata.deletion_timestamp.seconds = 1
    cluster = Cluster(flavor(), BIG, *teams, *running, job("a")).run()
    assert "c" in cluster.put(job("c", priority=1)).finish().run().bound


def test_pods_that_reclaim_at_once_take_no_more_than_they_need():
    nodes = [node(f"n{number}", cpu=1) for number in range(6)]
    running = [bound(job(f"b{number}"), f"n{number}") for number in range(6)]
    cluster = Cluster(flavor(), *nodes, *team("a", 4, reclaim="Any"), *team("b", 2), *running, *jobs("a", 6))
    assert len(cluster.run().evicted) == 4
    # Each starts as soon as its own victim has gone.
    assert cluster.delete(cluster.evicted[0]).run().count("a") == 1
    assert (cluster.finish().run().count("a"), cluster.count("b")) == (4, 2)


def test_a_pod_whose_node_is_taken_away_goes_elsewhere_with_the_quota_that_it_reclaimed():
    teams = *team("a", 1, reclaim="Any"), *team("b", 0)
    cluster = Cluster(flavor(), node("n"), *teams, *on("n", job("b")), job("a")).run()
    assert cluster.put(node("n", unschedulable=True), node("m")).finish().run().bound == {"a": "m"}


@pytest.mark.parametrize(("minimum", "count"), [(3, 3), (2, 1)])
def test_a_gang_goes_whole_unless_it_can_spare_a_pod(minimum, count):
    running = [bound(job(f"b{at}", gang="b"), name) for at, name in enumerate("nnm")]
    teams = *team("a", 3, reclaim="Any"), *team("b", 0)
    assert len(evicted(node("n"), node("m"), *teams, pod_group("b", minimum), *running, job("a"))) == count


@pytest.mark.parametrize(("size", "starts"), [(3, True), (4, False)])
def test_a_gang_reclaims_unless_it_would_end_as_a_borrower(size, starts):
    teams = *team("a", 3, reclaim="Any"), *team("b", 1)
    gang = pod_group("a", size), *jobs("a", size, gang="a")
    cluster = Cluster(flavor(), node("n"), node("m"), *teams, *on("n", job("b", 4)), *gang).run()
    assert cluster.evicted == ["b"] * starts and not cluster.restarted().run().evicted
    assert cluster.finish().run().count("a") == size * starts


@pytest.mark.parametrize(("running", "victims"), [([3], ["b0"]), ([1, 2], [])])
def test_a_borrower_evicts_no_pod_that_could_reclaim_its_place(running, victims):
    teams = *team("a", 1, reclaim="Any", borrow=LOWER), *team("b", 1, reclaim="Any"), cohort("all", 1)
    pods = on("big", *(job(f"b{at}", cpus, priority=at) for at, cpus in enumerate(running)))
    assert evicted(BIG, *teams, *pods, job("a", 3, priority=9)) == victims
