"""Lists the pods that each NetworkPolicy's peers select, in AddressGroups."""

from collections import defaultdict
from collections.abc import Iterator

from berth import api
from berth.client.watching import Change
from berth.conventions import network_policies
from berth.conventions.network_policies import Group
from berth.machinery import objects, selectors
from berth_controller import ownership
from berth_controller.plan import BURST, Affected, Lookup, Plan, Reconciler, deletion
from berth_controller.state import State

# One AddressGroup holds the pods of this many adjacent /24s. That keeps it small, and a pod's change rewrites
# only one.
_SHARD = 16
# Policies that are written for Kubernetes allow DNS by naming these pods of kube-system.
_DNS_PORTS = [
    {"name": name, "protocol": protocol, "container_port": 53}
    for name, protocol in (("dns", "UDP"), ("dns-tcp", "TCP"))
]
_DNS_SERVER = api.Pod(
    metadata=api.ObjectMeta(labels={"k8s-app": "kube-dns"}),
    spec=api.PodSpec(containers=[api.Container(ports=_DNS_PORTS)]),
    status=api.PodStatus(pod_ip=network_policies.NODE_DNS),
)


def affected(change: Change, state: State) -> Iterator[Affected]:
    obj, before = change.object, change.previous
    is_update = change.type == "MODIFIED" and before
    if isinstance(obj, api.NetworkPolicy):
        yield obj.metadata.uid
    elif isinstance(obj, api.AddressGroup):
        if (owner := objects.controller_of(obj)) and isinstance(
            state.by_uid.get(owner.uid), api.NetworkPolicy
        ):
            yield owner.uid
    elif isinstance(obj, api.Namespace):
        if is_update and obj.metadata.labels != before.metadata.labels:
            yield Lookup(State.everywhere, (api.NetworkPolicy,))
    elif isinstance(obj, api.Pod):
        if is_update and (_address(obj), obj.metadata.labels) == (_address(before), before.metadata.labels):
            return
        for pod in filter(_address, filter(None, (obj, before))):
            yield Lookup(_selecting, (pod.metadata.namespace, frozenset(pod.metadata.labels.items())))


def _address(pod: api.Pod) -> str:
    """The pod's own IPv4 address. Empty if it has none: policies then treat it as its node."""
    ip = pod.status.pod_ip
    return "" if ip == pod.status.host_ip or ":" in ip or objects.is_finished(pod) else ip


def _selecting(
    state: State, namespace: str, pairs: frozenset[tuple[str, str]]
) -> Iterator[api.NetworkPolicy]:
    found, labels = state.named(api.Namespace, "", namespace), dict(pairs)
    for policy in state.everywhere(api.NetworkPolicy):
        if any(
            selectors.matches(group.pods, labels)
            and (not found or group.covers(namespace, found.metadata.labels, policy))
            for group in network_policies.groups(policy)
        ):
            yield policy


def reconcile(policy: api.NetworkPolicy, state: State, now: float) -> Plan:
    plan = Plan()
    if objects.is_deleting(policy):
        return plan
    stored = {each.metadata.name: each for each in state.controlled(api.AddressGroup, policy)}
    for group in dict.fromkeys(network_policies.groups(policy)):
        peer = group.name(policy)
        for shard, members in _members(group, policy, state).items():
            name, text = f"{peer}-{shard}", ",".join(sorted(members))
            if not (old := stored.pop(name, None)):
                meta = api.ObjectMeta(name=name, namespace=policy.metadata.namespace)
                meta.owner_references.append(ownership.reference(policy))
                plan.create.append(api.AddressGroup(metadata=meta, peer=peer, members=text))
            elif (old.peer, old.members) != (peer, text):
                plan.update.append(api.AddressGroup(metadata=old.metadata, peer=peer, members=text))
    plan.delete += map(deletion, stored.values())
    del plan.create[BURST:], plan.update[BURST:], plan.delete[BURST:]
    return plan


def _members(group: Group, policy: api.NetworkPolicy, state: State) -> dict[str, set[str]]:
    found = defaultdict(set)
    needed = [each for each in group.pods if each.operator == "In" and len(each.values) == 1]
    for meta in (each.metadata for each in state.everywhere(api.Namespace)):
        if not group.covers(meta.name, meta.labels, policy):
            continue
        labelled = (state.labelled(meta.name, each.key, each.values[0]) for each in needed)
        pods = min((state.of_kind(api.Pod, meta.name), *labelled), key=len)
        for pod in (*pods, _DNS_SERVER) if meta.name == "kube-system" else pods:
            if (ip := _address(pod)) and selectors.matches(group.pods, pod.metadata.labels):
                first, second, third, _ = map(int, ip.split("."))
                shard = f"{first}-{second}-{third // _SHARD}"
                if not group.port:
                    found[shard].add(ip)
                elif number := group.port.number_in(pod):
                    found[shard].add(f"{ip}:{number}")
    return found


RECONCILER = Reconciler("network-policy-controller", affected, reconcile, subjects=(api.NetworkPolicy,))
