"""Groups a Job's pods into active, terminating, succeeded and failed."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from berth import api
from berth.machinery import objects
from berth_controller.reconcilers.jobs import job_util


@dataclass
class JobPods:
    active: list[api.Pod] = field(default_factory=list)
    # Being deleted, and perhaps still running. These may also be in one of the lists below.
    terminating: list[api.Pod] = field(default_factory=list)
    # Tracked pods that are over, as far as the Job is concerned.
    succeeded: list[api.Pod] = field(default_factory=list)
    failed: list[api.Pod] = field(default_factory=list)
    dismissed: list[api.Pod] = field(default_factory=list)
    # Failed, counted and no longer tracked.
    failed_earlier: list[api.Pod] = field(default_factory=list)
    # The UIDs of all that are tracked.
    tracked: set[str] = field(default_factory=set)


def classify(job: api.Job, pods: Iterable[api.Pod]) -> JobPods:
    owned = JobPods()
    waits_for_stop = job.spec.pod_replacement_policy == "Failed" and not job_util.true_condition(
        job, "FailureTarget"
    )
    for pod in pods:
        phase, tracked = pod.status.phase, job_util.is_tracked(pod)
        if phase == "Succeeded" and not tracked:
            # Most pods of a long Job.
            continue
        deleting = objects.is_deleting(pod)
        stopped = phase in ("Succeeded", "Failed") or (deleting and _is_given_up(pod))
        dismissed = deleting and job_util.DISMISSED in pod.metadata.annotations
        if not stopped:
            (owned.terminating if deleting else owned.active).append(pod)
        if not tracked:
            if phase == "Failed" and not dismissed:
                owned.failed_earlier.append(pod)
            continue
        owned.tracked.add(pod.metadata.uid)
        if dismissed:
            owned.dismissed.append(pod)
        elif phase == "Succeeded":
            owned.succeeded.append(pod)
        elif stopped or (deleting and not waits_for_stop):
            owned.failed.append(pod)
    return owned


def _is_given_up(pod: api.Pod) -> bool:
    """Whether no agent will report a deleted pod's end: it has no node, or was force-deleted."""
    forced = pod.spec.termination_grace_period_seconds and not pod.metadata.deletion_grace_period_seconds
    return bool(forced or not pod.spec.node_name)
