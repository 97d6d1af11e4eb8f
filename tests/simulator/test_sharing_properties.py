"""What must hold in any history of shared use, judged by no code of the scheduler's.

Each check also meets a planted fault. For other seeds: BERTH_SEEDS=100-400 pytest -m long THIS_FILE
"""

import dataclasses
import math
import os
import random
from pathlib import Path

import pytest

from berth import api
from berth.conventions import gangs
from berth_scheduler import config
from tests.simulator.histories import Job, Scenario, can_fit, kueue, play, random_scenario

DEFAULT = config.load(None)
EASY = Path(__file__).parents[2] / "examples" / "simulate" / "easy.yaml"
_FIRST, _LAST = map(int, os.environ.get("BERTH_SEEDS", "4-20").split("-"))
seeded = pytest.mark.parametrize(
    "seed", [1, 2, 3, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(_FIRST, _LAST + 1))]
)


@pytest.fixture
def greedy(tmp_path):
    """kube-scheduler's order, in which whatever fits goes ahead."""
    path = tmp_path / "greedy.yaml"
    path.write_text(
        "{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration,"
        " queueing: {fairShare: false, backfill: Always}}"
    )
    return config.load(path)


def unfinished(history):
    scenario = history.scenario
    return [job.name for job in scenario.jobs if job.name not in history.ends and can_fit(scenario, job)]


def partial_gangs(history):
    sizes = {job.name: job.pods for job in history.scenario.jobs}
    return [(now, name) for now, on in history.rests for name in on if len(on[name]) != sizes[name]]


def without_blockers(scenario):
    """A job that can never start rightly holds up a StrictFIFO queue for ever."""
    strict = {each["metadata"]["name"] for each in scenario.queues if "StrictFIFO" in each["spec"].values()}
    jobs = [job for job in scenario.jobs if job.namespace not in strict or can_fit(scenario, job)]
    return dataclasses.replace(scenario, jobs=jobs)


@seeded
@pytest.mark.parametrize("has_queues", [False, True])
def test_limits_hold_gangs_stay_whole_and_all_that_can_fit_finishes(seed, has_queues):
    """No Job has a retry to spare, so a preemption that counted as a failure would leave it unfinished."""
    history = play(without_blockers(random_scenario(seed, has_queues)), DEFAULT)
    assert not history.excesses
    assert not partial_gangs(history)
    assert not unfinished(history)
    if not has_queues and len({job.priority for job in history.scenario.jobs}) == 1:
        assert not history.preemptions


def two_queues(jobs, reclaims="Any", **quota):
    def manifests(name):
        flavor = {"name": "a", "resources": [{"name": "cpu", "nominalQuota": 2, **quota}]}
        spec = {"resourceGroups": [{"coveredResources": ["cpu"], "flavors": [flavor]}], "cohortName": "both"}
        yield kueue(
            "ClusterQueue", name, namespaceSelector={}, preemption={"reclaimWithinCohort": reclaims}, **spec
        )
        yield kueue("LocalQueue", "default", name, clusterQueue=name)

    return Scenario(
        [(8, "a")], jobs, [kueue("ResourceFlavor", "a"), *manifests("x"), *manifests("y")], until=300
    )


@pytest.mark.parametrize(
    ("quota", "most", "over"),
    [
        ({}, 4, "Cohort both"),
        ({"borrowingLimit": 1}, 3, "ClusterQueue x"),
        ({"lendingLimit": 1}, 3, "Cohort both"),
    ],
)
def test_a_limit_that_the_scheduler_was_not_told_of_is_found_exceeded(quota, most, over):
    scenario = two_queues([Job(f"job-{n}", n, 10, namespace="x") for n in range(most + 1)], **quota)
    (excess,) = play(scenario, DEFAULT, lambda obj: None if isinstance(obj, api.LocalQueue) else obj).excesses
    assert f"job-{most}: {over} is 1,000 over" in excess


def test_a_gang_that_the_scheduler_was_not_told_of_is_found_in_parts():
    def tamper(obj):
        if isinstance(obj, api.Job):
            obj.spec.template.metadata.labels.pop(gangs.LABEL, None)
        return obj

    scenario = Scenario([(2, "a")], [Job("gang", 0, 100, pods=2), Job("urgent", 10, 10, priority=1)])
    assert (10, "gang") in partial_gangs(play(scenario, DEFAULT, tamper))
    history = play(scenario, DEFAULT)
    assert history.preemptions == [(10, "gang")] * 2 and not partial_gangs(history)


