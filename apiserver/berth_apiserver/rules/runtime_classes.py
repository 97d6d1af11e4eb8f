"""RuntimeClasses, and the overhead, node selector and tolerations that a pod gets from one."""

from berth import api
from berth.conventions import placement
from berth.errors import Forbidden
from berth_apiserver.rules import formats
from berth_apiserver.rules.errors import quote
from berth_apiserver.rules.immutability import immutable_fields
from berth_apiserver.rules.meta import LABELS
from berth_apiserver.rules.schema import REQUIRED, fields, kind_rules

fields(api.RuntimeClass, handler=(REQUIRED, formats.dns_label))
fields(api.Scheduling, node_selector=LABELS)
kind_rules(api.RuntimeClass, update=immutable_fields("handler"))


def admit_pod(pod: api.Pod, found: api.RuntimeClass | None) -> None:
    """For a new pod that names a class. Raises Forbidden."""
    if fault := _merge(pod.spec, found):
        raise Forbidden(f'pods "{pod.metadata.name}" is forbidden: pod rejected: {fault}')


def _merge(spec: api.PodSpec, found: api.RuntimeClass | None) -> str:
    name = f"RuntimeClass {quote(spec.runtime_class_name)}"
    if found is None:
        return "" if spec.runtime_class_name in placement.BUILT_IN_CLASSES else f"{name} not found"
    fixed = found.overhead.pod_fixed
    if spec.overhead and placement.amounts(spec.overhead) != placement.amounts(fixed):
        return f"spec.overhead differs from that of {name}: leave it out"
    for resource, amount in fixed.items():
        spec.overhead[resource].CopyFrom(amount)
    for key, value in sorted(found.scheduling.node_selector.items()):
        if spec.node_selector.get(key, value) != value:
            return f"spec.nodeSelector[{key}] conflicts with {name}, which has {quote(value)}"
        spec.node_selector[key] = value
    spec.tolerations.extend([each for each in found.scheduling.tolerations if each not in spec.tolerations])
    return ""
