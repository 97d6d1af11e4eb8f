"""PreFilter and PreScore: each plugin's `prepare` result (its need) for a shape, cached until stale."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, cast

from berth_scheduler.core.algorithm.stopwatch import Stopwatch
from berth_scheduler.framework import (
    Clock,
    Filter,
    NodeTable,
    Reads,
    RelativeScorer,
    Scorer,
    Shape,
    Unplaceable,
    unsupported,
)
from berth_scheduler.framework.plugin import Placing, PluginError
from berth_scheduler.framework.profile import Profile
from berth_scheduler.plugins import planned_moves, queues
from berth_scheduler.plugins.allocation import BalancedAllocation, LeastAllocated, MostAllocated
from berth_scheduler.plugins.host_ports import HostPorts
from berth_scheduler.plugins.node_affinity import NamedNodes, NodeAffinity, PreferredNodeAffinity
from berth_scheduler.plugins.resources_fit import ResourcesFit
from berth_scheduler.plugins.runtimes import Runtimes
from berth_scheduler.plugins.taints import PreferredTaints, Taints
from berth_scheduler.plugins.unschedulable import Unschedulable
from berth_scheduler.plugins.volumes import AttachLimits, DiskConflicts, SoleUse, VolumeBinding, VolumeZone

# Plans to cache. Fair sharing rotates through namespaces, so thousands of shapes can be in use at once.
_KEPT = 4096
_KEPT_TWINS, _KEPT_STAGES = 64, 1024
_UNPREPARED = object()
# Plugins whose `prepare` reads only the pod's spec. Those in _BY_VOLUMES do so if the pod has no volumes.
_BY_SPEC = frozenset(
    [
        *(NamedNodes, NodeAffinity, PreferredNodeAffinity, Unschedulable, Taints, PreferredTaints, Runtimes),
        *(HostPorts, ResourcesFit, LeastAllocated, MostAllocated, BalancedAllocation),
    ]
)
_BY_VOLUMES = frozenset([AttachLimits, DiskConflicts, SoleUse, VolumeBinding, VolumeZone])
_BY_AMOUNTS = frozenset([ResourcesFit, LeastAllocated, MostAllocated, BalancedAllocation])
Filtering = tuple[Filter[Any], Hashable]
Scoring = tuple[Scorer[Any], Hashable, int]


@dataclass(slots=True, eq=False)
class Stage:
    """The filters and scorers that have the same `reads`. Equal stages are one object, with one column."""

    reads: Reads
    filters: tuple[Filtering, ...]
    scorers: tuple[Scoring, ...]
    # Set only on a USAGE stage: the plan's NODE stage. One cached column holds the sum of both.
    base: "Stage | None" = None
    # If it says True, the stage rules out no node and can be skipped.
    passes_all: Callable[[], bool] | None = None

    def reads_only_amounts(self) -> bool:
        """Whether the answer for a node depends only on its allocatable and requested amounts."""
        return all(type(step[0]) in _BY_AMOUNTS for step in (*self.filters, *self.scorers))


_NO_STAGE = Stage(Reads.NODE, (), ())


@dataclass(frozen=True, eq=False)
class _Steps:
    filters: list[Filtering]
    scorers: list[Scoring]
    # Whether none of them has been prepared yet.
    are_unprepared: bool = False


@dataclass(slots=True)
class Plan:
    """The filters and scorers to run for one shape, each with its need."""

    dependencies: dict[Clock, int]
    # For shapes that differ only in resources: the plugins to run, with the needs that can be reused.
    family_steps: _Steps
    # The subset of `dependencies` that the filters have.
    filter_dependencies: dict[Clock, int]
    filters: list[Filtering] = field(default_factory=list)
    scorers: list[Scoring] = field(default_factory=list)
    # The filter that found that the pod can go nowhere, and why.
    refusal: tuple[Filter[Any], str] | None = None
    # The same filters and scorers again, by when they run: when a node changes, when its pods do, in every
    # decision, or last, on the nodes that are left.
    by_node: Stage = _NO_STAGE
    by_usage: Stage = _NO_STAGE
    uncached: list[Stage] = field(default_factory=list)
    last: list[Scoring] = field(default_factory=list)
    # The scorers in `last` that don't give every node the same score. Valid while `node_changes.clock` equals
    # `deciding_at`.
    deciding: Sequence[Scoring] = ()
    deciding_at: int = -1

    @property
    def unsupported(self) -> str | None:
        """The refusal, if it is because Berth can't tell where the pod may go."""
        plugin, reason = self.refusal or (None, None)
        return reason if isinstance(plugin, unsupported.Unsupported) else None

    def holds(self) -> bool:
        for changes, reading in self.dependencies.items():  # noqa: SIM110 - thrice as quick as `all`
            if changes.clock != reading:
                return False
        return True


