"""The cluster's NetworkPolicies, and which of them guard a pod. No I/O."""

from collections import defaultdict
from typing import TypeVar

from berth import api
from berth.client.watching import Change
from berth.conventions import network_policies
from berth.machinery import selectors
from berth.machinery.kinds import Object

Key = TypeVar("Key")


class Policies:
    def __init__(self) -> None:
        # By namespace, and by namespace and peer. Then by UID.
        self._policies = defaultdict[str, dict[str, api.NetworkPolicy]](dict)
        self._groups = defaultdict[tuple[str, str], dict[str, api.AddressGroup]](dict)

    def apply(self, change: Change) -> None:
        for obj, is_kept in (change.previous, False), (change.object, change.type != "DELETED"):
            if isinstance(obj, api.AddressGroup):
                _file(self._groups, (obj.metadata.namespace, obj.peer), obj, is_kept)
            elif obj:
                _file(self._policies, obj.metadata.namespace, obj, is_kept)

    def guarding(self, pod: api.Pod, direction: str) -> list[api.NetworkPolicy]:
        """Empty if the pod is open in that direction, as it is when any rule allows everything."""
        found = [
            policy
            for policy in self._policies.get(pod.metadata.namespace, {}).values()
            if direction in policy.spec.policy_types
            and selectors.matches(selectors.from_message(policy.spec.pod_selector), pod.metadata.labels)
        ]
        rules = (rule for policy in found for rule in network_policies.rules(policy, direction))
        return sorted(found, key=_name) if all(rule.peers or rule.ports for rule in rules) else []

    def members(self, namespace: str, peer: str) -> list[api.AddressGroup]:
        return [*self._groups.get((namespace, peer), {}).values()]


def _name(policy: api.NetworkPolicy) -> str:
    return policy.metadata.name


def _file(index: defaultdict[Key, dict[str, Object]], key: Key, obj: Object, is_kept: bool) -> None:
    index[key][obj.metadata.uid] = obj
    if not is_kept:
        del index[key][obj.metadata.uid]
        if not index[key]:
            del index[key]
