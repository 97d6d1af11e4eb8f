"""The engine of `berth simulate`, judged by code that shares nothing with the scheduler."""

import dataclasses
import random

import pytest

from benchmarks import simulate as check
from berth import Invalid, api
from berth.conventions import gangs
from berth_scheduler.framework import PreEnqueue, QueueSort
from berth_scheduler.framework.profile import Queueing
from berth_scheduler.plugins import DEFAULT_PROFILE
from berth_sim.replay import engine, nodes, workload
from berth_sim.replay.trace import CPU, Job
from berth_sim.scheduler import without_side_effects
from berth_sim.store import Store
from berth_sim.whatif import dumps
from tests.scheduler.builders import bound, pod

ONE = {CPU: 1}


def replay(jobs, count=4, size=ONE, objects=(), seed=0, per_user=False, **profile):
    store = Store(now=1000)
    dumps.add(store, [*nodes.alike(count, size), *objects])
    profiles = without_side_effects([dataclasses.replace(DEFAULT_PROFILE, **profile)], seed)
    return engine.replay(jobs, store, profiles, per_user)


def times(outcomes):
    return {each.job.name: (each.start, each.end) for each in outcomes}


def made_up(seed, priorities=(None,), cpus=(1,)):
    draw, jobs, submit = random.Random(seed), [], 0
    for number in range(60):
        submit += draw.choice([0, 0, 5, 30, 120])
        run, limit = draw.choice([0, 10, 60, 300, 900]), draw.choice([None, 100, 1000])
        requests, pods = {CPU: draw.choice(cpus)}, draw.choice([1, 1, 2, 3, 5, 8, 9])
        user, priority = draw.choice("abc"), draw.choice(priorities)
        jobs.append(Job(str(number), submit, run, requests, pods, limit, user, priority))
    return jobs


def length(job):
    return min(job.run, job.limit or job.run)


def faults(outcomes, capacity):
    """Each run that a preemption ended counts as a job of its own, so that it takes room too."""
    jobs, runs = {}, []
    for each in outcomes:
        job, size = each.job, each.job.pods * each.job.requests[CPU]
        jobs[job.name] = check.Job(job.submit, length(job), size)
        runs += [(job.name, each.start, each.end)] * (each.end is not None)
        for index, (start, end) in enumerate(each.preempted):
            jobs[f"{job.name}/{index}"] = check.Job(job.submit, end - start, size)
            runs.append((f"{job.name}/{index}", start, end))
    return [*check.faults(jobs, runs, capacity)]


@pytest.mark.parametrize(
    ("runs", "fault"),
    [
        ([("a", 9, 14), ("b", 15, 20)], "job a started early"),
        ([("a", 10, 14), ("b", 15, 20)], "job a ran for 4 s, not 5"),
        ([("a", 10, 15), ("b", 14, 19)], "4 of 3 are in use at 14"),
        ([("a", 10, 15)], "job b ran 0 times"),
    ],
)
def test_the_check_finds_each_kind_of_fault(runs, fault):
    jobs = dict.fromkeys("ab", check.Job(10, 5, 2))
    assert [*check.faults(jobs, runs, 3)] == [fault]
    assert not [*check.faults(jobs, [("a", 10, 15), ("b", 15, 20)], 3)]


@pytest.mark.parametrize("seed", range(3))
def test_no_job_starts_early_is_cut_short_or_exceeds_the_nodes_or_waits_beside_room(seed):
    outcomes = replay(made_up(seed), count=8, per_user=bool(seed % 2), queueing=Queueing(backfill="Always"))
    assert not faults(outcomes, 8)
    ran = [each for each in outcomes if each.end is not None]
    # The scheduler may pause for up to a second after many failures.
    for time in {each.job.submit + 1 for each in ran} | {each.end + 1 for each in ran}:
        free = 8 - sum(each.job.pods for each in ran if each.start <= time < each.end)
        assert all(each.job.pods > free for each in ran if each.job.submit <= time < each.start)


