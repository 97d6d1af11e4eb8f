"""Fair shares, the reservation, backfill and what is learned, in the core."""

import dataclasses
import itertools

import pytest

from berth import api
from berth.conventions import gangs
from berth.machinery import objects
from berth_scheduler.core.sharing.periods import Periods
from berth_scheduler.core.sharing.planner import Obstacle
from berth_scheduler.core.sharing.reservation import HELD, Job
from berth_scheduler.core.sharing.run_times import LEAST_PATIENCE
from berth_scheduler.core.sharing.strict import BEHIND
from berth_scheduler.framework.profile import Queueing
from berth_scheduler.plugins import DEFAULT_PROFILE
from tests.scheduler.builders import bound, delete, node, pod, port, put, scheduler_of
from tests.scheduler.costly import inside
from tests.scheduler.queue_builders import flavor, team

HOUR, DAY = 3600, 86_400
START = 20_000 * DAY


def job(name, cpu=1, limit=None, namespace="default", **fields):
    return inside(
        namespace, pod(name, cpu=cpu, restart_policy="Never", active_deadline_seconds=limit, **fields)
    )


def gang(name, count, cpu=1, spec=None, **fields):
    pods = [job(f"{name}-{at}", cpu, labels={gangs.LABEL: name}, **fields) for at in range(count)]
    metadata = {"name": name, "namespace": pods[0].metadata.namespace, "uid": name}
    return [api.PodGroup(metadata=metadata, spec={"min_member": count, **(spec or {})}), *pods]


def owned(member, owner):
    member.metadata.owner_references.add(kind="Job", name=owner, uid=owner, controller=True)
    return member


class Cluster:
    """Pods start as soon as they are placed."""

    def __init__(self, *cpus, **queueing):
        self.profile = dataclasses.replace(DEFAULT_PROFILE, queueing=Queueing(**queueing))
        self.objects, self.now = {}, START
        self.core = scheduler_of(profile=self.profile)
        self.add(*(node(f"n{at}", cpu=cpu) for at, cpu in enumerate(cpus)))

    def add(self, *new):
        """Returns the names of the pods that start."""
        for each in new:
            each.metadata.creation_timestamp.seconds = each.metadata.creation_timestamp.seconds or self.now
            self.objects[each.metadata.uid] = each
        put(self.core, *new)
        return self.run()

    def end(self, *names):
        for name in names:
            ended = objects.copy(self.objects.pop(name))
            ended.status.phase = "Succeeded"
            delete(self.core, ended)
        return self.run()

    def wait(self, seconds):
        self.now += seconds
        return self.run()

    def run(self):
        started = []
        while decision := self.core.decide(self.now):
            for each in [each for part in decision.gang for each in part] or [decision] * bool(decision.node):
                running = self.objects[each.pod.metadata.uid] = bound(each.pod, each.node)
                running.status.start_time.seconds = self.now
                put(self.core, running)
                started.append(running.metadata.name)
        return started

    def restart(self):
        """With nothing but what is stored, and pods listed before the rest."""
        records = [record for record, _ in self.core.sharing.accounts.take_unsaved(100)]
        listed = sorted([*self.objects.values(), *records], key=lambda each: not isinstance(each, api.Pod))
        self.core = scheduler_of(*listed, profile=self.profile)
        return self.run()

    def message(self, name):
        return self.core.queue.entries[name].failure.message

    @property
    def head(self):
        held = self.core.sharing.reservation
        return held and held.job.first.uid


def test_freed_room_goes_to_the_lowest_share_but_priority_comes_first():
    cluster = Cluster(4)
    cluster.add(*(job(f"a{at}", namespace="a") for at in range(10)))
    assert not cluster.add(*(job(f"b{at}", namespace="b") for at in range(3)))
    cluster.wait(60)
    assert [cluster.end(f"a{at}") for at in range(3)] == [["b0"], ["b1"], ["a4"]]
    cluster.add(job("urgent", namespace="a", priority=1, preemption_policy="Never"))
    assert cluster.end("b0") == ["urgent"]


