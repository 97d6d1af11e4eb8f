"""Submits a trace's jobs to the simulator's store and scheduler, and ends each when its time is up.

It stands in for the Job controller and the agents, whose writes decide nothing here and would take most of
the time.
"""

import heapq
import math
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from berth import api
from berth.errors import BerthError, Forbidden, Invalid
from berth.machinery import objects
from berth_scheduler.core import Profile, actions
from berth_sim.replay import workload
from berth_sim.replay.trace import Job, Outcome
from berth_sim.scheduler import SchedulerHost
from berth_sim.store import Store
from berth_sim.whatif import dumps

# Once nothing runs and nothing is to come, the scheduler's retries get this long to start a job.
_IDLE_TIMEOUT_SECONDS = 86_400


@dataclass(eq=False)
class _Progress:
    """How far a job has come. The scheduler sees only its pods."""

    job: Job
    number: int
    first_pod: api.Pod | None = None
    # By UID, as they are stored now.
    pods: dict[str, api.Pod] = field(default_factory=dict)
    group: api.PodGroup | None = None
    bound: int = 0
    start: float | None = None
    end: float | None = None
    preempted: list[tuple[float, float]] = field(default_factory=list)
    refusal: str = ""

    @property
    def is_cut(self) -> bool:
        return bool(self.job.limit and self.job.run > self.job.limit)

    @property
    def length(self) -> float:
        return min(self.job.run, self.job.limit or math.inf)


class _Host(SchedulerHost):
    """A pod is bound and starts in one write."""

    def __init__(self, store: Store, profiles: Sequence[Profile]) -> None:
        super().__init__(store, profiles)
        self.started: list[api.Pod] = []

    def bind(self, action: actions.BindPod) -> None:
        pod = objects.copy(action.pod)
        pod.spec.node_name = action.node
        if action.annotations:
            pod.metadata.annotations.update(action.annotations)
        status = pod.status
        status.Clear()
        status.phase, status.start_time.seconds = "Running", int(self._store.now)
        self._store.put(pod)
        self.started.append(pod)


def replay(
    jobs: Sequence[Job],
    cluster: Store,
    profiles: Sequence[Profile],
    namespace_per_user: bool = False,
    on_progress: Callable[[str], None] = lambda _: None,
) -> list[Outcome]:
    """What becomes of each job, on a copy of the cluster. Raises Invalid if a plugin fails.

    The jobs are in the order of submission, and the first comes now. The first profile places them.
    """
    return _Replay(jobs, cluster.fork(), profiles, namespace_per_user).run(on_progress)


