"""Counts each ended pod exactly once, whichever of a plan's writes are lost.

A pod passes three steps, and each is taken only once the one before it is stored:

1. Its UID enters `uncountedTerminatedPods`, or its index `completedIndexes`.
2. It loses its finalizer, and may vanish.
3. Its UID leaves that list, and the same write adds it to the count.
"""

from __future__ import annotations

from dataclasses import dataclass

from berth import api
from berth.conventions.indexes import Indexes
from berth_controller.plan import BURST
from berth_controller.reconcilers.jobs import facts, failures
from berth_controller.reconcilers.jobs.census import Census


@dataclass
class Tally:
    """The true totals, however far each pod has come."""

    succeeded: int
    failed: int
    completed_indexes: Indexes
    failed_indexes: Indexes
    # Pods that are ready for the second step.
    recorded: list[api.Pod]


def count(job: api.Job, census: Census, status: api.JobStatus) -> Tally:
    """Bring the counts in `status`, a copy of the Job's, as far forward as is safe."""
    entered = _entered(job.status)
    recorded = [pod for pod in (*census.succeeded, *census.failed) if pod.metadata.uid in entered]
    recorded += census.dismissed
    won = [pod for pod in census.succeeded if pod.metadata.uid not in entered]
    lost = [pod for pod in census.failed if pod.metadata.uid not in entered]
    _close_entries(status, census.tracked)

    completed = failed = Indexes()
    uncounted, held = status.uncounted_terminated_pods, set[str]()
    if facts.is_indexed(job):
        recorded += [pod for pod in (*won, *lost) if facts.index_of(job, pod) < 0]
        won, lost = ([pod for pod in pods if facts.index_of(job, pod) >= 0] for pods in (won, lost))
        before = Indexes.parse(job.status.completed_indexes, job.spec.completions)
        failed = Indexes.parse(job.status.failed_indexes, job.spec.completions)
        decided = before | failed
        recorded += [pod for pod in won if facts.index_of(job, pod) in decided]
        won = [pod for pod in won if facts.index_of(job, pod) not in decided]
        completed = before.plus(facts.index_of(job, pod) for pod in won)
        status.completed_indexes, status.succeeded = str(completed), len(completed)
        if facts.retries_by_index(job):
            doomed = (facts.index_of(job, pod) for pod in lost if failures.fails_index(job, pod))
            failed = failed.plus(index for index in doomed if index not in completed)
            status.failed_indexes = str(failed)
            held = _awaiting_successors(job, census, lost, completed | failed)
    pending = 0 if facts.is_indexed(job) else len(uncounted.succeeded) + len(won)
    tally = Tally(
        succeeded=status.succeeded + pending,
        failed=status.failed + len(uncounted.failed) + sum(not failures.is_excused(job, pod) for pod in lost),
        completed_indexes=completed,
        failed_indexes=failed,
        recorded=recorded,
    )
    _open_entries(job, status, won, [pod for pod in lost if pod.metadata.uid not in held])
    return tally


def is_settled(status: api.JobStatus) -> bool:
    return not _entered(status)


def _entered(status: api.JobStatus) -> set[str]:
    uncounted = status.uncounted_terminated_pods
    return {*uncounted.succeeded, *uncounted.failed, *uncounted.ignored}


def _close_entries(status: api.JobStatus, tracked: set[str]) -> None:
    uncounted = status.uncounted_terminated_pods
    uncounted.SetInParent()
    status.succeeded += len({*uncounted.succeeded} - tracked)
    status.failed += len({*uncounted.failed} - tracked)
    for uids in (uncounted.succeeded, uncounted.failed, uncounted.ignored):
        uids[:] = [uid for uid in uids if uid in tracked]


def _open_entries(job: api.Job, status: api.JobStatus, won: list[api.Pod], lost: list[api.Pod]) -> None:
    """Enter pods in the order in which they ended, since a success ends a streak of failures."""
    uncounted, room = status.uncounted_terminated_pods, BURST - len(_entered(status))
    ends = [(facts.ended_at(pod), pod.status.phase == "Succeeded", pod) for pod in (*won, *lost)]
    for moment, success, pod in sorted(ends, key=lambda end: end[:2]):
        if not (success and facts.is_indexed(job)):
            # The lists are bounded, to keep the Job small. The rest are still tracked, and come later.
            if (room := room - 1) < 0:
                return
            failure = uncounted.ignored if not success and failures.is_excused(job, pod) else uncounted.failed
            (uncounted.succeeded if success else failure).append(pod.metadata.uid)
        if success:
            status.failure_streak = 0
            status.ClearField("last_failure_time")
        elif not facts.retries_by_index(job):
            status.failure_streak += 1
            status.last_failure_time.seconds = max(moment, status.last_failure_time.seconds)


def _awaiting_successors(job: api.Job, census: Census, lost: list[api.Pod], decided: Indexes) -> set[str]:
    """An index's count of failures lives on its pods, so the last one is kept until the next has it."""
    if not lost or facts.fate(job):
        return set()
    latest: dict[int, int] = {}
    for pod in (*census.active, *census.failed):
        index = facts.index_of(job, pod)
        latest[index] = max(facts.attempt(pod), latest.get(index, 0))
    return {
        pod.metadata.uid
        for pod in lost
        if (index := facts.index_of(job, pod)) not in decided and facts.attempt(pod) == latest[index]
    }
