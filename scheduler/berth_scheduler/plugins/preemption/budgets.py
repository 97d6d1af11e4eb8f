"""Which evictions would break a PodDisruptionBudget, going by its stored status."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from berth import api
from berth.machinery import selectors
from berth_scheduler.framework import Clock, NodeTable, PodInfo, Shape
from berth_scheduler.plugins.label_index import PodSelector, TagIndex, tags_of

# A namespace and a name.
Key = tuple[str, str]


class _Allowance(NamedTuple):
    disruptions: int
    # Pods whose eviction the budget has counted already.
    counted: frozenset[str]


class Changed(NamedTuple):
    # The namespaces where a selector has changed, and the budgets whose allowance has.
    namespaces: set[str]
    allowances: set[Key]


class Budgets:
    """Follows the budgets one by one, so that a change to one costs nothing for the others."""

    def __init__(self, nodes: NodeTable) -> None:
        # Ticks when the pods that some budget covers may be others.
        self.selectors = Clock()
        self._selectors: dict[Key, selectors.Selector] = {}
        self._by_tag: dict[str, TagIndex[Key]] = {}
        self._allowances: dict[Key, _Allowance] = {}
        # By namespace, for the shapes that have been asked about.
        self._covering: dict[str, WeakKeyDictionary[Shape, tuple[Key, ...]]] = {}
        # The changes that are not taken in yet, with None for a deletion.
        self._unseen: dict[Key, api.PodDisruptionBudget | None] = {}
        for budget in nodes.objects.everywhere(api.PodDisruptionBudget):
            self._note(budget, gone=False)
        nodes.objects.followers[api.PodDisruptionBudget].append(self._note)

    def refresh(self) -> Changed:
        changed = Changed(set(), set())
        while self._unseen:
            key, budget = self._unseen.popitem()
            # Here, unlike in an eviction through the API, an empty selector protects nothing.
            selector = selectors.from_message(budget.spec.selector) if budget else ()
            if selector != self._selectors.get(key, ()):
                self._refile(key, selector)
                changed.namespaces.add(key[0])
            before = self._allowances.pop(key, None)
            if budget and selector:
                status = budget.status
                self._allowances[key] = _Allowance(
                    status.disruptions_allowed, frozenset(status.disrupted_pods)
                )
                if self._allowances[key] != before:
                    changed.allowances.add(key)
        return changed

    def covering(self, pod: Shape) -> tuple[Key, ...]:
        # kube-scheduler holds that no budget covers a pod without labels.
        if not pod.labels or pod.namespace not in self._by_tag:
            return ()
        known = self._covering[pod.namespace]
        if (found := known.get(pod)) is None:
            nearby = self._by_tag[pod.namespace].under(tags_of(pod.namespace, pod.labels))
            found = known[pod] = tuple(
                key for key in nearby if selectors.matches(self._selectors[key], pod.labels)
            )
        return found

    def spent_by(self, pod: PodInfo) -> list[Key]:
        """The budgets that evicting the pod counts against."""
        keys = self.covering(pod.shape)
        return [key for key in keys if pod.pod.metadata.name not in self._allowances[key].counted]

    def overspent(self, evictions: Mapping[Key, int]) -> int:
        """How many of these evictions their budgets don't allow."""
        allowances = self._allowances
        return sum(max(count - max(allowances[key].disruptions, 0), 0) for key, count in evictions.items())

    def most_allowed(self, key: Key) -> int:
        """No more of its pods than this can go without breaking the budget."""
        return max(self._allowances[key].disruptions, 0) + len(self._allowances[key].counted)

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

    def _note(self, budget: api.PodDisruptionBudget, gone: bool) -> None:
        key = budget.metadata.namespace, budget.metadata.name
        if gone and key not in self._selectors:
            self._unseen.pop(key, None)
        else:
            self._unseen[key] = None if gone else budget

    def _refile(self, key: Key, selector: selectors.Selector) -> None:
        namespace = key[0]
        self.selectors.tick()
        index = self._by_tag.setdefault(namespace, TagIndex())
        self._covering[namespace] = WeakKeyDictionary()
        if self._selectors.pop(key, None):
            index.remove(key)
        if selector:
            self._selectors[key] = selector
            index.add(key, index.rarest(PodSelector(None, selector)))
        elif not index:
            del self._by_tag[namespace], self._covering[namespace]