class Plans:
    def __init__(self, nodes: NodeTable, profile: Profile, stopwatch: Stopwatch) -> None:
        self._stopwatch = stopwatch
        self._nodes = nodes
        self._profile = profile
        self._all_steps = _unprepared(profile.filters, profile.weights)
        self._queued_steps = lru_cache(self._new_queued_steps)
        self._twin_steps = lru_cache(_KEPT_TWINS)(self._new_twin_steps)
        # Two caches, so that a stream of new pod sizes does not evict the few NODE stages.
        self._node_stage, self._usage_stage = lru_cache(_KEPT_STAGES)(Stage), lru_cache(_KEPT_STAGES)(Stage)
        self._slot = lru_cache(_KEPT)(_empty_slot)
        self._family_slot = lru_cache(_KEPT)(_empty_slot)

    def of(self, pod: Shape) -> Plan:
        """Raises PluginError."""
        slot = self._slot(pod)
        if slot and slot[0].holds():
            return slot[0]
        if pod._twin:
            with self._nodes.noting_dependencies() as dependencies:
                steps = self._twin_steps(pod._twin, self._steps_for(pod))
                slot[:] = [self._make(pod, Plan(dependencies, steps, {}))]
        else:
            family = self._family_slot(pod.family)
            with self._nodes.noting_dependencies() as dependencies:
                known = family[0] if family and family[0].holds() else Plan({}, self._steps_for(pod), {})
                dependencies.update(known.filter_dependencies)
                slot[:] = family[:] = [self._make(pod, Plan(dependencies, known.family_steps, {}))]
                dependencies.update(known.dependencies)
            if (made := slot[0]).last == known.last:
                made.deciding, made.deciding_at = known.deciding, known.deciding_at
        return slot[0]

    def _steps_for(self, pod: Shape) -> _Steps:
        """The profile's plugins. Those of queues are added here, so that no profile can lack them."""
        profile = self._profile
        filters = queues.filters_for(pod, self._nodes, profile.filters)
        if filters is profile.filters:
            return self._all_steps
        return self._queued_steps(tuple(filters), queues.ledger_of(self._nodes).tree.has_choices)

    def _new_twin_steps(self, pod: Shape, steps: _Steps) -> _Steps:
        """The steps, with the needs that follow from this pod's spec alone."""

        def known(point: str, unprepared: list[Any]) -> list[Any]:
            by_spec = _BY_SPEC if pod.spec.volumes else _BY_SPEC | _BY_VOLUMES
            prepared = (
                (plugin, self._prepare(plugin, point, pod) if type(plugin) in by_spec else need, *weight)
                for plugin, need, *weight in unprepared
            )
            return [step for step in prepared if step[1] is not None]

        try:
            return _Steps(known("PreFilter", steps.filters), known("PreScore", steps.scorers))
        except Exception:
            # Ignore the error here: it is raised again, and reported, when the pod's own plan is made.
            return _Steps(steps.filters, steps.scorers)

    def _new_queued_steps(self, filters: Sequence[Filter[Any]], has_choices: bool) -> _Steps:
        weights = {**self._profile.weights}
        if has_choices:
            weights[queues.FLAVOR_ORDER] = _dominant_weight(self._profile)
        return _unprepared(filters, weights)

    def _prepare(self, plugin: Placing[Any], point: str, pod: Shape) -> Hashable:
        need: Hashable = self._stopwatch.call(plugin, point, plugin.prepare, pod, self._nodes)
        hash(need)
        return need

    def _make(self, pod: Shape, plan: Plan) -> Plan:
        plugin: Any
        stages: dict[Reads, tuple[list[Filtering], list[Scoring]]] = {
            Reads.NODE: ([], []),
            Reads.USAGE: ([], []),
            Reads.CLUSTER: ([], []),
        }
        quota = None
        try:
            for plugin, need in plan.family_steps.filters:
                try:
                    need = self._prepare(plugin, "PreFilter", pod) if need is _UNPREPARED else need
                except Unplaceable as reason:
                    return Plan(
                        plan.dependencies,
                        plan.family_steps,
                        {**plan.dependencies},
                        refusal=(plugin, str(reason)),
                    )
                if need is not None:
                    plan.filters.append((plugin, need))
                    if plugin is queues.QUOTA:
                        check = plugin.quick_check(cast(Any, need), self._nodes)
                        quota = Stage(plugin.reads, ((plugin, need),), (), passes_all=check)
                    else:
                        stages[plugin.reads][0].append((plugin, need))
            plan.filter_dependencies = {**plan.dependencies}
            for plugin, need, weight in plan.family_steps.scorers:
                need = self._prepare(plugin, "PreScore", pod) if need is _UNPREPARED else need
                if need is not None and runs_last(plugin):
                    plan.last.append((plugin, need, weight))
                elif need is not None:
                    plan.scorers.append((plugin, need, weight))
                    stages[plugin.reads][1].append((plugin, need, weight))
        except Exception as error:
            raise PluginError(plugin, error) from error

        by_node, by_usage, by_cluster = stages.values()
        plan.by_node = self._node_stage(Reads.NODE, (*by_node[0],), (*by_node[1],))
        plan.by_usage = self._usage_stage(Reads.USAGE, (*by_usage[0],), (*by_usage[1],), plan.by_node)
        if any(by_cluster):
            plan.uncached.append(Stage(Reads.CLUSTER, (*by_cluster[0],), (*by_cluster[1],)))
        if quota:
            plan.uncached.append(quota)
        plan.scorers += plan.last
        if plan.family_steps.are_unprepared:
            filters, scorers = plan.family_steps.filters, plan.family_steps.scorers
            plan.family_steps = _Steps(_for_family(filters, plan.filters), _for_family(scorers, plan.scorers))
        return plan


