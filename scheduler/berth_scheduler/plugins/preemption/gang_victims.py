"""Selects victims on a node that has gangs' pods, with the pods on other nodes that must go too.

As in `victims.try_evicting`, all lower pods are taken off the node and put back while there is room. But a
gang's pods come back together or the whole gang goes, and other choices are tried after the first.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from berth_scheduler.framework import Attempt, PodInfo, Reads, Remedy
from berth_scheduler.plugins.preemption.budgets import Budgets, Key
from berth_scheduler.plugins.preemption.gangs import GangKey, Losses, Placed, RunningGang
from berth_scheduler.plugins.preemption.victims import NO_VICTIMS, OFFSET, importance

BREAKS_GANG = "Preemption would break a gang that must keep running"
# How often the filters are run for one node, besides twice for each of its pods.
_FILTER_RUNS = 200
# How many ways are tried to choose those of a gang's pods on one node that stay.
_SUBSETS = 10


class GangCost(NamedTuple):
    """Sorts the best victims first. Pods that are leaving in any case add nothing."""

    over_budget: float = 0
    top_priority: float = -math.inf
    work: float = 0
    priority_sum: float = 0


class Choice(NamedTuple):
    """A cost and the victims, or else why evicting doesn't help. Neither, if it only costs too much."""

    cost: GangCost | None = None
    victims: Mapping[str, Placed] = {}
    reasons: Sequence[str] = ()


class _Disruption(NamedTuple):
    cost: GangCost
    # The evictions that count against each budget.
    spent: Mapping[Key, int]


class _Step(NamedTuple):
    """One thing to decide: whether a pod stays, or whether enough of a gang's pods do."""

    # The groups of pods of which one must fit back on the node.
    keeps: Sequence[Mapping[str, PodInfo]]
    # What it costs if none does. None if that is not allowed.
    disruption: _Disruption | None
    gang: GangKey | None
    # The pod's UID, or "" if the step is about its gang.
    uid: str = ""


class _State(NamedTuple):
    # How many more steps may pass over the first group that fits.
    detours: float
    disruption: _Disruption = _Disruption(GangCost(), {})
    back: frozenset[str] = frozenset()
    whole: frozenset[GangKey | None] = frozenset()


