"""Services and EndpointSlices."""

from collections.abc import Callable, Sequence

from berth import api
from berth.conventions import services
from berth_apiserver.rules import formats
from berth_apiserver.rules.errors import Errors, at, quote, step, under
from berth_apiserver.rules.formats import dns_label, dns_subdomain, one_of, port_number, qualified_name
from berth_apiserver.rules.immutability import immutable, immutable_fields
from berth_apiserver.rules.meta import LABELS, PORT_OR_NAME
from berth_apiserver.rules.schema import (
    ALWAYS,
    REQUIRED,
    Default,
    Whole,
    at_most,
    checks,
    defaults,
    fields,
    kind_rules,
    unique,
    validate,
)

_AFFINITY_SECONDS = 3 * 3600
_traffic_policy = one_of("Cluster", "Local")
_node_port = formats.between(services.NODE_PORTS[0], services.NODE_PORTS[-1])


def _has_cluster_ip(spec: api.ServiceSpec) -> bool:
    return spec.type != "ExternalName"


def _has_node_ports(spec: api.ServiceSpec) -> bool:
    return spec.type in ("NodePort", "LoadBalancer")


def _is_external(spec: api.ServiceSpec) -> bool:
    return _has_node_ports(spec) or (spec.type in ("", "ClusterIP") and bool(spec.external_ips))


def _is_load_balancer(spec: api.ServiceSpec) -> bool:
    return spec.type == "LoadBalancer"


def _is_health_checked(spec: api.ServiceSpec) -> bool:
    return _is_load_balancer(spec) and spec.external_traffic_policy == "Local"


# The fields that only some Services have: which ones, as a test and in words.
_ONLY_FOR: dict[str, tuple[Callable[[api.ServiceSpec], bool], str]] = {
    **dict.fromkeys(
        ("cluster_ip", "cluster_ips", "ip_families", "ip_family_policy"),
        (_has_cluster_ip, "types other than ExternalName"),
    ),
    **dict.fromkeys(
        ("allocate_load_balancer_node_ports", "load_balancer_class", "load_balancer_source_ranges"),
        (_is_load_balancer, "type LoadBalancer"),
    ),
    "external_traffic_policy": (_is_external, "type NodePort or LoadBalancer, or with externalIPs"),
    "health_check_node_port": (_is_health_checked, "type LoadBalancer with externalTrafficPolicy: Local"),
}


def _service_ports(ports: Sequence[api.ServicePort]) -> Errors:
    seen = set()
    for index, port in enumerate(ports):
        if not port.name and len(ports) > 1:
            yield f"[{index}].name", "is required when a Service has more than one port"
        numbers = {"port": port.port, "nodePort": port.node_port, "proxyPort": port.proxy_port}
        for path, number in numbers.items():
            if number and (path, number, port.protocol) in seen:
                yield f"[{index}].{path}", f"{number} is used twice with the same protocol"
            seen.add((path, number, port.protocol))


fields(api.Service, spec=ALWAYS)
fields(
    api.ServiceSpec,
    type=(Default("ClusterIP"), one_of("ClusterIP", "NodePort", "LoadBalancer", "ExternalName")),
    ports=(unique("name"), Whole(_service_ports)),
    selector=LABELS,
    cluster_ips=at_most(2),
    external_ips=formats.routable_ip,
    session_affinity=(Default("None"), one_of("None", "ClientIP")),
    load_balancer_source_ranges=lambda text: formats.cidr(text.strip()),
    load_balancer_class=qualified_name,
    external_traffic_policy=_traffic_policy,
    internal_traffic_policy=_traffic_policy,
    health_check_node_port=_node_port,
    ip_families=(one_of("IPv4", "IPv6"), at_most(2)),
    ip_family_policy=one_of("SingleStack", "PreferDualStack", "RequireDualStack"),
    traffic_distribution=one_of("PreferClose", "PreferSameZone", "PreferSameNode"),
)
fields(
    api.ServicePort,
    name=dns_label,
    port=(REQUIRED, port_number),
    protocol=(Default("TCP"), formats.protocol),
    target_port=PORT_OR_NAME,
    node_port=_node_port,
    proxy_port=formats.between(services.PROXY_PORTS[0], services.PROXY_PORTS[-1]),
    app_protocol=qualified_name,
)
fields(api.SessionAffinityConfig, client_ip=ALWAYS)
fields(api.ClientIPConfig, timeout_seconds=(Default(_AFFINITY_SECONDS), formats.between(1, 86400)))
fields(api.LoadBalancerIngress, ip=formats.ip_address, hostname=dns_subdomain, ip_mode=one_of("VIP", "Proxy"))


