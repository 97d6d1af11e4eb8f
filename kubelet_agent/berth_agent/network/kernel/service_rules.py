"""A Service as elements of the table's maps. No I/O.

Most Services need no chain of their own: all that have N endpoints share the one that draws a number below
N, and looks up the endpoint by the packet's destination and that number. `nft` reads every chain whenever it
runs, so this is what keeps a change as cheap among thousands of Services as among few.
"""

import zlib
from collections.abc import Iterator, Sequence
from ipaddress import IPv4Network, collapse_addresses
from itertools import islice
from typing import NamedTuple

from berth import api
from berth.conventions.services import Address
from berth_agent.network import routes
from berth_agent.network.kernel.base_rules import (
    ANY,
    CLUSTER_IPS,
    MARK,
    MASQUERADED_PORTS,
    OWN_PODS,
    SERVICES,
)
from berth_agent.network.kernel.ruleset import Item, Items, chain, digest
from berth_agent.network.routes import LocalNode

# The most ports times endpoints that one node uses of one Service. Affinity takes a set for each.
MOST_PAIRS, MOST_AFFINITY_PAIRS = 20_000, 500


class Frontend(NamedTuple):
    """One address and port of a Service, and where it leads."""

    protocol: str
    address: Address
    backends: Sequence[Address]
    is_masqueraded: bool = False
    sources: routes.Sources = None
    # Where a Local node port leads the node itself and its pods. The policy is only for traffic from outside.
    internal_backends: Sequence[Address] = ()

    @property
    def all_backends(self) -> Sequence[Address]:
        return [*self.backends, *self.internal_backends]


