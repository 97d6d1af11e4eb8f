"""Reading a Job's conditions, and its pods' finalizer and annotations."""

from berth import api
from berth.machinery import objects, selectors

# Keeps a pod from vanishing before its end is in its Job's status.
TRACKING = "batch.kubernetes.io/job-tracking"
INDEX = "batch.kubernetes.io/job-completion-index"
# How many earlier pods of the same index failed, and how many more failed but were ignored.
FAILURES = "batch.kubernetes.io/job-index-failure-count"
IGNORED_FAILURES = "batch.kubernetes.io/job-index-ignored-failure-count"
# How many more were preempted.
PREEMPTIONS = "berth.dev/job-index-preemption-count"
# On a pod that its Job no longer wants, so that its deletion is no failure.
DISMISSED = "berth.dev/dismissed-by-job"
_PREEMPTING = ("PreemptionByScheduler", "ClusterQueueStopped", "LocalQueueStopped")
_BUILT_IN_MANAGER = "kubernetes.io/job-controller"


def is_ours(job: api.Job) -> bool:
    return job.spec.managed_by in ("", _BUILT_IN_MANAGER)


def is_indexed(job: api.Job) -> bool:
    return job.spec.completion_mode == "Indexed"


def retries_by_index(job: api.Job) -> bool:
    return job.spec.HasField("backoff_limit_per_index")


def true_condition(job: api.Job, *types: str) -> api.JobCondition | None:
    return next(
        (each for each in job.status.conditions if each.type in types and each.status == "True"), None
    )


def finished_condition(job: api.Job) -> api.JobCondition | None:
    return true_condition(job, "Complete", "Failed")


def target_condition(job: api.Job) -> api.JobCondition | None:
    """How the Job will end, once that is certain."""
    return true_condition(job, "SuccessCriteriaMet", "FailureTarget")


def is_tracked(pod: api.Pod) -> bool:
    return TRACKING in pod.metadata.finalizers


def tracked(pod: api.Pod) -> api.Pod:
    changed = released(pod)
    changed.metadata.finalizers.append(TRACKING)
    return changed


def released(pod: api.Pod) -> api.Pod:
    changed: api.Pod = objects.without_finalizer(pod, TRACKING)
    return changed


def index_of(job: api.Job, pod: api.Pod) -> int:
    """-1 if the pod has none that the Job asks for."""
    index = selectors.integer(pod.metadata.annotations.get(INDEX))
    return index if index is not None and 0 <= index < job.spec.completions else -1


def annotated_count(pod: api.Pod, annotation: str) -> int:
    return max(selectors.integer(pod.metadata.annotations.get(annotation)) or 0, 0)


def attempt(pod: api.Pod) -> int:
    """How many pods of its index came before it."""
    return sum(annotated_count(pod, name) for name in (FAILURES, IGNORED_FAILURES, PREEMPTIONS))


def was_preempted(pod: api.Pod) -> bool:
    """Whether it had to give up its room: to another pod, or because its queue was drained."""
    mark = objects.condition(pod, "DisruptionTarget")
    return bool(mark) and mark.status == "True" and mark.reason in _PREEMPTING


def ended_at(pod: api.Pod) -> int:
    """When the pod ended, as near as its status tells. For one that still terminates, when it was deleted."""
    meta, status = pod.metadata, pod.status
    if not objects.is_finished(pod):
        return meta.deletion_timestamp.seconds - meta.deletion_grace_period_seconds
    entries = (*status.init_container_statuses, *status.container_statuses)
    ends = [each.state.terminated.finished_at.seconds for each in entries]
    if ends and all(ends):
        return max(ends)
    changes = (each.last_transition_time.seconds for each in status.conditions)
    return max(meta.creation_timestamp.seconds, status.start_time.seconds, *ends, *changes)
