"""Refuses a security or isolation setting (a guard) that is malformed or that Berth can't enforce.

An error that the stored object already has is ignored, so that it can still be scaled, fixed and deleted.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from berth import api
from berth.conventions import placement, powers, security_profiles, services, volumes
from berth.machinery import limits, objects
from berth.machinery.kinds import TEMPLATED, Object
from berth_apiserver.rules import formats, pod_security, sizes
from berth_apiserver.rules.errors import Errors, at, entry, quote, step, under
from berth_apiserver.rules.schema import validate

_RESTRICTING_MOUNT_OPTIONS = ("ro", "noexec", "nosuid", "nodev", "nosymfollow")
# Kubernetes acts on these only with admission plugins that Berth lacks.
_NAMESPACE_ANNOTATIONS = (
    "scheduler.alpha.kubernetes.io/node-selector",
    "scheduler.alpha.kubernetes.io/tolerationsWhitelist",
)
_MOUNTABLE_SECRETS = "kubernetes.io/enforce-mountable-secrets"


def check(obj: Object, old: Object) -> list[tuple[str, str]]:
    """For a valid object, and the one that it replaces or None."""
    find = _CHECKS.get(type(obj))
    if find is _pod and old and obj.spec == old.spec and not security_profiles.keys(obj.metadata):
        return []
    if not find or not (found := [*find(obj)]):
        return []
    known = set(find(old)) if old else set()
    return [error for error in found if error not in known]


def check_resize(
    claim: api.PersistentVolumeClaim, old: api.PersistentVolumeClaim, storage_class: api.StorageClass | None
) -> Errors:
    grows = volumes.Demand.of(claim).size > volumes.Demand.of(old).size
    if grows and not (storage_class and storage_class.allow_volume_expansion):
        why = "can only grow if the claim's class has allowVolumeExpansion"
        yield "spec.resources.requests[storage]", why


def _annotation(key: str) -> str:
    return f"metadata.annotations{entry(key)}"


def _pod(pod: api.Pod | api.PodTemplateSpec) -> Errors:
    for key, field, target, profile in security_profiles.annotated(pod):
        if target is None:
            yield _annotation(key), f"the pod has no container {quote(key.partition('/')[2])}"
        elif profile is None or any(validate(profile)) or _lacks_name(profile):
            value = quote(pod.metadata.annotations[key])
            advice = "write runtime/default, localhost/NAME or unconfined"
            yield _annotation(key), f"{value} is no profile: {advice}"
        elif target.security_context.HasField(field) and getattr(target.security_context, field) != profile:
            member = step(target.security_context.DESCRIPTOR.fields_by_name[field])
            yield _annotation(key), f"names another profile than securityContext.{member}: keep one of them"
    data = pod.spec.SerializeToString()
    yield from _cached_spec(data) if len(data) <= sizes.SMALL_BYTES else _spec(pod.spec)


@lru_cache(1024)
def _cached_spec(data: bytes) -> list[tuple[str, str]]:
    """Cached by the spec's bytes, since replicas share a spec."""
    return [*_spec(api.PodSpec.FromString(data))]


def _spec(spec: api.PodSpec) -> Errors:
    if spec.security_context.HasField("app_armor_profile"):
        yield from under("spec", _app_armor(spec))
    for path, container in powers.containers(spec):
        if container.HasField("security_context"):
            yield from under(f"spec.{path}", _app_armor(container))
        # Refused, not ignored: the pod's restartPolicy would rerun a container meant to run once.
        if container.restart_policy and not (path.startswith("init") and placement.is_sidecar(container)):
            yield f"spec.{path}.restartPolicy", "can only be Always, in an init container: set the pod's"
        if container.restart_policy_rules:
            yield f"spec.{path}.restartPolicyRules", "is not supported: use a Job's podFailurePolicy"


def _app_armor(holder: Any) -> Errors:
    if _lacks_name(holder.security_context.app_armor_profile):
        yield "securityContext.appArmorProfile.localhostProfile", "must be a name, with no space around it"


def _lacks_name(profile: api.AppArmorProfile | api.SeccompProfile) -> bool:
    name = profile.localhost_profile
    return profile.type == "Localhost" and (not name or name != name.strip())


def _workload(workload: Object) -> Errors:
    template, path = objects.template_of(workload)
    return under(path, _pod(template))


def _service(service: api.Service) -> Errors:
    path = _annotation(services.SOURCE_RANGES)
    ranges = services.annotated_source_ranges(service)
    if ranges and service.spec.type != "LoadBalancer":
        yield path, "is only for type LoadBalancer"
    if len(ranges) > limits.DEFAULT_ITEMS:
        yield path, f"may have at most {limits.DEFAULT_ITEMS} ranges, not {len(ranges)}"
        return
    for text in ranges:
        yield from at(path, formats.cidr(text))


def _namespace(namespace: api.Namespace) -> Errors:
    yield from pod_security.check_labels(namespace)
    for key in _NAMESPACE_ANNOTATIONS:
        if namespace.metadata.annotations.get(key):
            yield _annotation(key), "is not enforced: Berth lets a namespace's pods ask for any node"


def _service_account(account: api.ServiceAccount) -> Errors:
    if account.metadata.annotations.get(_MOUNTABLE_SECRETS, "").lower() in ("true", "t", "1"):
        yield _annotation(_MOUNTABLE_SECRETS), "is not enforced: keep the Secrets in another namespace"


def _volume(volume: api.PersistentVolume) -> Errors:
    if volumes.host_path(volume):
        yield from under("spec", _folder_options(volume.spec))


def _storage_class(storage_class: api.StorageClass) -> Errors:
    if storage_class.provisioner == volumes.LOCAL_PROVISIONER:
        yield from _folder_options(storage_class)


def _folder_options(holder: api.StorageClass | api.PersistentVolumeSpec) -> Errors:
    for option in ",".join(holder.mount_options).split(","):
        if option.strip() in _RESTRICTING_MOUNT_OPTIONS:
            yield "mountOptions", f"{quote(option)} is not enforced for a node's folder, only for NFS"


def _cluster_queue(queue: api.ClusterQueue) -> Errors:
    if queue.spec.HasField("admission_checks_strategy"):
        yield "spec.admissionChecksStrategy", "is not enforced: Berth runs no admission checks"
    if queue.spec.HasField("concurrent_admission_policy"):
        yield (
            "spec.concurrentAdmissionPolicy",
            "is not supported: a running job never moves to another flavor",
        )


def _flavor(flavor: api.ResourceFlavor) -> Errors:
    if flavor.spec.HasField("topology_name"):
        yield "spec.topologyName", "is not enforced: Berth has no Topology objects, so use pod affinity"


_CHECKS: dict[type[Object], Callable[[Any], Errors]] = {
    api.Pod: _pod,
    **dict.fromkeys(TEMPLATED, _workload),
    api.Service: _service,
    api.Namespace: _namespace,
    api.ServiceAccount: _service_account,
    api.PersistentVolume: _volume,
    api.StorageClass: _storage_class,
    api.ClusterQueue: _cluster_queue,
    api.ResourceFlavor: _flavor,
}
