"""The annotations that named a pod's AppArmor and seccomp profiles before there were fields for them.

Agents read only the fields, so the API server copies each annotation into its field as a pod is created.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from berth import api

# Those that end with a slash are followed by a container's name.
APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"
SECCOMP = "container.seccomp.security.alpha.kubernetes.io/"
POD_SECCOMP = "seccomp.security.alpha.kubernetes.io/pod"


class Annotation(NamedTuple):
    key: str
    # The member of a security context that it stands for.
    field: str
    # The container or the spec that it is about. None if the pod has no such container.
    target: Any
    # None if the value names no profile.
    profile: api.AppArmorProfile | api.SeccompProfile | None


def keys(metadata: api.ObjectMeta) -> list[str]:
    # Iterating over a protobuf map is slow even if it is empty, and this runs for every pod.
    if not metadata.annotations:
        return []
    return sorted(
        key for key in metadata.annotations if key.startswith((APP_ARMOR, SECCOMP)) or key == POD_SECCOMP
    )


def annotated(pod: api.Pod | api.PodTemplateSpec) -> Iterator[Annotation]:
    """Those that are not empty. An empty one asks for nothing."""
    if not (found := keys(pod.metadata)):
        return
    containers = {each.name: each for each in (*pod.spec.containers, *pod.spec.init_containers)}
    for key in found:
        target = pod.spec if key == POD_SECCOMP else containers.get(key.partition("/")[2])
        if not (value := pod.metadata.annotations[key]):
            continue
        if key.startswith(APP_ARMOR):
            yield Annotation(key, "app_armor_profile", target, _profile(api.AppArmorProfile, value))
        else:
            value = "runtime/default" if value == "docker/default" else value
            yield Annotation(key, "seccomp_profile", target, _profile(api.SeccompProfile, value))


def _profile(message: type[Any], value: str) -> Any:
    if value.startswith("localhost/"):
        return message(type="Localhost", localhost_profile=value.removeprefix("localhost/"))
    type = {"runtime/default": "RuntimeDefault", "unconfined": "Unconfined"}.get(value)
    return type and message(type=type)


def copy_to_fields(pod: api.Pod | api.PodTemplateSpec) -> None:
    """Set the fields that the annotations stand for. A field that is already set stays."""
    for _, field, target, profile in annotated(pod):
        if target is None or profile is None or target.security_context.HasField(field):
            continue
        # Kubernetes ignores seccomp annotations, so one must not lift what a field has imposed.
        if field == "seccomp_profile" and profile.type == "Unconfined":
            continue
        if profile != getattr(pod.spec.security_context, field):
            getattr(target.security_context, field).CopyFrom(profile)


def effective_spec(template: api.Pod | api.PodTemplateSpec) -> api.PodSpec:
    """The spec that a pod made from the template would have. Don't change it."""
    if not keys(template.metadata):
        return template.spec
    made = api.PodTemplateSpec(metadata=template.metadata, spec=template.spec)
    copy_to_fields(made)
    return made.spec
