"""CronJobs, on a clock that the tests move."""

from datetime import datetime

import pytest

from berth import api
from berth.conventions.schedules import Schedule
from berth.machinery import objects
from berth_controller.reconcilers.jobs import cron_job
from tests.controller.harness import Harness


def at(text):
    return int(datetime.fromisoformat(text).timestamp())


@pytest.mark.parametrize(
    ("text", "zone", "start", "expected"),
    [
        ("*/15 * * * *", "", "2026-03-01T10:15Z", "2026-03-01T10:30Z"),
        ("@daily", "Asia/Kolkata", "2026-03-01T10:00Z", "2026-03-01T18:30Z"),
        ("0 9 ? JUL mon-fri", "", "2026-03-01T10:00Z", "2026-07-01T09:00Z"),
        # Either kind of day will do. The 2nd is a Monday.
        ("0 0 */2 * 1", "", "2026-03-01T10:00Z", "2026-03-02T00:00Z"),
        # Berlin has no 02:30 on this day, and two on the next.
        ("30 2 * * *", "Europe/Berlin", "2026-03-28T12:00Z", "2026-03-29T01:00Z"),
        ("30 2 * * *", "Europe/Berlin", "2026-10-25T00:30Z", "2026-10-26T01:30Z"),
        ("@every 1h30m", "", "2026-03-01T10:07Z", "2026-03-01T11:37Z"),
    ],
)
def test_the_next_time(text, zone, start, expected):
    schedule, start, expected = Schedule(text, zone), at(start), at(expected)
    assert schedule.after(start, start) == schedule.latest(expected, start) == expected
    assert schedule.latest(expected - 1, start) <= start


def test_a_day_that_never_comes_is_a_schedule():
    assert Schedule("0 0 31 2 *").after(0, 0) is None


@pytest.mark.parametrize(
    "text", ["", "* * * *", "* * * * * *", "61 * * * *", "0 0 L * *", "TZ=UTC * * * * *", "@every 1s"]
)
def test_what_is_no_schedule(text):
    with pytest.raises(ValueError, match=r"\w"):
        Schedule(text)


def cluster_with(**spec):
    cluster = Harness([cron_job.RECONCILER])
    cluster.now = at("2026-03-01T10:00:30Z")
    template = {"spec": {"containers": [{"name": "a", "image": "a"}], "restart_policy": "Never"}}
    spec = {"schedule": "* * * * *", "job_template": {"spec": {"template": template}}} | spec
    cluster.send("create", api.CronJob(metadata={"name": "c", "namespace": "default"}, spec=spec))
    cluster.settle()
    return cluster


def minutes(cluster):
    return sorted(int(job.metadata.name[2:]) - at("2026-03-01T10:00Z") // 60 for job in cluster.all(api.Job))


def finish(cluster, type="Complete"):
    for job in cluster.all(api.Job):
        if not job.status.conditions:
            cluster.force(job, lambda it: objects.set_condition(it, type, "True", cluster.now))
    cluster.settle()


@pytest.mark.parametrize(("policy", "running"), [("Allow", [1, 2, 3]), ("Forbid", [1]), ("Replace", [3])])
def test_concurrency(policy, running):
    cluster = cluster_with(concurrency_policy=policy)
    for _ in range(3):
        cluster.settle(after=60)
    assert minutes(cluster) == running
    assert len(cluster.one(api.CronJob).status.active) == len(running)
    finish(cluster)
    assert minutes(cluster)[-1] == 3


@pytest.mark.parametrize(("deadline", "started"), [(None, [525_600]), (40, [525_600]), (20, [])])
def test_only_the_last_missed_run_is_made_up_for_and_only_by_its_deadline(deadline, started):
    cluster = cluster_with(starting_deadline_seconds=deadline, suspend=True)
    cluster.settle(after=365 * 86400)
    cluster.edit(cluster.one(api.CronJob), lambda it: setattr(it.spec, "suspend", False))
    cluster.settle()
    assert minutes(cluster) == started


def test_history_is_kept_by_outcome_and_a_deleted_run_is_not_repeated():
    cluster = cluster_with(successful_jobs_history_limit=0)
    for outcome in ("Failed", "Failed", "Complete"):
        cluster.settle(after=60)
        finish(cluster, outcome)
    assert minutes(cluster) == [2]


def test_a_leader_that_dies_after_making_a_job_leaves_its_successor_nothing_to_repeat():
    cluster = cluster_with(successful_jobs_history_limit=0)
    cluster.now += 60
    (job,) = cron_job.reconcile(
        cluster.one(api.CronJob), cluster.controllers.manager.state, cluster.now
    ).create
    cluster.send("create", job)
    finish(cluster)
    assert minutes(cluster) == []
    assert cluster.one(api.CronJob).status.last_schedule_time.seconds == at("2026-03-01T10:01Z")