@defaults(api.ServicePort)
def _target_port(port: api.ServicePort) -> None:
    if not port.target_port.int_val and not port.target_port.str_val:
        port.target_port.CopyFrom(api.IntOrString(int_val=port.port))


@defaults(api.ServiceSpec)
def _by_type(spec: api.ServiceSpec) -> None:
    if spec.session_affinity == "ClientIP":
        spec.session_affinity_config.SetInParent()
    else:
        spec.ClearField("session_affinity_config")
    if _is_external(spec):
        spec.external_traffic_policy = spec.external_traffic_policy or "Cluster"
    if _has_cluster_ip(spec) and not spec.HasField("internal_traffic_policy"):
        spec.internal_traffic_policy = "Cluster"
    if _is_load_balancer(spec) and not spec.HasField("allocate_load_balancer_node_ports"):
        spec.allocate_load_balancer_node_ports = True
    if spec.cluster_ip and not spec.cluster_ips:
        spec.cluster_ips.append(spec.cluster_ip)
    if _has_cluster_ip(spec):
        spec.ip_families[:] = spec.ip_families[:] or ["IPv4"]
        if not spec.HasField("ip_family_policy"):
            spec.ip_family_policy = "SingleStack"


@checks(api.ServiceSpec)
def _suits_type(spec: api.ServiceSpec) -> Errors:
    for member, _ in spec.ListFields():
        if member.name in _ONLY_FOR:
            applies, which = _ONLY_FOR[member.name]
            if not applies(spec):
                yield step(member), f"is only for {which}"
    if not _has_cluster_ip(spec):
        yield from at("externalName", dns_subdomain(spec.external_name.removesuffix(".")))
    elif spec.cluster_ip == "None":
        if _has_node_ports(spec):
            yield "clusterIP", f"may not be None when type is {spec.type}"
    elif not spec.ports:
        yield "ports", "is required, unless clusterIP is None or type is ExternalName"
    for index, port in enumerate(spec.ports):
        if port.node_port and spec.type == "ClusterIP":
            yield f"ports[{index}].nodePort", "is only for type NodePort or LoadBalancer"


@checks(api.ServiceSpec)
def _cluster_ips(spec: api.ServiceSpec) -> Errors:
    if spec.cluster_ips and spec.cluster_ips[0] != spec.cluster_ip:
        yield "clusterIPs", "must start with clusterIP"
    elif spec.cluster_ips != ["None"]:
        for index, address in enumerate(spec.cluster_ips):
            yield from at(f"clusterIPs[{index}]" if index else "clusterIP", formats.ip_address(address))


@checks(api.ServiceSpec)
def _families(spec: api.ServiceSpec) -> Errors:
    # Whoever supplies the endpoints of a headless Service may use any family.
    if not _has_cluster_ip(spec) or (spec.cluster_ip == "None" and not spec.selector):
        return
    if spec.ip_family_policy == "RequireDualStack":
        yield "ipFamilyPolicy", "cannot be RequireDualStack: this cluster has only IPv4"
    if spec.ip_families != ["IPv4"]:
        yield "ipFamilies", "must be [IPv4]: this cluster has no other family"
    if len(spec.cluster_ips) > 1:
        yield "clusterIPs", "may have only one address: this cluster has only IPv4"


