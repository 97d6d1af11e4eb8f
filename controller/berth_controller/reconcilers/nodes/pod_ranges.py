"""Gives each real node a `podCIDR`, and tells all nodes of each other in NodeNetworks.

No two may get the same range, so there is one job, whose subject is the namespace of the nodes' leases.
"""

import contextlib
from collections.abc import Iterable, Iterator
from functools import partial
from ipaddress import IPv4Address, IPv4Network

from berth import api
from berth.client.watching import Change
from berth.conventions import placement, pod_network
from berth.conventions.node_health import LEASES_NAMESPACE
from berth.conventions.pod_network import NODE_PREFIX_LENGTH, Settings
from berth.machinery import objects
from berth_controller.plan import BURST, Plan, Reconciler, deletion
from berth_controller.state import State

# The prefix lengths that are accepted in a `podCIDR` that someone else set on a Node.
_USABLE_LENGTHS = range(16, 29)


def reconciler(settings: Settings) -> Reconciler:
    return Reconciler("node-ipam-controller", affected, partial(reconcile, settings), is_cluster_wide=True)


def affected(change: Change, state: State) -> Iterator[str]:
    obj, before = change.object, change.previous
    if isinstance(obj, api.Node):
        is_same = change.type == "MODIFIED" and before and _watched_fields(obj) == _watched_fields(before)
        matters = not is_same and (_is_real(obj) or bool(obj.spec.pod_cidr))
    else:
        matters = isinstance(obj, api.NodeNetwork)
    if matters and (subject := state.named(api.Namespace, "", LEASES_NAMESPACE)):
        yield subject.metadata.uid


def _is_real(node: api.Node) -> bool:
    return placement.PROCESS_RUNTIME in placement.runtimes(node)


def _watched_fields(node: api.Node) -> object:
    return _is_real(node), node.spec.pod_cidr, node.status.addresses, _role(node)


def _role(node: api.Node) -> str:
    role = node.metadata.annotations.get(pod_network.ROLE, "")
    return role if role in (pod_network.CONTAINERS, pod_network.HOST) else ""


def reconcile(settings: Settings, _: api.Namespace, state: State, now: float) -> Plan:
    plan, stored = Plan(), {each.metadata.name: each for each in state.everywhere(api.NodeNetwork)}
    nodes = sorted(state.everywhere(api.Node), key=lambda node: node.metadata.creation_timestamp.seconds)
    taken: set[int] = set()
    for node in nodes:
        if not (own := _range(node)):
            continue
        # If two nodes' ranges overlap, only the older gets a NodeNetwork, which routes the range to it.
        if not taken.isdisjoint(_blocks(own)):
            plan.create.append(_warning(node, "CIDRConflict", f"{own} overlaps another node's range", now))
        elif _is_real(node):
            _publish(plan, _network(node, own, settings), stored.pop(node.metadata.name, None))
        taken.update(_blocks(own))
    free = (
        each
        for each in IPv4Network(settings.pod_cidr).subnets(new_prefix=NODE_PREFIX_LENGTH)
        if _blocks(each)[0] not in taken
    )
    for node in (each for each in nodes if not each.spec.pod_cidr and _is_real(each)):
        if own := next(free, None):
            plan.update.append(given := objects.copy(node))
            given.spec.pod_cidr = str(own)
        else:
            plan.create.append(
                _warning(node, "CIDRNotAvailable", f"all of {settings.pod_cidr} is taken", now)
            )
    plan.delete += map(deletion, stored.values())
    del plan.create[BURST:], plan.update[BURST:], plan.delete[BURST:]
    return plan


def _range(node: api.Node) -> IPv4Network | None:
    with contextlib.suppress(ValueError):
        if (
            node.spec.pod_cidr
            and (own := IPv4Network(node.spec.pod_cidr, False)).prefixlen in _USABLE_LENGTHS
        ):
            return own
    return None


def _blocks(network: IPv4Network) -> range:
    """The numbers of the node-sized ranges that it touches."""
    shift = 32 - NODE_PREFIX_LENGTH
    return range(int(network[0]) >> shift, (int(network[-1]) >> shift) + 1)


def _network(node: api.Node, own: IPv4Network, settings: Settings) -> api.NodeNetwork:
    address = _first_ipv4(each.address for each in node.status.addresses if each.type == "InternalIP")
    return api.NodeNetwork(
        metadata=api.ObjectMeta(name=node.metadata.name),
        address=address,
        pod_cidr=str(own),
        role=_role(node) if address else "",
        cluster_cidr=settings.pod_cidr,
        service_cidr=settings.service_cidr,
        routing=settings.routing,
    )


def _first_ipv4(texts: Iterable[str]) -> str:
    for text in texts:
        with contextlib.suppress(ValueError):
            return str(IPv4Address(text))
    return ""


def _publish(plan: Plan, wanted: api.NodeNetwork, old: api.NodeNetwork | None) -> None:
    if not old:
        plan.create.append(wanted)
        return
    wanted.metadata.CopyFrom(old.metadata)
    if wanted != old:
        plan.update.append(wanted)


def _warning(node: api.Node, reason: str, message: str, now: float) -> api.Event:
    return objects.event(node, "node-ipam-controller", "Warning", reason, message, now)
