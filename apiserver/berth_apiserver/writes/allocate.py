"""Gives a Service its cluster IP, node ports and proxy ports.

Nothing records them but the Services themselves, so a delete frees them and none can leak. What keeps two
API servers from giving out the same one is `commit.allocation_lock`.
"""

import random
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Network
from itertools import chain

from berth import api
from berth.conventions import services
from berth.errors import Forbidden
from berth_apiserver.rules.errors import Errors, quote, refuse, under
from berth_apiserver.store.layout import Name

# The start of each range is allocated last, which leaves it for Services that ask for a fixed value.
_STATIC_BAND_IPS, _STATIC_BAND_PORTS = 256, 86
# Once this share of a range of ports is taken, the rest is for namespaces that then hold only a few.
_NEARLY_ALL, _FEW_PORTS = 0.9, 20


def allocate(
    service: api.Service,
    old: api.Service | None,
    holder: Callable[[str | int], Name | None],
    seed: str,
    network: IPv4Network,
) -> dict[str | int, Name | None]:
    """Complete a valid Service, or raise Invalid. Returns the new holder of all that it takes or frees."""
    name = service.metadata.namespace, service.metadata.name
    was = old or api.Service()
    _keep_allocated_ports(service.spec, was.spec)
    allocator = _Allocator(name, services.allocations(service), holder, random.Random(seed), network)
    errors = chain(_cluster_ip(service.spec, was.spec, allocator), _ports(service.spec, allocator))
    refuse(service, under("spec", errors))
    before, after = services.allocations(was), services.allocations(service)
    return {each: name if each in after else None for each in before ^ after}


def check_share(
    namespace: str, taken: Collection[str | int], holders: Mapping[str | int, Name | None]
) -> None:
    """Raises Forbidden if a namespace would take ports that are kept for others. `holders` include those."""
    for what, ports in ("node", services.NODE_PORTS), ("proxy", services.PROXY_PORTS):
        most = len(ports) * _NEARLY_ALL
        if len(holders) > most and any(isinstance(each, int) and each in ports for each in taken):
            held = [holder[0] for holder in map(holders.get, ports) if holder]
            if len(held) > most and (own := held.count(namespace)) > _FEW_PORTS:
                raise Forbidden(
                    f'the namespace "{namespace}" would hold {own:,} {what} ports, and the last of the '
                    f"cluster's {len(ports):,} are kept for namespaces that hold at most {_FEW_PORTS}"
                )


@dataclass
class _Allocator:
    name: Name
    chosen: set[str | int]
    holder: Callable[[str | int], Name | None]
    rng: random.Random
    network: IPv4Network

    def check(self, path: str, value: str | int) -> Errors:
        if (holder := self.holder(value)) and holder != self.name:
            what = "port" if isinstance(value, int) else "IP"
            yield path, f"provided {what} is already allocated, to the Service {'/'.join(holder)}"

    def port(self, ports: range) -> int:
        """0 if none is left."""
        return self._take(self._search(ports, _STATIC_BAND_PORTS), int) or 0

    def ip(self) -> str:
        """Empty if none is left."""
        network = self.network
        offsets = self._search(range(1, network.num_addresses - 1), _STATIC_BAND_IPS)
        offset = self._take(offsets, lambda each: services.loopback_ip(str(network[each])) or "")
        return str(network[offset]) if offset else ""

    def _search(self, numbers: range, kept: int) -> Iterable[int]:
        # From a random start, so that clusters on one machine keep out of each other's way.
        start = self.rng.randrange(kept, len(numbers))
        return chain(numbers[start:], numbers[kept:start], numbers[:kept])

    def _take(self, numbers: Iterable[int], as_value: Callable[[int], str | int]) -> int | None:
        for number in numbers:
            if (value := as_value(number)) not in self.chosen and not self.holder(value):
                self.chosen.add(value)
                return number
        return None


def _is_proxied(spec: api.ServiceSpec, port: api.ServicePort) -> bool:
    return spec.type != "ExternalName" and spec.cluster_ip != "None" and port.protocol == "TCP"


