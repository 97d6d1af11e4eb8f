"""How the controller and the agents read a NetworkPolicy."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeAlias

from berth import api
from berth.conventions import placement, services
from berth.machinery import selectors
from berth.machinery.selectors import Selector

INGRESS, EGRESS = "Ingress", "Egress"
# In an AddressGroup, this stands for the DNS server of the node that reads it.
NODE_DNS = "169.254.0.0"
Rule: TypeAlias = api.NetworkPolicyIngressRule | api.NetworkPolicyEgressRule


class PortName(NamedTuple):
    name: str
    protocol: str

    def number_in(self, pod: api.Pod) -> int | None:
        containers = [*pod.spec.containers, *filter(placement.is_sidecar, pod.spec.init_containers)]
        named = api.IntOrString(type=1, str_val=self.name)
        return services.PodPorts(pod, containers).in_use(named, self.protocol)


class Group(NamedTuple):
    """The pods that a peer selects, perhaps each with the number that it has for a named port."""

    # None for the policy's own.
    namespaces: Selector | None
    pods: Selector
    port: PortName | None = None

    @classmethod
    def of(cls, peer: api.NetworkPolicyPeer, port: PortName | None = None) -> Group:
        """Only pods have named ports, so a block of addresses stands for all pods."""
        is_own = peer.HasField("pod_selector") and not peer.HasField("namespace_selector")
        namespaces = None if is_own else selectors.from_message(peer.namespace_selector)
        return cls(namespaces, selectors.from_message(peer.pod_selector), port)

    def name(self, policy: api.NetworkPolicy) -> str:
        namespaces = "own" if self.namespaces is None else f"({selectors.show(self.namespaces)})"
        parts = policy.metadata.uid, namespaces, selectors.show(self.pods), *(self.port or ())
        return hashlib.blake2b("\n".join(parts).encode(), digest_size=10).hexdigest()

    def covers(self, namespace: str, labels: Mapping[str, str], policy: api.NetworkPolicy) -> bool:
        if self.namespaces is None:
            return namespace == policy.metadata.namespace
        return selectors.matches(self.namespaces, labels)


def rules(policy: api.NetworkPolicy, direction: str) -> list[Rule]:
    if direction not in policy.spec.policy_types:
        return []
    return [*policy.spec.ingress] if direction == INGRESS else [*policy.spec.egress]


def peers(rule: Rule) -> list[api.NetworkPolicyPeer]:
    return [*rule.peers] or [api.NetworkPolicyPeer(ip_block=api.IPBlock(cidr="0.0.0.0/0"))]


def port_names(rule: Rule) -> list[PortName]:
    return [
        *dict.fromkeys(PortName(each.port.str_val, each.protocol) for each in rule.ports if each.port.type)
    ]


def groups(policy: api.NetworkPolicy) -> Iterator[Group]:
    """The groups that need an AddressGroup. Ingress ports need none: a node resolves its own pods' ports."""
    for direction in (INGRESS, EGRESS):
        for rule in rules(policy, direction):
            yield from (Group.of(peer) for peer in rule.peers if not peer.HasField("ip_block"))
            for port in port_names(rule) if direction == EGRESS else ():
                yield from (Group.of(peer, port) for peer in peers(rule))
