"""Describes a Service, with the endpoints that its connections go to."""

from berth import api
from berth.columns.pod import is_simulated
from berth.columns.table import pairs
from berth.conventions import services
from berth_cli.output.descriptions.layout import Section

_ENDPOINTS_SHOWN = 20


def details(service: api.Service, slices: list[api.EndpointSlice], pods: list[api.Pod]) -> Section:
    spec, slices = service.spec, services.own_slices(service, slices)
    addresses = {port.name: str(address) for port, address in services.addresses(service)}
    simulated = sum(map(is_simulated, pods))
    return {
        "Selector": ",".join(pairs(spec.selector)),
        "Type": spec.type,
        "IP": spec.cluster_ip,
        "External IPs": ",".join(spec.external_ips) or None,
        "External Name": spec.external_name or None,
        "Ports": {
            f"{port.name or '<unset>'} {port.port}/{port.protocol}": {
                "Address": addresses.get(port.name, ""),
                "TargetPort": f"{port.target_port.str_val or port.target_port.int_val}/{port.protocol}",
                "NodePort": f"{port.node_port}/{port.protocol}" if port.node_port else None,
                "Endpoints": _endpoints(port, slices),
            }
            for port in spec.ports
        },
        "Simulated Pods": f"{simulated} (nothing runs in them, so they get no traffic)"
        if simulated
        else None,
        "Session Affinity": spec.session_affinity,
        "External Traffic Policy": spec.external_traffic_policy or None,
        "Internal Traffic Policy": spec.internal_traffic_policy or None,
    }


def _endpoints(port: api.ServicePort, slices: list[api.EndpointSlice]) -> list[str]:
    found = sorted(
        (not services.is_ready(endpoint), _endpoint(endpoint, target.port))
        for each in slices
        for target in each.ports
        if (target.name, target.protocol) == (port.name, port.protocol)
        for endpoint in each.endpoints
    )
    more = [f"+ {len(found) - _ENDPOINTS_SHOWN} more..."] if len(found) > _ENDPOINTS_SHOWN else []
    return [line for _, line in found[:_ENDPOINTS_SHOWN]] + more


def _endpoint(endpoint: api.Endpoint, port: int) -> str:
    notes = [endpoint.target_ref.name] if endpoint.target_ref.name else []
    if not services.is_ready(endpoint):
        notes.append("terminating" if endpoint.conditions.terminating else "not ready")
    return str(services.Address(endpoint.addresses[0], port)) + (f" ({', '.join(notes)})" if notes else "")
