"""Removes the tracking finalizer from pods that no Job will count any more."""

from collections.abc import Iterator

from berth import api
from berth.client.watching import Change
from berth.machinery import objects
from berth_controller.plan import Plan, Reconciler
from berth_controller.reconcilers.jobs import job_util
from berth_controller.state import State


def abandoned(change: Change, state: State) -> Iterator[str]:
    obj, previous = change.object, change.previous
    if isinstance(obj, api.Pod):
        if job_util.is_tracked(obj) and not _is_awaited(obj, state):
            yield obj.metadata.uid
    elif isinstance(obj, api.Job):
        was_counting = previous is not None and _counts(previous)
        if change.type == "DELETED" or (was_counting and not _counts(obj)):
            yield from (
                pod.metadata.uid for pod in state.controlled(api.Pod, obj) if job_util.is_tracked(pod)
            )


def release(pod: api.Pod, state: State, now: float) -> Plan:
    if job_util.is_tracked(pod) and not _is_awaited(pod, state):
        return Plan(update=[job_util.released(pod)])
    return Plan()


def _is_awaited(pod: api.Pod, state: State) -> bool:
    owner = objects.controller_of(pod)
    job = state.by_uid.get(owner.uid) if owner else None
    return isinstance(job, api.Job) and job.metadata.namespace == pod.metadata.namespace and _counts(job)


def _counts(job: api.Job) -> bool:
    """Whether the Job still counts its pods. With another `managedBy`, that controller releases them."""
    return not job_util.is_ours(job) or not (objects.is_deleting(job) or job_util.finished_condition(job))


RECONCILER = Reconciler("job-pod-releaser", abandoned, release)
