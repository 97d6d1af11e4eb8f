"""When waiting jobs are likely to start, found by simulating the queue on a copy of the cache."""

from __future__ import annotations

import contextlib
import heapq
import itertools
import math
from collections import Counter, deque
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from berth_scheduler.core.algorithm.runtime import NO_EXTENDERS, ExtenderResult, Framework
from berth_scheduler.core.cycle import SchedulingCycle
from berth_scheduler.core.queue.entries import QueuedPod
from berth_scheduler.core.sharing.reservation import Reservation
from berth_scheduler.core.sharing.run_times import can_finish
from berth_scheduler.core.state.cache import Cache
from berth_scheduler.core.why import jobs
from berth_scheduler.core.why.jobs import JobPods
from berth_scheduler.core.why.turns import MOST_JOBS, Plans, Turn
from berth_scheduler.framework import PodInfo, Shape
from berth_scheduler.framework.plugin import PluginError
from berth_scheduler.framework.steps import Overrun, Steps, batches
from berth_scheduler.plugins import queues

_MOST_ATTEMPTS = 10_000
# The cost of a smaller operation, as a fraction of an attempt.
_SMALL_STEP = 0.05


def starts(
    scheduler: SchedulingCycle, everything: Sequence[JobPods], line: Mapping[JobPods, Turn], plans: Plans
) -> Steps[dict[JobPods, float]]:
    """When each job's next pod starts, for those where that can be told."""
    ends: list[tuple[float, str]] = []
    for job in everything:
        for batch in batches([*job.running.items()]):
            yield
            for uid, pod in batch:
                if (end := jobs.expected_end(scheduler, pod)) < math.inf:
                    heapq.heappush(ends, (end, uid))
    if not ends:
        return {}
    simulation = _Simulation(scheduler, (yield from scheduler.cache.copy()), ends, plans)
    for job, turn in itertools.islice(line.items(), MOST_JOBS):
        yield
        with contextlib.suppress(PluginError, Overrun):
            simulation.join(job, turn)
    yield from simulation.run()
    return simulation.starts


@dataclass(eq=False)
class _Waiter:
    job: JobPods
    turn: Turn
    pods: deque[QueuedPod]
    # How many of them must start together.
    together: int


@dataclass(eq=False)
class _Hold:
    waiter: _Waiter
    until: float
    rows: list[int] = field(default_factory=list)
    # The row and shape of each pod that ends by then, by UID.
    leaving: dict[str, tuple[int, Shape]] = field(default_factory=dict)


