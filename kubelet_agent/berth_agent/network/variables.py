"""The variables by which a pod finds Services and its own free ports. No I/O."""

from collections.abc import Sequence

from berth import api
from berth.conventions.services import Address


def _upper(name: str) -> str:
    return name.upper().replace("-", "_")


def of_service(name: str, ports: Sequence[tuple[api.ServicePort, Address]]) -> dict[str, str]:
    """Kubernetes' variables. Their names have the Service's port numbers, whatever their values have."""
    prefix, first = _upper(name), ports[0][1]
    variables = {
        f"{prefix}_SERVICE_HOST": first.ip,
        f"{prefix}_SERVICE_PORT": str(first.port),
        f"{prefix}_PORT": f"{ports[0][0].protocol.lower()}://{first}",
    }
    for port, address in ports:
        if port.name:
            variables[f"{prefix}_SERVICE_PORT_{_upper(port.name)}"] = str(address.port)
        link, protocol = f"{prefix}_PORT_{port.port}_{port.protocol}", port.protocol.lower()
        variables[link] = f"{protocol}://{address}"
        variables[f"{link}_PROTO"] = protocol
        variables[f"{link}_PORT"] = str(address.port)
        variables[f"{link}_ADDR"] = address.ip
    return variables


def of_free_ports(ports: Sequence[api.FreePort]) -> dict[str, str]:
    named = {f"PORT_{_upper(each.name)}": str(each.port) for each in ports}
    return {"PORT": str(ports[0].port), **named} if ports else {}
