"""Keep pods off cordoned nodes, unless they tolerate the cordon."""

from berth import api
from berth.conventions import placement
from berth_scheduler.framework import ClusterEvent, Filter, Mask, NodeTable, Reads, Rows, Shape

_CORDON = api.Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")


def _is_cordoned(node: api.Node) -> bool:
    return node.spec.unschedulable


class Unschedulable(Filter[bool]):
    name = "NodeUnschedulable"
    sees_requests = False
    reads = Reads.NODE
    wakes_on = ClusterEvent.NODE_TAINTS

    def prepare(self, pod: Shape, nodes: NodeTable) -> bool | None:
        return None if placement.tolerates(pod.spec.tolerations[:], _CORDON) else True

    def filter(self, need: bool, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        return {"node(s) were unschedulable": nodes.trait(_is_cordoned).among([True], rows)}

    def particulars(self, need: bool, reason: str, nodes: NodeTable, row: int) -> str:
        return "cordoned"