class _Simulation:
    def __init__(
        self, scheduler: SchedulingCycle, cache: Cache, ends: list[tuple[float, str]], plans: Plans
    ) -> None:
        self.starts: dict[JobPods, float] = {}
        self._scheduler, self._sharing, self._cache, self._nodes = (
            scheduler,
            scheduler.sharing,
            cache,
            cache.nodes,
        )
        self._frameworks = {
            name: Framework(cache.nodes, each.profile, seed=0) for name, each in scheduler.frameworks.items()
        }
        self._now: float = scheduler.sharing.now
        self._rules = next(iter(scheduler.frameworks.values())).profile.queueing
        # A heap of the pods' ends, with their UIDs.
        self._ends, self._plans = ends, plans
        # If the first job of a lane can't start, neither can the rest.
        self._lanes: dict[Hashable, deque[_Waiter]] = {}
        self._hold: _Hold | None = None
        self._attempts = 0.0
        self._capacity = Counter[str]()
        for info in cache.nodes.infos:
            self._capacity.update(info.allocatable)
        # By namespace: how much its share has grown since the simulation began.
        self._growth: dict[str, float] = {}

    def join(self, job: JobPods, turn: Turn) -> None:
        shape, pods = turn.first.info.shape, deque(turn.entries)
        if turn.together > len(pods):
            return
        plan = self._frameworks[shape.spec.scheduler_name].plan(shape)
        alike = shape.namespace, turn.first.rank, self._sharing.limit(shape), turn.together, *plan.filters
        strict = self._sharing.strict.line_of(shape)
        if strict or not plan.refusal:
            self._lanes.setdefault(strict or alike, deque()).append(_Waiter(job, turn, pods, turn.together))

    def run(self) -> Steps[None]:
        while self._lanes and self._attempts < _MOST_ATTEMPTS:
            yield from self._round()
            if not self._ends:
                return
            self._now = self._ends[0][0]
            while self._ends and self._ends[0][0] <= self._now:
                self._count(self._release(heapq.heappop(self._ends)[1]), -1)
                yield

    def _round(self) -> Steps[None]:
        """Start all that can start now."""
        serials, hold, due = itertools.count(), None, []
        for key, lane in self._lanes.items():
            due.append((self._sort_key(lane[0]), next(serials), key))
            yield
        heapq.heapify(due)
        while due and self._attempts < _MOST_ATTEMPTS:
            place, _, key = heapq.heappop(due)
            waiter = (lane := self._lanes[key])[0]
            # A job's sort key can only have grown since it was pushed. If it has, push the job again.
            if place == self._sort_key(waiter):
                if not (yield from self._start(waiter, hold)):
                    hold = hold or (yield from self._hold_room(waiter))
                    continue
                if not waiter.pods:
                    lane.popleft()
            if lane:
                heapq.heappush(due, (self._sort_key(lane[0]), next(serials), key))
            else:
                del self._lanes[key]

    def _sort_key(self, waiter: _Waiter) -> tuple[object, ...]:
        """Like `Sharing.place_in_line`, with the shares as they are in the simulation."""
        self._attempts += _SMALL_STEP
        rank, (of_queue, own), place, age = waiter.turn.place
        shape = waiter.turn.first.info.shape
        keeps_its_place = self._hold and self._hold.waiter is waiter and waiter.together > 1
        if place == -math.inf or keeps_its_place:
            return rank, (), -math.inf, place, age
        if queue := queues.queue_of(shape, self._nodes)[1]:
            of_queue = queues.share(queue, self._nodes)
        if self._rules.fair_share:
            own += self._growth.get(shape.namespace, 0)
        return rank, of_queue, own, place, age

    def _start(self, waiter: _Waiter, hold: _Hold | None) -> Steps[bool]:
        shape = waiter.pods[0].info.shape
        if hold and self._now + self._sharing.limit(shape) <= hold.until < math.inf:
            hold = None
        rows = yield from self._assume(waiter, hold)
        if not rows:
            return False
        self.starts.setdefault(waiter.job, self._now)
        for _ in rows:
            entry = waiter.pods.popleft()
            self._cache.drop_nomination(entry.uid)
            self._count(entry.info, 1)
            if can_finish(entry.info.shape) and (seconds := self._sharing.predicted(entry.info.shape)):
                heapq.heappush(self._ends, (self._now + max(seconds, 1), entry.uid))
        waiter.together = 1
        if self._hold and self._hold.waiter is waiter:
            self._hold = None
        return True

    def _assume(self, waiter: _Waiter, hold: _Hold | None = None) -> Steps[list[int]]:
        """Place the pods that must start together, or none of them. Returns their rows."""
        rows: list[int] = []
        limits = self._quota_filters(hold, waiter.pods[0].info.shape) if hold else NO_EXTENDERS
        for entry in itertools.islice(waiter.pods, waiter.together):
            yield
            self._attempts += 1
            shape = entry.info.shape
            try:
                totals = self._frameworks[shape.spec.scheduler_name].totals(shape, entry.uid, limits).copy()
                totals[hold.rows if hold else []] = -np.inf
                if not len(totals) or not totals[row := int(totals.argmax())] > -np.inf:
                    break
                node = self._nodes.infos[row].name
                self._cache.place(entry.uid, self._scheduler.as_placed(entry.info, node, self._nodes), node)
            except (PluginError, Overrun):
                break
            rows.append(row)
        if len(rows) == waiter.together:
            return rows
        yield from self._unassume(waiter, len(rows))
        return []

    def _quota_filters(self, hold: _Hold, pod: Shape) -> ExtenderResult:
        """The filters that keep a pod from the quota that is held."""
        if hold.until == math.inf or not queues.is_governed(pod, self._nodes):
            return NO_EXTENDERS
        added = zip(hold.rows, (entry.info.shape for entry in hold.waiter.pods), strict=False)
        leaving = [each for uid, each in hold.leaving.items() if self._cache.placed(uid)]
        self._attempts += _SMALL_STEP * len(leaving)
        return ExtenderResult(queues.holding(added, leaving, self._nodes)(pod))

    def _unassume(self, waiter: _Waiter, count: int) -> Steps[None]:
        for entry in itertools.islice(waiter.pods, count):
            self._release(entry.uid)
            yield

    def _hold_room(self, waiter: _Waiter) -> Steps[_Hold | None]:
        """Find when and where the job would start if nothing else did. None if it gets no room held."""
        if self._hold and self._hold.waiter is waiter and self._now < self._hold.until:
            return self._hold
        plan = None if self._rules.backfill == "Always" else self._plans.of(waiter.turn)
        if not isinstance(plan, Reservation):
            return None
        hold, ended, gone = _Hold(waiter, math.inf), [], {}
        while self._ends and not hold.rows and self._attempts < _MOST_ATTEMPTS:
            until = self._ends[0][0]
            while self._ends and self._ends[0][0] <= until:
                ended.append(heapq.heappop(self._ends))
                if placed := self._cache.placed(uid := ended[-1][1]):
                    gone[uid] = placed
                    self._release(uid)
                yield
            if rows := (yield from self._assume(waiter)):
                hold.until, hold.rows = until, rows
                yield from self._unassume(waiter, len(rows))
        for end, uid in ended:
            heapq.heappush(self._ends, (end, uid))
            if uid in gone:
                node, pod = gone[uid]
                self._cache.place(uid, pod, node)
                hold.leaving[uid] = self._nodes.row_of(node) or 0, pod.shape
            yield
        # If it waits for pods whose end is unknown, hold its planned nodes for ever: jobs that need them get
        # no estimate either.
        hold.rows = hold.rows or [row for row in map(self._nodes.row_of, plan.nodes) if row is not None]
        self._hold = hold
        return hold

    def _release(self, uid: str) -> PodInfo | None:
        self._attempts += _SMALL_STEP
        placed = self._cache.placed(uid)
        self._cache.release(uid)
        return placed[1] if placed else None

    def _count(self, pod: PodInfo | None, sign: int) -> None:
        if pod:
            capacity, namespace = self._capacity, pod.shape.namespace
            shares = [
                amount / capacity[name] for name, amount in pod.shape.requests.items() if capacity[name]
            ]
            self._growth[namespace] = self._growth.get(namespace, 0) + sign * max(shares, default=0)
