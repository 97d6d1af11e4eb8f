"""A workload's size, as the Scale object of its `scale` subresource. No I/O."""

from berth.errors import Invalid
from berth.machinery import codec, objects, selectors
from berth.machinery.codec import Json
from berth.machinery.kinds import CustomKind, Kind, Object
from berth.v1 import rest_pb2
from berth_apiserver.rules.custom.resources import field_value

_KEPT = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp")


def of(kind: Kind, workload: Object) -> Json:
    if isinstance(kind, CustomKind):
        at = kind.version.subresources.scale
        paths = (at.spec_replicas_path, at.status_replicas_path, at.label_selector_path)
        wanted, present, selector = (field_value(workload, path[1:]) for path in paths)
    else:
        wanted, present = workload.spec.replicas, workload.status.replicas
        selector = selectors.show(selectors.from_message(workload.spec.selector))
    return {
        "kind": "Scale",
        "apiVersion": "autoscaling/v1",
        "metadata": {key: value for key, value in codec.to_json(workload.metadata).items() if key in _KEPT},
        "spec": {"replicas": wanted or 0},
        "status": {"replicas": present or 0, "selector": selector},
    }


def with_replicas(kind: Kind, manifest: Json, replicas: int) -> Json:
    """Alters and returns the manifest."""
    path = (
        kind.version.subresources.scale.spec_replicas_path
        if isinstance(kind, CustomKind)
        else ".spec.replicas"
    )
    _, *steps, last = path.split(".")
    holder = manifest
    for step in steps:
        if not isinstance(holder := holder.setdefault(step, {}), dict):
            raise Invalid.at(path[1:], "cannot be set: what holds it is not an object")
    holder[last] = replicas
    return manifest


def applied(kind: Kind, workload: Object, scale: rest_pb2.Scale) -> Object:
    """A copy with that size, and with the Scale's name and preconditions."""
    resized = objects.copy(workload)
    if kind.is_custom:
        resized = codec.from_manifest(
            with_replicas(kind, codec.to_manifest(workload), scale.spec.replicas), kind
        )
    else:
        resized.spec.replicas = scale.spec.replicas
    for field in ("name", "uid", "resource_version"):
        setattr(resized.metadata, field, getattr(scale.metadata, field) or getattr(workload.metadata, field))
    return resized
