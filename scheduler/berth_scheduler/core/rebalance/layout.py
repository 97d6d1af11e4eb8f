"""The cluster as moves change it, and where the scheduler would let each pod go."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from berth import api
from berth.machinery import objects
from berth_scheduler.core.algorithm.runtime import Framework
from berth_scheduler.core.cycle import SchedulingCycle
from berth_scheduler.core.rebalance.movable import Movable
from berth_scheduler.framework import Mask, PodInfo, Reads, Scores, Shape
from berth_scheduler.framework.profile import Profile
from berth_scheduler.plugins.node_affinity import NodeAffinity
from berth_scheduler.plugins.pod_affinity import PodAffinity
from berth_scheduler.plugins.spread import Spread

_RESOURCES = ("cpu", "memory")
_RULES = Profile("", (NodeAffinity(), Spread(), PodAffinity()), {})
_RULE_OF_PLUGIN = {
    "NodeAffinity": "node affinity",
    "PodTopologySpread": "spread",
    "InterPodAffinity": "pod affinity",
}
# Scorers that are no preference of the pod's: they measure load, or something temporary.
_NO_PREFERENCE = {
    *("PodTopologySpread", "ImageLocality", "MeasuredLoad", "PlannedMoves", "ImageLocalityPriority"),
    *("SelectorSpreadPriority", "ServiceSpreadingPriority", "EvenPodsSpreadPriority"),
}


class Move(NamedTuple):
    pod: PodInfo
    source: str
    destination: str
    reason: str
    # Whether its replacement can be ready before it goes.
    surges: bool
    # Whether other pods' places bear on where it may go.
    depends_on_pods: bool


class Options(NamedTuple):
    """By row, with the pod taken off its node."""

    allowed: Mask
    totals: Scores


class Layout:
    def __init__(self, scheduler: SchedulingCycle) -> None:
        self.nodes, self.movable = scheduler.cache.nodes, Movable(scheduler)
        self.moves: list[Move] = []
        self._scheduler, self._rules = scheduler, Framework(self.nodes, _RULES)
        self._strict = cache(_strict)
        self._moved: set[str] = set()
        # For each shape with spread constraints, the rows that have or had such a pod.
        self._spread: defaultdict[Shape, set[int]] = defaultdict(set)
        for row in self.nodes.by_name().tolist():
            for pod in self.nodes.infos[row].pods.values():
                if pod.shape.spec.topology_spread_constraints:
                    self._spread[pod.shape].add(row)

    def loads(self, change: Shape | None = None, sign: int = 1) -> Scores:
        """Each row's share of CPU or of memory, whichever is larger, once the pod has come or gone."""
        shares = []
        for name in _RESOURCES:
            columns, amount = self.nodes.resource(name), change.presumed_once_placed[name] if change else 0
            shares.append(
                (columns.divisor - columns.presumed_free + sign * amount) / columns.divisor * columns.offered
            )
        return np.maximum(*shares).round(9)

    def pods(self, row: int) -> list[PodInfo]:
        """Those that are staying, in order of name."""
        found = (each for each in self.nodes.infos[row].pods.values() if not each.shape.terminating)
        return sorted(found, key=lambda each: (each.shape.namespace, each.pod.metadata.name))

    def candidates(self, row: int) -> Iterator[PodInfo]:
        """One pod of each shape that may still move."""
        fresh = (each for each in self.pods(row) if each.pod.metadata.uid not in self._moved)
        return (
            each for each in {each.shape: each for each in fresh}.values() if not self.movable.why_not(each)
        )

    def has_moved(self, pod: PodInfo) -> bool:
        return pod.pod.metadata.uid in self._moved

    def broken_rule(self, pod: PodInfo, row: int) -> str:
        """The rule that the pod breaks on this node, if any. Preferred spread counts as required."""
        spec, uid = pod.shape.spec, pod.pod.metadata.uid
        if not (spec.node_selector or spec.topology_spread_constraints or spec.HasField("affinity")):
            return ""
        with self.nodes.trial(row, without=[uid]):
            found = self._rules.run_filters(self._strict(pod.shape), uid, row)
        # The queue's filters run in every profile, but no move can fix a quota, so they are ignored.
        return _RULE_OF_PLUGIN.get(found[0].plugin.name, "") if found else ""

    def options(self, pod: PodInfo, row: int, fixes_rule: bool = False) -> Options:
        """Where the pod may move. Unless `fixes_rule`, nodes where its preferences score lower are out."""
        shape, framework = pod.shape, self._framework(pod.shape)
        with self.nodes.trial(row, without=[pod.pod.metadata.uid]):
            totals = np.array(framework.totals(shape))
            allowed = totals > -np.inf
            if (strict := self._strict(shape)) is not shape:
                keeping = self._rules.totals(strict) > -np.inf
                if keeping[row] or (allowed & keeping).any() or (fixes_rule and allowed[row]):
                    allowed = allowed & keeping
            if not fixes_rule and totals[row] > -np.inf:
                preference = self._preference(framework, shape, np.flatnonzero(totals > -np.inf))
                allowed = allowed & (preference >= preference[row])
        if not self.movable.may_evict(pod):
            allowed = allowed & (framework.totals(shape) > -np.inf)
        allowed[row] = False
        return Options(allowed, totals)

    def best(self, allowed: Mask, first: Scores, totals: Scores) -> int | None:
        """The row with the lowest `first`, then the highest total, and then the first name."""
        rows = self.nodes.by_name()
        if not len(rows := rows[allowed[rows]]):
            return None
        rows = rows[first[rows] == first[rows].min()]
        return int(rows[totals[rows].argmax()])

    def move(self, pod: PodInfo, source: int, destination: int, reason: str) -> None:
        framework, uid = self._framework(pod.shape), pod.pod.metadata.uid
        surges = self.movable.may_surge(pod.shape) and framework.fits(pod.shape, "", destination)
        depends_on_pods = any(
            plugin.reads is Reads.CLUSTER for plugin, _ in framework.plan(pod.shape).filters
        )
        names = self.nodes.infos[source].name, self.nodes.infos[destination].name
        self._scheduler.cache.place(uid, self._scheduler.as_placed(pod, names[1], self.nodes), names[1])
        self._moved.add(uid)
        if pod.shape in self._spread:
            self._spread[pod.shape].add(destination)
        self.moves.append(Move(pod, *names, reason, surges, depends_on_pods))

    def keeps_spread(self, count: int) -> bool:
        """Whether the moves after the first `count` keep maxSkew. Thinning one domain can break it."""
        for shape in {move.pod.shape for move in self.moves[count:]} & self._spread.keys():
            closed = self._rules.totals(self._strict(shape)) == -np.inf
            for row in filter(closed.item, self._spread[shape]):
                pod = next(
                    (each for each in self.nodes.infos[row].pods.values() if each.shape is shape), None
                )
                if pod and self.broken_rule(pod, row) == "spread":
                    return False
        return True

    def take_back(self, count: int) -> None:
        """Undo all but the first `count` moves."""
        while len(self.moves) > count:
            move = self.moves.pop()
            self._scheduler.cache.place(move.pod.pod.metadata.uid, move.pod, move.source)
            self._moved.remove(move.pod.pod.metadata.uid)

    def _framework(self, pod: Shape) -> Framework:
        return self._scheduler.frameworks[pod.spec.scheduler_name]

    def _preference(self, framework: Framework, pod: Shape, feasible: Mask) -> Scores:
        preference = np.zeros(len(self.nodes.infos))
        of_load = {scorer.name for scorer in framework.profile.weights if scorer.reads is Reads.USAGE}
        for name, scores in framework.scores(pod, feasible).items():
            if name not in of_load and name not in _NO_PREFERENCE:
                preference[feasible] += scores
        return preference


def _strict(pod: Shape) -> Shape:
    if all(each.when_unsatisfiable == "DoNotSchedule" for each in pod.spec.topology_spread_constraints):
        return pod
    spec: api.PodSpec = objects.copy(pod.spec)
    for each in spec.topology_spread_constraints:
        each.when_unsatisfiable = "DoNotSchedule"
    return dataclasses.replace(pod, spec=spec)
