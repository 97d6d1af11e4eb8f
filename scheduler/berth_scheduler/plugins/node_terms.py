"""Node selector terms in a hashable form, and which nodes match them."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from berth import api
from berth.machinery import selectors
from berth.machinery.selectors import Requirement, Selector
from berth_scheduler.framework import Index, Mask, NodeTable, Rows, Scores, Trait

# A pod may have any number of terms, but `berth why` has one line for them.
_SHOWN_TERMS = 3
_KEPT_INTEGERS = 64


class Term(NamedTuple):
    """What a node's labels and its name must all satisfy."""

    labels: Selector
    name: Selector = ()
    # More tests of its labels, which all of a pod's terms have alike. They are applied only once.
    common: Selector = ()


# A node must match one of them.
Terms = tuple[Term, ...]
ANYWHERE: Terms = (Term(()),)


def terms_of(*terms: api.NodeSelectorTerm) -> Terms:
    """An empty term matches no node, so it is left out."""
    return tuple(
        Term(
            selectors.from_expressions(term.match_expressions), selectors.from_expressions(term.match_fields)
        )
        for term in terms
        if term.match_expressions or term.match_fields
    )


def matching(terms: Terms, nodes: NodeTable, rows: Rows) -> Mask:
    """Which rows match any of the terms."""
    found: Mask = np.zeros_like(nodes.present)[rows]
    for term in nodes.timer.checking(terms):
        passing: Mask = np.True_
        for each in nodes.timer.checking(term.labels):
            passing &= _accepted(each, nodes, rows)
        for each in nodes.timer.checking(term.name):
            passing &= _among(each, nodes.names, rows)
        found |= passing
    for each in nodes.timer.checking(terms[0].common) if terms else ():
        found &= _accepted(each, nodes, rows)
    return found


def mismatch(terms: Terms, node: api.Node) -> str:
    """For a node that matches none of the terms: the first thing that each of them finds wrong."""
    faults = dict.fromkeys(_fault(term, node.metadata.labels) for term in terms)
    shown = "; or ".join(list(faults)[:_SHOWN_TERMS]) or "has only empty terms, which match no node"
    return shown + ("; or ..." if len(faults) > _SHOWN_TERMS else "")


def _fault(term: Term, labels: Mapping[str, str]) -> str:
    for each in chain(term.common, term.labels):
        value = labels.get(each.key)
        if not each.accepts(value):
            # The node's own value is left out: for a hostname label, no two nodes would share a message.
            has = "" if each.key == "kubernetes.io/hostname" else f', has "{value}"'
            return f"needs {each}{', has no such label' if value is None else has}"
    return f"needs {selectors.show(term.name)}"


class _Integers(Index):
    """Labels' values as numbers, for Gt and Lt."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.of = lru_cache(_KEPT_INTEGERS)(self._parse)

    def _parse(self, key: str, _clock: int) -> tuple[Mask, Scores]:
        """Which rows have a number, and that number."""
        numbers = [selectors.integer(info.node.metadata.labels.get(key)) for info in self.nodes.infos]
        valid = np.array([each is not None for each in numbers], bool)
        return valid, np.array([each or 0 for each in numbers], np.int64)


def _accepted(requirement: Requirement, nodes: NodeTable, rows: Rows) -> Mask:
    key, operator, values = requirement
    if not nodes.has_label(key):
        return np.bool_(requirement.accepts(None))
    limit = selectors.integer(values[0]) if operator in ("Gt", "Lt") and len(values) == 1 else None
    if limit is None:
        return _among(requirement, nodes.label(key), rows)
    valid, numbers = nodes.index(_Integers).of(key, nodes.node_changes.clock)
    return valid[rows] & (numbers[rows] > limit if operator == "Gt" else numbers[rows] < limit)


def _among(requirement: Requirement, values: Trait[str | None], rows: Rows) -> Mask:
    # Looking values up is much quicker than testing each, for a label that differs on every node.
    match requirement.operator:
        case "In":
            return values.among(requirement.values, rows)
        case "NotIn":
            return ~values.among(requirement.values, rows)
        case "Exists":
            return ~values.among([None], rows)
        case "DoesNotExist":
            return values.among([None], rows)
    return values.where(requirement.accepts, rows)
