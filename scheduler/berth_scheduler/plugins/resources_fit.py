"""Keep the nodes that have room for everything a pod requests."""

from berth_scheduler.framework import ClusterEvent, Filter, Mask, NodeTable, Reads, Rows, Shape

# A reason, a resource and an amount each.
Asks = tuple[tuple[str, str, int], ...]


class ResourcesFit(Filter[Asks]):
    name = "NodeResourcesFit"
    reads = Reads.USAGE
    wakes_on = ClusterEvent.POD_LEFT | ClusterEvent.NODE_ALLOCATABLE

    def prepare(self, pod: Shape, nodes: NodeTable) -> Asks:
        # Only what is requested counts: a node that is overbooked on GPUs can still take a CPU-only pod.
        return tuple(
            ("Too many pods" if resource == "pods" else f"Insufficient {resource}", resource, amount)
            for resource, amount in sorted(pod.requests.items())
            if amount
        )

    def filter(self, need: Asks, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        return {reason: nodes.resource(resource).free[rows] < amount for reason, resource, amount in need}
