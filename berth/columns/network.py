"""Rows for Services and their endpoints."""

from berth import api
from berth.columns.table import NONE, UNSET, Row, age, joined, pairs, selector, table
from berth.conventions import services


def _external_addresses(service: api.Service) -> str:
    spec = service.spec
    if spec.type == "ExternalName":
        return spec.external_name
    if spec.type != "LoadBalancer":
        return joined(spec.external_ips)
    balancers = sorted({each.ip or each.hostname for each in service.status.load_balancer.ingress} - {""})
    return joined([*balancers, *spec.external_ips], "<pending>")


def _port(port: api.ServicePort) -> str:
    numbers = f"{port.port}:{port.node_port}" if port.node_port else port.port
    return f"{numbers}/{port.protocol}"


def _first_three(items: list[str]) -> str:
    return joined(items[:3], UNSET) + (f" + {len(items) - 3} more..." if len(items) > 3 else "")


@table("Name, Type, Cluster-IP, External-IP, Port(s), Age, Address, Selector*", api.Service)
def _service(service: api.Service, now: float) -> Row:
    return (
        service.metadata.name,
        service.spec.type,
        service.spec.cluster_ip or NONE,
        _external_addresses(service),
        joined(map(_port, service.spec.ports)),
        age(service, now),
        joined(str(address) for _, address in services.addresses(service)),
        joined(pairs(service.spec.selector)),
    )


@table("Name, AddressType, Ports, Endpoints, Age", api.EndpointSlice)
def _endpoint_slice(endpoints: api.EndpointSlice, now: float) -> Row:
    return (
        endpoints.metadata.name,
        endpoints.address_type,
        _first_three([str(each.port or each.name or "*") for each in endpoints.ports]),
        _first_three([address for each in endpoints.endpoints for address in each.addresses]),
        age(endpoints, now),
    )


@table("Name, Pod-Selector, Age", api.NetworkPolicy)
def _network_policy(policy: api.NetworkPolicy, now: float) -> Row:
    return policy.metadata.name, selector(policy.spec.pod_selector), age(policy, now)


@table("Name, Policy, Members, Age", api.AddressGroup)
def _address_group(group: api.AddressGroup, now: float) -> Row:
    policy = joined(each.name for each in group.metadata.owner_references)
    return group.metadata.name, policy, _first_three(group.members.split(",")), age(group, now)


@table("Name, Address, Pod-CIDR, Role, Age", api.NodeNetwork)
def _node_network(network: api.NodeNetwork, now: float) -> Row:
    return network.metadata.name, network.address, network.pod_cidr, network.role or NONE, age(network, now)


@table("Name, Endpoints, Age", api.Endpoints)
def _endpoints(endpoints: api.Endpoints, now: float) -> Row:
    ready = [
        str(services.Address(address.ip, port.port)) if port else address.ip
        for subset in endpoints.subsets
        for port in subset.ports or [None]
        for address in subset.addresses
    ]
    return endpoints.metadata.name, _first_three(ready) if ready else NONE, age(endpoints, now)


@table("Name, Class, Hosts, Address, Ports, Age", api.Ingress)
def _ingress(ingress: api.Ingress, now: float) -> Row:
    spec = ingress.spec
    return (
        ingress.metadata.name,
        spec.ingress_class_name or NONE,
        _first_three([rule.host for rule in spec.rules if rule.host] or ["*"]),
        joined((each.ip or each.hostname for each in ingress.status.load_balancer.ingress), ""),
        "80, 443" if spec.tls else "80",
        age(ingress, now),
    )


@table("Name, Controller, Parameters, Age", api.IngressClass)
def _ingress_class(obj: api.IngressClass, now: float) -> Row:
    given = obj.spec.parameters
    parameters = f"{f'{given.kind}.{given.api_group}'.rstrip('.')}/{given.name}" if given.name else NONE
    return obj.metadata.name, obj.spec.controller, parameters, age(obj, now)
