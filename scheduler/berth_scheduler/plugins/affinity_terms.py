"""Pods' affinity terms, parsed, and an index of those that the placed pods hold."""

import enum
from functools import lru_cache
from typing import NamedTuple

from berth import api
from berth.machinery import selectors
from berth.machinery.selectors import Selector
from berth_scheduler.framework import Clock, Index, NodeTable, Shape
from berth_scheduler.plugins.domains import Partition, Tally
from berth_scheduler.plugins.label_index import NO_PODS, PodSelector, Tag, TagIndex, tags_of

_KEPT_SHAPES = 4096
# How many unused terms are kept. Dropping one invalidates cached needs, as preemption often would.
_KEPT_IDLE = 256
# Labels are hashed to this many clocks, so a new term invalidates few unrelated pods' cached needs.
_CLOCKS = 8191


class TermKind(enum.IntEnum):
    ATTRACTS = enum.auto()
    REPELS = enum.auto()
    PREFERS = enum.auto()


class Term(NamedTuple):
    kind: TermKind
    # Of a preference: below 0 for anti-affinity.
    weight: int
    partition: Partition
    # It matches these pods, and pods with the same labels in the namespaces that the selector picks.
    pods: PodSelector
    namespace_selector: Selector | None = None

    def resolve(self, nodes: NodeTable) -> PodSelector:
        """The pods that it is about, given the namespaces that there are now."""
        if self.namespace_selector is None or self.pods.namespaces is None:
            return self.pods
        picked = {
            namespace.metadata.name
            for namespace in nodes.objects.list(api.Namespace)
            if selectors.matches(self.namespace_selector, namespace.metadata.labels)
        }
        return self.pods._replace(namespaces=self.pods.namespaces | picked)

    def concerns(self, pod: Shape, nodes: NodeTable) -> bool:
        if self.pods.picks(pod):
            return True
        if self.namespace_selector is None or not selectors.matches(self.pods.labels, pod.labels):
            return False
        namespace = nodes.objects.get(api.Namespace, pod.namespace)
        return selectors.matches(self.namespace_selector, namespace.metadata.labels if namespace else {})


def terms_of(pod: Shape) -> tuple[Term, ...]:
    return _parse_all(pod) if pod.spec.HasField("affinity") else ()


@lru_cache(_KEPT_SHAPES)
def _parse_all(pod: Shape) -> tuple[Term, ...]:
    affinity, terms = pod.spec.affinity, []
    for rules, kind, sign in (
        (affinity.pod_affinity, TermKind.ATTRACTS, 1),
        (affinity.pod_anti_affinity, TermKind.REPELS, -1),
    ):
        for term in rules.required_during_scheduling_ignored_during_execution:
            terms.append(_parse(term, pod.namespace, kind, 0))
        for each in rules.preferred_during_scheduling_ignored_during_execution:
            terms.append(_parse(each.pod_affinity_term, pod.namespace, TermKind.PREFERS, sign * each.weight))
    return tuple(terms)


def _parse(term: api.PodAffinityTerm, own_namespace: str, kind: TermKind, weight: int) -> Term:
    """The API server has already merged `matchLabelKeys` and `mismatchLabelKeys` into the selector."""
    partition = Partition(term.topology_key)
    if not term.HasField("label_selector"):
        return Term(kind, weight, partition, NO_PODS)
    labels = selectors.from_message(term.label_selector)
    if not term.HasField("namespace_selector"):
        return Term(
            kind, weight, partition, PodSelector(frozenset(term.namespaces or [own_namespace]), labels)
        )
    if namespace_selector := selectors.from_message(term.namespace_selector):
        return Term(
            kind, weight, partition, PodSelector(frozenset(term.namespaces), labels), namespace_selector
        )
    return Term(kind, weight, partition, PodSelector(None, labels))


class HeldTerms(Index):
    """For each distinct term of the placed pods, where the pods that hold it are."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self._holders: dict[Term, Tally] = {}
        self._by_tag: TagIndex[Term] = TagIndex()
        # In the order in which they became unused.
        self._idle: dict[Term, None] = {}
        self._first_term = Clock()
        self._clocks: dict[int, Clock] = {}

    def concerning(self, pod: Shape) -> list[tuple[Term, Tally]]:
        """For `prepare`: the terms that are about this pod, with their holders, who may be none by now."""
        if not self._holders:
            self.nodes.depend_on(self._first_term)
            return []
        tags = tags_of(pod.namespace, pod.labels)
        for tag in tags:
            self.nodes.depend_on(self._clock(tag))
        terms = (term for term in self._by_tag.under(tags) if term.concerns(pod, self.nodes))
        return [(term, self._holders[term]) for term in terms]

    def count(self, row: int, pod: Shape, change: int) -> None:
        for term in terms_of(pod):
            holders = self._holders.get(term) or self._add(term)
            if not holders.rows:
                self._idle.pop(term, None)
            holders.add(row, change)
            if not holders.rows:
                self._retire(term)

    def _add(self, term: Term) -> Tally:
        reach = term.pods if term.namespace_selector is None else term.pods._replace(namespaces=None)
        tags = self._by_tag.rarest(reach)
        self._by_tag.add(term, tags)
        self._first_term.tick()
        for tag in tags:
            self._clock(tag).tick()
        return self._holders.setdefault(term, Tally())

    def _retire(self, term: Term) -> None:
        self._idle[term] = None
        if len(self._idle) > _KEPT_IDLE:
            oldest = next(iter(self._idle))
            del self._idle[oldest], self._holders[oldest]
            for tag in self._by_tag.remove(oldest):
                self._clock(tag).tick()

    def _clock(self, tag: Tag) -> Clock:
        slot = hash(tag) % _CLOCKS
        return self._clocks.get(slot) or self._clocks.setdefault(slot, Clock())
