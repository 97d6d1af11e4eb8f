"""Keep the nodes that declare a runtime which can run a pod, and have a network for it if it needs one."""

from typing import NamedTuple

from berth import api
from berth.conventions import placement, pod_network
from berth.machinery import objects
from berth_scheduler.framework import ClusterEvent, Filter, Mask, NodeTable, Reads, Rows, Shape

_NO_NETWORK = "node(s) had a pod network that is not ready"


class Need(NamedTuple):
    runtime_class: str
    own_network: bool


class Runtimes(Filter[Need]):
    name = "NodeRuntimes"
    sees_requests = False
    reads = Reads.NODE
    wakes_on = ClusterEvent.NODE_RUNTIMES

    def prepare(self, pod: Shape, nodes: NodeTable) -> Need:
        return Need(pod.spec.runtime_class_name, placement.has_own_network(pod.spec))

    def filter(self, need: Need, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        spec = api.PodSpec(runtime_class_name=need.runtime_class)
        able = nodes.trait(placement.runtimes).where(lambda declared: placement.can_run(declared, spec), rows)
        reasons = {"node(s) had no runtime for the pod": ~able}
        if need.own_network:
            reasons[_NO_NETWORK] = nodes.trait(pod_network.is_down).where(bool, rows)
        return reasons

    def particulars(self, need: Need, reason: str, nodes: NodeTable, row: int) -> str:
        node = nodes.infos[row].node
        if reason == _NO_NETWORK:
            return str(objects.condition(node, pod_network.READY).message)
        is_process = need.runtime_class == placement.PROCESS_RUNTIME
        wanted = "the process runtime" if is_process else "a runtime for containers"
        return f"needs {wanted}, has {', '.join(sorted(placement.runtimes(node)))}"
