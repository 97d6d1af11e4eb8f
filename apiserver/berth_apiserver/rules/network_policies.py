"""NetworkPolicies, and what the controller tells nodes of the network."""

from ipaddress import ip_network

from berth import api
from berth.conventions.network_policies import EGRESS, INGRESS
from berth.conventions.services import without_leading_zeros
from berth_apiserver.rules import formats
from berth_apiserver.rules.errors import Errors, quote
from berth_apiserver.rules.meta import PORT_OR_NAME
from berth_apiserver.rules.schema import (
    ALWAYS,
    REQUIRED,
    Default,
    at_most,
    checks,
    defaults,
    fields,
    kind_rules,
)

# Each peer of a rule is one firewall rule on a node, and one more for each named port.
_MOST_MATCHES = 2000

fields(api.NetworkPolicy, spec=ALWAYS)
fields(api.NetworkPolicySpec, pod_selector=ALWAYS, policy_types=(formats.one_of(INGRESS, EGRESS), at_most(2)))
fields(
    api.NetworkPolicyPort,
    protocol=(Default("TCP"), formats.protocol),
    port=PORT_OR_NAME,
    end_port=formats.port_number,
)
fields(api.IPBlock, cidr=(REQUIRED, formats.cidr), excepted=formats.cidr)
fields(api.NodeNetwork, address=formats.ip_address)
fields(
    api.NodeNetwork, **dict.fromkeys(("pod_cidr", "cluster_cidr", "service_cidr"), (REQUIRED, formats.cidr))
)


@defaults(api.NetworkPolicySpec)
def _directions(spec: api.NetworkPolicySpec) -> None:
    if not spec.policy_types:
        spec.policy_types[:] = [INGRESS, EGRESS] if spec.egress else [INGRESS]


@checks(api.NetworkPolicySpec)
def _size(spec: api.NetworkPolicySpec) -> Errors:
    count = sum(
        max(len(rule.peers), 1) * (1 + sum(each.port.type for each in rule.ports))
        for rules in (spec.ingress, spec.egress)
        for rule in rules
    )
    if count > _MOST_MATCHES:
        yield (
            "",
            f"may have at most {_MOST_MATCHES} peers, counted once more for each named port, not {count}",
        )


@checks(api.NetworkPolicyPort)
def _range(port: api.NetworkPolicyPort) -> Errors:
    if not port.HasField("end_port"):
        return
    if port.port.type or not port.HasField("port"):
        yield "endPort", "needs a number as the port"
    elif port.end_port < port.port.int_val:
        yield "endPort", "must not be less than the port"


@checks(api.NetworkPolicyPeer)
def _peer(peer: api.NetworkPolicyPeer) -> Errors:
    has_selector = peer.HasField("pod_selector") or peer.HasField("namespace_selector")
    if has_selector == peer.HasField("ip_block"):
        yield "", "needs either an ipBlock, or a podSelector, a namespaceSelector or both"


@checks(api.IPBlock)
def _holes(block: api.IPBlock) -> Errors:
    if any(map(formats.cidr, (block.cidr, *block.excepted))):
        return
    whole, *holes = (ip_network(without_leading_zeros(each), False) for each in (block.cidr, *block.excepted))
    for index, hole in enumerate(holes):
        if hole.network_address not in whole or hole.prefixlen <= whole.prefixlen:
            yield f"except[{index}]", f"must be a part of {quote(block.cidr)}, and not all of it"


kind_rules(api.NetworkPolicy, generation=("spec",))
kind_rules(api.AddressGroup)
kind_rules(api.NodeNetwork)
