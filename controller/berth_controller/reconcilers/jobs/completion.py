"""Whether a Job has succeeded or failed. As in Kubernetes, a failure wins if both come at once."""

from typing import NamedTuple

from berth import api
from berth_controller.reconcilers.jobs import failures, job_util
from berth_controller.reconcilers.jobs.counting import Totals
from berth_controller.reconcilers.jobs.indexes import Indexes
from berth_controller.reconcilers.jobs.job_pods import JobPods


class Completion(NamedTuple):
    # SuccessCriteriaMet or FailureTarget.
    condition: str
    reason: str
    message: str


def deadline(job: api.Job) -> int | None:
    is_running = job.status.HasField("start_time") and not job.spec.suspend
    if not is_running or not job.spec.HasField("active_deadline_seconds"):
        return None
    return job.status.start_time.seconds + job.spec.active_deadline_seconds


def judge(job: api.Job, owned: JobPods, totals: Totals, now: float) -> Completion | None:
    success = _success(job, owned, totals)
    # Check the deadline against when the work ended, so that a controller outage cannot fail the Job.
    worked_until = max(map(job_util.ended_at, owned.succeeded), default=now) if success else now
    if failure := _failure(job, owned, totals, worked_until):
        return Completion("FailureTarget", *failure)
    return Completion("SuccessCriteriaMet", *success) if success else None


def _failure(job: api.Job, owned: JobPods, totals: Totals, worked_until: float) -> tuple[str, str] | None:
    spec, failed_indexes = job.spec, len(totals.failed_indexes)
    for pod in owned.failed:
        if (match := failures.match_policy(job, pod)).action == "FailJob":
            return "PodFailurePolicy", match.message
    if totals.failed > spec.backoff_limit or _restarts(job, owned) >= max(spec.backoff_limit, 1):
        return "BackoffLimitExceeded", "Job has reached the specified backoff limit"
    if (end := deadline(job)) is not None and worked_until >= end:
        return "DeadlineExceeded", "Job was active longer than specified deadline"
    if spec.HasField("max_failed_indexes") and failed_indexes > spec.max_failed_indexes:
        return "MaxFailedIndexesExceeded", "Job has exceeded the specified maximal number of failed indexes"
    if failed_indexes and failed_indexes + totals.succeeded >= spec.completions:
        return "FailedIndexes", "Job has failed indexes"
    return None


def _restarts(job: api.Job, owned: JobPods) -> int:
    if job.spec.template.spec.restart_policy != "OnFailure":
        return 0
    return sum(
        entry.restart_count - entry.shutdown_restart_count
        for pod in owned.active
        for entry in pod.status.init_container_statuses[:] + pod.status.container_statuses[:]
    )


def _success(job: api.Job, owned: JobPods, totals: Totals) -> tuple[str, str] | None:
    spec = job.spec
    for position, rule in enumerate(spec.success_policy.rules):
        if _is_met(rule, totals.completed_indexes, spec.completions):
            return "SuccessPolicy", f"Matched rules at index {position}"
    if spec.HasField("completions"):
        done = totals.succeeded >= spec.completions
    else:
        # Without `completions` the pods share a work queue, and one success means that it is empty.
        done = totals.succeeded > 0 and not owned.active
    return ("CompletionsReached", "Reached expected number of succeeded pods") if done else None


def _is_met(rule: api.SuccessPolicyRule, completed: Indexes, completions: int) -> bool:
    if not completed:
        return False
    if not rule.HasField("succeeded_indexes"):
        return len(completed) >= rule.succeeded_count
    named = Indexes.parse(rule.succeeded_indexes, completions)
    needed = rule.succeeded_count if rule.HasField("succeeded_count") else len(named)
    return bool(named) and completed.shared(named) >= needed
