"""What the API server, the controller, the agents and the CLI must agree on about Services.

A Service has two addresses that end in the same 20 bits, and either may be its cluster IP. One is on
loopback, where the userspace proxy listens without root. The other is routed, and so serves containers.
Each TCP port also has a proxy port, which needs no root and is unique in the cluster.
"""

import contextlib
import re
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

from berth import api

CLUSTER_IPS = IPv4Network("127.96.0.0/12")
# Manifests may name addresses in Kubernetes' usual range, whatever the cluster's own is.
USUAL_CLUSTER_IPS = IPv4Network("10.96.0.0/12")
NODE_PORTS = range(30_000, 32_768)
PROXY_PORTS = range(20_000, 30_000)

SERVICE_NAME = "kubernetes.io/service-name"
MANAGED_BY = "endpointslice.kubernetes.io/managed-by"
SLICE_CONTROLLER = "endpointslice-controller.k8s.io"
# On a process pod: the names of the ports for which its agent is to choose the numbers.
FREE_PORTS = "berth.dev/free-ports"
# On a Service: the older form of `loadBalancerSourceRanges`, separated by commas.
SOURCE_RANGES = "service.beta.kubernetes.io/load-balancer-source-ranges"


class Address(NamedTuple):
    ip: str
    port: int

    def __str__(self) -> str:
        return f"[{self.ip}]:{self.port}" if ":" in self.ip else f"{self.ip}:{self.port}"


def loopback_ip(cluster_ip: str) -> str | None:
    """Where the proxy listens for a cluster IP, or None if that is no address."""
    return ip_within(CLUSTER_IPS, cluster_ip)


def ip_within(network: IPv4Network, cluster_ip: str) -> str | None:
    """The address in `network` with the same last 20 bits as the cluster IP, or None."""
    with contextlib.suppress(ValueError):
        ending = int(CLUSTER_IPS.hostmask)
        twin = IPv4Address(int(network.network_address) & ~ending | int(IPv4Address(cluster_ip)) & ending)
        if twin in network:
            return str(twin)
    return None


def addresses(service: api.Service) -> list[tuple[api.ServicePort, Address]]:
    """The ports that carry traffic, each with the address at which every node's own programs reach it."""
    ip = loopback_ip(service.spec.cluster_ip)
    return [(port, Address(ip, port.proxy_port)) for port in service.spec.ports if ip and port.proxy_port]


def allocations(service: api.Service) -> set[str | int]:
    """The IP and the port numbers that no other Service may have. The ranges of ports don't overlap."""
    spec = service.spec
    ports = (number for port in spec.ports for number in (port.node_port, port.proxy_port))
    return {each for each in (loopback_ip(spec.cluster_ip), spec.health_check_node_port, *ports) if each}


def annotated_source_ranges(service: api.Service) -> list[str]:
    text = service.metadata.annotations.get(SOURCE_RANGES, "").strip()
    return [each.strip() for each in text.split(",")] if text else []


def without_leading_zeros(address: str) -> str:
    """Kubernetes takes them in an IPv4 address, as decimal, and Python doesn't."""
    return re.sub(r"(?<![^.])0+(?=[0-9])", "", address)


def own_slices(service: api.Service, named: Iterable[api.EndpointSlice]) -> list[api.EndpointSlice]:
    """Of the slices that bear the Service's name, all but those kept for an earlier Service of that name."""
    return [
        each
        for each in named
        if each.metadata.labels.get(MANAGED_BY) != SLICE_CONTROLLER
        or any(owner.uid == service.metadata.uid for owner in each.metadata.owner_references)
    ]


def is_ready(endpoint: api.Endpoint) -> bool:
    return bool(endpoint.conditions.ready or not endpoint.conditions.HasField("ready"))


def free_port_names(pod: api.Pod) -> list[str]:
    names = pod.metadata.annotations.get(FREE_PORTS)
    return [name.strip() for name in names.split(",")] if names else []


class PodPorts:
    """The ports that some containers of a pod declare."""

    def __init__(self, pod: api.Pod, containers: Iterable[api.Container]) -> None:
        free = dict.fromkeys(free_port_names(pod), 0)
        free |= {each.name: each.port for each in pod.status.free_ports if each.name in free}
        self._numbers: dict[tuple[str | int, str], int] = {}
        for container in containers:
            for port in container.ports:
                for known_as in (port.name, port.container_port):
                    number = free.get(port.name, port.container_port)
                    self._numbers.setdefault((known_as, port.protocol), number)

    def in_use(self, port: api.IntOrString, protocol: str = "TCP") -> int | None:
        """The number that a name or a number leads to.

        None for an unknown name, and for a port that is still waiting for its free number.
        """
        if port.type:
            return self._numbers.get((port.str_val, protocol)) or None
        return self._numbers.get((port.int_val, protocol), port.int_val) or None
