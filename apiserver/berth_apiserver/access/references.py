"""The objects in its namespace that a pod needs its node to read."""

from __future__ import annotations

from collections.abc import Iterator

from berth import api
from berth.machinery import objects


def of(pod: api.Pod) -> frozenset[tuple[str, str]]:
    """As (plural, name)."""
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
