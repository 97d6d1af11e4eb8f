"""Routes, and the VXLAN device by which the nodes' pods reach each other."""

from collections.abc import Mapping
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from typing import Any, NamedTuple

from berth_agent.network.kernel import programs
from berth_agent.network.kernel.programs import Failed

DEVICE, VXLAN_ID, VXLAN_PORT = "berth-vxlan", 196, 4789
_VXLAN_OVERHEAD, _USUAL_MTU = 50, 1500
# Marks a route as Berth's. Its metric then tells which agent of the machine made it.
_PROTOCOL = "196"


class NoDevice(Failed):
    """The VXLAN device cannot be made, so no other node can be reached."""


class Wanted(NamedTuple):
    link_ip: str
    node_ip: str = ""
    services: IPv4Network | None = None
    # This node's range, if it is connected to other nodes, and their addresses by their ranges.
    own: IPv4Network | None = None
    peers: Mapping[IPv4Network, str] = {}
    has_vxlan: bool = False


class Interface(NamedTuple):
    name: str
    mtu: int
    address: IPv4Interface


async def interfaces() -> list[Interface]:
    return [
        Interface(link["ifname"], link["mtu"], IPv4Interface(f"{each['local']}/{each['prefixlen']}"))
        for link in await programs.ask("ip", "-4", "address")
        for each in link.get("addr_info", ())
    ]


def pod_mtu(present: list[Interface], node_ip: str, has_vxlan: bool) -> int:
    own = (each.mtu for each in present if str(each.address.ip) == node_ip and each.name != "lo")
    # A node of `berth up` has a loopback address, and its pods may leave by any interface.
    others = (each.mtu for each in present if each.name != "lo" and not each.name.startswith("veth"))
    return (next(own, 0) or min((*others, _USUAL_MTU))) - _VXLAN_OVERHEAD * has_vxlan


def _mac(pods: IPv4Network) -> str:
    """A node's VXLAN MAC address. It is derived from the pod range, so nodes need not exchange theirs."""
    return (b"\x02\xc4" + pods.network_address.packed).hex(":")


class Mesh:
    def __init__(self, metric: int) -> None:
        self._ours = "proto", _PROTOCOL, "metric", str(metric)
        # The peers for which the device has neighbour and forwarding entries.
        self._programmed_peers: dict[IPv4Network, str] = {}

    async def claim(self, link_ip: str) -> None:
        """Make an address local to this machine. A `local` route does that without an interface."""
        await programs.run("ip", "route", "replace", "local", link_ip, "dev", "lo", *self._ours)

    async def apply(self, wanted: Wanted, present: list[Interface]) -> None:
        """Raises Failed, once it has done all that it can."""
        if wanted.has_vxlan and wanted.own:
            await self._provide_device(wanted.node_ip, wanted.own, pod_mtu(present, wanted.node_ip, True))
        listed = await programs.ask("ip", "-4", "route", "show", "table", "all")
        ours = {_destination(each): each for each in listed if self._is_ours(each)}
        routes = _routes(wanted, [_destination(each) for each in listed if _leads_out(each)], present)
        commands, forwarding = [], []
        for network, old in [*ours.items()]:
            way = routes.get(network, "")
            if not way or old.get("gateway", "") != (way.partition(" via ")[2].split() or [""])[0]:
                commands.append(f"route delete {old.get('type', '')} {network} {' '.join(self._ours)}")
                del ours[network]
        peers = dict(wanted.peers) if wanted.has_vxlan else {}
        for network in self._programmed_peers.keys() - peers.keys() if wanted.has_vxlan else ():
            commands.append(f"neighbour delete {network[0]} dev {DEVICE}")
            forwarding.append(f"fdb delete {_mac(network)} dev {DEVICE} self")
        for network, address in peers.items():
            if network not in ours or self._programmed_peers.get(network) != address:
                commands.append(f"neighbour replace {network[0]} lladdr {_mac(network)} dev {DEVICE}")
                forwarding.append(f"fdb replace {_mac(network)} dev {DEVICE} dst {address} self permanent")
        commands += (
            f"route add {way} {' '.join(self._ours)}" for each, way in routes.items() if each not in ours
        )
        self._programmed_peers = {}
        for program, lines in ("bridge", forwarding), ("ip", commands):
            if lines:
                await programs.run(program, "-force", "-batch", "-", script="\n".join([*lines, ""]))
        self._programmed_peers = peers

    async def remove(self, has_device: bool) -> None:
        for route in filter(self._is_ours, await programs.ask("ip", "-4", "route", "show", "table", "all")):
            await programs.run(
                "ip", "route", "delete", route.get("type", "unicast"), route["dst"], *self._ours
            )
        if has_device and await _device():
            await programs.run("ip", "link", "delete", DEVICE)

    def _is_ours(self, route: Mapping[str, Any]) -> bool:
        return (route.get("protocol"), str(route.get("metric"))) == self._ours[1::2]

    async def _provide_device(self, node_ip: str, own: IPv4Network, mtu: int) -> None:
        found, purpose = await _device(), f"Berth: {own} at {node_ip}"
        if found and (found.get("ifalias"), found["mtu"], "UP" in found["flags"]) == (purpose, mtu, True):
            return
        self._programmed_peers = {}
        tunnel = f"type vxlan id {VXLAN_ID} dstport {VXLAN_PORT} local {node_ip} nolearning"
        commands = [
            f"link delete {DEVICE}" if found else "",
            f"link add {DEVICE} address {_mac(own)} mtu {mtu} {tunnel}",
            f"address add {own[0]}/32 dev {DEVICE}",
            f'link set dev {DEVICE} up alias "{purpose}"',
        ]
        try:
            await programs.run("ip", "-batch", "-", script="\n".join([*commands, ""]))
        except Failed as error:
            raise NoDevice(f"cannot make the device {DEVICE}: {error}") from error


async def _device() -> Any:
    return next((each for each in await programs.ask("ip", "link") if each.get("ifname") == DEVICE), None)


def _destination(route: Mapping[str, Any]) -> IPv4Network:
    return IPv4Network(route["dst"].replace("default", "0.0.0.0/0"))


def _leads_out(route: Mapping[str, Any]) -> bool:
    return "table" not in route and "type" not in route and route.get("protocol") != _PROTOCOL


def _routes(wanted: Wanted, others: list[IPv4Network], present: list[Interface]) -> dict[IPv4Network, str]:
    routes = {IPv4Network(wanted.link_ip): f"local {wanted.link_ip} dev lo"}
    # A packet needs some route before the rules can translate it.
    if wanted.services and not any(map(wanted.services.subnet_of, others)):
        uplink = next((each.name for each in present if str(each.address.ip) == wanted.node_ip), "lo")
        source = wanted.link_ip if IPv4Address(wanted.node_ip).is_loopback else wanted.node_ip
        routes[wanted.services] = f"{wanted.services} dev {uplink} src {source}"
    if wanted.own:
        # Each pod has a route of its own. Packets for one that is gone must not leave by the default route.
        routes[wanted.own] = f"unreachable {wanted.own}"
    for network, address in wanted.peers.items():
        routes[network] = f"{network} via " + (
            f"{network[0]} dev {DEVICE} onlink" if wanted.has_vxlan else address
        )
    return routes
