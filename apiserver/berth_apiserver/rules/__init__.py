"""Defaults and validation, as Kubernetes 1.34 has them: pure functions on messages.

Each `prepare_` function changes the object in place, and raises Invalid with the faults that it finds.
An object that was refused may be partly defaulted. `schema` explains how rules are written.
"""

from __future__ import annotations

from operator import attrgetter

from berth import api
from berth.conventions.node_health import DEFAULT_TOLERATION_SECONDS
from berth.errors import Invalid
from berth.machinery import kinds
from berth.machinery.kinds import Object
from berth_apiserver.rules import (
    access,
    cluster,
    config,
    jobs,
    meta,
    network,
    pods,
    priorities,
    storage,
    taints,
    volumes,  # noqa: F401 - it only declares rules
    workloads,
)
from berth_apiserver.rules.errors import Errors, refuse, under
from berth_apiserver.rules.inert import inert_fields
from berth_apiserver.rules.priorities import system_priority_classes
from berth_apiserver.rules.schema import KindRules, PriorityClasses, validate

__all__ = [
    "check_metadata",
    "inert_fields",
    "prepare_create",
    "prepare_status",
    "prepare_update",
    "system_priority_classes",
]

_RULES: dict[type[Object], KindRules] = {
    api.Namespace: cluster.NAMESPACE,
    api.Node: cluster.NODE,
    api.Event: cluster.EVENT,
    api.PodDisruptionBudget: cluster.BUDGET,
    api.PodGroup: cluster.POD_GROUP,
    api.Pod: pods.POD,
    api.PriorityClass: priorities.PRIORITY_CLASS,
    api.ReplicaSet: workloads.REPLICA_SET,
    api.Deployment: workloads.DEPLOYMENT,
    api.DaemonSet: workloads.DAEMON_SET,
    api.StatefulSet: workloads.STATEFUL_SET,
    api.ControllerRevision: workloads.CONTROLLER_REVISION,
    api.Job: jobs.JOB,
    api.ConfigMap: config.CONFIG_MAP,
    api.Secret: config.SECRET,
    api.Service: network.SERVICE,
    api.EndpointSlice: network.ENDPOINT_SLICE,
    api.PersistentVolume: storage.VOLUME,
    api.PersistentVolumeClaim: storage.CLAIM,
    api.StorageClass: storage.STORAGE_CLASS,
    api.CSINode: storage.CSI_NODE,
    api.ServiceAccount: access.SERVICE_ACCOUNT,
    api.Role: access.ROLE,
    api.ClusterRole: access.ROLE,
    api.RoleBinding: access.BINDING,
    api.ClusterRoleBinding: access.BINDING,
}


def prepare_create(
    obj: Object, priority_classes: PriorityClasses, toleration_seconds: int = DEFAULT_TOLERATION_SECONDS
) -> None:
    """Make a new object fit to store. The caller has set its name, namespace, UID and creation time."""
    rules = _rules_for(obj)
    # A node reports its capacity as it registers. Any other status starts afresh.
    if kinds.of(obj).has_status and not isinstance(obj, api.Node):
        obj.status.Clear()
        obj.status.SetInParent()
    obj.metadata.generation = 1 if rules.generation else 0
    taints.fill(obj, None, obj.metadata.creation_timestamp.seconds, toleration_seconds)
    refuse(obj, _create(obj, rules, priority_classes))


def prepare_update(obj: Object, old: Object, priority_classes: PriorityClasses, now: float = 0) -> None:
    """Make `obj` fit to replace `old`, from which the caller has copied status and the server's metadata.

    What creation added is put back, so the manifest that made `old` yields an object equal to it.
    """
    rules = _rules_for(obj)
    taints.fill(obj, old, now, DEFAULT_TOLERATION_SECONDS)
    refuse(obj, _update(obj, old, rules, priority_classes))
    if any(part(obj) != part(old) for part in map(attrgetter, rules.generation)):
        obj.metadata.generation = old.metadata.generation + 1


def check_metadata(obj: Object) -> None:
    """For a write that changes nothing else that a user could get wrong."""
    refuse(obj, under("metadata", validate(obj.metadata)))


def prepare_status(obj: Object, old: Object) -> None:
    """Default and check the status of `obj`, which is otherwise `old`."""
    refuse(obj, _rules_for(obj).status(obj, old))


def _rules_for(obj: Object) -> KindRules:
    if rules := _RULES.get(type(obj)):
        return rules
    raise Invalid(f"{kinds.of(obj).plural} are read-only")


def _create(obj: Object, rules: KindRules, classes: PriorityClasses) -> Errors:
    yield from meta.check_identity(obj, rules.name)
    if rules.admit:
        yield from rules.admit(obj, None, classes)
    yield from rules.create(obj)


def _update(obj: Object, old: Object, rules: KindRules, classes: PriorityClasses) -> Errors:
    yield from meta.check_identity(obj, rules.name)
    yield from meta.check_finalizers_kept(obj.metadata, old.metadata)
    if rules.admit:
        yield from rules.admit(obj, old, classes)
    yield from rules.update(obj, old)