def test_the_share_is_of_the_resource_that_a_namespace_has_most_of():
    cluster = Cluster(8)
    cluster.add(job("memory", 1, memory="6Gi", namespace="a"), job("cpu", 4, namespace="b"), job("rest", 3))
    cluster.add(job("a", 3, namespace="a"), job("b", 3, namespace="b"))
    assert cluster.end("rest") == ["b"]


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(("fair_share", "first"), [(True, "new"), (False, "old")])
def test_yesterdays_heavy_user_yields_to_a_newcomer(restarts, fair_share, first):
    cluster = Cluster(1, fair_share=fair_share)
    cluster.add(job("past", namespace="heavy"))
    cluster.wait(DAY)
    cluster.end("past")
    cluster.add(job("other"), job("old", namespace="heavy"))
    cluster.wait(DAY)
    cluster.add(job("new", namespace="newcomer"))
    if restarts:
        cluster.restart()
    assert cluster.core.sharing.accounts.share("heavy") == pytest.approx(0.25)
    assert cluster.end("other") == [first]


def test_a_second_of_use_is_not_rounded_away_in_a_restart():
    cluster = Cluster(1)
    cluster.add(job("brief"))
    cluster.wait(1)
    cluster.end("brief")
    share = cluster.core.sharing.accounts.share("default")
    cluster.restart()
    assert cluster.core.sharing.accounts.share("default") == pytest.approx(share, rel=0.01) and share


@pytest.mark.parametrize("big", [lambda: [job("big-0", 6)], lambda: gang("big", 3, cpu=2)])
@pytest.mark.parametrize(
    ("cpu", "limit", "starts"), [(2, None, True), (3, None, False), (3, 100, True), (3, 101, False)]
)
def test_a_job_is_backfilled_only_if_it_fits_beside_the_head_or_ends_in_time(big, cpu, limit, starts):
    cluster = Cluster(8)
    cluster.add(job("running", 4, limit=100), *big())
    assert cluster.head == "big-0" and cluster.core.sharing.reservation.until == START + 100
    assert bool(cluster.add(job("small", cpu, limit))) == starts
    assert starts or HELD in cluster.message("small")
    cluster.now += 100
    assert "big-0" in cluster.end("running", *["small"] * (limit == 100))


def test_the_deadline_of_a_pods_job_counts_from_the_start_of_that():
    cluster = Cluster(4)
    cluster.add(job("running", 2, limit=100), job("big", 4))
    owners = [
        api.Job(
            metadata={"uid": name},
            spec={"active_deadline_seconds": 150},
            status={"start_time": {"seconds": at}},
        )
        for name, at in (("late", START), ("soon", START - 60))
    ]
    assert cluster.add(*owners, owned(job("x"), "late"), owned(job("y"), "soon")) == ["y"]


def test_without_limits_room_is_held_as_it_frees_up_and_a_guess_lets_nothing_in():
    cluster = Cluster(3)
    cluster.add(job("taught"))
    cluster.wait(1)
    cluster.end("taught")
    cluster.add(*(job(f"p{at}") for at in range(3)), job("big", 3), job("quick"), job("limited", limit=5))
    assert [cluster.end(f"p{at}") for at in range(3)] == [[], [], ["big"]]


def test_a_promised_time_is_not_traded_for_a_guess():
    cluster = Cluster(2, 2)
    cluster.add(job("limited", limit=DAY, node_name="n0"), job("unlimited", node_name="n1"))
    cluster.add(pod("service", cpu=1, node_name="n1"), job("big", 2))
    # Now n1 is likely to be empty sooner.
    cluster.end("service")
    assert cluster.add(job("x"), job("y")) == ["x"] and cluster.objects["x"].spec.node_name == "n1"
    assert cluster.core.sharing.reservation.until == START + DAY


@pytest.mark.parametrize(
    ("running", "cpu", "obstacle"),
    [(job("running", 2), 5, Obstacle.TOO_LARGE), (pod("running", cpu=2), 4, Obstacle.ENDLESS)],
)
def test_nothing_is_held_for_a_job_that_can_never_start_and_the_next_is_the_head(running, cpu, obstacle):
    cluster = Cluster(4)
    assert cluster.add(running, job("big", cpu), job("small")) == ["running", "small"]
    assert cluster.core.sharing.planner.plan(Job([cluster.core.queue.entries["big"]])) is obstacle
    cluster.add(job("next", 2))
    assert cluster.head == "next"


