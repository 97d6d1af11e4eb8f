"""The line of waiting jobs, and what keeps each from its turn. docs/sharing/usage.md has the reasons."""

from __future__ import annotations

import contextlib
import heapq
import itertools
import math
import re
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypedDict, TypeVar

from berth.machinery import objects
from berth_scheduler.core.cycle import SchedulingCycle
from berth_scheduler.core.gangs.pod_groups import Gang
from berth_scheduler.core.queue.entries import ERROR, UNSCHEDULABLE, Order, QueuedPod
from berth_scheduler.core.sharing.planner import Obstacle
from berth_scheduler.core.sharing.reservation import HELD, Job, Reservation
from berth_scheduler.core.sharing.strict import BEHIND
from berth_scheduler.core.why import jobs
from berth_scheduler.core.why.audience import Audience, stamp
from berth_scheduler.core.why.jobs import JobPods
from berth_scheduler.framework import Unplaceable
from berth_scheduler.framework.plugin import PluginError
from berth_scheduler.framework.steps import Overrun, Steps, batches
from berth_scheduler.plugins import queues

T = TypeVar("T")
Reason = Literal[
    "Reserved", "RoomHeld", "Behind", "OverQuota", "Preempting", "Unschedulable", "Gated", "Error", "Pending"
]

# For one question: how many jobs are compared, and for how many different ones room is sought.
MOST_JOBS, _MOST_PLANS = 2000, 200
_SORTED_AT_ONCE = 2000
_NAMED_NODES = 3
_HELD_QUOTA = f"{queues.OVER_QUOTA} beside"
_LACKS_ROOM = re.compile(r"Insufficient |Too many pods|minResources|free ports")
_NO_FIT = re.compile(
    r"(?:gang .*? Beside those that fit: )?0/\d+ nodes are available: (.*?)\.?(?: preemption: .*)?"
)
_QUOTA = re.compile(rf'{queues.OVER_QUOTA}(?: in ClusterQueue "[^"]*"|: .*)')


class Wait(TypedDict):
    reason: Reason
    message: str
    # The job that it is behind, or that room is held for, if the asker may see it.
    job: str | None
    # When the held room is expected to be complete.
    until: str | None
    # Where room is held, if it is for this job.
    nodes: list[str]


class Turn(NamedTuple):
    """A job's waiting pods."""

    # In the order in which they are placed.
    entries: Sequence[QueuedPod]
    gang: Gang | None
    # How many must start together: more than there are, for a gang that is not ready.
    together: int
    first: QueuedPod
    place: Order


def turn_of(scheduler: SchedulingCycle, entries: Sequence[QueuedPod]) -> Turn:
    """For one job's entries, by rank and age."""
    groups, first, together, gang = scheduler.gangs.pod_groups, entries[0], 1, None
    if found := groups.gang_of(first.info.shape):
        try:
            if group := groups.state_of(first.info.shape, counting=True):
                known = {*group.waiting}
                entries = [*group.waiting, *(each for each in entries if each not in known)]
                gang, together = found[0], group.lacking
                first = Job(entries[:together]).first
        except (Unplaceable, PluginError):
            gang, together = found[0], len(entries) + 1
    held = scheduler.sharing.reservation
    if held and gang and held.job.key == gang:
        first = held.job.first
    return Turn(entries, gang, together, first, scheduler.sharing.place_in_line(first))


def line_of(scheduler: SchedulingCycle, all_jobs: Iterable[JobPods]) -> Steps[dict[JobPods, Turn]]:
    """In order. A job whose waiting pods are all gated is not in it."""
    turns = []
    for job in all_jobs:
        yield
        if entries := [each for each in job.waiting if each.admitted]:
            entries = yield from in_order(entries, attrgetter("rank", "age"))
            turns.append((job, turn_of(scheduler, entries)))
    turns = yield from in_order(turns, lambda each: each[1].place)
    # The jobs of a strict line share out their places among themselves, by rank and age.
    places: dict[str, list[int]] = {}
    for at, (_, turn) in enumerate(turns if scheduler.sharing.strict.is_on else ()):
        yield
        if line := scheduler.sharing.strict.line_of(turn.first.info.shape):
            places.setdefault(line, []).append(at)
    for taken in places.values():
        members = yield from in_order(
            [turns[at] for at in taken], lambda each: (each[1].first.rank, each[1].first.age)
        )
        for at, member in zip(taken, members, strict=True):
            turns[at] = member
    return dict(turns)


