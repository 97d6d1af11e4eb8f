"""Whether what was found out about a gang still holds, now that the cluster may have changed."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple, TypeVar

from berth_scheduler.core.algorithm.runtime import Framework
from berth_scheduler.core.gangs.pod_groups import PodGroups, PodGroupState
from berth_scheduler.core.gangs.trial import GangTrial
from berth_scheduler.core.queue.entries import QueuedPod
from berth_scheduler.core.queue.scheduling_queue import Queue
from berth_scheduler.core.state.cache import Cache
from berth_scheduler.framework import ALL, ClusterEvent, Reads, Shape, Unplaceable
from berth_scheduler.framework.plugin import PluginError, ResourceFilter
from berth_scheduler.framework.steps import SLICE_SECONDS, Overrun, Steps, within
from berth_scheduler.plugins.pod_affinity import Rules
from berth_scheduler.plugins.pod_counts import PodCounts

T = TypeVar("T")

# Asking about more pods than this could cost as much as the trial.
_MOST_ASKED = 20


class GangChanged(Exception):
    """One of a gang's pods, or its minimum, has changed during its trial."""


class Roster:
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


class Hopeless(NamedTuple):
    """How a gang's last trial failed."""

    left_over: list[QueuedPod]
    node_clock: int
    message: str
    events: ClusterEvent

    def holds(self, group: PodGroupState, frameworks: Mapping[str, Framework]) -> bool:
        """Whether too many of its pods fit no node, wherever the others go. Then it needs no trial."""
        waiting, spare = {*group.waiting}, len(group.waiting) - group.lacking
        for entry in self.left_over[:_MOST_ASKED]:
            framework = frameworks[entry.info.shape.spec.scheduler_name]
            if framework.nodes.node_changes.clock != self.node_clock:
                # The message counts the nodes.
                return False
            spare -= entry in waiting and _fits_no_node(framework, entry.info.shape, waiting)
            if spare < 0:
                return True
        return False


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