def test_a_job_that_is_never_started_is_found():
    def tamper(obj):
        return None if isinstance(obj, api.PodGroup) else obj

    jobs = [Job("gang", 0, 10, pods=2), Job("too-large", 0, 10, cpu=3)]
    assert unfinished(play(Scenario([(2, "a")], jobs, until=100), DEFAULT, tamper)) == ["gang"]


def stream(seed):
    """Small jobs keep the cluster full for 500 s, with a few always waiting. A big one comes early."""
    rng = random.Random(seed)
    nodes = rng.choice(([(4, "a")], [(2, "a"), (2, "a")]))
    limit, namespace = (None, 70, 3600)[seed % 3], rng.choice(("default", "other"))
    small = [Job(f"small-{n}", 12 * max(n - 6, 0), rng.randint(45, 70), limit=limit) for n in range(48)]
    pods, cpu = rng.choice(((4, 1), (2, 2), (1, nodes[0][0])))
    big = Job("big", 30, 10, pods, cpu, rng.choice((None, 20)), namespace)
    return Scenario(nodes, [*small, big], restarts=[rng.randrange(200)] * rng.randrange(2), until=300)


@seeded
def test_a_big_job_gets_its_turn_amid_a_stream_of_small_ones(seed):
    assert "big" in play(stream(seed), DEFAULT).ends