class _Replay:
    def __init__(
        self, jobs: Sequence[Job], store: Store, profiles: Sequence[Profile], namespace_per_user: bool
    ) -> None:
        self._store, self._host = store, _Host(store, profiles)
        self._scheduler = profiles[0].scheduler_name
        self._all = [_Progress(job, number) for number, job in enumerate(jobs, 1)]
        self._users, self._per_user = workload.label_names(job.user for job in jobs), namespace_per_user
        # The current time on the trace's clock. The store's clock is `_offset` ahead of it.
        self._now = jobs[0].submit if jobs else 0.0
        self._offset = store.now - self._now
        self._by_pod: dict[str, _Progress] = {}
        # When each run ends, its job's number, and how many times that job had been preempted.
        self._ends: list[tuple[float, int, int]] = []
        # By namespace, the jobs that a quota keeps out; and the namespaces whose use has fallen since.
        self._over_quota: defaultdict[str, list[_Progress]] = defaultdict(list)
        self._freed: dict[str, None] = {}
        self._finished = 0

    def run(self, on_progress: Callable[[str], None]) -> list[Outcome]:
        coming, ends, latest = deque(self._all), self._ends, self._now
        while True:
            self._store.now = self._now + self._offset
            while ends and ends[0][0] <= self._now:
                self._finish(*heapq.heappop(ends)[1:])
            self._retry_over_quota()
            while coming and coming[0].job.submit <= self._now:
                self._submit(coming.popleft())
            self._schedule()
            on_progress(f"{self._finished:,} of {len(self._all):,} jobs have finished")
            event = min(coming[0].job.submit if coming else math.inf, ends[0][0] if ends else math.inf)
            latest = latest if event == math.inf else event
            self._now = min(event, self._next_retry())
            if self._now > latest + _IDLE_TIMEOUT_SECONDS:
                return [*map(self._outcome, self._all)]

    def _next_retry(self) -> float:
        """When the scheduler's next pause is over, rounded up to a millisecond."""
        due = max(self._host.core.next_due() - self._offset, self._now)
        return due if due == math.inf else (math.floor(due * 1000 + 0.01) + 1) / 1000

    def _schedule(self) -> None:
        host = self._host
        while True:
            host.run_due()
            if host.error:
                raise Invalid(f"the scheduler failed at second {self._now:.0f} of the trace: {host.error}")
            for pod in host.started:
                self._note_start(pod)
            host.started.clear()
            if not host.preempted:
                return
            victims, host.preempted = host.preempted, {}
            self._end_victims([*victims.values()])

    def _submit(self, each: _Progress) -> None:
        user = self._users[each.job.user]
        namespace = user if self._per_user else "default"
        dumps.provide_namespace(self._store, namespace)
        each.first_pod = workload.first_pod(
            each.job, f"replayed-{each.number}", namespace, user, self._scheduler
        )
        self._create(each)

    def _create(self, each: _Progress) -> bool:
        assert each.first_pod
        try:
            pods, each.group = workload.create(self._store, each.first_pod, each.job.pods)
        except BerthError as error:
            each.refusal = str(error)
            if isinstance(error, Forbidden):
                self._over_quota[each.first_pod.metadata.namespace].append(each)
            return False
        each.pods, each.refusal = {pod.metadata.uid: pod for pod in pods}, ""
        self._by_pod.update(dict.fromkeys(each.pods, each))
        return True

    def _retry_over_quota(self) -> None:
        """Retry the jobs that a quota refused, oldest first. After a refusal, skip jobs of the same size."""
        freed, self._freed = self._freed, {}
        for namespace in freed:
            refused: set[Hashable] = set()
            for each in self._over_quota.pop(namespace, ()):
                job = each.job
                size = job.pods, *job.requests.items(), job.priority_class, not job.limit, id(job.template)
                if size in refused:
                    self._over_quota[namespace].append(each)
                elif not self._create(each):
                    refused.add(size)

    def _note_start(self, pod: api.Pod) -> None:
        if each := self._by_pod.get(uid := pod.metadata.uid):
            each.pods[uid] = pod
            each.bound += 1
            if each.bound == each.job.pods:
                each.start = self._now
                heapq.heappush(self._ends, (self._now + each.length, each.number, len(each.preempted)))

    def _finish(self, number: int, preemptions: int) -> None:
        each = self._all[number - 1]
        if len(each.preempted) == preemptions:
            self._remove(each, *(("Failed", "DeadlineExceeded") if each.is_cut else ("Succeeded", "")))
            each.end, each.first_pod = self._now, None
            self._finished += 1

    def _end_victims(self, victims: Sequence[api.Pod]) -> None:
        """A job that loses a pod loses its work, and is submitted again. Other pods just go."""
        hit: dict[int, _Progress] = {}
        for victim in victims:
            meta = victim.metadata
            if each := self._by_pod.get(meta.uid):
                hit[each.number] = each
            elif stored := self._store.get(api.Pod, meta.namespace, meta.name):
                self._store.remove(stored)
                self._freed[meta.namespace] = None
        for _, each in sorted(hit.items()):
            if each.start is not None:
                each.preempted.append((each.start, self._now))
            group = each.group
            self._remove(each, "Failed", "Preempted")
            each.start = None
            if self._create(each) and group:
                # Put the original PodGroup back. A live cluster would not delete it, and it holds the gang's
                # place in the queue.
                each.group = group
                self._store.put(group)
        self._retry_over_quota()

    def _remove(self, each: _Progress, phase: str, reason: str) -> None:
        """Its pods end and are deleted, which a watcher sees as one change."""
        store = self._store
        for uid, pod in each.pods.items():
            del self._by_pod[uid]
            namespace = pod.metadata.namespace
            # A victim with no grace period has gone already.
            if stored := store.get(api.Pod, namespace, pod.metadata.name):
                ended = objects.copy(stored)
                ended.status.phase, ended.status.reason = phase, reason
                if reason == "Preempted":
                    objects.set_condition(ended, "DisruptionTarget", "True", store.now)
                store.remove(ended)
        if each.group:
            store.remove(each.group)
        self._freed[namespace] = None
        each.pods, each.group, each.bound = {}, None, 0

    def _outcome(self, each: _Progress) -> Outcome:
        if each.end is not None:
            return Outcome(each.job, each.start, each.end, each.preempted, each.is_cut)
        messages = filter(None, map(self._host.core.pending_message, each.pods))
        reason = each.refusal or next(messages, "the scheduler never placed it")
        return Outcome(each.job, preempted=each.preempted, reason=reason)
