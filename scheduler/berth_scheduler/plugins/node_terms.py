"""Node selector terms in a hashable form, and which nodes match them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from berth import api
from berth.machinery import selectors
from berth.machinery.selectors import Requirement, Selector
from berth_scheduler.framework import Mask, NodeTable, Rows, Trait

# A pod may have any number of terms, but `berth why` has one line for them.
_SHOWN_TERMS = 3


class Term(NamedTuple):
    """What a node's labels and its name must all satisfy."""

    labels: Selector
    name: Selector = ()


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
    for term in terms:
        passing: Mask = np.True_
        for each in term.labels:
            passing &= _accepted(each, nodes.label(each.key), rows)
        for each in term.name:
            passing &= _accepted(each, nodes.names, rows)
        found |= passing
    return found


def mismatch(terms: Terms, node: api.Node) -> str:
    """For a node that matches none of the terms: the first thing that each of them finds wrong."""
    faults = dict.fromkeys(_fault(term, node.metadata.labels) for term in terms)
    shown = "; or ".join(list(faults)[:_SHOWN_TERMS]) or "has only empty terms, which match no node"
    return shown + ("; or ..." if len(faults) > _SHOWN_TERMS else "")


def _fault(term: Term, labels: Mapping[str, str]) -> str:
    for each in term.labels:
        value = labels.get(each.key)
        if not each.accepts(value):
            # The node's own value is left out: for a hostname label, no two nodes would share a message.
            has = "" if each.key == "kubernetes.io/hostname" else f', has "{value}"'
            return f"needs {each}{', has no such label' if value is None else has}"
    return f"needs {selectors.show(term.name)}"


def _accepted(requirement: Requirement, values: Trait[str | None], rows: Rows) -> Mask:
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