@seeded
@pytest.mark.parametrize("reclaims", ["Never", "Any"])
def test_a_job_within_its_nominal_quota_gets_its_turn_amid_a_stream_of_borrowers(seed, reclaims):
    """The nodes have room to spare, so only quota is short."""
    *small, big = (scenario := stream(seed)).jobs
    pods = 1 + seed % 2
    jobs = [
        *(job._replace(namespace="x") for job in small),
        big._replace(namespace="y", pods=pods, cpu=2 // pods),
    ]
    queues = two_queues(jobs, reclaims).queues
    history = play(dataclasses.replace(scenario, nodes=scenario.nodes * 2, jobs=jobs, queues=queues), DEFAULT)
    assert "big" in history.ends and not history.excesses


def test_a_borrower_is_not_started_only_to_be_reclaimed():
    small = [job._replace(namespace="x") for job in stream(1).jobs[:20]]
    scenario = two_queues([*small, Job("big", 30, 10, pods=4, namespace="y")])
    history = play(dataclasses.replace(scenario, nodes=[(4, "a")], until=2000), DEFAULT)
    assert not history.preemptions and not unfinished(history)


def test_without_a_reservation_the_big_job_starves(greedy):
    assert "big" not in play(stream(1), greedy).starts


def one_line(seed, nodes):
    """Jobs of one namespace and priority, which all state limits, and come at different times."""
    rng = random.Random(seed)
    largest = max(cpu for cpu, _ in nodes)

    def job(number, submit):
        cpu, seconds = rng.randint(1, largest), rng.choice((20, 100, 400)) + rng.randrange(50)
        pods = rng.choice((1, 1, rng.randint(1, sum(each // cpu for each, _ in nodes))))
        return Job(f"job-{number:02}", submit, seconds, pods, cpu, seconds * rng.choice((1, 2, 10)))

    submits = sorted(rng.sample(range(600), 20))
    return Scenario(nodes, [*map(job, range(20), submits)], restarts=[rng.randrange(900)] * rng.randrange(2))


def promise(history, head, now, on):
    """When the running jobs' limits leave room for the head. Those that have just passed it don't count."""
    jobs, starts = {job.name: job for job in history.scenario.jobs}, history.starts
    ahead = [name for name in on if starts[name] < now or not is_behind(jobs[name], head)]
    ends = {name: starts[name] + jobs[name].limit for name in ahead}

    def room(time):
        free = [cpu for cpu, _ in history.scenario.nodes]
        for name in (name for name in ends if ends[name] > time):
            for index in on[name]:
                free[index] -= jobs[name].cpu
        return sum(each // head.cpu for each in free)

    return min(time for time in (now, *ends.values()) if room(time) >= head.pods)


def is_behind(job, head):
    return job.namespace == head.namespace and job.submit > head.submit


def delayed(history):
    """The jobs that started later than was promised while they were first in line.

    Within one namespace that is the oldest. Among several, it is the one that the scheduler's records name.
    """
    jobs, starts, late = history.scenario.jobs, history.starts, set()
    for now, on in history.rests:
        heads = [job for job in jobs if job.submit <= now < starts[job.name]]
        if len({job.namespace for job in jobs}) > 1:
            heads = [job for job in heads if job.name in history.reserved[now]]
        if heads and starts[heads[0].name] > (promised := promise(history, heads[0], now, on)):
            late.add((heads[0].name, promised, starts[heads[0].name]))
    return sorted(late)


@seeded
@pytest.mark.parametrize("namespaces", [1, 3])
def test_backfill_never_delays_a_reservation(seed, namespaces):
    rng = random.Random(seed)
    scenario = one_line(seed, [(cpu, "a") for cpu in rng.choice(([8], [4, 4], [2, 4, 4], [1] * 8))])
    scenario.jobs = [job._replace(namespace=f"team-{rng.randrange(namespaces)}") for job in scenario.jobs]
    history = play(scenario, DEFAULT)
    assert any(history.reserved.values()) and not delayed(history)


def test_without_a_reservation_the_first_in_line_is_delayed(greedy):
    assert delayed(play(one_line(1, [(1, "a")] * 8), greedy))


def textbook_easy(jobs, processors):
    """Each job's start under EASY backfilling, after Mu'alem and Feitelson (2001)."""
    starts, now = {}, 0
    while len(starts) < len(jobs):
        running = [job for job in jobs if starts.get(job.name, -math.inf) + job.seconds > now]
        free, shadow, extra = processors - sum(job.pods for job in running), None, 0
        for job in (job for job in jobs if job.submit <= now and job.name not in starts):
            is_in_time = shadow is None or now + job.limit <= shadow
            if job.pods <= free and (is_in_time or job.pods <= extra):
                starts[job.name], free = now, free - job.pods
                extra -= 0 if is_in_time else job.pods
                running.append(job)
            elif shadow is None:
                ends = [(starts[each.name] + each.limit, each.pods) for each in running]
                room = {time: free + sum(pods for end, pods in ends if end <= time) for time, _ in ends}
                shadow = min(time for time in room if room[time] >= job.pods)
                extra = room[shadow] - job.pods
        events = [job.submit for job in jobs] + [starts[job.name] + job.seconds for job in running]
        now = min(time for time in events if time > now)
    return starts


@seeded
def test_the_easy_configuration_starts_each_job_when_the_textbook_does(seed):
    scenario = one_line(seed, [(1, "a")] * 8)
    assert play(scenario, config.load(EASY)).starts == textbook_easy(scenario.jobs, 8)


def endless(scenario):
    """No job ends, so once all have come, the cluster has no cause to change."""
    jobs = [job._replace(seconds=math.inf, limit=None) for job in scenario.jobs]
    return dataclasses.replace(scenario, jobs=jobs, until=100_000)


def late_preemptions(history):
    return [each for each in history.preemptions if each[0] > history.scenario.until / 2]


@seeded
def test_queues_never_preempt_each_other_in_a_loop(seed):
    history = play(endless(random_scenario(seed, has_queues=True)), DEFAULT)
    assert not late_preemptions(history)
    assert not history.excesses and not partial_gangs(history)


def test_queues_that_go_on_preempting_are_found():
    """Each turn borrows all that there is, and the other queue's next job takes it back."""
    jobs = [Job(f"big-{n}", 100 * n, 60, cpu=3, namespace="xy"[n % 2]) for n in range(3)]
    jobs += [Job(f"own-{n}", 100 * n + 10, 10, cpu=2, namespace="yx"[n % 2]) for n in range(3)]
    assert late_preemptions(play(two_queues(jobs), DEFAULT)) == [(210, "big-2")]


@seeded
def test_a_big_job_may_borrow_amid_a_stream_of_its_own_queues_small_ones(seed):
    """The other queue is idle, and the cohort's quota is just what the nodes have."""
    scenario = stream(seed)
    jobs = [job._replace(namespace="x") for job in scenario.jobs]
    queues = two_queues(jobs, "Never").queues
    assert "big" in play(dataclasses.replace(scenario, jobs=jobs, queues=queues), DEFAULT).ends
