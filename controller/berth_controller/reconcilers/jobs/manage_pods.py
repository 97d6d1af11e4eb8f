"""Which pods a Job starts, and which it deletes."""

import itertools
from collections.abc import Iterator

from berth import api
from berth.conventions import queues
from berth.machinery import objects
from berth_controller import ownership
from berth_controller.plan import BURST, Plan, deletion
from berth_controller.reconcilers.jobs import failures, job_util
from berth_controller.reconcilers.jobs.counting import Totals
from berth_controller.reconcilers.jobs.job_pods import JobPods
from berth_controller.reconcilers.workloads import pods

_INDEX_VARIABLE = "JOB_COMPLETION_INDEX"
# The API server truncates a longer generateName, which would cut off the index at its end.
_LONGEST_PREFIX = 58


def adjust(plan: Plan, job: api.Job, owned: JobPods, totals: Totals, now: float) -> None:
    wanted = _wanted(job, owned, totals)
    if surplus := _surplus(job, owned.active, totals, wanted):
        dismiss(plan, surplus)
        return
    slots_taken = owned.active + (owned.terminating if job.spec.pod_replacement_policy == "Failed" else [])
    missing = wanted - len(slots_taken)
    if missing <= 0:
        return
    status = job.status
    if now < (not_before := status.last_failure_time.seconds + failures.pause(status.failure_streak)):
        plan.look_again(not_before)
    elif job_util.is_indexed(job):
        taken = (totals.completed_indexes | totals.failed_indexes).plus(
            index for pod in slots_taken if (index := job_util.index_of(job, pod)) >= 0
        )
        vacant = itertools.islice(taken.missing(job.spec.completions), missing)
        pods.create(plan, _indexed_pods(plan, job, owned, vacant, now))
    else:
        pods.create(plan, itertools.repeat(_new_pod(job), missing))


def dismiss(plan: Plan, surplus: list[api.Pod]) -> None:
    """Delete surplus pods without counting them as failures: annotate first, and delete on the next pass.

    A pod that ends by itself in between still counts.
    """
    for pod in surplus[:BURST]:
        if job_util.DISMISSED in pod.metadata.annotations:
            plan.delete.append(deletion(pod, if_unchanged=True))
        else:
            marked = objects.copy(pod)
            marked.metadata.annotations[job_util.DISMISSED] = "true"
            plan.update.append(marked)
    if plan.delete:
        plan.notes.append(("SuccessfulDelete", f"Deleted surplus pods: {len(plan.delete)}"))


def _wanted(job: api.Job, owned: JobPods, totals: Totals) -> int:
    spec = job.spec
    if spec.suspend:
        return 0
    if spec.HasField("completions"):
        return min(spec.parallelism, max(spec.completions - totals.succeeded - len(totals.failed_indexes), 0))
    # A work-queue Job: after the first success, running pods may finish but none is added.
    return len(owned.active) if totals.succeeded else spec.parallelism


def _surplus(job: api.Job, active: list[api.Pod], totals: Totals, wanted: int) -> list[api.Pod]:
    if job.metadata.generation > 1 and (moved := [pod for pod in active if _waits_in_old_queue(job, pod)]):
        return moved
    surplus = [pod for pod in active if job_util.DISMISSED in pod.metadata.annotations]
    kept = (
        [pod for pod in active if job_util.DISMISSED not in pod.metadata.annotations] if surplus else active
    )
    if job_util.is_indexed(job):
        decided, holders = totals.completed_indexes | totals.failed_indexes, dict[int, api.Pod]()
        for pod in kept:
            index = job_util.index_of(job, pod)
            if index < 0 or index in decided:
                surplus.append(pod)
            elif duplicate := holders.get(index):
                loser, holders[index] = sorted((duplicate, pod), key=_progress)
                surplus.append(loser)
            else:
                holders[index] = pod
        kept = [*holders.values()]
    if len(kept) > wanted:
        surplus += sorted(kept, key=_progress)[: len(kept) - wanted]
    return surplus


def _waits_in_old_queue(job: api.Job, pod: api.Pod) -> bool:
    wanted = job.spec.template.metadata.labels.get(queues.LABEL)
    return not pod.spec.node_name and pod.metadata.labels.get(queues.LABEL) != wanted


def _progress(pod: api.Pod) -> tuple[object, ...]:
    """A sort key. The pod that has come least far has the least work to lose."""
    placed, ready = bool(pod.spec.node_name), objects.ready_since(pod) is not None
    meta = pod.metadata
    return placed, pod.status.phase == "Running", ready, -meta.creation_timestamp.seconds, meta.name


def _new_pod(job: api.Job) -> api.Pod:
    pod = job_util.tracked(ownership.new_pod(job, job.spec.template))
    # A template copied from a dismissed pod would have every pod deleted as soon as it is made.
    pod.metadata.annotations.pop(job_util.DISMISSED, None)
    if hook := job.metadata.annotations.get(objects.HELM_HOOK):
        pod.metadata.annotations[objects.HELM_HOOK] = hook
    return pod


def _indexed_pods(
    plan: Plan, job: api.Job, owned: JobPods, vacant: Iterator[int], now: float
) -> Iterator[api.Pod]:
    """New pods for the vacant indexes.

    With backoffLimitPerIndex each index backs off separately, and holds its parallelism slot meanwhile.
    """
    by_index = job_util.retries_by_index(job)
    failed = sorted((*owned.failed_earlier, *owned.failed), key=job_util.attempt) if by_index else []
    predecessors = {job_util.index_of(job, pod): pod for pod in failed}
    for index in vacant:
        last = predecessors.get(index)
        if last and not failures.is_blameless(job, last):
            streak = job_util.attempt(last) - job_util.annotated_count(last, job_util.PREEMPTIONS) + 1
            if now < (not_before := job_util.ended_at(last) + failures.pause(streak)):
                plan.look_again(not_before)
                continue
        pod = _indexed_pod(job, index)
        if by_index:
            pod.metadata.annotations.update(_inherited(job, last))
        yield pod


def _inherited(job: api.Job, last: api.Pod | None) -> dict[str, str]:
    counts = {
        name: job_util.annotated_count(last, name) if last else 0
        for name in (job_util.FAILURES, job_util.IGNORED_FAILURES, job_util.PREEMPTIONS)
    }
    if last and failures.is_blameless(job, last):
        counts[job_util.PREEMPTIONS] += 1
    elif last:
        counts[job_util.IGNORED_FAILURES if failures.is_ignored(job, last) else job_util.FAILURES] += 1
    return {name: str(count) for name, count in counts.items() if count or name == job_util.FAILURES}


def _indexed_pod(job: api.Job, index: int) -> api.Pod:
    pod = _new_pod(job)
    name, suffix = job.metadata.name, f"-{index}-"
    pod.spec.hostname = f"{name}-{index}"
    pod.metadata.generate_name = name[: _LONGEST_PREFIX - len(suffix)] + suffix
    pod.metadata.annotations[job_util.INDEX] = pod.metadata.labels[job_util.INDEX] = str(index)
    for container in (*pod.spec.init_containers, *pod.spec.containers):
        if all(variable.name != _INDEX_VARIABLE for variable in container.env):
            source = container.env.add(name=_INDEX_VARIABLE).value_from
            source.field_ref.field_path = f"metadata.labels['{job_util.INDEX}']"
    return pod
