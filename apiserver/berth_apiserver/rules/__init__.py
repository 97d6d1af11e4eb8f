"""Defaults and validation: so far, the few that the other processes rely on."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from berth import api
from berth.kinds import Object

PriorityClasses = Callable[[], Iterable[api.PriorityClass]]


def prepare_create(obj: Object, priority_classes: PriorityClasses) -> None:
    obj.metadata.generation = 1
    if isinstance(obj, api.Pod):
        obj.status.CopyFrom(api.PodStatus(phase="Pending"))
        obj.spec.priority = sum(c.value for c in priority_classes() if c.metadata.name == obj.spec.priority_class_name)
    elif isinstance(obj, api.Namespace):
        obj.status.phase = "Active"
        obj.spec.finalizers[:] = ["kubernetes"]
    _default(obj)


def prepare_update(obj: Object, old: Object, priority_classes: PriorityClasses) -> None:
    _default(obj)
    if getattr(obj, "spec", None) != getattr(old, "spec", None):
        obj.metadata.generation += 1


def prepare_status(obj: Object, old: Object) -> None:
    _default(obj)


def inert_fields(obj: Object) -> list[str]:
    return ["*"] if isinstance(obj, api.Service | api.Job | api.DaemonSet | api.StatefulSet) else []


def system_priority_classes() -> list[api.PriorityClass]:
    values = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
    return [api.PriorityClass(metadata=api.ObjectMeta(name=n), value=v) for n, v in values.items()]


def _default(obj: Object) -> None:
    if isinstance(obj, api.Pod):
        obj.spec.restart_policy = obj.spec.restart_policy or "Always"
        obj.spec.scheduler_name = obj.spec.scheduler_name or "default-scheduler"
        if not obj.spec.HasField("termination_grace_period_seconds"):
            obj.spec.termination_grace_period_seconds = 30
    elif isinstance(obj, api.Node) and not obj.status.allocatable:
        obj.status.allocatable.MergeFrom(obj.status.capacity)
    elif isinstance(obj, api.Deployment | api.ReplicaSet) and not obj.spec.HasField("replicas"):
        obj.spec.replicas = 1
