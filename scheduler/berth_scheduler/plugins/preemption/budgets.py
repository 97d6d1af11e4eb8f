"""Which evictions would break a PodDisruptionBudget, going by its stored status."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from berth import api
from berth.machinery import selectors
from berth_scheduler.framework import NodeTable, PodInfo, Shape

# Shapes whose budgets are remembered.
_KEPT = 8192

# A namespace and a name.
Key = tuple[str, str]


class _Allowance(NamedTuple):
    disruptions: int
    # Pods whose eviction the budget has counted already.
    counted: frozenset[str]


class Budgets:
    def __init__(self, nodes: NodeTable) -> None:
        self._objects = nodes.objects
        self._clock = -1
        self._selectors: dict[str, dict[str, selectors.Selector]] = {}
        self._allowances: dict[Key, _Allowance] = {}
        self.covering = lru_cache(_KEPT)(self._covering)

    def refresh(self) -> set[Key] | None:
        """Catch up. Returns the budgets whose allowance has changed, or None if any pod may be affected."""
        if self._clock == self._objects.changes.clock:
            return set()
        self._clock = self._objects.changes.clock
        selected, allowed = self._selectors, self._allowances
        self._selectors, self._allowances = {}, {}
        for budget in self._objects.everywhere(api.PodDisruptionBudget):
            # Here, unlike in an eviction through the API, an empty selector protects nothing.
            if selector := selectors.from_message(budget.spec.selector):
                meta, status = budget.metadata, budget.status
                self._selectors.setdefault(meta.namespace, {})[meta.name] = selector
                allowance = _Allowance(status.disruptions_allowed, frozenset(status.disrupted_pods))
                self._allowances[meta.namespace, meta.name] = allowance
        if selected != self._selectors:
            self.covering.cache_clear()
            return None
        return {key for key, allowance in self._allowances.items() if allowance != allowed[key]}

    def violation_thresholds(self, ranked: Sequence[PodInfo]) -> list[float]:
        """For each pod, most important first: the preemptor priority above which evicting it breaks a PDB.

        A budget's allowance is spent on its most important pods among those that the preemptor outranks.
        So with an allowance of n, a pod violates it once the one n places before it is outranked.
        """
        violation_thresholds = [math.inf] * len(ranked)
        spenders: dict[Key, list[int]] = {}
        for place, pod in enumerate(ranked if self._selectors else ()):
            for key in self.covering(pod.shape):
                disruptions, counted = self._allowances[key]
                if counted and pod.pod.metadata.name in counted:
                    continue
                priorities = spenders.setdefault(key, [])
                priorities.append(pod.shape.spec.priority)
                if len(priorities) > disruptions:
                    violation_thresholds[place] = min(
                        violation_thresholds[place], priorities[-1 - max(disruptions, 0)]
                    )
        return violation_thresholds

    def _covering(self, pod: Shape) -> tuple[Key, ...]:
        # kube-scheduler holds that no budget covers a pod without labels.
        nearby = self._selectors.get(pod.namespace, {}) if pod.labels else {}
        return tuple(
            (pod.namespace, name) for name, each in nearby.items() if selectors.matches(each, pod.labels)
        )