def _update_service(service: api.Service, old: api.Service) -> Errors:
    spec, was = service.spec, old.spec
    # A change of type drops what belonged to the former type, unless the update sets it anew.
    # Source ranges stay and are refused, since dropping them would open the node ports to everyone.
    for name, (applies, _) in _ONLY_FOR.items():
        if name == "load_balancer_source_ranges" and _has_node_ports(spec):
            continue
        if applies(was) and not applies(spec) and getattr(spec, name) == getattr(was, name):
            spec.ClearField(name)
    if _has_node_ports(was) and not _has_node_ports(spec):
        held = {port.node_port for port in was.ports}
        for port in spec.ports:
            if port.node_port in held:
                port.node_port = 0
    keeps_address = _has_cluster_ip(spec) and _has_cluster_ip(was)
    if keeps_address:
        spec.cluster_ip = spec.cluster_ip or was.cluster_ip
    elif _has_cluster_ip(was) and spec.internal_traffic_policy == was.internal_traffic_policy:
        spec.ClearField("internal_traffic_policy")
    yield from validate(service)
    if keeps_address:
        yield from under("spec", immutable(spec, was, "cluster_ip"))
    if _is_load_balancer(spec) and _is_load_balancer(was):
        yield from under("spec", immutable(spec, was, "load_balancer_class"))


fields(
    api.EndpointSlice,
    address_type=(REQUIRED, one_of("IPv4", "IPv6", "FQDN")),
)
fields(api.Endpoint, addresses=(REQUIRED, at_most(100)), hostname=dns_label, node_name=dns_subdomain)
fields(
    api.EndpointPort,
    name=(Default(""), formats.or_empty(dns_label)),
    protocol=(Default("TCP"), formats.protocol),
    app_protocol=qualified_name,
)
fields(api.EndpointHints, for_zones=(unique("name"), at_most(8)), for_nodes=(unique("name"), at_most(8)))


def _endpoint_address(text: str, address_type: str, node: str) -> str | None:
    if address_type == "FQDN":
        name = text.removesuffix(".")
        return dns_subdomain(name) if "." in name else f"{quote(text)} needs a domain, as in db.example.com"
    address = formats.parse_ip(text)
    if address and f"IPv{address.version}" != address_type:
        return f"{quote(text)} is not of the slice's addressType"
    if address and address.is_loopback:
        # A process pod may have a loopback address, which is meaningful only together with its node.
        return None if node else f"{quote(text)} is a loopback address, so the endpoint needs a nodeName"
    return formats.routable_ip(text)


@checks(api.EndpointSlice)
def _endpoints(endpoints: api.EndpointSlice) -> Errors:
    for i, endpoint in enumerate(endpoints.endpoints):
        for j, address in enumerate(endpoint.addresses):
            why = _endpoint_address(address, endpoints.address_type, endpoint.node_name)
            yield from at(f"endpoints[{i}].addresses[{j}]", why)
    names = set()
    for index, port in enumerate(endpoints.ports):
        if port.name in names:
            yield f"ports[{index}].name", "must differ from the names of the other ports"
        names.add(port.name)


fields(api.EndpointAddress, ip=REQUIRED, hostname=dns_label, node_name=dns_subdomain)
fields(api.EndpointSubset, ports=unique("name"))
fields(
    api.SubsetPort,
    name=dns_label,
    port=(REQUIRED, port_number),
    protocol=(Default("TCP"), formats.protocol),
    app_protocol=qualified_name,
)


@checks(api.EndpointAddress)
def _subset_address(address: api.EndpointAddress) -> Errors:
    if address.ip:
        yield from at(
            "ip", _endpoint_address(address.ip, "IPv6" if ":" in address.ip else "IPv4", address.node_name)
        )


@checks(api.EndpointSubset)
def _subset(subset: api.EndpointSubset) -> Errors:
    if not (subset.addresses or subset.not_ready_addresses):
        yield "", "needs addresses or notReadyAddresses"
    if len(subset.ports) > 1 and not all(port.name for port in subset.ports):
        yield "ports", "must each have a name, when there is more than one"


kind_rules(api.Endpoints)
kind_rules(api.Service, name=formats.service_name, update=_update_service)
kind_rules(
    api.EndpointSlice,
    update=immutable_fields("address_type"),
    generation=("endpoints", "ports", "metadata.labels"),
)
