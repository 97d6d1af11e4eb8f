"""Keep only the node that a pod names in `spec.nodeName`."""

from berth_scheduler.framework import ClusterEvent, Filter, Mask, NodeTable, Reads, Rows, Shape


class NodeName(Filter[str]):
    name = "NodeName"
    sees_requests = False
    reads = Reads.NODE
    wakes_on = ClusterEvent.NODE_ADDED

    def prepare(self, pod: Shape, nodes: NodeTable) -> str | None:
        return pod.spec.node_name or None

    def filter(self, need: str, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        return {"node(s) didn't match the requested node name": ~nodes.names.among([need], rows)}

    def particulars(self, need: str, reason: str, nodes: NodeTable, row: int) -> str:
        return f"the pod's nodeName is {need}"
