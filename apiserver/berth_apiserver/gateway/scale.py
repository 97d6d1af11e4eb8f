"""A workload's size, as the Scale object of its `scale` subresource. No I/O."""

from berth.machinery import codec, objects, selectors
from berth.machinery.codec import Json
from berth.machinery.kinds import Object
from berth.v1 import rest_pb2

_KEPT = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp")


def of(workload: Object) -> Json:
    selector = selectors.show(selectors.from_message(workload.spec.selector))
    return {
        "kind": "Scale",
        "apiVersion": "autoscaling/v1",
        "metadata": {key: value for key, value in codec.to_json(workload.metadata).items() if key in _KEPT},
        "spec": {"replicas": workload.spec.replicas},
        "status": {"replicas": workload.status.replicas, "selector": selector},
    }


def applied(workload: Object, scale: rest_pb2.Scale) -> Object:
    """A copy with that size, and with the Scale's name and preconditions."""
    resized = objects.copy(workload)
    resized.spec.replicas = scale.spec.replicas
    for field in ("name", "uid", "resource_version"):
        setattr(resized.metadata, field, getattr(scale.metadata, field) or getattr(workload.metadata, field))
    return resized