def in_order(items: Sequence[T], key: Callable[[T], Any]) -> Steps[list[T]]:
    """`sorted`, in steps."""
    if len(items) <= _SORTED_AT_ONCE:
        return sorted(items, key=key)
    runs, found = [], list[T]()
    for batch in batches(items, _SORTED_AT_ONCE):
        runs.append(sorted(batch, key=key))
        yield
    merged = heapq.merge(*runs, key=key)
    while len(found) < len(items):
        found += itertools.islice(merged, _SORTED_AT_ONCE)
        yield
    return found


def review(scheduler: SchedulingCycle) -> Steps[None]:
    """For a scheduler that has only listed a cluster: hold room as its first attempts would have."""
    line = yield from line_of(scheduler, (yield from jobs.gather(scheduler)))
    sharing, plans = scheduler.sharing, Plans(scheduler)
    for turn in itertools.islice(line.values(), MOST_JOBS):
        yield
        plan = None if ahead_in_strict_line(scheduler, turn) else plans.of(turn)
        if isinstance(plan, Reservation) and plan.until:
            sharing.consider(Job(turn.entries[: turn.together], turn.gang))
        if sharing.reservation:
            return


class Plans:
    """Where room would be held for each job, if it were at the head. Like jobs share an answer."""

    def __init__(self, scheduler: SchedulingCycle) -> None:
        self._scheduler = scheduler
        self._known: dict[Hashable, Reservation | Obstacle] = {}
        self._asked: set[str] = set()

    def of(self, turn: Turn) -> Reservation | Obstacle | None:
        """The job's reservation, or why it would get none. None if unknown, or past the question's budget."""
        self._asked.add(turn.first.uid)
        if turn.together > len(turn.entries) or len(self._asked) > MOST_JOBS:
            return None
        shape, pods = turn.first.info.shape, turn.entries[: turn.together]
        with contextlib.suppress(PluginError, Overrun):
            plan = self._scheduler.frameworks[shape.spec.scheduler_name].plan(shape)
            if plan.refusal:
                return None
            key = turn.gang, turn.first.rank, *plan.filters
            if key not in self._known and len(self._known) < _MOST_PLANS:
                self._known[key] = self._scheduler.sharing.planner.plan(Job(pods, turn.gang))
            return self._known.get(key)
        return None


class Head(NamedTuple):
    """The job that room is held for."""

    reservation: Reservation
    name: jobs.JobName
    until: float
    # False if `until` is only when the scheduler will give up.
    is_expected: bool


def head_of(scheduler: SchedulingCycle) -> Steps[Head | None]:
    scheduler.sharing.improve()
    if not (held := scheduler.sharing.reservation):
        return None
    name, needs = jobs.name_of_job(scheduler, held.job.first.info), dict[int, Counter[str]]()
    for row, pod in zip(held.rows.tolist(), itertools.chain(*held.job.parts), strict=True):
        needs.setdefault(row, Counter()).update(pod.shape.requests)
    expected = 0.0
    for row, need in needs.items():
        yield
        info = held.table.infos[row]
        need.update(info.requested)
        need.subtract(info.allocatable)
        ends = [(jobs.expected_end(scheduler, pod), pod.shape) for pod in info.pods.values()]
        for end, shape in sorted(ends, key=lambda each: each[0]):
            if +need:
                expected = max(expected, end)
                need.subtract(shape.requests)
    # If the nodes have room already, it waits for something else, such as quota.
    until = max(min(expected or math.inf, held.until), scheduler.sharing.now)
    return Head(held, name, until, held.is_firm or until == expected)


