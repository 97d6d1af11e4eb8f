"""Whether what was found out about a gang still holds, now that the cluster may have changed."""

import functools
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from berth import api
from berth.conventions import gangs, placement
from berth_scheduler.core.algorithm.runtime import Framework
from berth_scheduler.core.gangs.pod_groups import PodGroups, PodGroupState
from berth_scheduler.core.gangs.trial import GangTrial
from berth_scheduler.core.queue.entries import Failure, QueuedPod
from berth_scheduler.core.queue.scheduling_queue import Queue
from berth_scheduler.core.queue.unschedulable import Needs, least_free
from berth_scheduler.core.sharing.policy import Sharing
from berth_scheduler.core.sharing.reservation import HELD, Job
from berth_scheduler.core.state.cache import Cache
from berth_scheduler.framework import ALL, ClusterEvent, Index, NodeTable, Reads, Shape, Unplaceable
from berth_scheduler.framework.plugin import PluginError, ResourceFilter
from berth_scheduler.framework.steps import SLICE_SECONDS, Overrun, Steps, within
from berth_scheduler.plugins import queues
from berth_scheduler.plugins.pod_affinity import Rules
from berth_scheduler.plugins.pod_counts import PodCounts
from berth_scheduler.plugins.preemption import DefaultPreemption
from berth_scheduler.plugins.preemption.pod_table import PreemptionCache

T = TypeVar("T")

# Checking more pods than this could cost as much as a new trial.
_MOST_CHECKED = 20

Amounts = tuple[tuple[str, int], ...]


class GangChanged(Exception):
    """One of a gang's pods, or its minimum, has changed during its trial."""


class GangSnapshot:
    """A gang as it was when its trial began."""

    def __init__(self, group: PodGroupState, pod_groups: PodGroups, queue: Queue, cache: Cache) -> None:
        self.group = group
        self._pod_groups, self._queue, self._cache = pod_groups, queue, cache
        self._infos = [(entry, entry.info) for entry in group.waiting]

    def guard(self, steps: Steps[T], holding: Container[QueuedPod] = ()) -> Steps[T]:
        """Do the steps a slice at a time, or raise GangChanged. `holding` are the pods that they place."""
        while self.is_current(holding):
            if done := within(steps, SLICE_SECONDS, self._cache.nodes.timer):
                return done[0]
            yield
        raise GangChanged

    def is_current(self, holding: Container[QueuedPod] = ()) -> bool:
        entries, placed, group = self._queue.entries, self._cache.placed, self.group
        for entry, info in self._infos:
            if entries.get(entry.uid) is not entry or entry.info is not info or entry.held:
                return False
            if (placed(entry.uid) is not None) != (entry in holding):
                return False
        if not all((each := placed(uid)) and not each[1].shape.terminating for uid in group.bound):
            return False
        try:
            return self._pod_groups.minimum_of(self._infos[0][1].shape) == group.minimum
        except (Unplaceable, PluginError):
            return False

    def is_waiting(self, entry: QueuedPod) -> bool:
        return self._queue.entries.get(entry.uid) is entry and not self._cache.placed(entry.uid)


def still_makes_room(rehearsal: GangTrial, cache: Cache) -> bool:
    """Whether evicting the rehearsal's victims would leave enough of each resource on each of its nodes."""
    nodes = cache.nodes
    wanted: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for entry, node in rehearsal.nodes.items():
        wanted[node].update(entry.info.shape.requests)
    victims = {uid for each in rehearsal.victims.values() for uid in each}
    for node, amounts in wanted.items():
        if (row := nodes.row_of(node)) is None:
            return False
        info = nodes.infos[row]
        freed = [pod.shape.requests for uid, pod in info.pods.items() if uid in victims]
        for name, amount in amounts.items():
            staying = info.requested.get(name, 0) - sum(each.get(name, 0) for each in freed)
            if amount and name in info.allocatable and staying + amount > info.allocatable[name]:
                return False
    return True


def lacking_resources(group: PodGroupState, spec: api.PodGroupSpec, cache: Cache) -> str:
    """Which of `minResources` the nodes together lack, with what the gang holds or may preempt."""
    nodes, own = cache.nodes, group.waiting[0].info.shape.spec
    counted = [placed[1].shape for placed in map(cache.placed, group.bound) if placed]
    if (
        spec.min_resources
        and own.preemption_policy != "Never"
        and nodes.index(PreemptionCache).has_lower(own.priority)
    ):
        every = (pod.shape for info in nodes.infos for pod in info.pods.values())
        counted += [shape for shape in every if shape.spec.priority < own.priority]
    return ", ".join(
        name
        for name, amount in sorted(placement.amounts(spec.min_resources).items())
        if nodes.resource(name).free[nodes.present].sum(dtype=float)
        + sum(each.requests.get(name, 0) for each in counted)
        < amount
    )


