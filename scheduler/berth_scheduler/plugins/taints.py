"""Keep the nodes whose NoSchedule and NoExecute taints a pod tolerates."""

from berth import api, placement
from berth_scheduler.framework import ClusterEvent, Filter, Mask, NodeTable, Reads, Rows, Shape

# A key, an operator, a value and an effect each.
Tolerations = tuple[tuple[str, str, str, str], ...]
# A key, a value and an effect each.
Repelling = tuple[tuple[str, str, str], ...]


def _repelling(node: api.Node) -> Repelling:
    return tuple(
        (taint.key, taint.value, taint.effect)
        for taint in node.spec.taints
        if taint.effect in ("NoSchedule", "NoExecute")
    )


class Taints(Filter[Tolerations]):
    name = "TaintToleration"
    reads = Reads.NODE
    wakes_on = ClusterEvent.NODE_TAINTS

    def prepare(self, pod: Shape, nodes: NodeTable) -> Tolerations:
        return tuple((each.key, each.operator, each.value, each.effect) for each in pod.spec.tolerations)

    def filter(self, need: Tolerations, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        tolerations = [
            api.Toleration(key=key, operator=operator, value=value, effect=effect)
            for key, operator, value, effect in need
        ]

        def repels(taints: Repelling) -> bool:
            return not all(
                placement.tolerates(tolerations, api.Taint(key=key, value=value, effect=effect))
                for key, value, effect in taints
            )

        return {"node(s) had untolerated taint(s)": nodes.trait(_repelling).where(repels, rows)}
