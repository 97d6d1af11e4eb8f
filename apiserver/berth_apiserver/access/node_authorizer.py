"""What an agent may do without a role: touch its own node, its own pods, and what those use."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from berth import api
from berth.conventions import accounts, identities, volumes
from berth.conventions.node_health import LEASES_NAMESPACE
from berth.machinery import kinds, objects
from berth.machinery.kinds import Object
from berth_apiserver.access.actions import Action
from berth_apiserver.access.users import User
from berth_apiserver.store.cache import POD, Cache, Entry

VOLUME, CLAIM = kinds.find("persistentvolumes"), kinds.find("persistentvolumeclaims")
SIMULATED_NAME = re.compile(r"sim-[0-9]{4,}")
_READING = ("get", "list", "watch")
_USED = ("secrets", "configmaps", "persistentvolumeclaims")


@dataclass(frozen=True)
class Agent:
    # None for the agent of all simulated nodes.
    node: str | None
    on_control_plane: bool = False

    @classmethod
    def of(cls, user: User) -> Agent | None:
        if identities.NODES not in user.groups:
            return None
        if user.name == identities.FLEET:
            return cls(None)
        node = user.name.removeprefix(identities.NODE_PREFIX)
        return cls(node, identities.CONTROL_PLANE in user.groups) if node and node != user.name else None

    def runs(self, node: str) -> bool:
        return bool(SIMULATED_NAME.fullmatch(node)) if self.node is None else node == self.node

    def is_worker_for(self, obj: Object) -> bool:
        """Whether a claim or volume is labelled for this agent to provision or reclaim."""
        return obj is not None and self.runs(obj.metadata.labels.get(volumes.WORKER, ""))

    def is_always_allowed(self, action: Action) -> bool:
        """Whether it may do this regardless of which pods it runs."""
        verb, group, resource, namespace, name, node = action
        if (group, resource) == ("coordination.k8s.io", "leases/holder"):
            return verb == "update" and namespace == LEASES_NAMESPACE and self.runs(name)
        # Here and below, check the API group: a custom kind may also be called `nodes` or `secrets`.
        if group:
            return False
        if resource == "nodes":
            return verb in _READING and self.runs(name)
        return verb in _READING and self.runs(node)

    def may_read_while_used(self, action: Action, cache: Cache) -> bool:
        """Whether it may read one object, for as long as its pods or volumes need that."""
        verb, group, resource, namespace, name, _ = action
        if group or verb not in _READING or not name:
            return False
        if resource == "pods":
            return self._runs_pod(cache.objects[POD].get((namespace, name)))
        if resource == VOLUME.plural:
            return self._needs_volume(name, cache)
        if resource in _USED and self._uses(resource, namespace, name, cache):
            return True
        return resource == CLAIM.plural and verb == "get" and self._needs_claim(namespace, name, cache)

    def may_write(self, action: Action, name: str, old: Object) -> bool:
        """Whether it may write the object at all. `node_restriction` then checks the contents.

        A write to a missing object passes, so that the agent gets NotFound and not Forbidden.
        """
        if action.group:
            return False
        match action.verb, action.resource:
            case ("create" | "update", "nodes") | ("update", "nodes/status"):
                return self.runs(name)
            case ("update", "pods/status") | ("delete", "pods"):
                return old is None or self.runs(old.spec.node_name)
            case "update", "persistentvolumes" | "persistentvolumes/status" | "persistentvolumeclaims":
                return old is None or self.is_worker_for(old)
            case "create", "events" | "persistentvolumes":
                return True
        return False

    def may_write_named(self, action: Action, cache: Cache) -> bool:
        """`may_write`, for the object that the action names."""
        kind = next((kind for kind in kinds.KINDS if kind.plural == action.resource.partition("/")[0]), None)
        old = kind and cache.get(kind, (action.namespace if kind.namespaced else "", action.name))
        return (old is not None or action.verb == "create") and self.may_write(action, action.name, old)

    def may_request_token(self, token: api.TokenRequest, cache: Cache) -> bool:
        """Whether it may request this token: only one that is bound to, and mounted by, a pod of its own."""
        entry = cache.objects[POD].get((token.namespace, token.bound_to.name))
        if not (self.node and entry and self._runs_pod(entry) and token.bound_to.kind == "Pod"):
            return False
        spec = (pod := entry.decode()).spec
        projected = (each for volume in spec.volumes for each in volume.volume_source.projected.sources)
        wanted = {
            it.service_account_token.audience for it in projected if it.HasField("service_account_token")
        }
        wanted |= {""} if accounts.mounts_token(spec) else set()
        return token.service_account == objects.account_of(pod) and {*(token.audiences or [""])} <= wanted

    def _runs_pod(self, pod: Entry | None) -> bool:
        return pod is not None and self.runs(pod.tag)

    def _uses(self, plural: str, namespace: str, name: str, cache: Cache) -> bool:
        # Simulated pods read nothing.
        pods = cache.pods_by_node.get(self.node, {}) if self.node else {}
        # Watches are reauthorized before each batch, so parse only pods whose bytes contain the name.
        text = name.encode()
        near = (pod for at, pod in pods.items() if at[0] == namespace)
        # An ephemeral volume's claim is named after its pod.
        likely = (pod for pod in near if text in pod.data or name.startswith(pod.name[1]))
        return any((plural, name) in references(pod.decode()) for pod in likely)

    def _needs_volume(self, name: str, cache: Cache) -> bool:
        volume = cache.get(VOLUME, ("", name))
        if volume is None or self.is_worker_for(volume):
            return True
        ref = volume.spec.claim_ref
        claim = cache.get(CLAIM, (ref.namespace, ref.name))
        return self.is_worker_for(claim) or self._uses(CLAIM.plural, ref.namespace, ref.name, cache)

    def _needs_claim(self, namespace: str, name: str, cache: Cache) -> bool:
        if self.is_worker_for(cache.get(CLAIM, (namespace, name))):
            return True
        refs = (volume.spec.claim_ref for volume in self._volumes(cache))
        return any((ref.namespace, ref.name) == (namespace, name) for ref in refs)

    def _volumes(self, cache: Cache) -> Iterator[api.PersistentVolume]:
        # Few volumes have the label at any time, and looking for its bytes spares parsing the others.
        label = volumes.WORKER.encode()
        labelled = (entry.decode() for entry in cache.objects[VOLUME].values() if label in entry.data)
        return filter(self.is_worker_for, labelled)


def references(pod: api.Pod) -> frozenset[tuple[str, str]]:
    """The objects in its namespace that a pod needs its node to read, as (plural, name)."""
    claims = (("persistentvolumeclaims", name) for name in objects.claim_names(pod))
    logins = (("secrets", each.name) for each in pod.spec.image_pull_secrets)
    found = (*claims, *logins, *_in_volumes(pod.spec), *_in_variables(pod.spec))
    return frozenset(each for each in found if each[1])


def _in_volumes(spec: api.PodSpec) -> Iterator[tuple[str, str]]:
    for volume in spec.volumes:
        source = volume.volume_source
        yield "secrets", source.secret.secret_name
        yield "configmaps", source.config_map.local_object_reference.name
        for each in source.projected.sources:
            yield "secrets", each.secret.local_object_reference.name
            yield "configmaps", each.config_map.local_object_reference.name


def _in_variables(spec: api.PodSpec) -> Iterator[tuple[str, str]]:
    for container in (*spec.init_containers, *spec.containers):
        for whole in container.env_from:
            yield "secrets", whole.secret_ref.local_object_reference.name
            yield "configmaps", whole.config_map_ref.local_object_reference.name
        for variable in container.env:
            yield "secrets", variable.value_from.secret_key_ref.local_object_reference.name
            yield "configmaps", variable.value_from.config_map_key_ref.local_object_reference.name
