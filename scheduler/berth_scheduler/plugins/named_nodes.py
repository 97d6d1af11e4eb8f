"""Narrow the search to the nodes that a pod's required affinity lists by name, before any other filter."""

from berth_scheduler.framework import (
    ClusterEvent,
    Filter,
    Mask,
    NodeTable,
    Reads,
    Rows,
    Shape,
    Unplaceable,
)

_SHOWN_NAMES = 5


class NamedNodes(Filter[frozenset[str]]):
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
