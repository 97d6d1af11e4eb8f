"""Counts each ended pod exactly once, whichever of a plan's writes are lost.

A pod passes three steps, and each is taken only once the one before it is stored:

1. Its UID enters `uncountedTerminatedPods`, or its index `completedIndexes`.
2. It loses its finalizer, and may vanish.
3. Its UID leaves that list, and the same write adds it to the count.
"""

from dataclasses import dataclass

from berth import api
from berth_controller.plan import BURST
from berth_controller.reconcilers.jobs import failures, job_util
from berth_controller.reconcilers.jobs.indexes import Indexes
from berth_controller.reconcilers.jobs.job_pods import JobPods


@dataclass
class Totals:
    """The Job's totals, including pods that are still partway through the three steps."""

    succeeded: int
    failed: int
    completed_indexes: Indexes
    failed_indexes: Indexes
    # Pods that are ready for the second step.
    recorded: list[api.Pod]


def count(job: api.Job, owned: JobPods, status: api.JobStatus) -> Totals:
    """Bring the counts in `status`, a copy of the Job's, as far forward as is safe."""
    uncounted_uids = _uncounted(job.status)
    recorded = [pod for pod in (*owned.succeeded, *owned.failed) if pod.metadata.uid in uncounted_uids]
    recorded += owned.dismissed
    succeeded = [pod for pod in owned.succeeded if pod.metadata.uid not in uncounted_uids]
    failed_pods = [pod for pod in owned.failed if pod.metadata.uid not in uncounted_uids]
    _count_released(status, owned.tracked)

    completed = failed = Indexes()
    uncounted, held = status.uncounted_terminated_pods, set[str]()
    if job_util.is_indexed(job):
        recorded += [pod for pod in (*succeeded, *failed_pods) if job_util.index_of(job, pod) < 0]
        succeeded, failed_pods = (
            [pod for pod in pods if job_util.index_of(job, pod) >= 0] for pods in (succeeded, failed_pods)
        )
        before = Indexes.parse(job.status.completed_indexes, job.spec.completions)
        failed = Indexes.parse(job.status.failed_indexes, job.spec.completions)
        decided = before | failed
        recorded += [pod for pod in succeeded if job_util.index_of(job, pod) in decided]
        succeeded = [pod for pod in succeeded if job_util.index_of(job, pod) not in decided]
        completed = before.plus(job_util.index_of(job, pod) for pod in succeeded)
        status.completed_indexes, status.succeeded = str(completed), len(completed)
        if job_util.retries_by_index(job):
            failing = (job_util.index_of(job, pod) for pod in failed_pods if failures.fails_index(job, pod))
            failed = failed.plus(index for index in failing if index not in completed)
            status.failed_indexes = str(failed)
            held = _held_for_replacement(job, owned, failed_pods, completed | failed)
    pending = 0 if job_util.is_indexed(job) else len(uncounted.succeeded) + len(succeeded)
    totals = Totals(
        succeeded=status.succeeded + pending,
        failed=status.failed
        + len(uncounted.failed)
        + sum(not failures.is_ignored(job, pod) for pod in failed_pods),
        completed_indexes=completed,
        failed_indexes=failed,
        recorded=recorded,
    )
    _record_uncounted(job, status, succeeded, [pod for pod in failed_pods if pod.metadata.uid not in held])
    return totals


def is_settled(status: api.JobStatus) -> bool:
    return not _uncounted(status)


def _uncounted(status: api.JobStatus) -> set[str]:
    uncounted = status.uncounted_terminated_pods
    return {*uncounted.succeeded, *uncounted.failed, *uncounted.ignored}


def _count_released(status: api.JobStatus, tracked: set[str]) -> None:
    uncounted = status.uncounted_terminated_pods
    uncounted.SetInParent()
    status.succeeded += len({*uncounted.succeeded} - tracked)
    status.failed += len({*uncounted.failed} - tracked)
    for uids in (uncounted.succeeded, uncounted.failed, uncounted.ignored):
        uids[:] = [uid for uid in uids if uid in tracked]


def _record_uncounted(
    job: api.Job, status: api.JobStatus, succeeded: list[api.Pod], failed_pods: list[api.Pod]
) -> None:
    """Enter pods in the order in which they ended, since a success ends a streak of failures."""
    uncounted, room = status.uncounted_terminated_pods, BURST - len(_uncounted(status))
    ends = [
        (job_util.ended_at(pod), pod.status.phase == "Succeeded", pod) for pod in (*succeeded, *failed_pods)
    ]
    for moment, success, pod in sorted(ends, key=lambda end: end[:2]):
        if not (success and job_util.is_indexed(job)):
            # The lists are bounded, to keep the Job small. The rest are still tracked, and come later.
            if (room := room - 1) < 0:
                return
            failure = uncounted.ignored if not success and failures.is_ignored(job, pod) else uncounted.failed
            (uncounted.succeeded if success else failure).append(pod.metadata.uid)
        if success:
            status.failure_streak = 0
            status.ClearField("last_failure_time")
        elif not job_util.retries_by_index(job) and not failures.is_blameless(job, pod):
            status.failure_streak += 1
            status.last_failure_time.seconds = max(moment, status.last_failure_time.seconds)


def _held_for_replacement(
    job: api.Job, owned: JobPods, failed_pods: list[api.Pod], decided: Indexes
) -> set[str]:
    """The UIDs of failed pods that must not be counted and released yet.

    An index's failure count is stored in its pods' annotations, so its last failed pod is kept until a
    replacement carries the count.
    """
    if not failed_pods or job_util.target_condition(job):
        return set()
    latest: dict[int, int] = {}
    for pod in (*owned.active, *owned.failed):
        index = job_util.index_of(job, pod)
        latest[index] = max(job_util.attempt(pod), latest.get(index, 0))
    return {
        pod.metadata.uid
        for pod in failed_pods
        if (index := job_util.index_of(job, pod)) not in decided and job_util.attempt(pod) == latest[index]
    }
