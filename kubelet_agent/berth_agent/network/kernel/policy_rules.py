"""NetworkPolicies as chains, for the pods of this node that they guard. No I/O."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from ipaddress import IPv4Network, collapse_addresses
from typing import TypeAlias

from berth import api
from berth.conventions import network_policies, services
from berth.conventions.network_policies import EGRESS, INGRESS, Group, PortName, Rule
from berth_agent.network.kernel.base_rules import GUARDS, HAIRPINS
from berth_agent.network.kernel.ruleset import Item, Items, chain, digest
from berth_agent.network.policies import Policies

# Maps a `Ruleset` owner to a function that builds its items. The owner key includes the versions of all
# inputs, so items are rebuilt only when one changes.
Parts: TypeAlias = dict[Hashable, Callable[[], Items]]

_BYTE = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_MEMBER = re.compile(rf"({_BYTE}(?:\.{_BYTE}){{3}})(?::([1-9][0-9]{{0,4}}))?")
_ADDRESSES, _WITH_PORTS = "type ipv4_addr", "type ipv4_addr . inet_service"


def parts(pods: Iterable[tuple[str, api.Pod]], policies: Policies, dns_ip: str) -> Parts:
    """For these pods, each with its address."""
    found, used = Parts(), dict[str, api.NetworkPolicy]()
    for ip, pod in pods:
        guards = {direction: policies.guarding(pod, direction) for direction in (INGRESS, EGRESS)}
        versions = tuple(tuple(map(_version, each)) for each in guards.values())
        found[ip, pod.metadata.uid, versions] = partial(_pod, ip, pod, guards)
        used |= {policy.metadata.uid: policy for each in guards.values() for policy in each}
    for policy in used.values():
        found[_version(policy)] = partial(_policy, policy)
        for group in set(network_policies.groups(policy)):
            for part in policies.members(policy.metadata.namespace, group.name(policy)):
                found[_version(part)] = partial(_members, part, bool(group.port), dns_ip)
    return found


def _version(obj: api.NetworkPolicy | api.AddressGroup) -> tuple[str, str]:
    return obj.metadata.uid, obj.metadata.resource_version


def _chain_name(policy: api.NetworkPolicy, direction: str) -> str:
    return f"policy-{digest(policy.metadata.uid, direction)}"


def _own_ports(port: PortName) -> Item:
    """The set of this node's guarded pods that have a named port, each with its number."""
    return Item("set", f"port-{digest(*port)}", _WITH_PORTS)


def _pod(ip: str, pod: api.Pod, guards: dict[str, list[api.NetworkPolicy]]) -> Items:
    found = {Item("element", HAIRPINS, f"{ip} . {ip}"): ""}
    for direction, policies in guards.items():
        if policies:
            rules = [f"jump {_chain_name(each, direction)}" for each in policies]
            found |= chain(name := f"guard-{digest(rules)}", [*rules, "drop"])
            found[Item("element", GUARDS[direction], ip)] = f"goto {name}"
    rules_in = (rule for policy in guards[INGRESS] for rule in network_policies.rules(policy, INGRESS))
    for port in {port for rule in rules_in for port in network_policies.port_names(rule)}:
        if number := port.number_in(pod):
            found[Item("element", _own_ports(port).name, f"{ip} . {number}")] = ""
    return found


def _policy(policy: api.NetworkPolicy) -> Items:
    found = {
        Item("set", f"peer-{group.name(policy)}", _WITH_PORTS if group.port else _ADDRESSES): ""
        for group in network_policies.groups(policy)
    }
    for direction, side in (INGRESS, "saddr"), (EGRESS, "daddr"):
        name, lines = _chain_name(policy, direction), []
        for number, rule in enumerate(network_policies.rules(policy, direction)):
            ports, named = [*_numbered(rule)], network_policies.port_names(rule)
            if direction == INGRESS:
                found |= dict.fromkeys(map(_own_ports, named), "")
                ports += (_named(each, _own_ports(each).name) for each in named)
            found |= chain(f"{name}-{number}", ports)
            for peer in network_policies.peers(rule):
                if ":" in peer.ip_block.cidr:
                    continue
                match = _peer(peer, policy, side)
                lines.append(f"{match} jump {name}-{number}")
                for each in named if direction == EGRESS else ():
                    lines.append(f"{match} {_named(each, f'peer-{Group.of(peer, each).name(policy)}')}")
        found |= chain(name, lines)
    return found


def _numbered(rule: Rule) -> Iterator[str]:
    if not rule.ports:
        yield "accept"
    for port in (each for each in rule.ports if not each.port.type):
        first = port.port.int_val
        numbers = f"{first}-{port.end_port}" if port.end_port > first else first
        yield f"meta l4proto {port.protocol.lower()} {f'th dport {numbers}' if first else ''} accept"


def _named(port: PortName, set_name: str) -> str:
    return f"ip daddr . {port.protocol.lower()} dport @{set_name} accept"


def _peer(peer: api.NetworkPolicyPeer, policy: api.NetworkPolicy, side: str) -> str:
    if not peer.HasField("ip_block"):
        return f"ip {side} @peer-{Group.of(peer).name(policy)}"
    texts = peer.ip_block.cidr, *peer.ip_block.excepted
    whole, *holes = (IPv4Network(services.without_leading_zeros(each), False) for each in texts)
    left_out = f"ip {side} != {{ {', '.join(map(str, collapse_addresses(holes)))} }}" if holes else ""
    return f"ip {side} {whole} {left_out}"


def _members(part: api.AddressGroup, has_ports: bool, dns_ip: str) -> Items:
    """An AddressGroup's set elements. A malformed one is skipped, or it would fail the whole transaction."""
    found = Items()
    for member in filter(None, map(_MEMBER.fullmatch, part.members.split(","))):
        ip, port = dns_ip if member[1] == network_policies.NODE_DNS else member[1], int(member[2] or 0)
        if bool(port) == has_ports and port < 1 << 16:
            found[Item("element", f"peer-{part.peer}", f"{ip} . {port}" if port else ip)] = ""
    return found
