"""Makes a CronJob's Jobs.

A Job's name holds the minute that it is for, so no two leaders can both make one run. The status records
a run only once its Job is seen, and no Job is deleted for its age before that.
"""

from collections.abc import Iterator
from datetime import UTC, datetime

from berth import api
from berth.client.watching import Change
from berth.conventions.schedules import Schedule
from berth.machinery import codec, objects
from berth_controller import ownership
from berth_controller.plan import BURST, Plan, Reconciler, deletion
from berth_controller.reconcilers.jobs import job_util
from berth_controller.state import State

SCHEDULED_AT = "batch.kubernetes.io/cronjob-scheduled-timestamp"
_MOST_LISTED = 1000


def affected(change: Change, state: State) -> Iterator[str]:
    if isinstance(change.object, api.CronJob):
        yield change.object.metadata.uid
    elif isinstance(change.object, api.Job):
        for owner in map(objects.controller_of, filter(None, (change.object, change.previous))):
            if owner and isinstance(state.by_uid.get(owner.uid), api.CronJob):
                yield owner.uid


def reconcile(cron: api.CronJob, state: State, now: float) -> Plan:
    jobs = sorted(state.controlled(api.Job, cron), key=lambda job: (_created_at(job), job.metadata.name))
    active = [job for job in jobs if not job_util.finished_condition(job)]
    if (status := _status(cron, jobs, active, now)) != cron.status:
        return Plan(update_status=[api.CronJob(metadata=cron.metadata, spec=cron.spec, status=status)])
    if objects.is_deleting(cron):
        return Plan()
    plan = Plan(delete=[*_past_history(cron, jobs)][:BURST])
    if not cron.spec.suspend:
        _start_if_due(cron, active, state, now, plan)
    return plan


def _created_at(job: api.Job) -> int:
    return job.metadata.creation_timestamp.seconds


def _status(cron: api.CronJob, jobs: list[api.Job], active: list[api.Job], now: float) -> api.CronJobStatus:
    status: api.CronJobStatus = objects.copy(cron.status)
    del status.active[:]
    status.active.extend(map(objects.reference, active[-_MOST_LISTED:]))
    for job in jobs:
        if status.last_schedule_time.seconds < (due := _scheduled_at(job)) <= now + 60:
            status.last_schedule_time.seconds = due
        if (done := job.status.completion_time.seconds) > status.last_successful_time.seconds:
            status.last_successful_time.seconds = done
    return status


def _scheduled_at(job: api.Job) -> int:
    """0 for a Job that a user has made from the CronJob."""
    try:
        return int(datetime.fromisoformat(job.metadata.annotations.get(SCHEDULED_AT, "")).timestamp())
    except (ValueError, OverflowError):
        return 0


def _past_history(cron: api.CronJob, jobs: list[api.Job]) -> Iterator[api.Deletion]:
    spec = cron.spec
    for type, limit in (
        ("Complete", spec.successful_jobs_history_limit),
        ("Failed", spec.failed_jobs_history_limit),
    ):
        ended = [job for job in jobs if job_util.true_condition(job, type) and not objects.is_deleting(job)]
        yield from map(deletion, ended[: max(len(ended) - limit, 0)])


def _start_if_due(cron: api.CronJob, active: list[api.Job], state: State, now: float, plan: Plan) -> None:
    """Start the latest run that is due. Earlier runs that were missed are skipped."""
    spec, start = cron.spec, cron.metadata.creation_timestamp.seconds
    schedule = Schedule(spec.schedule, spec.time_zone)
    plan.again_at = schedule.after(int(now), start)
    due = schedule.latest(int(now), start)
    if due is None or due <= (cron.status.last_schedule_time.seconds or start):
        return
    job, shown = _new_job(cron, due), datetime.fromtimestamp(due, UTC).strftime("%Y-%m-%d %H:%M UTC")
    if spec.HasField("starting_deadline_seconds") and int(now) > due + spec.starting_deadline_seconds:
        plan.warnings.append(("MissSchedule", f"The run for {shown} is past its startingDeadlineSeconds"))
    elif state.named(api.Job, job.metadata.namespace, job.metadata.name):
        plan.warnings.append(("UnexpectedJob", f"Another Job has the name {job.metadata.name}"))
    elif active and spec.concurrency_policy == "Forbid":
        plan.notes.append(("JobAlreadyActive", f"The run for {shown} waits for {active[0].metadata.name}"))
    elif spec.concurrency_policy == "Replace" and (
        old := [each for each in active if not objects.is_deleting(each)]
    ):
        plan.delete += map(deletion, old)
        plan.notes += [("SuccessfulDelete", f"Deleted job {each.metadata.name}") for each in old]
    else:
        plan.create.append(job)
        plan.notes.append(("SuccessfulCreate", f"Created job {job.metadata.name}"))


def _new_job(cron: api.CronJob, due: int) -> api.Job:
    template = cron.spec.job_template
    metadata = api.ObjectMeta(
        name=f"{cron.metadata.name}-{due // 60}",
        namespace=cron.metadata.namespace,
        labels=template.metadata.labels,
        annotations={**template.metadata.annotations, SCHEDULED_AT: codec.to_json(objects.timestamp(due))},
        owner_references=[ownership.reference(cron)],
    )
    return api.Job(metadata=metadata, spec=template.spec)


RECONCILER = Reconciler("cronjob-controller", affected, reconcile, subjects=(api.CronJob,))
