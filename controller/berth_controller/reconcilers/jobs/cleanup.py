"""After a Job: frees the pods that nobody will count any more, and deletes it when its time is up."""

from __future__ import annotations

from collections.abc import Iterator

from berth import api, objects
from berth.watching import Change
from berth_controller.plan import Plan, Reconciler, deletion
from berth_controller.reconcilers.jobs import facts
from berth_controller.state import State


def abandoned(change: Change, state: State) -> Iterator[str]:
    obj, previous = change.object, change.previous
    if isinstance(obj, api.Pod):
        if facts.is_tracked(obj) and not _is_awaited(obj, state):
            yield obj.metadata.uid
    elif isinstance(obj, api.Job):
        was_counting = previous is not None and _counts(previous)
        if change.type == "DELETED" or (was_counting and not _counts(obj)):
            yield from (pod.metadata.uid for pod in state.controlled(api.Pod, obj) if facts.is_tracked(pod))


def release(pod: api.Pod, state: State, now: float) -> Plan:
    if facts.is_tracked(pod) and not _is_awaited(pod, state):
        return Plan(update=[facts.released(pod)])
    return Plan()


def _is_awaited(pod: api.Pod, state: State) -> bool:
    owner = objects.controller_of(pod)
    job = state.by_uid.get(owner.uid) if owner else None
    return isinstance(job, api.Job) and job.metadata.namespace == pod.metadata.namespace and _counts(job)


def _counts(job: api.Job) -> bool:
    """Another manager's Job is left to say for itself when it is done with a pod."""
    return not facts.is_ours(job) or not (objects.is_deleting(job) or facts.ending(job))


def mortal(change: Change, state: State) -> Iterator[str]:
    if isinstance(job := change.object, api.Job) and job.spec.HasField("ttl_seconds_after_finished"):
        yield job.metadata.uid


def expire(job: api.Job, state: State, now: float) -> Plan:
    ending = facts.ending(job)
    if not ending or objects.is_deleting(job) or not job.spec.HasField("ttl_seconds_after_finished"):
        return Plan()
    due = ending.last_transition_time.seconds + job.spec.ttl_seconds_after_finished
    if now < due:
        return Plan(again_at=due)
    # Someone may just have given it longer.
    order = deletion(job, if_unchanged=True)
    order.propagation_policy = "Foreground"
    return Plan(delete=[order])


RELEASER = Reconciler("job-pod-releaser", abandoned, release)
EXPIRY = Reconciler("ttl-after-finished-controller", mortal, expire)
