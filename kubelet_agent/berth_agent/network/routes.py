"""Where a node listens for a Service, and where each of those addresses leads. No I/O."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Collection, Iterable, Iterator
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import NamedTuple

from berth import api
from berth.conventions import services
from berth.conventions.services import Address

# All the cluster IPs are one group. Every other group of addresses has just one IP.
CLUSTER_IPS = "cluster-ips"


class LocalNode(NamedTuple):
    """The node, as its proxy needs to know it."""

    cluster: str
    name: str
    ip: str
    node_port_ip: str

    @property
    def is_local_cluster(self) -> bool:
        """Whether it reaches the API server over loopback, as the nodes of `berth up` do."""
        return self.ip.startswith("127.")

    @property
    def own_ip(self) -> str:
        """A loopback address, above the cluster IPs, that tells this node from the machine's others."""
        a, b, c = hashlib.blake2b(f"{self.cluster}/{self.name}".encode(), digest_size=3).digest()
        return f"127.{128 + a % 127}.{b}.{c}"


class Backend(NamedTuple):
    address: Address
    node: str
    ready: bool
    # Not ready since it is ending, but it still answers.
    draining: bool


class Route(NamedTuple):
    service: api.Service
    # The agents of one machine take turns to listen on a group's addresses.
    group: str
    ready: tuple[Address, ...]
    draining: tuple[Address, ...]
    # True for the Service's own port number, which we give up if a program on the machine needs it.
    optional: bool = False
    # The clients that may connect, or None for all.
    sources: tuple[IPv4Network | IPv6Network, ...] | None = None

    def admits(self, client: str) -> bool:
        if self.sources is None:
            return True
        address = ip_address(client)
        return any(address in each for each in self.sources)


def bridge_group(bridge: str) -> str:
    return f"bridge-{bridge}"


def backends(port: api.ServicePort, slices: Iterable[api.EndpointSlice], here: LocalNode) -> list[Backend]:
    found: dict[Address, Backend] = {}
    for each in slices:
        number = next((p.port for p in each.ports if (p.name, p.protocol) == (port.name, "TCP")), 0)
        if each.address_type == "FQDN" or not 0 < number < 65536:
            continue
        for endpoint in each.endpoints:
            address, conditions = Address(endpoint.addresses[0], number), endpoint.conditions
            if not _may_dial(address.ip, endpoint.node_name, here):
                continue
            ready = services.is_ready(endpoint)
            serving = conditions.serving or not conditions.HasField("serving")
            # An endpoint on its way from one slice to another may show in both.
            if address not in found or ready:
                draining = not ready and serving and conditions.terminating
                found[address] = Backend(address, endpoint.node_name, ready, draining)
    return sorted(found.values())


def _may_dial(ip: str, node: str, here: LocalNode) -> bool:
    try:
        address = ip_address(ip)
    except ValueError:
        # Leading zeros are valid in the API, but the system would read them as octal.
        return False
    # Another machine's loopback address would lead to some program on ours.
    return not address.is_loopback or here.is_local_cluster or node == here.name


def pod_address(service: api.Service, address: Address, bridge: str | None, here: LocalNode) -> Address:
    """Where a pod finds one of a Service's `addresses`. It has a `bridge` if it has a network of its own."""
    if bridge:
        return Address(bridge, address.port)
    return Address(here.own_ip, address.port) if service.spec.internal_traffic_policy == "Local" else address


def routes(
    service: api.Service,
    port: api.ServicePort,
    address: Address,
    found: Collection[Backend],
    bridges: Iterable[str],
    here: LocalNode,
) -> Iterator[tuple[Address, Route]]:
    """Every address to listen on for one port of a Service, each with its route."""

    def route(group: str, chosen: Collection[Backend]) -> Route:
        ready = tuple(each.address for each in chosen if each.ready)
        return Route(service, group, ready, tuple(each.address for each in chosen if each.draining))

    spec = service.spec
    # At an address that several nodes share, each of them is local.
    local = [each for each in found if here.is_local_cluster or each.node == here.name]
    inside = route(CLUSTER_IPS, local if spec.internal_traffic_policy == "Local" else found)
    if found:
        # Take the Service's own port only once endpoints show whether its pods listen on that number.
        yield Address(address.ip, port.port), inside._replace(optional=True)
    yield address, inside
    for bridge in bridges:
        yield pod_address(service, address, bridge, here), inside._replace(group=bridge_group(bridge))
    if spec.internal_traffic_policy == "Local":
        own = [each for each in found if each.node == here.name]
        yield pod_address(service, address, None, here), route(here.own_ip, own)
    if port.node_port:
        outside = route(here.node_port_ip, local if spec.external_traffic_policy == "Local" else found)
        # No load balancer stands in front of the node port, so the source ranges apply here.
        outside = outside._replace(sources=source_ranges(service))
        yield Address(here.node_port_ip, port.node_port), outside


def source_ranges(service: api.Service) -> tuple[IPv4Network | IPv6Network, ...] | None:
    """The clients that may use its node ports, or None for all. A range that can't be read lets nobody in."""
    given = service.spec.load_balancer_source_ranges or services.annotated_source_ranges(service)
    ranges = []
    for text in given:
        with contextlib.suppress(ValueError):
            ranges.append(ip_network(services.without_leading_zeros(text.strip()), strict=False))
    return tuple(ranges) if given else None
