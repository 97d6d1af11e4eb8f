"""What each plugin needs to know of a shape, worked out once and kept while it holds."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from berth_scheduler.core.columns import Clock
from berth_scheduler.core.nodes import NodeTable
from berth_scheduler.core.plugin import Filter, Placing, Plugin, Reads, RelativeScorer, Scorer, Unplaceable
from berth_scheduler.core.pods import Shape
from berth_scheduler.core.profile import Profile
from berth_scheduler.core.witness import Stopwatch

_KEPT = 1024
Filtering = tuple[Filter[Any], Hashable]
Scoring = tuple[Scorer[Any], Hashable, int]


class PluginError(Exception):
    """A plugin raised. The cause is what it raised."""

    def __init__(self, plugin: Plugin, error: BaseException) -> None:
        super().__init__(f"plugin {plugin.name} failed: {type(error).__name__}: {error}")


class Stage(NamedTuple):
    """The plugins that judge each node on its own from the same things. Equal stages give equal answers."""

    reads: Reads
    filters: tuple[Filtering, ...]
    scorers: tuple[Scoring, ...]


@dataclass(slots=True)
class Plan:
    """All that is to be asked about one shape."""

    dependencies: dict[Clock, int]
    # The needs that hold for the shape's whole family, None among them.
    shared: dict[Plugin, Hashable] = field(default_factory=dict)
    filters: list[Filtering] = field(default_factory=list)
    scorers: list[Scoring] = field(default_factory=list)
    # The filter that found that the pod can go nowhere, and why.
    refusal: tuple[Filter[Any], str] | None = None
    # The same filters and scorers again, by when they run: in stages, or last, on the nodes that are left.
    stages: list[Stage] = field(default_factory=list)
    last: list[Scoring] = field(default_factory=list)

    def holds(self) -> bool:
        return [changes.clock for changes in self.dependencies] == [*self.dependencies.values()]


class Plans:
    def __init__(self, nodes: NodeTable, profile: Profile, stopwatch: Stopwatch) -> None:
        self._stopwatch = stopwatch
        self._nodes = nodes
        self._profile = profile
        self._slot = lru_cache(_KEPT)(_empty_slot)
        self._family_slot = lru_cache(_KEPT)(_empty_slot)

    def of(self, pod: Shape) -> Plan:
        """Raises PluginError."""
        slot = self._slot(pod)
        if not slot or not slot[0].holds():
            kin = self._family_slot(pod.family)
            with self._nodes.noting_dependencies() as dependencies:
                plan = Plan(dependencies)
                if kin and kin[0].holds():
                    dependencies.update(kin[0].dependencies)
                    plan.shared = kin[0].shared.copy()
                slot[:] = kin[:] = [self._make(pod, plan)]
        return slot[0]

    def _ask(self, plugin: Placing[Any], point: str, pod: Shape, plan: Plan) -> Hashable:
        need: Hashable = self._stopwatch.call(plugin, point, plugin.prepare, pod, self._nodes)
        hash(need)
        if not plugin.sees_requests:
            plan.shared[plugin] = need
        return need

    def _make(self, pod: Shape, plan: Plan) -> Plan:
        plugin: Any
        shared = plan.shared
        try:
            for plugin in self._profile.filters:
                try:
                    need = shared[plugin] if plugin in shared else self._ask(plugin, "PreFilter", pod, plan)
                except Unplaceable as reason:
                    return Plan(plan.dependencies, refusal=(plugin, str(reason)))
                if need is not None:
                    plan.filters.append((plugin, need))
            for plugin, weight in self._profile.weights.items():
                need = shared[plugin] if plugin in shared else self._ask(plugin, "PreScore", pod, plan)
                if need is not None:
                    (plan.last if runs_last(plugin) else plan.scorers).append((plugin, need, weight))
        except Exception as error:
            raise PluginError(plugin, error) from error

        for reads in (Reads.NODE, Reads.USAGE, Reads.CLUSTER):
            filters = tuple([step for step in plan.filters if step[0].reads is reads])
            scorers = tuple([step for step in plan.scorers if step[0].reads is reads])
            # The first stage always stays, to rule out the rows that have no node.
            if filters or scorers or not plan.stages:
                plan.stages.append(Stage(reads, filters, scorers))
        plan.scorers += plan.last
        return plan


def runs_last(scorer: Scorer[Any]) -> bool:
    """Whether its scores depend on which nodes the pod fits."""
    return scorer.reads is Reads.CLUSTER or isinstance(scorer, RelativeScorer)


def _empty_slot(key: Hashable) -> list[Plan]:
    return []