@pytest.mark.parametrize("seed", range(2))
def test_preemption_loses_no_job_and_a_seed_decides_everything(seed):
    def run():
        return replay(made_up(seed, (0, 0, 5, 9), (1, 2)), 4, {CPU: 4}, seed=seed, per_user=True)

    outcomes = run()
    assert not faults(outcomes, 16) and any(each.preempted for each in outcomes)
    assert not any(each.preempted for each in outcomes if each.job.priority == 9)
    assert outcomes == run()


def test_a_gang_that_loses_one_pod_starts_again():
    urgent = api.PriorityClass(metadata={"name": "urgent"}, value=10)
    jobs = [Job("low", 0, 100, ONE, 4), Job("high", 30, 10, ONE, priority_class="urgent")]
    low, high = replay(jobs, objects=[urgent])
    assert (low.preempted, low.start, low.end, high.start) == ([(0, 30)], 40, 140, 30)


def test_a_job_ends_at_its_limit():
    cut, later = replay([Job("cut", 5, 100, ONE, 4, limit=60), Job("later", 6, 60, ONE, limit=60)])
    assert (cut.end, cut.cut_at_limit, later.start, later.cut_at_limit) == (65, True, 65, False)


def test_jobs_that_can_never_run_say_why_and_hold_up_nobody():
    jobs = [
        Job("wide", 0, 5, ONE, 5),
        Job("fat", 0, 5, {CPU: 2}),
        Job("vast", 0, 5, ONE, 10**6),
        Job("classless", 0, 5, ONE, priority_class="none"),
        Job("fine", 1, 5, ONE, 4),
    ]
    *never, fine = replay(jobs)
    for each, why in zip(never, ["needs 5 pods", "Insufficient cpu", "2000", "none"], strict=True):
        assert each.end is None and why in each.reason.replace(",", "")
    assert fine.start == 1


def test_a_quota_keeps_whole_jobs_out_until_it_has_room():
    quota = api.ResourceQuota(
        metadata={"name": "q", "namespace": "ann"}, spec={"hard": {"requests.cpu": {"string": "3"}}}
    )
    sizes = {"first": 2, "second": 2, "over": 4}
    jobs = [Job(name, 0, 10, ONE, pods, user="Ann") for name, pods in sizes.items()]
    outcomes = replay([*jobs, Job("other", 0, 10, ONE, 4, user="bob")], 8, objects=[quota], per_user=True)
    assert times(outcomes) == {"first": (0, 10), "second": (10, 20), "over": (None, None), "other": (0, 10)}
    assert "exceeded quota: q" in outcomes[2].reason


def test_the_pods_of_a_dump_keep_their_room_until_they_are_preempted():
    jobs = [Job("equal", 0, 10, ONE, 4), Job("higher", 50, 10, ONE, 4, priority=1)]
    outcomes = replay(jobs, objects=[bound(pod("resident", cpu=1), "replay-1")])
    assert times(outcomes) == {"equal": (60, 70), "higher": (50, 60)}


def test_the_scheduler_sees_all_but_the_run_time():
    def seen(run):
        class Spy(PreEnqueue):
            name = "Spy"

            def hold(self, pod):
                pods.append(pod)

        pods = []
        jobs = [Job("a", 100, 1, ONE), Job("b", 160, run, ONE, 2, limit=600, user="Ann B")]
        replay(jobs, per_user=True, pre_enqueue=[Spy()])
        return pods

    assert seen(5) == seen(500)
    last = seen(5)[-1]
    meta = last.metadata
    assert (meta.namespace, meta.creation_timestamp.seconds) == ("ann-b", 1060)
    assert meta.labels[gangs.LABEL] == meta.owner_references[0].name
    assert (last.spec.active_deadline_seconds, meta.labels[workload.USER_LABEL]) == (600, "ann-b")


def test_a_plugin_that_fails_ends_the_replay():
    class Broken(QueueSort):
        name = "Broken"

        def rank(self, pod):
            raise ValueError("no rank")

    with pytest.raises(Invalid, match=r"Broken.*no rank"):
        replay([Job("a", 0, 1, ONE)], queue_sort=Broken())


def test_users_get_different_names_and_valid_ones_keep_theirs():
    names = workload.label_names(["A b", "a-b", "a_b", "李", "", "7"])
    assert names == {"": "default", "a-b": "a-b", "7": "7", "A b": "a-b-2", "a_b": "a-b-3", "李": "user"}