def frontends(
    service: api.Service, slices: Sequence[api.EndpointSlice], ip: str, here: LocalNode, has_node_ports: bool
) -> Iterator[Frontend]:
    """`ip` is the Service's routed address."""
    spec, by_port = service.spec, routes.slices_by_port(slices, here)
    most = max((MOST_AFFINITY_PAIRS if _affinity(service) else MOST_PAIRS) // max(len(spec.ports), 1), 1)
    own_numbers = {port.port for port in spec.ports if port.protocol == "TCP"}
    for port in (each for each in spec.ports if each.protocol in ("TCP", "UDP")):
        found, protocol = by_port.get((port.name, port.protocol), []), port.protocol.lower()
        inside = _backends(found, port, spec.internal_traffic_policy, here, most)
        yield Frontend(protocol, Address(ip, port.port), inside)
        if port.proxy_port and port.proxy_port not in own_numbers:
            yield Frontend(protocol, Address(ip, port.proxy_port), inside)
        if port.node_port and has_node_ports:
            outside = _backends(found, port, spec.external_traffic_policy, here, most)
            is_masqueraded = spec.external_traffic_policy != "Local"
            sources = routes.source_ranges(service)
            is_local = here.keeps_local(spec.external_traffic_policy)
            internal = _backends(found, port, "Cluster", here, most) if is_local else ()
            yield Frontend(protocol, Address(ANY, port.node_port), outside, is_masqueraded, sources, internal)


def _backends(
    found: list[tuple[int, routes.Slice]], port: api.ServicePort, policy: str, here: LocalNode, most: int
) -> list[Address]:
    # Where there are too many, each node starts at another slice.
    start = zlib.crc32(here.name.encode()) % max(len(found), 1)
    chosen = [
        (number, each.on_node if here.keeps_local(policy) else each.everywhere)
        for number, each in found[start:] + found[:start]
    ]
    is_ready = any(each.ready for _, each in chosen)
    listed = (
        Address(ip, number)
        for number, each in chosen
        for ip in (each.ready if is_ready else each.draining)
        if ":" not in ip
    )
    # The kernel does not forward packets to loopback, so such endpoints go through the userspace proxy.
    relay = Address(here.link_ip, port.proxy_port) if port.proxy_port and here.is_local_cluster else None
    backends = (relay if each.ip.startswith("127.") else each for each in sorted({*islice(listed, most)}))
    return [*filter(None, backends)]


def items(service: api.Service, ip: str, served: Sequence[Frontend]) -> Items:
    found = {Item("element", CLUSTER_IPS, ip): ""}
    for frontend in (each for each in served if each.all_backends):
        protocol, (address, port) = frontend.protocol, frontend.address
        target, more = (_by_origin if frontend.internal_backends else _balanced)(service, frontend)
        if frontend.sources is not None:
            ranges = collapse_addresses(each for each in frontend.sources if isinstance(each, IPv4Network))
            rules = [*(f"ip saddr {each} goto {target}" for each in ranges), "drop"]
            more |= chain(target := f"sources-{protocol}-{port}", rules)
        found |= more
        found[Item("element", SERVICES, f"{address} . {protocol} . {port}")] = f"goto {target}"
        if frontend.is_masqueraded:
            found[Item("element", MASQUERADED_PORTS, f"{protocol} . {port}")] = ""
    return found


def _affinity(service: api.Service) -> int:
    return service.spec.session_affinity_config.client_ip.timeout_seconds


def _by_origin(service: api.Service, frontend: Frontend) -> tuple[str, Items]:
    internal, found = _balanced(service, frontend._replace(backends=frontend.internal_backends), "internal-")
    rules = [f"ip saddr @{OWN_PODS} goto {internal}", f"fib saddr type local {MARK} goto {internal}"]
    if frontend.backends:
        external, more = _balanced(service, frontend)
        rules.append(f"goto {external}")
        found |= more
    name = f"origin-{frontend.protocol}-{frontend.address.port}"
    return name, found | chain(name, rules)


def _balanced(service: api.Service, frontend: Frontend, prefix: str = "") -> tuple[str, Items]:
    """A `prefix` keeps a second list of backends for the same address apart from the first."""
    return _sticky(service, frontend, prefix) if _affinity(service) else _random(frontend, prefix)


def _random(frontend: Frontend, prefix: str) -> tuple[str, Items]:
    protocol, (address, port), count = frontend.protocol, frontend.address, len(frontend.backends)
    # One map for each protocol, since nft 1.0.6 cannot read back a map that is declared with `th dport`.
    endpoints, pair = f"{prefix}{protocol}-endpoints", f"ip daddr . {protocol} dport"
    name, key = f"{prefix}{protocol}-one-of-{count}", pair
    if address == ANY:
        name, key = f"node-{name}", f"ip daddr & {ANY} . {protocol} dport"
    rule = (
        f"meta l4proto {protocol} dnat ip addr . port to {key} . numgen random mod {count} map @{endpoints}"
    )
    found = chain(name, [rule])
    found[Item("map", endpoints, f"typeof {pair} . numgen random mod 1 : {pair}")] = ""
    for number, backend in enumerate(frontend.backends):
        found[Item("element", endpoints, f"{address} . {port} . {number}")] = f"{backend.ip} . {backend.port}"
    return name, found


def _sticky(service: api.Service, frontend: Frontend, prefix: str) -> tuple[str, Items]:
    """Each endpoint has a set of its recent clients."""
    found, returning, new, seconds = Items(), [], [], _affinity(service)
    for number, backend in enumerate(frontend.backends):
        clients = f"clients-{digest(service.metadata.uid, frontend.protocol, backend, seconds)}"
        found[Item("set", clients, f"type ipv4_addr; flags dynamic,timeout; timeout {seconds}s")] = ""
        send = f"meta l4proto {frontend.protocol} dnat to {backend}"
        found |= chain(f"to-{clients}", [f"update @{clients} {{ ip saddr }}", send])
        returning.append(f"ip saddr @{clients} goto to-{clients}")
        new.append(f"numgen random mod {len(frontend.backends) - number} == 0 goto to-{clients}")
    name = f"{prefix}sticky-{digest(frontend.protocol, frontend.address)}"
    return name, found | chain(name, returning + new)
