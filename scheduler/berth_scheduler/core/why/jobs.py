"""The scheduler's pods as their users count them: a gang, or else one controller's pods, is one job."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from berth.conventions.revisions import HASH_LABEL
from berth_scheduler.core.cycle import SchedulingCycle
from berth_scheduler.core.queue.entries import QueuedPod
from berth_scheduler.core.sharing.run_times import can_finish
from berth_scheduler.framework import PodInfo, Shape
from berth_scheduler.framework.steps import Steps, batches


class JobName(NamedTuple):
    namespace: str
    kind: str
    name: str


@dataclass(slots=True, eq=False)
class JobPods:
    name: JobName
    waiting: list[QueuedPod] = field(default_factory=list)
    # Those that hold room on a node, by UID.
    running: dict[str, PodInfo] = field(default_factory=dict)
    # Whether none of its pods ends by itself.
    is_service: bool = True

    @property
    def shape(self) -> Shape:
        """Of one of its pods."""
        return (self.waiting[0].info if self.waiting else next(iter(self.running.values()))).shape


def name_of_job(scheduler: SchedulingCycle, pod: PodInfo) -> JobName:
    shape = pod.shape
    return _shared_name(scheduler, shape) or JobName(shape.namespace, "Pod", pod.pod.metadata.name)


def _shared_name(scheduler: SchedulingCycle, shape: Shape) -> JobName | None:
    if gang := scheduler.gangs.pod_groups.gang_of(shape):
        return JobName(shape.namespace, "PodGroup", gang[0].name)
    if not (owner := shape.controller):
        return None
    if owner.kind == "ReplicaSet" and owner.name.endswith(suffix := f"-{shape.labels.get(HASH_LABEL)}"):
        return JobName(shape.namespace, "Deployment", owner.name.removesuffix(suffix))
    return JobName(shape.namespace, owner.kind, owner.name)


def start_of(scheduler: SchedulingCycle, pod: PodInfo) -> int:
    """Of a pod that holds room."""
    return pod.started or scheduler.sharing.now


def expected_end(scheduler: SchedulingCycle, pod: PodInfo) -> float:
    """Of a pod that holds room. Infinity if nothing tells."""
    sharing, shape = scheduler.sharing, pod.shape
    if shape.terminating:
        return max(pod.pod.metadata.deletion_timestamp.seconds, sharing.now + 1)
    start = start_of(scheduler, pod)
    end = sharing.deadlines.end(shape, start)
    if can_finish(shape) and (seconds := sharing.accounts.of(shape.namespace).run_times.predict(shape)):
        # A pod that has outrun its predicted time is expected to take twice that time.
        guesses = start + seconds, start + 2 * seconds
        end = min([end, *(guess for guess in guesses if guess > sharing.now)])
    return max(end, sharing.now + 1)


def gather(scheduler: SchedulingCycle) -> Steps[list[JobPods]]:
    """As of the first step."""
    entries = [*scheduler.queue.entries.values()]
    placed: dict[str, PodInfo] = {}
    for row in scheduler.cache.nodes.infos:
        placed.update(row.pods)
    jobs: dict[JobName, JobPods] = {}
    by_shape: dict[Shape, JobPods] = {}

    def job_of(pod: PodInfo) -> JobPods:
        shape, shared = pod.shape, _shared_name(scheduler, pod.shape)
        name = shared or JobName(shape.namespace, "Pod", pod.pod.metadata.name)
        job = jobs.get(name) or jobs.setdefault(name, JobPods(name))
        job.is_service &= not can_finish(shape)
        if shared:
            by_shape[shape] = job
        return job

    for uids in batches([*placed]):
        yield
        for uid in uids:
            pod = placed[uid]
            (by_shape.get(pod.shape) or job_of(pod)).running[uid] = pod
    for batch in batches(entries):
        yield
        for entry in batch:
            if entry.uid not in placed:
                (by_shape.get(entry.info.shape) or job_of(entry.info)).waiting.append(entry)
    return [*jobs.values()]
