"""Which pods must go with a victim, so that no gang is left below its minimum, and what work is lost."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from propcache.api import cached_property

from berth import api
from berth_scheduler.framework import Grouping, Index, NodeTable, PodInfo, Shape, Unplaceable, calls
from berth_scheduler.framework.plugin import PluginError
from berth_scheduler.plugins.coscheduling import Coscheduling

# The grouping's label, a namespace and a name.
GangKey = tuple[str, str, str]


class Placed(NamedTuple):
    row: int
    info: PodInfo


class GangIndex(Index):
    """Where the pods that name each gang are, terminating ones too."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.places: dict[GangKey, dict[tuple[int, Shape], int]] = {}
        self._groupings: dict[GangKey, Grouping] = {}
        self._priorities: dict[int, int] = {}
        self._named_by = lru_cache(1024)(self._find_gang)

    def count(self, row: int, pod: Shape, change: int) -> None:
        if not (found := self._named_by(pod)):
            return
        key, self._groupings[found[0]] = found
        places, priority = self.places.setdefault(key, {}), pod.spec.priority
        if pods := places.pop((row, pod), 0) + change:
            places[row, pod] = pods
        elif not places:
            del self.places[key], self._groupings[key]
        if pods := self._priorities.pop(priority, 0) + change:
            self._priorities[priority] = pods

    def lowest_priority(self) -> float:
        return min(self._priorities, default=math.inf)

    def key_of(self, pod: Shape) -> GangKey | None:
        found = self._named_by(pod)
        return found[0] if found else None

    def minimum(self, key: GangKey) -> int:
        """0 if it can't be told, as when the PodGroup is deleted. Such pods are victims one by one."""
        if key not in self._groupings:
            return 0
        try:
            return calls.minimum(self._groupings[key], key[2], key[1], self.nodes)
        except (Unplaceable, PluginError):
            return 0

    def members(self, key: GangKey) -> dict[str, Placed]:
        """Those that are not terminating, by UID."""
        places = self.places.get(key, {})
        return {
            uid: Placed(row, pod)
            for row in sorted({row for row, shape in places if not shape.terminating})
            for uid, pod in self.nodes.infos[row].pods.items()
            if (row, pod.shape) in places and not pod.shape.terminating
        }

    def _find_gang(self, pod: Shape) -> tuple[GangKey, Grouping] | None:
        for plugin in self.nodes.groupings.get(pod.spec.scheduler_name, ()):
            if name := plugin.gang_name(pod.labels, pod.annotations, pod.spec):
                return (plugin.label, pod.namespace, name), plugin
        return None


def has_lower_gang(nodes: NodeTable, priority: int) -> bool:
    """False only if no gang has a placed pod of lower priority. A cluster without gangs needs no index."""
    plugins = (plugin for each in nodes.groupings.values() for plugin in each)
    if not nodes.objects.version(api.PodGroup) and all(type(each) is Coscheduling for each in plugins):
        return False
    return nodes.index(GangIndex).lowest_priority() < priority


class RunningGang(NamedTuple):
    key: GangKey
    # By UID. No terminating pod is among them.
    members: Mapping[str, Placed]
    # How many may go alone, besides those that are victims already. Negative if it is below its minimum.
    surplus: int


class Losses:
    """What evicting would cost, as the table is. Make a new one once that has changed, and in no `trial`.

    It remembers each gang as it was when it was first asked about.
    """

    def __init__(self, nodes: NodeTable) -> None:
        self.nodes, self.index, self.now = nodes, nodes.index(GangIndex), math.floor(nodes.now)
        self._gangs: dict[GangKey, RunningGang | None] = {}
        self._rates: dict[str, float] = {}
        self._sizes: dict[Shape, int] = {}

    @cached_property
    def chosen(self) -> dict[str, str]:
        """The nodes, by UID, of the victims of earlier preemptions that may not show as terminating yet."""
        return {uid: node for victims in self.nodes.victims.values() for uid, node in victims.items()}

    def gang_of(self, pod: Shape) -> RunningGang | None:
        """None for a pod that can always go alone."""
        key = None if pod.terminating else self.index.key_of(pod)
        if key is None:
            return None
        if key not in self._gangs:
            self._gangs[key] = None
            if (minimum := self.index.minimum(key)) > 1:
                members = self.index.members(key)
                staying = sum(uid not in self.chosen for uid in members)
                self._gangs[key] = RunningGang(key, members, staying - minimum)
        return self._gangs[key]

    def with_gangs(self, victims: Mapping[str, Placed]) -> dict[str, Placed]:
        """The victims, and all the pods of each gang that would be below its minimum without them."""
        found, taken = dict(victims), Counter[GangKey]()
        whole: dict[GangKey, RunningGang] = {}
        for uid, (_, pod) in victims.items():
            if gang := self.gang_of(pod.shape):
                taken[gang.key] += uid not in self.chosen
                if taken[gang.key] > gang.surplus:
                    whole[gang.key] = gang
        for gang in whole.values():
            found |= gang.members
        return found

    def is_leaving(self, pod: PodInfo) -> bool:
        """Whether it goes in any case, so that nothing is lost by counting it as a victim."""
        return pod.shape.terminating or pod.pod.metadata.uid in self.chosen

    def work(self, pods: Iterable[PodInfo]) -> int:
        """The sum of each one's `size` times the seconds that it has run, which count as one at least."""
        return sum(
            self.size(pod.shape) * max(self.now - (pod.started or self.now), 1)
            for pod in pods
            if not self.is_leaving(pod)
        )

    def size(self, pod: Shape) -> int:
        """Its dominant share of the cluster, as the millicores that are the same share of the CPUs."""
        if pod not in self._sizes:
            shares = (amount * self.rate(resource) for resource, amount in pod.requests.items())
            self._sizes[pod] = math.ceil(max(shares))
        return self._sizes[pod]

    def rate(self, resource: str) -> float:
        """What one unit of it adds to a `size`."""
        if resource not in self._rates:
            total = 0 if resource == "pods" else self._total(resource)
            self._rates[resource] = total and max(self._total("cpu"), 1000) / total
        return self._rates[resource]

    def _total(self, resource: str) -> float:
        columns = self.nodes.resource(resource)
        return float(columns.divisor @ columns.offered)
