"""Unschedulable pods: the events that each waits for, and the equivalence classes that would fail alike."""

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from berth_scheduler.core.algorithm.plans import Plan
from berth_scheduler.core.algorithm.runtime import Framework, NoFit
from berth_scheduler.core.queue.entries import Failure, Heap, QueuedPod, Rank
from berth_scheduler.core.queue.turns import Line
from berth_scheduler.framework import Clock, ClusterEvent, NodeTable, functions
from berth_scheduler.framework.hooks import NeedsOnlyPostFilter
from berth_scheduler.framework.plugin import ResourceFilter

Reading = tuple[Clock, int]


class Needs(NamedTuple):
    """What a pod that fitted nowhere is waiting for."""

    # Equal for the pods that would all fail alike. None if the pod is like no other.
    key: Hashable = None
    # The key is valid only while each of these clocks still has this value.
    readings: tuple[Reading, ...] = ()
    # What a node must have free, by resource. With None, freed room is not kept for the pod.
    requests: Mapping[str, int] | None = None


class EquivalenceClass:
    """One namespace's waiting pods with equal needs, by rank."""

    def __init__(self, namespace: str, key: Hashable) -> None:
        self.namespace, self.key = namespace, key
        # After a slow attempt: no event has it tried again before this time.
        self.paused_until = -math.inf
        self.members: Heap[Rank] = Heap()
        # How the last of them to be tried failed.
        self.failure: Failure | None = None
        # For the queue: what the class sleeps until, or else the line that holds its first pod, if any.
        self.wakes_on: ClusterEvent | None = None
        self.line: Line | None = None
        self._readings: dict[str, tuple[Reading, ...]] = {}
        self._readers: dict[Reading, dict[str, QueuedPod]] = {}

    @property
    def head(self) -> QueuedPod:
        first = self.members.first()
        assert first, "an empty class is dropped"
        return first

    def add(self, entry: QueuedPod, readings: tuple[Reading, ...]) -> None:
        self.members.push(entry.rank, entry)
        self._readings[entry.uid] = readings
        for reading in readings:
            self._readers.setdefault(reading, {})[entry.uid] = entry

    def discard(self, uid: str) -> None:
        self.members.discard(uid)
        for reading in self._readings.pop(uid):
            del self._readers[reading][uid]
            if not self._readers[reading]:
                del self._readers[reading]

    def outdated(self) -> list[QueuedPod]:
        """The pods whose needs may have changed since they joined, as when a new selector picks them."""
        stale = (readers for (clock, value), readers in self._readers.items() if clock.clock != value)
        return [*{uid: entry for readers in stale for uid, entry in readers.items()}.values()]


class RequestTable:
    """The classes' requests as columns, so that one NumPy pass finds those that a node has room for."""

    def __init__(self) -> None:
        # How many of the classes are woken.
        self.awake = 0
        self._slots: dict[EquivalenceClass, int] = {}
        self._classes: dict[int, EquivalenceClass] = {}
        self._spare: list[int] = []
        self._is_awake = np.zeros(0, bool)
        self._failed_at = np.zeros(0, np.int64)
        self._requests: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(len(self._is_awake)))

    @property
    def resources(self) -> Iterable[str]:
        return self._requests

    def note_failure(self, group: EquivalenceClass, requests: Mapping[str, int], clock: int) -> None:
        """The class is asleep from now on."""
        if group not in self._slots:
            if not self._spare:
                self._grow()
            slot = self._slots[group] = self._spare.pop()
            self._classes[slot] = group
            for name, amount in requests.items():
                self._requests[name][slot] = amount
        self._put_to_sleep(self._slots[group])
        self._failed_at[self._slots[group]] = clock

    def wake(self, groups: Iterable[EquivalenceClass]) -> None:
        if slots := [self._slots[group] for group in groups if group in self._slots]:
            self._is_awake[slots] = True
            self.awake = int(np.count_nonzero(self._is_awake))

    def discard(self, group: EquivalenceClass) -> None:
        if (slot := self._slots.pop(group, None)) is None:
            return
        del self._classes[slot]
        self._spare.append(slot)
        self._put_to_sleep(slot)
        for column in self._requests.values():
            column[slot] = 0

    def within(self, room: Mapping[str, float], failed_before: float = np.inf) -> Iterable[EquivalenceClass]:
        """The woken classes that ask for no more than this. `room` has each of the `resources`."""
        found = self._is_awake & (self._failed_at < failed_before)
        for name, column in self._requests.items():
            found &= column <= room[name]
        return (self._classes[int(slot)] for slot in found.nonzero()[0])

    def oldest_failure(self) -> int:
        """The earliest clock at which a class that is now awake failed."""
        return int(self._failed_at[self._is_awake].min())

    def _put_to_sleep(self, slot: int) -> None:
        self.awake -= bool(self._is_awake[slot])
        self._is_awake[slot] = False

    def _grow(self) -> None:
        size = len(self._is_awake)
        more = (0, max(8, size))
        self._spare += range(size, size + more[1])
        self._is_awake, self._failed_at = np.pad(self._is_awake, more), np.pad(self._failed_at, more)
        self._requests.update({name: np.pad(column, more) for name, column in self._requests.items()})


def events_for(entry: QueuedPod, framework: Framework, no_fit: NoFit) -> ClusterEvent:
    events = no_fit.wakes_on
    if entry.nomination:
        # Its victims may go, and its node may go or stop suiting it.
        events |= ~ClusterEvent.POD_ARRIVED
    if framework.profile.post_filters and ClusterEvent.POD_LEFT in events:
        # A later filter, which no node reached, may be the only thing that blocks preemption.
        filters = (plugin.wakes_on for plugin, _ in framework.plan(entry.info.shape).filters)
        for wakes_on in itertools.dropwhile(lambda each: ClusterEvent.POD_LEFT not in each, filters):
            events |= wakes_on
    return events


def least_free(plan: Plan, nodes: NodeTable) -> dict[str, int]:
    """What a node must have free. Resources that no node has are left out, since users can make up names."""
    return {
        name: amount
        for plugin, need in plan.filters
        if isinstance(plugin, ResourceFilter)
        for name, amount in plugin.least_free(need).items()
        if nodes.has_resource(name)
    }


def needs_of(entry: QueuedPod, framework: Framework, gang: Hashable) -> Needs:
    """A filter sees a pod only through its need, so labels that no filter reads are not in the key."""
    if entry.nomination:
        # Room is held for it already, and its nomination puts it in a class of its own.
        return Needs()
    shape, profile, nodes = entry.info.shape, framework.profile, framework.nodes
    plan = framework.plan(shape)
    requests = least_free(plan, nodes)
    # A need that depends on usage may change as preemption tries removing pods, so it can't be a key.
    is_unique = nodes.usage_changes in plan.filter_dependencies
    if is_unique or not all(isinstance(each, NeedsOnlyPostFilter) for each in profile.post_filters):
        return Needs(requests=requests)
    with nodes.noting_dependencies() as dependencies:
        filters = tuple([(plugin, functions.seen_by(plugin, need, nodes)) for plugin, need in plan.filters])
    spec = shape.spec
    key = profile.scheduler_name, spec.priority, spec.preemption_policy, gang, plan.refusal, filters
    return Needs(key, tuple((plan.filter_dependencies | dependencies).items()), requests)