def test_a_pod_that_outstays_its_limit_is_given_up_on_whatever_its_grace_period():
    cluster = Cluster(2)
    cluster.add(job("stuck", limit=10, termination_grace_period_seconds=10**9), job("big", 2), job("small"))
    assert not cluster.wait(100) and cluster.wait(HOUR) == ["small"]


@pytest.mark.parametrize("limit", [None, 10**9])
def test_a_pod_that_runs_on_and_on_is_given_up_on_unless_its_user_has_run_so_long(limit):
    cluster = Cluster(2)
    cluster.add(job("endless", limit=limit), job("big", 2), job("small"))
    assert not cluster.wait(LEAST_PATIENCE - 1)
    assert cluster.wait(2) == ["small"] and not cluster.head
    cluster.wait(5 * HOUR)
    cluster.add(job("later"))
    assert not cluster.end("small") and cluster.head == "big"


def test_room_is_held_where_the_heads_other_rules_let_it_go():
    cluster = Cluster(4, 4)
    cluster.add(job("a", 4, limit=10, node_name="n0"), job("b", 3, limit=50, node_name="n1"))
    cluster.add(*gang("apart", 2, cpu=2, ports=[port(80)]))
    held = cluster.core.sharing.reservation
    assert held.nodes == ["n0", "n1"] and held.until == START + 50
    assert not cluster.add(job("clashing", ports=[port(80)]))


@pytest.mark.parametrize("restarts", [False, True])
def test_a_big_job_keeps_its_turn_against_a_lower_share_but_not_against_a_higher_priority(restarts):
    cluster = Cluster(3)
    cluster.add(*(job(f"a{at}", namespace="a") for at in range(3)), job("big", 3, namespace="a"))
    cluster.add(job("newcomer", namespace="b"))
    assert not cluster.end("a0")
    assert not (restarts and cluster.restart()) and cluster.head == "big"
    assert cluster.add(job("urgent", priority=1)) == ["urgent"]


def test_held_room_is_let_go_with_the_head():
    cluster = Cluster(2)
    cluster.add(job("running"), job("big", 2), job("small"))
    assert cluster.end("big") == ["small"]


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(("backfill", "first"), [("ShortestFirst", "quick-2"), ("OldestFirst", "slow-2")])
def test_backfill_goes_by_what_has_been_learned(restarts, backfill, first):
    cluster = Cluster(4, backfill=backfill)
    cluster.add(*(owned(job(name, limit=HOUR), name) for name in ("quick-1", "slow-1")))
    for name in ("quick-1", "slow-1"):
        cluster.wait(100)
        cluster.end(name)
    cluster.add(job("long", 3, limit=DAY), job("short", limit=DAY), job("big", 4))
    cluster.add(*(owned(job(name, limit=HOUR), name) for name in ("slow-2", "quick-2")))
    if restarts:
        cluster.restart()
    assert cluster.end("short") == [first]


@pytest.mark.parametrize(("waited", "first"), [(DAY, "short"), (7 * DAY, "long")])
def test_shortest_first_yields_to_a_job_that_is_overdue(waited, first):
    cluster = Cluster(1, order="ShortestFirst")
    cluster.add(job("running", limit=30 * DAY), job("long", limit=DAY))
    cluster.wait(waited)
    cluster.add(job("short", limit=60))
    assert cluster.end("running") == [first]


def test_nobody_jumps_a_strict_line_but_an_incomplete_gang_is_not_in_it():
    cluster = Cluster(4, backfill="Never")
    cluster.add(*gang("partial", 3)[:2])
    assert cluster.add(job("a", 3, limit=100), *gang("g", 2), job("b", limit=1, namespace="other")) == ["a"]
    assert cluster.message("b") == BEHIND.message
    assert cluster.end("a") == ["g-0", "g-1", "b"]


