"""Keep the nodes where a pod's host ports are free."""

from collections.abc import Iterable

from berth.conventions.placement import HostPort
from berth_scheduler.framework import ClusterEvent, Filter, Mask, NodeTable, Reads, Rows, Shape

Ports = tuple[HostPort, ...]


def _held(pods: Iterable[Shape]) -> frozenset[HostPort]:
    return frozenset(port for pod in pods for port in pod.host_ports)


class HostPorts(Filter[Ports]):
    name = "NodePorts"
    sees_requests = False
    reads = Reads.USAGE
    wakes_on = ClusterEvent.POD_LEFT

    def prepare(self, pod: Shape, nodes: NodeTable) -> Ports | None:
        return pod.host_ports or None

    def filter(self, need: Ports, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        def clash(held: frozenset[HostPort]) -> bool:
            return any(wanted.clashes(port) for wanted in need for port in held)

        taken = nodes.pod_trait(_held).where(clash, rows)
        return {"node(s) didn't have free ports for the requested pod ports": taken}

    def particulars(self, need: Ports, reason: str, nodes: NodeTable, row: int) -> str:
        held = {
            f"{_show(port)} is held by {other.shape.namespace}/{other.pod.metadata.name}"
            for other in nodes.infos[row].pods.values()
            for port in other.shape.host_ports
            if any(wanted.clashes(port) for wanted in need)
        }
        return ", ".join(sorted(held))


def _show(port: HostPort) -> str:
    return f"port {port.port}/{port.protocol}" + ("" if port.ip == "0.0.0.0" else f" on {port.ip}")