class FailedTrial(NamedTuple):
    """How a gang's last trial failed."""

    left_over: list[QueuedPod]
    node_clock: int
    message: str
    events: ClusterEvent

    def holds(self, group: PodGroupState, frameworks: Mapping[str, Framework]) -> bool:
        """Whether too many of its pods fit no node, wherever the others go. Then it needs no trial."""
        waiting, spare = {*group.waiting}, len(group.waiting) - group.lacking
        fits_nowhere = functools.cache(
            lambda shape: _fits_no_node(frameworks[shape.spec.scheduler_name], shape, waiting)
        )
        for entry in self.left_over[:_MOST_CHECKED]:
            framework = frameworks[entry.info.shape.spec.scheduler_name]
            if framework.nodes.node_changes.clock != self.node_clock:
                # The nodes have changed, so the node counts in the cached message may be wrong.
                return False
            spare -= entry in waiting and fits_nowhere(entry.info.shape)
            if spare < 0:
                return True
        return False


class Shortage(NamedTuple):
    """A gang that failed, and the least room that it needs. Invalid once any of its pods changes."""

    minimum: int
    job: Job
    # What each of its pods takes from a node.
    least: Amounts
    # The highest priority of those that may preempt.
    priority: int | None
    node_clock: int
    # What its pods are requeued with.
    failure: Failure
    events: ClusterEvent
    needs: Needs

    @classmethod
    def of(
        cls,
        group: PodGroupState,
        job: Job,
        frameworks: Mapping[str, Framework],
        failure: Failure,
        events: ClusterEvent,
        needs: Needs,
    ) -> "Shortage | None":
        """None if counting free room can't tell, as when a user's plugin may make some."""
        asked: list[dict[str, int]] = []
        priorities = []
        for shape in {entry.info.shape: None for entry in group.waiting}:
            framework = frameworks[shape.spec.scheduler_name]
            post_filters = framework.profile.post_filters
            if len(asked) == _MOST_CHECKED or any(
                type(each) is not DefaultPreemption for each in post_filters
            ):
                return None
            if queues.may_preempt(shape, framework.nodes):
                return None
            if post_filters and shape.spec.preemption_policy != "Never":
                priorities.append(shape.spec.priority)
            try:
                free = least_free(framework.plan(shape), framework.nodes)
            except (PluginError, Overrun):
                return None
            asked.append({name: min(amount, shape.requests.get(name, 0)) for name, amount in free.items()})
        least = {name: amount for name in asked[0] if (amount := min(each.get(name, 0) for each in asked))}
        priority, clock = max(priorities, default=None), framework.nodes.node_changes.clock
        return cls(group.minimum, job, (*least.items(),), priority, clock, failure, events, needs)

    def holds(self, nodes: NodeTable, sharing: Sharing) -> bool:
        """Whether the room that it may take holds too few of its pods, and there is nobody to preempt."""
        if not self.least or nodes.node_changes.clock != self.node_clock:
            return False
        if self.priority is not None and nodes.index(PreemptionCache).has_lower(self.priority):
            return False
        job = self.job
        if nodes.index(_Slots).total(self.least, nodes.usage_changes.clock) < len(job.entries):
            return True
        # If it is now the reservation that keeps the gang out, retry unless its message already says that.
        return HELD in self.failure.message and sharing.keeps_out(job, dict(self.least))


class _Slots(Index):
    """How many pods of a size the free room holds. The gangs that one event wakes share the count."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.total = functools.lru_cache(64)(self._total)

    def _total(self, size: Amounts, _clock: int) -> int:
        slots = self.nodes.present * gangs.MAX_MEMBERS
        for name, amount in size:
            slots = np.minimum(slots, self.nodes.resource(name).free // amount)
        return int(slots.sum())


def _fits_no_node(framework: Framework, pod: Shape, gang: Iterable[QueuedPod]) -> bool:
    nodes, possible = framework.nodes, framework.nodes.present.copy()
    try:
        for plugin, need, reason, rows in framework.rejections(pod):
            if plugin.reads is Reads.NODE:
                possible &= ~rows
            elif isinstance(plugin, ResourceFilter):
                possible &= ~rows | plugin.evicting_may_help(need, reason, nodes, ALL)
            elif isinstance(need, Rules) and need.required and not need.required.includes_itself:
                wanted = need.required.pods
                if not nodes.index(PodCounts).tally(wanted).rows:
                    return not any(wanted.picks(each.info.shape) for each in gang)
    except (PluginError, Overrun):
        return False
    return not possible.any()