@pytest.mark.parametrize(("spec", "seconds"), [({}, 10), ({"schedule_timeout_seconds": 60}, 60)])
def test_a_gang_that_cannot_replace_a_pod_gives_up_its_room_and_keeps_its_place(spec, seconds):
    cluster = Cluster(1, 1)
    group, *members = gang("g", 2, spec=spec)
    cluster.add(group, *members)
    cluster.wait(100)
    cluster.add(job("younger"))
    lost = cluster.objects["g-0"].spec.node_name
    delete(cluster.core, cluster.objects[lost], cluster.objects.pop("g-0"))
    cluster.add(job("g-2", labels={gangs.LABEL: "g"}))
    cluster.wait(seconds - 1)
    assert not cluster.core.evictions()
    cluster.wait(1)
    assert [each.victim.metadata.name for each in cluster.core.evictions()] == ["g-1"]
    delete(cluster.core, cluster.objects.pop("g-1"))
    assert cluster.add(job("g-3", labels={gangs.LABEL: "g"}), node(lost, cpu=1)) == ["g-2", "g-3"]


def test_a_gang_waits_for_its_min_resources():
    cluster = Cluster(4)
    cluster.add(pod("service", cpu=1))
    assert not cluster.add(*gang("g", 2, spec={"min_resources": {"cpu": {"string": "4"}}}))
    assert "minResources free. They lack: cpu" in cluster.message("g-0")
    assert cluster.end("service") == ["g-0", "g-1"]


def test_use_is_counted_once_through_restarts_and_outlives_the_pods():
    cluster = Cluster(4)
    cluster.add(job("p", 2, memory="1Gi"))
    for _ in range(3):
        cluster.wait(HOUR // 2)
        cluster.restart()
    cluster.end("p")
    cluster.wait(HOUR)
    cluster.restart()
    (used,) = cluster.core.sharing.accounts.record("default").queues
    hours = [(each.milli_cpu_seconds / HOUR, each.mebibyte_seconds / HOUR) for each in used.periods]
    assert hours == [(2000, 1024), (1000, 512)]


def test_old_use_is_kept_more_coarsely_and_none_is_lost():
    periods, step = Periods(), 7 * HOUR + 1
    for at in range(START, START + 2500 * step, step):
        periods.add([1, 2, 3], at, at + step)
    stored = [*periods.stored()]
    assert sum(each.milli_gpu_seconds for each in stored) == 2 * 2500 * step
    assert all(one.end == other.start for one, other in itertools.pairwise(stored))
    lengths = [each.end.seconds - each.start.seconds for each in stored]
    assert lengths[0] >= 28 * DAY and lengths[-200] == DAY and lengths[-7 * 24] == HOUR and len(stored) < 700


@pytest.mark.parametrize(
    "wanted", [lambda: [job("own-0", 2, namespace="y")], lambda: gang("own", 2, namespace="y")]
)
def test_quota_that_comes_back_is_not_lent_again_while_its_owner_waits(wanted):
    cluster = Cluster(8)
    cluster.add(flavor(), *team("x", 2), *team("y", 2), *(job(f"x{at}", namespace="x") for at in range(9)))
    cluster.add(*wanted())
    assert not cluster.end("x0") and "own-0" in cluster.end("x1")
    assert cluster.end("x2") == ["x4"]


def test_a_long_run_is_not_lost_if_it_ends_while_no_scheduler_runs():
    cluster = Cluster(8)
    cluster.add(job("p", 8))
    cluster.wait(2)
    cluster.core.sharing.accounts.take_unsaved(100)
    cluster.wait(3 * DAY)
    del cluster.objects["p"]
    cluster.restart()
    (used,) = cluster.core.sharing.accounts.record("default").queues
    assert sum(each.milli_cpu_seconds for each in used.periods) == 8000 * (3 * DAY + 2)


def test_a_job_that_would_borrow_does_not_keep_its_turn_against_the_lender():
    cluster = Cluster(4)
    cluster.add(flavor(), *team("x", 2), *team("y", 2), *(job(f"x{at}", namespace="x") for at in range(9)))
    cluster.add(*gang("big", 4, namespace="y"))
    assert [cluster.end(f"x{at}") for at in range(3)] == [[], [], ["x4"]]