def _unprepared(filters: Sequence[Filter[Any]], weights: Mapping[Scorer[Any], int]) -> _Steps:
    return _Steps(
        [(plugin, _UNPREPARED) for plugin in (unsupported.ALWAYS, *filters)],
        [(plugin, _UNPREPARED, weight) for plugin, weight in weights.items()],
        are_unprepared=True,
    )


def _dominant_weight(profile: Profile) -> int:
    """A weight at which one point outweighs all other scorers together, except PlannedMoves."""
    weights = [
        weight for each, weight in profile.weights.items() if not isinstance(each, planned_moves.PlannedMoves)
    ]
    return 100 * (sum(weights) + sum(each.weight for each in profile.extenders)) + 1


def _for_family(all_steps: list[Any], prepared: list[Any]) -> list[Any]:
    """In order: the plugins to prepare again for each size, and those whose need holds for all sizes."""
    needed = {step[0]: step for step in prepared}
    steps = (step if step[0].sees_requests else needed.get(step[0]) for step in all_steps)
    return [step for step in steps if step]


@lru_cache(256)
def runs_last(scorer: Scorer[Any]) -> bool:
    """Whether its scores depend on which nodes the pod fits."""
    return scorer.reads is Reads.CLUSTER or isinstance(scorer, RelativeScorer)


def _empty_slot(key: Hashable) -> list[Plan]:
    return []