class Evictor:
    """Tries nodes for one preemptor. Make a new one once the table has changed."""

    def __init__(self, attempt: Attempt, budgets: Budgets) -> None:
        self.losses = Losses(attempt.nodes)
        self._attempt, self._nodes, self._budgets = attempt, attempt.nodes, budgets
        self._priority = attempt.pod.shape.spec.priority
        self._own = self.losses.index.key_of(attempt.pod.shape)
        self._gang_disruptions: dict[GangKey, _Disruption | None] = {}
        self._runs_left = 0

    def remedy(self, row: int, floor: GangCost | None = None) -> Remedy | None:
        pods = sorted((pod for _, pod in self.choose(row, floor).victims.values()), key=importance)
        return Remedy(self._nodes.infos[row].name, [each.pod for each in pods]) if pods else None

    def choose(self, row: int, floor: GangCost | None = None, limit: GangCost | None = None) -> Choice:
        """The cheapest victims that cost `limit` at most. The search ends at any that cost `floor`."""
        pods = self._nodes.infos[row].pods
        ranked = sorted(pods, key=lambda uid: importance(pods[uid]))
        lower = {uid: pods[uid] for uid in ranked if pods[uid].shape.spec.priority < self._priority}
        if not lower or not self._nodes.present[row]:
            return Choice(reasons=[NO_VICTIMS])
        steps, best = self._steps(lower), Choice(reasons=[] if limit else [BREAKS_GANG])
        self._runs_left = 2 * len(lower) + _FILTER_RUNS
        with self._nodes.trial(row, without=lower):
            if reasons := self._attempt.objections(row):
                return Choice(reasons=reasons)
            needed: set[frozenset[GangKey | None]] = set()
            # Depth first, with each step's pods on the node for as long as its generator is paused.
            stack: list[Generator[_State, None, None]] = [(_State(each) for each in (0, 1, math.inf))]
            try:
                while stack and self._runs_left > 0 and not (floor and best.cost and best.cost <= floor):
                    if (state := next(stack[-1], None)) is None:
                        stack.pop()
                        continue
                    cost = state.disruption.cost
                    if (cost >= best.cost if best.cost else limit and cost > limit) or state.whole in needed:
                        continue
                    if len(stack) <= len(steps):
                        stack.append(self._take(row, steps[len(stack) - 1], state))
                        continue
                    here = {uid: Placed(row, pod) for uid, pod in lower.items() if uid not in state.back}
                    victims = self.losses.with_gangs(here)
                    if self._fits_without_others(row, victims):
                        best = Choice(cost, victims)
                    else:
                        needed.add(state.whole)
            finally:
                for each in reversed(stack):
                    each.close()
        return Choice(reasons=[NO_VICTIMS]) if best.cost and not best.victims else best

    def _take(self, row: int, step: _Step, state: _State) -> Generator[_State, None, None]:
        """The states that the step can lead to."""
        if step.uid in state.back or step.gang in state.whole:
            yield state
            return
        has_fitted, detour = False, state._replace(detours=state.detours - 1)
        for group in step.keeps:
            self._runs_left -= 1
            with self._nodes.trial(row, adding=group):
                if self._attempt.objections(row):
                    continue
            # Evicting what could stay comes first, since the early steps have the most at stake.
            if state.detours and step.disruption and not has_fitted:
                yield self._without(step, step.disruption, detour)
            with self._nodes.trial(row, adding=group):
                yield (detour if has_fitted else state)._replace(back=state.back.union(group))
            if not state.detours:
                return
            has_fitted = True
        if step.disruption and not has_fitted:
            yield self._without(step, step.disruption, state)

    def _without(self, step: _Step, disruption: _Disruption, state: _State) -> _State:
        (before, spent), (more, added) = state.disruption, disruption
        if added:
            spent = {**spent, **{key: spent.get(key, 0) + count for key, count in added.items()}}
        cost = GangCost(
            self._budgets.overspent(spent) if added else before.over_budget,
            max(before.top_priority, more.top_priority),
            before.work + more.work,
            before.priority_sum + more.priority_sum,
        )
        whole = state.whole if step.uid else state.whole | {step.gang}
        return _State(state.detours, _Disruption(cost, spent), state.back, whole)

    def _steps(self, lower: Mapping[str, PodInfo]) -> list[_Step]:
        """Those with the most at stake first, and a gang's before those of its pods."""
        singles: dict[str, _Step] = {}
        disruptions = {uid: self._disruption_of([pod]) for uid, pod in lower.items()}
        gangs: dict[GangKey, tuple[RunningGang, dict[str, PodInfo]]] = {}
        for uid in sorted(lower, key=lambda uid: disruptions[uid].cost, reverse=True):
            pod = lower[uid]
            gang = self.losses.gang_of(pod.shape)
            singles[uid] = _Step([{uid: pod}], disruptions[uid], gang.key if gang else None, uid)
            if gang and (gang.surplus < 0 or uid not in self.losses.chosen):
                gangs.setdefault(gang.key, (gang, {}))[1][uid] = pod
        together = [
            _Step(
                self._subsets(pods, len(pods) - max(gang.surplus, 0)), self._gang_disruption(gang), gang.key
            )
            for gang, pods in gangs.values()
            if len(pods) > gang.surplus
        ]
        thresholds = zip(lower, self._budgets.violation_thresholds([*lower.values()]), strict=True)
        guarded = {uid for uid, above in thresholds if above < self._priority}
        guarded_gangs = {singles[uid].gang for uid in guarded}

        def stake(step: _Step) -> tuple[float, ...]:
            if step.disruption is None:
                return (math.inf,)
            is_guarded = step.uid in guarded if step.uid else step.gang in guarded_gangs
            return (is_guarded or step.disruption.cost.over_budget > 0, *step.disruption.cost[1:])

        return sorted([*together, *singles.values()], key=stake, reverse=True)

    def _subsets(self, pods: Mapping[str, PodInfo], count: int) -> list[dict[str, PodInfo]]:
        """Some choices of this many: the costliest first, then the smallest, which fit if any do."""
        first, *others = itertools.islice(itertools.combinations(pods, count), _SUBSETS)
        smallest = sorted(pods, key=lambda uid: self.losses.size(pods[uid].shape))[:count]
        distinct = dict.fromkeys(map(frozenset, [first, smallest, *others]))
        return [{uid: pod for uid, pod in pods.items() if uid in subset} for subset in distinct]

    def _gang_disruption(self, gang: RunningGang) -> _Disruption | None:
        if gang.key not in self._gang_disruptions:
            pods = [pod for _, pod in gang.members.values()]
            may_go = gang.key != self._own and all(pod.shape.spec.priority < self._priority for pod in pods)
            self._gang_disruptions[gang.key] = self._disruption_of(pods) if may_go else None
        return self._gang_disruptions[gang.key]

    def _disruption_of(self, pods: Collection[PodInfo]) -> _Disruption:
        lost = [pod for pod in pods if not self.losses.is_leaving(pod)]
        priorities = [pod.shape.spec.priority for pod in lost]
        spent = Counter(key for pod in lost for key in self._budgets.spent_by(pod))
        cost = GangCost(
            self._budgets.overspent(spent),
            max(priorities, default=-math.inf),
            self.losses.work(lost),
            sum(priorities) + (OFFSET + 1) * len(lost),
        )
        return _Disruption(cost, spent)

    def _fits_without_others(self, row: int, victims: Mapping[str, Placed]) -> bool:
        """The preemptor may need a pod on another node, as for affinity within a zone."""
        if all(plugin.reads is not Reads.CLUSTER for plugin, _ in self._attempt.filters):
            return True
        others = {uid: other for uid, (other, _) in victims.items() if other != row}
        with ExitStack() as gone:
            for uid, other in others.items():
                gone.enter_context(self._nodes.trial(other, without=[uid]))
            return not others or not self._attempt.objections(row)
