"""Keep the nodes where a pod's host ports are free."""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache, partial

from berth.conventions.placement import HostPort
from berth_scheduler.framework import ClusterEvent, Filter, Mask, NodeTable, Reads, Rows, Shape

Ports = tuple[HostPort, ...]
_ANY_IP = "0.0.0.0"


def _held(pods: Iterable[Shape]) -> frozenset[HostPort]:
    return frozenset(port for pod in pods for port in pod.host_ports)


@lru_cache(16)
def _addresses(wanted: Ports) -> dict[tuple[str, int], set[str]]:
    """By protocol and port."""
    found: dict[tuple[str, int], set[str]] = {}
    for port in wanted:
        found.setdefault(port[:2], set()).add(port.ip)
    return found


def _clashing(wanted: Ports, held: Iterable[HostPort]) -> Iterator[HostPort]:
    addresses = _addresses(wanted)
    for port in held:
        if (ips := addresses.get(port[:2])) and (port.ip in ips or _ANY_IP in ips or port.ip == _ANY_IP):
            yield port


def clashes(wanted: Ports, held: Collection[HostPort]) -> bool:
    return bool(held) and any(_clashing(wanted, held))


class HostPorts(Filter[Ports]):
    name = "NodePorts"
    sees_requests = False
    reads = Reads.USAGE
    wakes_on = ClusterEvent.POD_LEFT

    def prepare(self, pod: Shape, nodes: NodeTable) -> Ports | None:
        return pod.host_ports or None

    def filter(self, need: Ports, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        taken = nodes.pod_trait(_held).where(partial(clashes, need), rows)
        return {"node(s) didn't have free ports for the requested pod ports": taken}

    def particulars(self, need: Ports, reason: str, nodes: NodeTable, row: int) -> str:
        held = {
            f"{_show(port)} is held by {other.shape.namespace}/{other.pod.metadata.name}"
            for other in nodes.infos[row].pods.values()
            for port in _clashing(need, other.shape.host_ports)
        }
        return ", ".join(sorted(held))


def _show(port: HostPort) -> str:
    return f"port {port.port}/{port.protocol}" + ("" if port.ip == _ANY_IP else f" on {port.ip}")
