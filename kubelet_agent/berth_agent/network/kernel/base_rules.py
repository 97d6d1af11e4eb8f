"""The chains that every packet passes. They use maps, so they do not grow with the cluster. No I/O."""

from collections.abc import Collection, Iterator
from ipaddress import IPv4Network
from typing import NamedTuple

from berth.conventions import services
from berth_agent.network.kernel.mesh import VXLAN_ID, VXLAN_PORT
from berth_agent.network.kernel.ruleset import Item, Items, chain

SERVICES, CLUSTER_IPS, MASQUERADED_PORTS = "services", "cluster-ips", "masqueraded-node-ports"
HAIRPINS, NODES, OWN_PODS = "hairpins", "nodes", "own-pods"
# For each direction, the map from the IP of a pod under a NetworkPolicy to that pod's chain.
GUARDS = {"Ingress": "ingress-guards", "Egress": "egress-guards"}
# Stands for the node's addresses in the keys of node ports.
ANY = "0.0.0.0"
# kube-proxy's bit, with the same meaning, so other programs already keep clear of it.
_MASQUERADE = 0x4000
MARK = f"meta mark set meta mark | {_MASQUERADE}"
_OUR_VXLAN = f"udp dport {VXLAN_PORT} @th,96,24 {VXLAN_ID}"
_DECLARED = (
    Item("map", SERVICES, "type ipv4_addr . inet_proto . inet_service : verdict"),
    Item("set", CLUSTER_IPS, "type ipv4_addr"),
    Item("set", MASQUERADED_PORTS, "type inet_proto . inet_service"),
    Item("set", HAIRPINS, "type ipv4_addr . ipv4_addr"),
    Item("set", NODES, "type ipv4_addr"),
    Item("set", OWN_PODS, "type ipv4_addr; flags interval"),
    *(Item("map", name, "type ipv4_addr : verdict") for name in GUARDS.values()),
)


class Layout(NamedTuple):
    link_ip: str
    # Where node ports are open: an address, ANY, or "" for nowhere.
    node_port_ip: str
    # The addresses of this machine's containers, if they are on Berth's network.
    own_pods: IPv4Network | None = None
    # The pod ranges of the whole cluster, if this machine is connected to the pod network.
    all_pods: Collection[IPv4Network] = ()
    has_vxlan: bool = False


def items(layout: Layout) -> Items:
    def hooked(name: str, type: str, hook: str, priority: int, rules: Collection[str]) -> Items:
        return chain(name, rules, f"type {type} hook {hook} priority {priority}")

    def guarded(direction: str, side: str) -> list[str]:
        allowed = "ct state established,related accept", f"ip saddr . ip daddr @{HAIRPINS} accept"
        return [*allowed, f"ip {side} vmap @{GUARDS[direction]}"]

    # What is still addressed to a Service after the translation has no endpoint.
    refusals = [
        f"ip daddr @{CLUSTER_IPS} meta l4proto tcp reject with tcp reset",
        f"ip daddr @{CLUSTER_IPS} reject",
    ]
    translation = [*_translation(layout)]
    return (
        dict.fromkeys(_DECLARED, "")
        | ({Item("element", OWN_PODS, str(layout.own_pods)): ""} if layout.own_pods else {})
        | hooked("translate-incoming", "nat", "prerouting", -100, translation)
        | hooked("translate-own", "nat", "output", -100, translation)
        | hooked("masquerading", "nat", "postrouting", 100, [*_masquerading(layout)])
        | hooked("check-sources", "filter", "prerouting", -250, [*_source_checks(layout)])
        | hooked("check-input", "filter", "input", -10, [*_input(layout), *guarded("Egress", "saddr")])
        | hooked("check-output", "filter", "output", -10, refusals)
        | hooked("check-forward", "filter", "forward", -10, [*refusals, *_forward(layout)])
        # An accept ends only its own chain, so a connection has to pass both of these.
        | hooked("check-egress", "filter", "forward", -9, guarded("Egress", "saddr"))
        | hooked("check-ingress", "filter", "forward", -8, guarded("Ingress", "daddr"))
    )


def _pods(layout: Layout) -> str:
    return f"{{ {', '.join(map(str, layout.all_pods))} }}"


def _translation(layout: Layout) -> Iterator[str]:
    # Masquerade all but this node's pods: replies to those come back through this node anyway.
    foreign = f"ip saddr != {layout.own_pods}" if layout.own_pods else ""
    yield f"ip daddr @{CLUSTER_IPS} {foreign} {MARK}"
    yield f"ip daddr . meta l4proto . th dport vmap @{SERVICES}"
    if ip := layout.node_port_ip:
        ours = "ip daddr != 127.0.0.0/8 fib daddr type local" if ip == ANY else f"ip daddr {ip}"
        yield f"{ours} meta l4proto . th dport @{MASQUERADED_PORTS} {MARK}"
        yield f"{ours} ip daddr & {ANY} . meta l4proto . th dport vmap @{SERVICES}"


def _masquerading(layout: Layout) -> Iterator[str]:
    # VXLAN's outer packet would inherit the mark, so it is taken off.
    unmark = f"meta mark set meta mark ^ {_MASQUERADE}"
    yield 'oifname "lo" return'
    yield f"meta mark & {_MASQUERADE} != 0 {unmark} masquerade fully-random"
    yield f"ct status dnat ip saddr . ip daddr @{HAIRPINS} masquerade"
    if layout.own_pods:
        yield f"ip saddr {layout.own_pods} ip daddr != {_pods(layout)} masquerade fully-random"


def _source_checks(layout: Layout) -> Iterator[str]:
    """Drop spoofed sources. NetworkPolicies match on IPs, so nothing may send with another pod's IP."""
    forged = "fib saddr . iif oif missing drop"
    if layout.all_pods:
        yield f'iifname != "lo" ip saddr {_pods(layout)} {forged}'
    if layout.own_pods:
        yield f'iifname "veth*" {forged}'


def _input(layout: Layout) -> Iterator[str]:
    ports = f"{services.PROXY_PORTS[0]}-{services.PROXY_PORTS[-1]}"
    yield f"ip daddr {layout.link_ip} tcp dport {ports} ct status & dnat == 0 drop"
    if layout.has_vxlan:
        yield f"{_OUR_VXLAN} ip saddr != @{NODES} drop"


def _forward(layout: Layout) -> Iterator[str]:
    if layout.own_pods:
        # conntrack does not undo the NAT on an invalid packet, so its receiver would reset the connection.
        yield f"ip saddr {_pods(layout)} ct state invalid drop"
    if layout.has_vxlan:
        # Never forward our VXLAN: masqueraded as this node, a pod could tunnel packets with any source IP.
        yield f"{_OUR_VXLAN} drop"
