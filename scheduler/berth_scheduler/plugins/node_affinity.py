"""Node selectors and node affinity: a pod's own, and what a profile adds to every pod's."""

from berth import api
from berth.machinery import selectors
from berth_scheduler.framework import (
    ClusterEvent,
    Filter,
    Mask,
    NodeTable,
    Reads,
    RelativeScorer,
    Rows,
    Scores,
    Shape,
    Unplaceable,
)
from berth_scheduler.plugins.node_terms import ANYWHERE, Term, Terms, matching, mismatch, terms_of

_OWN = "node(s) didn't match Pod's node affinity/selector"
_ADDED = "node(s) didn't match scheduler-enforced node affinity"

# Pairs of a weight and the terms that earn it.
Preferences = tuple[tuple[int, Terms], ...]


def required_terms(spec: api.PodSpec) -> Terms:
    """A pod's node selector and its required node affinity, as one."""
    terms = _required(spec.affinity.node_affinity)
    if not spec.node_selector:
        return terms
    selector = selectors.from_labels(spec.node_selector)
    return tuple(Term(term.labels, term.name, selector) for term in terms)


def _required(affinity: api.NodeAffinity) -> Terms:
    if not affinity.HasField("required_during_scheduling_ignored_during_execution"):
        return ANYWHERE
    return terms_of(*affinity.required_during_scheduling_ignored_during_execution.node_selector_terms)


def _preferred(affinity: api.NodeAffinity) -> Preferences:
    terms = affinity.preferred_during_scheduling_ignored_during_execution
    return tuple([(term.weight, terms_of(term.preference)) for term in terms]) if terms else ()


class NodeAffinity(Filter[Terms]):
    name = "NodeAffinity"
    sees_requests = False
    reads = Reads.NODE
    wakes_on = ClusterEvent.NODE_LABELS

    def __init__(self, added: api.NodeAffinity | None = None) -> None:
        self._added = ANYWHERE if added is None else _required(added)

    def prepare(self, pod: Shape, nodes: NodeTable) -> Terms | None:
        terms = required_terms(pod.spec)
        return None if terms is ANYWHERE and self._added is ANYWHERE else terms

    def filter(self, need: Terms, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        if self._added is ANYWHERE:
            return {_OWN: ~matching(need, nodes, rows)}
        allowed = matching(self._added, nodes, rows)
        return {_ADDED: ~allowed, _OWN: allowed & ~matching(need, nodes, rows)}

    def particulars(self, need: Terms, reason: str, nodes: NodeTable, row: int) -> str:
        return mismatch(self._added if reason == _ADDED else need, nodes.infos[row].node)


class PreferredNodeAffinity(RelativeScorer[Preferences]):
    name = "NodeAffinity"
    sees_requests = False
    reads = Reads.NODE

    def __init__(self, added: api.NodeAffinity | None = None) -> None:
        self._added = () if added is None else _preferred(added)

    def prepare(self, pod: Shape, nodes: NodeTable) -> Preferences | None:
        return self._added + _preferred(pod.spec.affinity.node_affinity) or None

    def score(self, need: Preferences, nodes: NodeTable, rows: Rows) -> Scores:
        return sum(
            matching(terms, nodes, rows) * float(weight) for weight, terms in nodes.timer.checking(need)
        )


_SHOWN_NAMES = 5


class NamedNodes(Filter[frozenset[str]]):
    """The pre-filter: narrows the search to the nodes that the required affinity lists by name."""

    name = "NodeAffinity"
    sees_requests = False
    reads = Reads.NODE
    wakes_on = ClusterEvent.NODE_ADDED

    def prepare(self, pod: Shape, nodes: NodeTable) -> frozenset[str] | None:
        if not pod.spec.HasField("affinity"):
            return None
        required = pod.spec.affinity.node_affinity.required_during_scheduling_ignored_during_execution
        if not required.node_selector_terms:
            return None
        names: set[str] = set()
        for term in required.node_selector_terms:
            lists = [set(each.values) for each in term.match_fields if each.operator == "In"]
            if not lists:
                return None
            names |= set.intersection(*lists)
        if not names:
            raise Unplaceable("pod affinity terms conflict")
        return frozenset(names)

    def filter(self, need: frozenset[str], nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        return {"node(s) didn't satisfy plugin(s) [NodeAffinity]": ~nodes.names.among(need, rows)}

    def particulars(self, need: frozenset[str], reason: str, nodes: NodeTable, row: int) -> str:
        named = ", ".join(sorted(need)) if len(need) <= _SHOWN_NAMES else f"{len(need)} other nodes"
        return f"the pod's matchFields allow only {named}"
