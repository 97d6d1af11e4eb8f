"""Where a node listens for a Service, and where each of those addresses leads. No I/O."""

from __future__ import annotations

import contextlib
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import Any, NamedTuple, TypeAlias

from berth import api
from berth.conventions import services
from berth.conventions.services import Address

# All the cluster IPs are one group. Every other group of addresses has just one IP.
CLUSTER_IPS = "cluster-ips"
Sources: TypeAlias = tuple[IPv4Network | IPv6Network, ...] | None


class LocalNode(NamedTuple):
    """The node, as its proxy needs to know it."""

    cluster: str
    name: str
    ip: str
    # Where the userspace proxy opens node ports.
    node_port_ip: str
    has_nftables: bool = False

    @property
    def is_local_cluster(self) -> bool:
        """Whether it reaches the API server over loopback, as the nodes of `berth up` do."""
        return self.ip.startswith("127.")

    @property
    def digest(self) -> bytes:
        """Tells this node from the machine's others."""
        return hashlib.blake2b(f"{self.cluster}/{self.name}".encode(), digest_size=3).digest()

    @property
    def link_ip(self) -> str:
        """Where the node's pods reach its DNS server. It keeps clear of the addresses that clouds use."""
        return f"169.254.{32 + self.digest[0] % 96}.{1 + self.digest[1] % 254}"

    def keeps_local(self, traffic_policy: str) -> bool:
        """Whether to use only this node's endpoints.

        The nodes of a local cluster share one address, so there every endpoint counts as local.
        """
        return traffic_policy == "Local" and not self.is_local_cluster

    @property
    def own_ip(self) -> str:
        """A loopback address, above the cluster IPs, that tells this node from the machine's others."""
        a, b, c = self.digest
        return f"127.{128 + a % 127}.{b}.{c}"


class Endpoints(NamedTuple):
    """The IPs of some endpoints of one slice."""

    ready: list[str]
    # Terminating endpoints that are still serving.
    draining: list[str]


class Slice:
    """An EndpointSlice's endpoints, read once for all its ports."""

    def __init__(self, stored: api.EndpointSlice, here: LocalNode) -> None:
        self.everywhere, self.on_node = Endpoints([], []), Endpoints([], [])
        self.ips: set[str] = set()
        for endpoint in stored.endpoints:
            ip, conditions = endpoint.addresses[0], endpoint.conditions
            if not _may_dial(ip, endpoint.node_name, here):
                continue
            self.ips.add(ip)
            serving = conditions.serving or not conditions.HasField("serving")
            for group in (self.everywhere, self.on_node)[: 1 + (endpoint.node_name == here.name)]:
                if services.is_ready(endpoint):
                    group.ready.append(ip)
                elif serving and conditions.terminating:
                    group.draining.append(ip)
        self.has_loopback = any(ip.startswith("127.") for ip in self.ips)


class _Addresses(Sequence[Address]):
    """Listed only when a connection needs them, since ports times endpoints can be millions."""

    def __init__(self, ips: list[tuple[int, list[str]]], without: Sequence[Address] = ()) -> None:
        self._ips, self._without = ips, without

    @cached_property
    def _listed(self) -> list[Address]:
        # An endpoint on its way from one slice to another may show in both.
        return sorted({Address(ip, port) for port, ips in self._ips for ip in ips}.difference(self._without))

    def __bool__(self) -> bool:
        return any(ips for _, ips in self._ips)

    def __len__(self) -> int:
        return len(self._listed)

    def __getitem__(self, index: Any) -> Any:
        return self._listed[index]


class Route(NamedTuple):
    service: api.Service
    # The agents of one machine take turns to listen on a group's addresses.
    group: str
    ready: Sequence[Address]
    draining: Sequence[Address]
    # True for the Service's own port number, which we give up if a program on the machine needs it.
    optional: bool = False
    # The clients that may connect, or None for all.
    sources: Sources = None

    def admits(self, client: str) -> bool:
        if self.sources is None:
            return True
        address = ip_address(client)
        return any(address in each for each in self.sources)


def bridge_group(bridge: str) -> str:
    return f"bridge-{bridge}"


def slices_by_port(
    slices: Iterable[api.EndpointSlice], here: LocalNode
) -> dict[tuple[str, str], list[tuple[int, Slice]]]:
    """By a port's name and protocol: the slices with endpoints that have it, each with its number there."""
    found = defaultdict(list)
    for stored in slices:
        if stored.address_type != "FQDN" and (read := Slice(stored, here)).ips:
            for port in stored.ports:
                if 0 < port.port < 65536:
                    found[port.name, port.protocol].append((port.port, read))
    return found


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
    found: Sequence[tuple[int, Slice]],
    bridges: Iterable[str],
    here: LocalNode,
    sources: Sources,
) -> Iterator[tuple[Address, Route]]:
    """Every address to listen on for one port of a Service, each with its route."""

    def route(group: str, *, only_own: bool) -> Route:
        chosen = [(number, each.on_node if only_own else each.everywhere) for number, each in found]
        ready = _Addresses([(number, each.ready) for number, each in chosen])
        return Route(service, group, ready, _Addresses([(n, each.draining) for n, each in chosen], ready))

    spec = service.spec
    inside = route(CLUSTER_IPS, only_own=here.keeps_local(spec.internal_traffic_policy))
    if here.has_nftables and here.is_local_cluster and any(each.has_loopback for _, each in found):
        # The rules send containers here for the endpoints on loopback. Any other might have a policy.
        ready, draining = ([each for each in some if each.ip.startswith("127.")] for some in inside[2:4])
        yield Address(here.link_ip, address.port), Route(service, here.link_ip, ready, draining)
    if found and (spec.cluster_ip == address.ip or not here.has_nftables):
        # Take the Service's own port only once endpoints show whether its pods listen on that number.
        yield Address(address.ip, port.port), inside._replace(optional=True)
    yield address, inside
    for bridge in bridges:
        yield pod_address(service, address, bridge, here), inside._replace(group=bridge_group(bridge))
    if spec.internal_traffic_policy == "Local":
        yield pod_address(service, address, None, here), route(here.own_ip, only_own=True)
    if port.node_port:
        outside = route(here.node_port_ip, only_own=here.keeps_local(spec.external_traffic_policy))
        # No load balancer stands in front of the node port, so the source ranges apply here.
        outside = outside._replace(sources=sources)
        yield Address(here.node_port_ip, port.node_port), outside


def source_ranges(service: api.Service) -> Sources:
    """The clients that may use its node ports, or None for all. A range that can't be read lets nobody in."""
    given = service.spec.load_balancer_source_ranges or services.annotated_source_ranges(service)
    ranges = []
    for text in given:
        with contextlib.suppress(ValueError):
            ranges.append(ip_network(services.without_leading_zeros(text.strip()), strict=False))
    return tuple(ranges) if given else None