class Waits:
    """Says why jobs wait, to one audience."""

    def __init__(self, scheduler: SchedulingCycle, head: Head | None, audience: Audience) -> None:
        self.plans = Plans(scheduler)
        self._scheduler, self._head, self._audience = scheduler, head, audience

    def as_last_tried(self, turn: Turn) -> Wait:
        # A scheduler that has only listed the cluster knows another's attempts from what that one stored.
        failure = turn.first.failure or objects.condition(turn.first.info.pod, "PodScheduled")
        if failure and failure.reason == ERROR:
            return wait("Error", failure.message)
        has_failed = failure and failure is not BEHIND and failure.reason == UNSCHEDULABLE
        return self.of(turn, failure.message if failure and has_failed else "") or wait(
            "Pending", "about to be tried"
        )

    def of(self, turn: Turn, failure: str) -> Wait | None:
        """`failure` is the scheduler's message, or empty if the job fits. None if nothing is in its way."""
        scheduler, head = self._scheduler, self._head
        if ahead := ahead_in_strict_line(scheduler, turn):
            name = jobs.name_of_job(scheduler, ahead.info)
            return self._because_of(
                name, "Behind", "behind {}, in a line that is strictly first in, first out"
            )
        if not failure:
            return None
        if any(each.nomination for each in turn.entries[: turn.together]):
            return wait("Preempting", "waits for preempted pods to leave")
        if head and head.reservation.job.key == (turn.gang or turn.first.uid):
            nodes = head.reservation.nodes
            more = f" and {len(nodes) - _NAMED_NODES:,} more" * (len(nodes) > _NAMED_NODES)
            text = f"room is held for it on {', '.join(nodes[:_NAMED_NODES])}{more} {self._until(head)}"
            quota = f"{queues.OVER_QUOTA}, and " * (queues.OVER_QUOTA in failure)
            return {**wait("Reserved", quota + text), "until": stamp(head.until), "nodes": nodes}
        if head and (HELD in failure or _HELD_QUOTA in failure):
            found = self._because_of(head.name, "RoomHeld", f"room is held for {{}} {self._until(head)}")
            return {**found, "until": stamp(head.until)}
        text = no_fit[1] if (no_fit := _NO_FIT.fullmatch(failure)) else failure.removesuffix(".")
        if quota_reason := _QUOTA.search(text):
            return wait("OverQuota", quota_reason[0])
        if _LACKS_ROOM.search(text):
            plan = self.plans.of(turn)
            if plan in (Obstacle.TOO_LARGE, Obstacle.ENDLESS, Obstacle.RULES):
                return wait("Unschedulable", f"no room is held for it: {plan}")
            if head and scheduler.sharing.is_behind(turn.first, turn.gang):
                return self._because_of(head.name, "Behind", "behind {}")
        return wait("Unschedulable", self._audience.redact(text, scheduler.cache.nodes))

    def _because_of(self, job: jobs.JobName, reason: Reason, text: str) -> Wait:
        name = f"{job.namespace}/{job.name}" if self._audience.sees(job.namespace) else None
        return {**wait(reason, text.format(name or "a job of another namespace")), "job": name}

    def _until(self, head: Head) -> str:
        is_today = head.until - self._scheduler.sharing.now < 12 * 3600
        when = time.strftime("%H:%M:%S UTC", time.gmtime(head.until)) if is_today else stamp(head.until)
        return f"until about {when}" + " at the latest" * (not head.is_expected)


def wait(reason: Reason, message: str) -> Wait:
    return Wait(reason=reason, message=message, job=None, until=None, nodes=[])


def ahead_in_strict_line(scheduler: SchedulingCycle, turn: Turn) -> QueuedPod | None:
    strict, own = scheduler.sharing.strict, turn.first
    first = strict.first(own.info.shape) if strict.is_on and not own.nomination else None
    if not first or (first.rank, first.age) >= (own.rank, own.age):
        return None
    gang = scheduler.gangs.pod_groups.gang_of(own.info.shape)
    return None if gang and gang[0] == scheduler.gangs.pod_groups.gang_with(first.uid) else first
