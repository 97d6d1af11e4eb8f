"""Pods' affinity terms, parsed, and an index of those that the placed pods hold."""

import enum
from collections import Counter, OrderedDict
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from berth import api
from berth.machinery import selectors
from berth.machinery.selectors import Selector
from berth_scheduler.framework import Clock, Index, NodeTable, Shape
from berth_scheduler.plugins.domains import Partition, Tally
from berth_scheduler.plugins.label_index import NO_PODS, PodSelector, Tag, TagIndex, tags_of

_KEPT_NAMESPACE_SELECTORS = 256
# The total size of the terms that one namespace may aim at other namespaces. It is capped because every pod's
# score may read them. A term's size is _TERM_SIZE, plus one for each requirement, value and namespace.
OUTREACH = 10_000
_TERM_SIZE = 20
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
    # The namespace of the pods that hold it.
    home: str = ""

    @property
    def reaches_out(self) -> bool:
        """Whether it may be about pods of other namespaces."""
        namespaces = self.pods.namespaces
        return namespaces is None or self.namespace_selector is not None or not namespaces <= {self.home}

    @property
    def size(self) -> int:
        requirements = (*self.pods.labels, *(self.namespace_selector or ()))
        return (
            _TERM_SIZE + len(self.pods.namespaces or ()) + sum(1 + len(each.values) for each in requirements)
        )

    def resolve(self, nodes: NodeTable) -> PodSelector:
        """The pods that it is about, given the namespaces that there are now."""
        if self.namespace_selector is None or self.pods.namespaces is None:
            return self.pods
        version = nodes.objects.version(api.Namespace)
        picked = nodes.index(_Namespaces).picked(self.namespace_selector, version)
        return self.pods._replace(namespaces=self.pods.namespaces | picked)

    def concerns(self, pod: Shape, nodes: NodeTable) -> bool:
        if self.pods.picks(pod):
            return True
        if self.namespace_selector is None or not selectors.matches(self.pods.labels, pod.labels):
            return False
        namespace = nodes.objects.get(api.Namespace, pod.namespace)
        return selectors.matches(self.namespace_selector, namespace.metadata.labels if namespace else {})


class _Namespaces(Index):
    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.picked = lru_cache(_KEPT_NAMESPACE_SELECTORS)(self._picked)

    def _picked(self, selector: Selector, _version: int) -> frozenset[str]:
        self.nodes.timer.check()
        return frozenset(
            namespace.metadata.name
            for namespace in self.nodes.objects.list(api.Namespace)
            if selectors.matches(selector, namespace.metadata.labels)
        )


_PARSED: WeakKeyDictionary[Shape, tuple[Term, ...]] = WeakKeyDictionary()


def terms_of(pod: Shape) -> tuple[Term, ...]:
    if not pod.spec.HasField("affinity"):
        return ()
    terms = _PARSED.get(pod)
    return _PARSED.setdefault(pod, _parse_all(pod)) if terms is None else terms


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


def _parse(term: api.PodAffinityTerm, home: str, kind: TermKind, weight: int) -> Term:
    """The API server has already merged `matchLabelKeys` and `mismatchLabelKeys` into the selector."""
    partition = Partition(term.topology_key)
    if not term.HasField("label_selector"):
        return Term(kind, weight, partition, NO_PODS, None, home)
    labels = selectors.from_message(term.label_selector)
    namespace_selector = selectors.from_message(term.namespace_selector) or None
    namespaces: frozenset[str] | None
    if not term.HasField("namespace_selector"):
        namespaces = frozenset(term.namespaces or [home])
    else:
        namespaces = frozenset(term.namespaces) if namespace_selector else None
    return Term(kind, weight, partition, PodSelector(namespaces, labels), namespace_selector, home)


def _outreach_of(term: Term) -> int:
    """How much of OUTREACH a term uses.

    Required anti-affinity uses none, because it must always hold. Aiming it at other namespaces needs a
    permission instead.
    """
    return 0 if term.kind is TermKind.REPELS else term.size


class HeldTerms(Index):
    """For each distinct term of the placed pods, where the pods that hold it are."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self._holders: dict[Term, Tally] = {}
        # A pod looks only at its own namespace's terms, and at those under None, which reach out.
        self._by_tag: dict[str | None, TagIndex[Term]] = {}
        # By namespace: how much of its OUTREACH is used, and the terms beyond it, which act only at home.
        self._outreach: Counter[str] = Counter()
        self._confined: dict[str, dict[Term, None]] = {}
        # In the order in which they became unused.
        self._idle: OrderedDict[Term, None] = OrderedDict()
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
        return [
            (term, self._holders[term])
            for scope in (pod.namespace, None)
            if scope in self._by_tag
            for term in self._by_tag[scope].under(tags)
            if term.concerns(pod, self.nodes)
        ]

    def count(self, row: int, pod: Shape, change: int) -> None:
        for term in terms_of(pod):
            holders = self._holders.get(term) or self._add(term)
            if not holders.rows:
                self._idle.pop(term, None)
            holders.add(row, change)
            if not holders.rows:
                self._retire(term)

    def _add(self, term: Term) -> Tally:
        lacks_room = term.reaches_out and self._outreach[term.home] + _outreach_of(term) > OUTREACH
        if lacks_room and term.home not in self._confined:
            for idle in [each for each in self._idle if each.home == term.home]:
                del self._idle[idle]
                self._drop(idle)
        if not term.reaches_out:
            self._file(term, term.home)
        elif not self._reach_out(term):
            self._confined.setdefault(term.home, {})[term] = None
            self._file(term, term.home)
        self._first_term.tick()
        return self._holders.setdefault(term, Tally())

    def _retire(self, term: Term) -> None:
        if term.home in self._confined:
            # Don't keep an unused term: terms that are in use are waiting for this namespace's OUTREACH.
            self._drop(term)
            return
        self._idle[term] = None
        if len(self._idle) > _KEPT_IDLE:
            self._drop(self._idle.popitem(last=False)[0])

    def _drop(self, term: Term) -> None:
        del self._holders[term]
        home, confined = term.home, self._confined.get(term.home, {})
        if term in confined or not term.reaches_out:
            confined.pop(term, None)
            self._unfile(term, home)
        else:
            self._unfile(term, None)
            self._outreach[home] -= _outreach_of(term)
            while confined and self._reach_out(next(reversed(confined))):
                self._unfile(confined.popitem()[0], home)
            if not self._outreach[home]:
                del self._outreach[home]
        if not confined:
            self._confined.pop(home, None)

    def _reach_out(self, term: Term) -> bool:
        """File the term for the pods of all namespaces, if there is room."""
        if (used := self._outreach[term.home] + _outreach_of(term)) > OUTREACH:
            return False
        self._outreach[term.home] = used
        self._file(term, None)
        return True

    def _file(self, term: Term, scope: str | None) -> None:
        index = self._by_tag.get(scope) or self._by_tag.setdefault(scope, TagIndex())
        reach = term.pods if term.namespace_selector is None else term.pods._replace(namespaces=None)
        tags = index.rarest(reach)
        index.add(term, tags)
        for tag in tags:
            self._clock(tag).tick()

    def _unfile(self, term: Term, scope: str | None) -> None:
        for tag in self._by_tag[scope].remove(term):
            self._clock(tag).tick()
        if not self._by_tag[scope]:
            del self._by_tag[scope]

    def _clock(self, tag: Tag) -> Clock:
        slot = hash(tag) % _CLOCKS
        return self._clocks.get(slot) or self._clocks.setdefault(slot, Clock())