def _needs_node_ports(spec: api.ServiceSpec) -> bool:
    return spec.type == "NodePort" or (spec.type == "LoadBalancer" and spec.allocate_load_balancer_node_ports)


def _needs_health_check(spec: api.ServiceSpec) -> bool:
    return spec.type == "LoadBalancer" and spec.external_traffic_policy == "Local"


def _keep_allocated_ports(spec: api.ServiceSpec, was: api.ServiceSpec) -> None:
    """Carry allocated ports over an update. A port is matched with its old one by name, or else by number."""
    used = {number for port in spec.ports for number in (port.node_port, port.proxy_port)}
    used.add(spec.health_check_node_port)
    if _needs_health_check(spec) and was.health_check_node_port not in used:
        spec.health_check_node_port = spec.health_check_node_port or was.health_check_node_port
    by_name = {port.name: port for port in was.ports}
    gone = by_name.keys() - {port.name for port in spec.ports}
    by_number = {(port.port, port.protocol): port for port in was.ports if port.name in gone}
    for port in spec.ports:
        former = by_name.get(port.name) or by_number.get((port.port, port.protocol)) or api.ServicePort()
        if _needs_node_ports(spec) and not port.node_port and former.node_port not in used:
            port.node_port = former.node_port
        if not _is_proxied(spec, port):
            port.proxy_port = 0
        elif not port.proxy_port and former.proxy_port not in used:
            port.proxy_port = former.proxy_port


def _cluster_ip(spec: api.ServiceSpec, was: api.ServiceSpec, allocator: _Allocator) -> Errors:
    if spec.type == "ExternalName":
        return
    if not spec.cluster_ip:
        spec.cluster_ip = allocator.ip()
        spec.cluster_ips[:] = [spec.cluster_ip]
        if not spec.cluster_ip:
            yield "clusterIP", f"all of {allocator.network} is taken"
    elif spec.cluster_ip not in ("None", was.cluster_ip):
        valid = dict.fromkeys((allocator.network, services.CLUSTER_IPS, services.USUAL_CLUSTER_IPS))
        if any(services.ip_within(each, spec.cluster_ip) == spec.cluster_ip for each in valid):
            yield from allocator.check("clusterIP", services.loopback_ip(spec.cluster_ip) or "")
        else:
            ranges = " or ".join(map(str, valid))
            yield "clusterIP", f"{quote(spec.cluster_ip)} is not in the valid range, which is {ranges}"


def _ports(spec: api.ServiceSpec, allocator: _Allocator) -> Errors:
    # A port that is served over both TCP and UDP has one node port.
    shared = {port.port: port.node_port for port in spec.ports if port.node_port}
    in_use = {(port.node_port, port.protocol) for port in spec.ports}
    for index, port in enumerate(spec.ports):
        if not port.node_port and _needs_node_ports(spec):
            twin = shared.get(port.port)
            fits = twin and (twin, port.protocol) not in in_use
            port.node_port = twin if twin and fits else allocator.port(services.NODE_PORTS)
            shared[port.port] = port.node_port
            in_use.add((port.node_port, port.protocol))
            if not port.node_port:
                yield f"ports[{index}].nodePort", "every node port is taken"
        if not port.proxy_port and _is_proxied(spec, port):
            port.proxy_port = allocator.port(services.PROXY_PORTS)
            if not port.proxy_port:
                yield f"ports[{index}].proxyPort", "every proxy port is taken"
        yield from allocator.check(f"ports[{index}].nodePort", port.node_port)
        yield from allocator.check(f"ports[{index}].proxyPort", port.proxy_port)
    if _needs_health_check(spec):
        spec.health_check_node_port = spec.health_check_node_port or allocator.port(services.NODE_PORTS)
        if not spec.health_check_node_port:
            yield "healthCheckNodePort", "every node port is taken"
        elif spec.health_check_node_port in shared.values():
            yield "healthCheckNodePort", "is also the nodePort of one of the Service's ports"
        yield from allocator.check("healthCheckNodePort", spec.health_check_node_port)
