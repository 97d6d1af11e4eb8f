"""The command line and environment of a process container. No I/O."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from berth import api
from berth_agent.runtime import CannotStart

# Variables can double each other, so what they expand to needs a bound. Linux allows about twice this.
MAX_EXPANSION = 1 << 20
_REFERENCE = re.compile(r"\$\$|\$\(([^()]*+)\)")
_SUBSCRIPT = re.compile(r"metadata\.(labels|annotations)\['(.+)'\]")


class Command(NamedTuple):
    argv: list[str]
    env: dict[str, str]


def resolve(pod: api.Pod, container: api.Container, ip: str, base: Mapping[str, str]) -> Command:
    """What to run, with the container's variables on top of `base`. Raises CannotStart."""
    if not container.command:
        raise CannotStart("a process container needs a command: there is no image to take one from")
    for source in container.env_from:
        if not (source.config_map_ref.optional or source.secret_ref.optional):
            raise CannotStart("envFrom: process pods cannot read ConfigMaps or Secrets")

    declared: dict[str, str] = {}
    budget = MAX_EXPANSION

    def spend(value: str) -> str:
        nonlocal budget
        budget -= len(value)
        if budget < 0:
            raise CannotStart(f"the container's variables expand to more than {MAX_EXPANSION} characters")
        return value

    def replace(match: re.Match[str]) -> str:
        """As in Kubernetes, `$$` is a `$`, and a reference to nothing stays as it is."""
        return "$" if match[0] == "$$" else spend(declared.get(match[1], match[0]))

    for variable in container.env:
        if not variable.HasField("value_from"):
            declared[variable.name] = _REFERENCE.sub(replace, variable.value)
        elif (value := _look_up(pod, variable, ip)) is not None:
            declared[variable.name] = spend(value)
    argv = [_REFERENCE.sub(replace, word) for word in (*container.command, *container.args)]
    return Command(argv, {**base, "HOSTNAME": pod.spec.hostname or pod.metadata.name, **declared})


def _look_up(pod: api.Pod, variable: api.EnvVar, ip: str) -> str | None:
    """None for an optional variable that is left out."""
    source, meta = variable.value_from, pod.metadata
    if source.config_map_key_ref.optional or source.secret_key_ref.optional or source.file_key_ref.optional:
        return None
    if not source.HasField("field_ref"):
        kind = next((field.json_name for field, _ in source.ListFields()), "valueFrom")
        raise CannotStart(f"env {variable.name}: process pods support value and fieldRef, but not {kind}")
    path = source.field_ref.field_path
    if subscript := _SUBSCRIPT.fullmatch(path):
        return (meta.labels if subscript[1] == "labels" else meta.annotations).get(subscript[2], "")
    fields = {
        "metadata.name": meta.name,
        "metadata.namespace": meta.namespace,
        "metadata.uid": meta.uid,
        "spec.nodeName": pod.spec.node_name,
        "spec.serviceAccountName": pod.spec.service_account_name,
        **dict.fromkeys(("status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs"), ip),
    }
    if path not in fields:
        raise CannotStart(f'env {variable.name}: there is no field "{path}" to refer to')
    return fields[path]
