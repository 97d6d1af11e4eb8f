"""Keep the nodes that declare a runtime which can run a pod."""

from berth import api
from berth.conventions import placement
from berth_scheduler.framework import ClusterEvent, Filter, Mask, NodeTable, Reads, Rows, Shape


class Runtimes(Filter[str]):
    name = "NodeRuntimes"
    sees_requests = False
    reads = Reads.NODE
    wakes_on = ClusterEvent.NODE_RUNTIMES

    def prepare(self, pod: Shape, nodes: NodeTable) -> str:
        return pod.spec.runtime_class_name

    def filter(self, need: str, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        spec = api.PodSpec(runtime_class_name=need)
        able = nodes.trait(placement.runtimes).where(lambda declared: placement.can_run(declared, spec), rows)
        return {"node(s) had no runtime for the pod": ~able}

    def particulars(self, need: str, reason: str, nodes: NodeTable, row: int) -> str:
        wanted = "the process runtime" if need == placement.PROCESS_RUNTIME else "a runtime for containers"
        return f"needs {wanted}, has {', '.join(sorted(placement.runtimes(nodes.infos[row].node)))}"
