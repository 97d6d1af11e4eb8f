"""Which pods a Job starts, and which it sends away."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from berth import api
from berth.machinery import objects
from berth_controller import ownership
from berth_controller.plan import BURST, Plan, deletion
from berth_controller.reconcilers.jobs import facts, failures
from berth_controller.reconcilers.jobs.census import Census
from berth_controller.reconcilers.jobs.tally import Tally
from berth_controller.reconcilers.workloads import pods

_INDEX_VARIABLE = "JOB_COMPLETION_INDEX"
# The API server cuts a longer generateName short, which must not cost the index.
_LONGEST_PREFIX = 58


def adjust(plan: Plan, job: api.Job, census: Census, tally: Tally, now: float) -> None:
    wanted = _wanted(job, census, tally)
    if surplus := _surplus(job, census.active, tally, wanted):
        dismiss(plan, surplus)
        return
    occupants = census.active + (census.terminating if job.spec.pod_replacement_policy == "Failed" else [])
    missing = wanted - len(occupants)
    if missing <= 0:
        return
    status = job.status
    if now < (not_before := status.last_failure_time.seconds + failures.pause(status.failure_streak)):
        plan.look_again(not_before)
    elif facts.is_indexed(job):
        taken = (tally.completed_indexes | tally.failed_indexes).plus(
            index for pod in occupants if (index := facts.index_of(job, pod)) >= 0
        )
        vacant = itertools.islice(taken.missing(job.spec.completions), missing)
        pods.create(plan, _indexed_pods(plan, job, census, vacant, now))
    else:
        pods.create(plan, itertools.repeat(_new_pod(job), missing))


def dismiss(plan: Plan, surplus: list[api.Pod]) -> None:
    """Mark pods, and delete those that have the mark. One that ends by itself meanwhile still counts."""
    for pod in surplus[:BURST]:
        if facts.DISMISSED in pod.metadata.annotations:
            plan.delete.append(deletion(pod, if_unchanged=True))
        else:
            marked = objects.copy(pod)
            marked.metadata.annotations[facts.DISMISSED] = "true"
            plan.update.append(marked)
    if plan.delete:
        plan.notes.append(("SuccessfulDelete", f"Deleted surplus pods: {len(plan.delete)}"))


def _wanted(job: api.Job, census: Census, tally: Tally) -> int:
    spec = job.spec
    if spec.suspend:
        return 0
    if spec.HasField("completions"):
        return min(spec.parallelism, max(spec.completions - tally.succeeded - len(tally.failed_indexes), 0))
    # Once the queue is empty, the pods that run may finish, and none is added.
    return len(census.active) if tally.succeeded else spec.parallelism


def _surplus(job: api.Job, active: list[api.Pod], tally: Tally, wanted: int) -> list[api.Pod]:
    surplus = [pod for pod in active if facts.DISMISSED in pod.metadata.annotations]
    kept = [pod for pod in active if facts.DISMISSED not in pod.metadata.annotations] if surplus else active
    if facts.is_indexed(job):
        decided, holders = tally.completed_indexes | tally.failed_indexes, dict[int, api.Pod]()
        for pod in kept:
            index = facts.index_of(job, pod)
            if index < 0 or index in decided:
                surplus.append(pod)
            elif rival := holders.get(index):
                loser, holders[index] = sorted((rival, pod), key=_progress)
                surplus.append(loser)
            else:
                holders[index] = pod
        kept = [*holders.values()]
    if len(kept) > wanted:
        surplus += sorted(kept, key=_progress)[: len(kept) - wanted]
    return surplus


def _progress(pod: api.Pod) -> tuple[object, ...]:
    """The pod with the least has the least work to lose."""
    placed, ready = bool(pod.spec.node_name), objects.ready_since(pod) is not None
    meta = pod.metadata
    return placed, pod.status.phase == "Running", ready, -meta.creation_timestamp.seconds, meta.name


def _new_pod(job: api.Job) -> api.Pod:
    pod = facts.tracked(ownership.new_pod(job, job.spec.template))
    # A template copied from a dismissed pod would have every pod deleted as soon as it is made.
    pod.metadata.annotations.pop(facts.DISMISSED, None)
    return pod


def _indexed_pods(
    plan: Plan, job: api.Job, census: Census, vacant: Iterator[int], now: float
) -> Iterator[api.Pod]:
    """With backoffLimitPerIndex each index pauses by itself, and keeps its place meanwhile."""
    by_index = facts.retries_by_index(job)
    failed = sorted((*census.failed_earlier, *census.failed), key=facts.attempt) if by_index else []
    predecessors = {facts.index_of(job, pod): pod for pod in failed}
    for index in vacant:
        last = predecessors.get(index)
        if last and now < (not_before := facts.ended_at(last) + failures.pause(facts.attempt(last) + 1)):
            plan.look_again(not_before)
            continue
        pod = _indexed_pod(job, index)
        if by_index:
            pod.metadata.annotations.update(_inherited(job, last))
        yield pod


def _inherited(job: api.Job, last: api.Pod | None) -> dict[str, str]:
    counts = {
        name: facts.noted(last, name) if last else 0 for name in (facts.FAILURES, facts.IGNORED_FAILURES)
    }
    if last:
        counts[facts.IGNORED_FAILURES if failures.is_excused(job, last) else facts.FAILURES] += 1
    return {name: str(count) for name, count in counts.items() if count or name == facts.FAILURES}


def _indexed_pod(job: api.Job, index: int) -> api.Pod:
    pod = _new_pod(job)
    name, suffix = job.metadata.name, f"-{index}-"
    pod.spec.hostname = f"{name}-{index}"
    pod.metadata.generate_name = name[: _LONGEST_PREFIX - len(suffix)] + suffix
    pod.metadata.annotations[facts.INDEX] = pod.metadata.labels[facts.INDEX] = str(index)
    for container in (*pod.spec.init_containers, *pod.spec.containers):
        if all(variable.name != _INDEX_VARIABLE for variable in container.env):
            source = container.env.add(name=_INDEX_VARIABLE).value_from
            source.field_ref.field_path = f"metadata.labels['{facts.INDEX}']"
    return pod
