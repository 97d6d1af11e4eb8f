"""The room that is held for one job, and the filter that keeps the jobs behind it out."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from berth_scheduler.core.algorithm.plans import Filtering
from berth_scheduler.core.queue.entries import QueuedPod
from berth_scheduler.core.sharing.ends import Ends, Floats
from berth_scheduler.framework import ClusterEvent, Filter, Mask, NodeTable, PodInfo, Rows, Shape
from berth_scheduler.plugins import queues
from berth_scheduler.plugins.gpu import devices

# Pods of other namespaces show this message, so it names neither the job nor a time. `berth why` does.
HELD = "node(s) were held for a job that is ahead in line"


class Job:
    """A pod, or the pods that a gang needs in order to start."""

    def __init__(self, entries: Sequence[QueuedPod], gang: Hashable = None) -> None:
        self.entries, self.gang = entries, gang
        self.first = min(entries, key=lambda entry: (entry.rank, entry.age))
        self.key = gang or self.first.uid

    @cached_property
    def kinds(self) -> list[Shape]:
        """A shape for each time limit among its pods."""
        shapes = {entry.info.shape for entry in self.entries}
        return [*{(each.spec.active_deadline_seconds, each.controller): each for each in shapes}.values()]

    @cached_property
    def parts(self) -> list[list[PodInfo]]:
        """Its pods, in groups that need the same room on the same nodes."""
        keys: dict[Shape, Hashable] = {}
        parts: dict[Hashable, list[PodInfo]] = {}
        for info in (entry.info for entry in self.entries):
            if (shape := info.shape) not in keys:
                where = *sorted(shape.spec.node_selector.items()), shape.spec.affinity.SerializeToString()
                keys[shape] = *shape.requests.items(), where
            parts.setdefault(keys[shape], []).append(info)
        return [*parts.values()]


@dataclass(eq=False)
class Reservation:
    """Times are seconds since 1970."""

    job: Job
    table: NodeTable
    # For each of the job's pods, in the order of its parts.
    rows: NDArray[np.intp]
    # When the room is expected. If `is_firm`, the running pods' deadlines guarantee it. Otherwise it is when
    # we stop waiting for those pods.
    until: float
    is_firm: bool
    # The job can't start before this time, unless a pod ends ahead of its deadline. So a pod that will end by
    # then may be backfilled anywhere.
    horizon: float
    # Pods below this priority are counted on to be preempted.
    below_priority: float
    # Whether more than one pod has to end.
    is_big: bool
    # Whether the job has rules besides resources, such as affinity, so that any new pod on its nodes might
    # block it.
    is_exclusive: bool
    # By resource and row: how much of what is free now may not be taken for longer than the horizon.
    kept: dict[str, Floats] = field(default_factory=dict)
    _leaving: Mask = False
    _quota: Callable[[Shape], Sequence[Filtering]] | None = None

    @cached_property
    def nodes(self) -> list[str]:
        return sorted({self.table.infos[row].name for row in self.rows.tolist()})

    @cached_property
    def is_reserved(self) -> Mask:
        return np.bincount(self.rows, minlength=len(self.table.infos)) > 0

    def recount(self, ends: Ends) -> None:
        """Call it with `ends` up to date, whenever a pod has left."""
        size, rows, at = len(self.table.infos), ends.rows, 0
        self._leaving, self._quota = ends.times(self.below_priority).firm <= self.horizon, None
        held: dict[str, Floats] = {}
        for part in self.job.parts:
            pods, at = np.bincount(self.rows[at : at + len(part)], minlength=size), at + len(part)
            for name, amount in requests_of(part[0].shape).items():
                held[name] = held.get(name, 0.0) + pods * float(amount)
        self.kept = {
            name: np.maximum(amounts - np.bincount(rows, ends.requests(name) * self._leaving, size), 0)
            for name, amounts in held.items()
        }

    def filters(self, pod: Shape, ends: Ends) -> list[Filtering]:
        """For a pod that may outlast the horizon."""
        found: list[Filtering] = [(HELD_ROOM, Ask(self, tuple(requests_of(pod).items())))]
        if all(queues.is_governed(each, self.table) for each in (pod, self.job.first.info.shape)):
            self._quota = self._quota or self._hold_quota(ends)
            found += self._quota(pod)
        return found

    def spare(self, resource: str) -> Floats:
        """By row: what a pod that outlasts the horizon may take."""
        free = self.table.resource(resource).free.astype(float) - self.kept.get(resource, 0.0)
        return np.where(self.is_reserved, 0, free) if self.is_exclusive else free

    def _hold_quota(self, ends: Ends) -> Callable[[Shape], Sequence[Filtering]]:
        shapes, infos = (info.shape for part in self.job.parts for info in part), self.table.infos
        leaving = [
            (row, infos[row].pods[uid].shape)
            for row in {*self.rows.tolist()}
            for uid, slot in ends.slots_on(row).items()
            if slot < len(self._leaving) and self._leaving[slot] and uid in infos[row].pods
        ]
        return queues.holding([*zip(self.rows.tolist(), shapes, strict=True)], leaving, self.table)


def requests_of(pod: Shape) -> Mapping[str, int]:
    """A fraction of a GPU keeps a whole one from others."""
    return pod.requests | {devices.RESOURCE: 1} if devices.FRACTION in pod.annotations else pod.requests


class Ask(NamedTuple):
    reservation: Reservation
    requests: tuple[tuple[str, int], ...]


class HeldRoom(Filter[Ask]):
    """It is in no profile: the core adds it to the attempts that it concerns."""

    name = "Reservation"
    wakes_on = ClusterEvent.POD_LEFT | ClusterEvent.NODE_ALLOCATABLE

    def prepare(self, pod: Shape, nodes: NodeTable) -> None:
        return None

    def filter(self, need: Ask, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        held = need.reservation
        is_reserved, kept = held.is_reserved, held.kept
        if nodes is not held.table or len(nodes.infos) != len(is_reserved):
            is_reserved, kept = _moved(held, nodes)
        is_short: Mask = held.is_exclusive
        for name, amount in need.requests:
            if amount and name in kept:
                is_short = is_short | (nodes.resource(name).free[rows] - kept[name][rows] < amount)
        return {HELD: is_reserved[rows] & is_short}

    def evicting_may_help(self, need: Ask, reason: str, nodes: NodeTable, rows: Rows) -> Mask:
        return False


HELD_ROOM = HeldRoom()


def _moved(held: Reservation, nodes: NodeTable) -> tuple[Mask, dict[str, Floats]]:
    """Its columns for a table with other rows, such as the copy in which a gang is rehearsed."""
    source = np.full(len(nodes.infos), -1)
    for row in {*held.rows.tolist()}:
        if (other := nodes.row_of(held.table.infos[row].name)) is not None:
            source[other] = row
    return source >= 0, {name: amounts[source] for name, amounts in held.kept.items()}
