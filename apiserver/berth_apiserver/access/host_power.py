"""What gives a pod power over its node. Each such power is a permission of its own."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from berth import api, placement, revisions, volumes
from berth.errors import Invalid
from berth.kinds import Object
from berth_apiserver.access.actions import BERTH, Action

VERB, RESOURCE = "use", "hostpowers"
_WORKLOADS = (api.Deployment, api.ReplicaSet, api.StatefulSet, api.DaemonSet, api.Job)
# Those that Kubernetes' baseline Pod Security Standard lets a container add.
_HARMLESS = frozenset(
    (
        *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD"),
        *("NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
    )
)


def action(power: str, namespace: str) -> Action:
    return Action(VERB, BERTH, RESOURCE, namespace, power)


def asked_by_write(new: Object, old: Object) -> dict[str, str]:
    """The powers that a write takes, each with a field that asks for it.

    Any change to such an object's spec counts, since a new image or command would inherit them.
    """
    if isinstance(new, api.ControllerRevision):
        with contextlib.suppress(Invalid):
            return {} if old and old.data == new.data else of_pod(revisions.template(new).spec, "data")
    if not isinstance(new, (api.Pod, api.PersistentVolume, *_WORKLOADS)) or (old and old.spec == new.spec):
        return {}
    if isinstance(new, api.PersistentVolume):
        # A volume's source can't change, and binding it gives nobody more than its maker meant to.
        return {"hostPath": "spec"} if volumes.host_path(new) and not old else {}
    return (
        of_pod(new.spec) if isinstance(new, api.Pod) else of_pod(new.spec.template.spec, "spec.template.spec")
    )


def of_pod(spec: api.PodSpec, at: str = "spec") -> dict[str, str]:
    return {power: f"{at}.{path}" for power, path in _of_spec(spec)}


def _of_spec(spec: api.PodSpec) -> Iterator[tuple[str, str]]:
    if spec.runtime_class_name == placement.PROCESS_RUNTIME:
        yield "process", "runtimeClassName"
    shared = {"hostNetwork": spec.host_network, "hostPID": spec.host_pid, "hostIPC": spec.host_ipc}
    yield from (("hostNamespaces", field) for field, is_set in shared.items() if is_set)
    for index, volume in enumerate(spec.volumes):
        if volume.volume_source.HasField("host_path"):
            yield "hostPath", f"volumes[{index}].hostPath"
    yield from (("privileged", f"securityContext.{field}") for field in _unconfined(spec.security_context))
    for field, containers in (
        ("containers", spec.containers),
        ("initContainers", spec.init_containers),
        ("ephemeralContainers", [each.ephemeral_container_common for each in spec.ephemeral_containers]),
    ):
        for index, container in enumerate(containers):
            yield from ((power, f"{field}[{index}].{path}") for power, path in _of_container(container))


def _of_container(container: Any) -> Iterator[tuple[str, str]]:
    context = container.security_context
    added = {name.upper().removeprefix("CAP_") for name in context.capabilities.add}
    asked = {
        "privileged": context.privileged,
        "capabilities.add": not added <= _HARMLESS,
        "procMount": context.proc_mount not in ("", "Default"),
    }
    for field in (*(field for field, is_set in asked.items() if is_set), *_unconfined(context)):
        yield "privileged", f"securityContext.{field}"
    # The agent would make these calls, from the node's own network.
    for field, handler in (
        ("livenessProbe", container.liveness_probe.handler),
        ("readinessProbe", container.readiness_probe.handler),
        ("startupProbe", container.startup_probe.handler),
        ("lifecycle.postStart", container.lifecycle.post_start),
        ("lifecycle.preStop", container.lifecycle.pre_stop),
    ):
        if handler.http_get.host or handler.tcp_socket.host:
            yield "hostNamespaces", f"{field}.{'httpGet' if handler.http_get.host else 'tcpSocket'}.host"


def _unconfined(context: api.SecurityContext | api.PodSecurityContext) -> Iterator[str]:
    profiles = {
        "seccompProfile": context.seccomp_profile.type,
        "appArmorProfile": context.app_armor_profile.type,
    }
    return (f"{field}.type" for field, type in profiles.items() if type == "Unconfined")
