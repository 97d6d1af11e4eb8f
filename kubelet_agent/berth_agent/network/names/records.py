"""A Service's DNS records, as Kubernetes' specification has them. No I/O."""

import contextlib
from collections.abc import Iterable, Iterator
from ipaddress import ip_address
from itertools import islice

from berth import api
from berth.conventions import services
from berth_agent.network.names.zone import DOMAIN, Record

# Of one Service. Ports times endpoints could be millions.
_MOST_SRV = 20_000


def of_service(service: api.Service, slices: Iterable[api.EndpointSlice], ip: str | None) -> set[Record]:
    """`ip` is the address at which this node's pods reach it."""
    spec, name = service.spec, f"{service.metadata.name}.{service.metadata.namespace}.svc.{DOMAIN}"
    if spec.type == "ExternalName":
        return {Record(name, "CNAME", f"{spec.external_name.removesuffix('.')}.")}
    found, hosts = set[Record](), [(each, [*_hosts(each, name, not ip)]) for each in slices]
    for host, address in (pair for _, pairs in hosts for pair in pairs):
        found.update(_addresses(host, address))
        if not ip:
            found.add(next(_addresses(name, address)))
    if ip:
        found.update(_addresses(name, ip))
        targets: Iterable[tuple[api.ServicePort | api.EndpointPort, str]] = (
            (port, name) for port in spec.ports
        )
    else:
        targets = ((port, host) for each, pairs in hosts for port in each.ports for host, _ in pairs)
    for port, host in islice(targets, _MOST_SRV):
        if port.name and 0 < port.port < 1 << 16:
            found.add(
                Record(f"_{port.name}._{port.protocol.lower()}.{name}", "SRV", f"0 100 {port.port} {host}.")
            )
    return found


def _hosts(endpoints: api.EndpointSlice, service: str, names_all: bool) -> Iterator[tuple[str, str]]:
    """The names and addresses of the ready endpoints. One with no host name is named after its address."""
    for endpoint in endpoints.endpoints if endpoints.address_type != "FQDN" else ():
        if (endpoint.hostname or names_all) and services.is_ready(endpoint):
            with contextlib.suppress(ValueError):
                address = ip_address(services.without_leading_zeros(endpoint.addresses[0]))
                label = endpoint.hostname or address.exploded.replace(".", "-").replace(":", "-")
                yield f"{label}.{service}", str(address)


def _addresses(name: str, ip: str) -> Iterator[Record]:
    yield Record(name, "AAAA" if ":" in ip else "A", ip)
    yield Record(ip_address(ip).reverse_pointer, "PTR", f"{name}.")
