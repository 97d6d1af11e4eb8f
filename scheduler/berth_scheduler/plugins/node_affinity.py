"""Keep the nodes that match a pod's node selector and its required node affinity."""

from typing import NamedTuple

import numpy as np

from berth import selectors
from berth.selectors import Requirement, Selector
from berth_scheduler.framework import ClusterEvent, Filter, Mask, NodeTable, Reads, Rows, Shape, Trait


class Term(NamedTuple):
    """What a node's labels and its name must all satisfy."""

    labels: Selector
    name: Selector = ()


# A node must match one of them.
Terms = tuple[Term, ...]


class NodeAffinity(Filter[Terms]):
    name = "NodeAffinity"
    reads = Reads.NODE
    wakes_on = ClusterEvent.NODE_LABELS

    def prepare(self, pod: Shape, nodes: NodeTable) -> Terms | None:
        selector = selectors.from_labels(pod.spec.node_selector) if pod.spec.node_selector else ()
        affinity = pod.spec.affinity.node_affinity
        if not affinity.HasField("required_during_scheduling_ignored_during_execution"):
            return (Term(selector),) if selector else None
        return tuple(
            Term(
                selector + selectors.from_expressions(term.match_expressions),
                selectors.from_expressions(term.match_fields),
            )
            for term in affinity.required_during_scheduling_ignored_during_execution.node_selector_terms
            # An empty term matches no node.
            if term.match_expressions or term.match_fields
        )

    def filter(self, need: Terms, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        matching: Mask = np.False_
        for term in need:
            masks = [_accepted(each, nodes.label(each.key), rows) for each in term.labels]
            masks += [_accepted(each, nodes.names, rows) for each in term.name]
            matching |= np.all(masks, axis=0)
        return {"node(s) didn't match Pod's node affinity/selector": ~matching}


def _accepted(requirement: Requirement, values: Trait[str | None], rows: Rows) -> Mask:
    # Looking values up is much quicker than testing each, for a label that differs on every node.
    match requirement.operator:
        case "In":
            return values.among(requirement.values, rows)
        case "NotIn":
            return ~values.among(requirement.values, rows)
    return values.where(requirement.accepts, rows)
