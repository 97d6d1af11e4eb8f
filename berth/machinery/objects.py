"""Small things that all kinds of object share: times, conditions and references."""

from typing import Any

from berth import api
from berth.machinery import kinds
from berth.machinery.kinds import Object

# kubectl's own, so that it and `berth apply` can take turns on one object.
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# Helm waits for such a pod or Job to end, so a simulated one does. A Job hands it down to its pods.
HELM_HOOK = "helm.sh/hook"
# Of a ReplicaSet's pods, those with the lowest go first.
DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"


def name_of(obj: Object) -> str:
    """`namespace/name`."""
    return f"{obj.metadata.namespace}/{obj.metadata.name or obj.metadata.generate_name}"


def timestamp(now: float) -> api.Time:
    """A stored time from `time.time()`. As in Kubernetes, it has whole seconds."""
    return api.Time(seconds=int(now))


def copy(obj: Object) -> Object:
    duplicate = type(obj)()
    duplicate.CopyFrom(obj)
    return duplicate


def condition(obj: Object, type: str) -> Any:
    """The object's status condition of this type, or None."""
    for found in obj.status.conditions[:]:
        if found.type == type:
            return found
    return None


def set_condition(
    obj: Object, type: str, status: str, now: float, reason: str = "", message: str = ""
) -> None:
    """Add or change a status condition. Its transition time moves only when its status does."""
    if (found := condition(obj, type)) is None:
        found = obj.status.conditions.add()
        found.type = type
    if found.status != status:
        found.last_transition_time.seconds = int(now)
    found.status, found.reason, found.message = status, reason, message


def is_finished(pod: api.Pod) -> bool:
    """A finished pod never runs again, and holds nothing on its node."""
    return pod.status.phase in ("Succeeded", "Failed")


def ready_since(pod: api.Pod) -> int | None:
    """When the pod last became ready, or None if it isn't."""
    ready = condition(pod, "Ready")
    return int(ready.last_transition_time.seconds) if ready and ready.status == "True" else None


def scaled_value(amount: api.IntOrString, total: int, *, round_up: bool) -> int:
    """A valid count or percentage, such as `maxSurge`, as a count."""
    if not amount.type:
        return amount.int_val
    return (total * int(amount.str_val.removesuffix("%")) + (99 if round_up else 0)) // 100


def claim_names(pod: api.Pod) -> list[str]:
    """The PersistentVolumeClaims that the pod uses, those of its ephemeral volumes included."""
    return [
        source.persistent_volume_claim.claim_name or f"{pod.metadata.name}-{volume.name}"
        for volume in pod.spec.volumes
        if (source := volume.volume_source).HasField("persistent_volume_claim")
        or source.HasField("ephemeral")
    ]


def account_of(pod: api.Pod) -> str:
    """The name of its ServiceAccount."""
    return pod.spec.service_account_name or pod.spec.service_account or "default"


def template_of(obj: Object) -> tuple[api.PodTemplateSpec, str]:
    """The pod template of one of `kinds.TEMPLATED`, and its path."""
    if isinstance(obj, api.CronJob):
        return obj.spec.job_template.spec.template, "spec.jobTemplate.spec.template"
    return obj.spec.template, "spec.template"


def without_finalizer(obj: Object, finalizer: str) -> Object:
    """A copy of the object without this finalizer."""
    released = copy(obj)
    released.metadata.finalizers[:] = [name for name in obj.metadata.finalizers if name != finalizer]
    return released


def is_deleting(obj: Object) -> bool:
    return bool(obj.metadata.HasField("deletion_timestamp"))


def controller_of(obj: Object) -> api.OwnerReference | None:
    owners: list[api.OwnerReference] = obj.metadata.owner_references[:]
    for owner in owners:
        if owner.controller:
            return owner
    return None


def reference(obj: Object) -> api.ObjectReference:
    kind, meta = kinds.of(obj), obj.metadata
    return api.ObjectReference(
        api_version=kind.api_version, kind=kind.name, namespace=meta.namespace, name=meta.name, uid=meta.uid
    )


def event(about: Object, source: str, type: str, reason: str, message: str, now: float) -> api.Event:
    """An Event to create. `type` is Normal or Warning."""
    meta = about.metadata
    return api.Event(
        metadata=api.ObjectMeta(generate_name=f"{meta.name}.", namespace=meta.namespace or "default"),
        involved_object=reference(about),
        source=api.EventSource(component=source),
        type=type,
        reason=reason,
        message=message,
        first_timestamp=timestamp(now),
        last_timestamp=timestamp(now),
        count=1,
    )


def scheduled_event(pod: api.Pod, node: str, now: float) -> api.Event:
    message = f"Successfully assigned {name_of(pod)} to {node}"
    return event(pod, pod.spec.scheduler_name, "Normal", "Scheduled", message, now)


def scheduled_events(pod: api.Pod) -> list[api.Event]:
    """The event for a pod's binding, which is not stored. Only a bind gives the condition this reason."""
    bound, meta = condition(pod, "PodScheduled"), pod.metadata
    if bound is None or (bound.status, bound.reason) != ("True", "Scheduled"):
        return []
    made = scheduled_event(pod, pod.spec.node_name, bound.last_transition_time.seconds)
    made.metadata.name = f"{meta.name[:243]}.scheduled"
    made.metadata.creation_timestamp.CopyFrom(made.first_timestamp)
    return [made]
