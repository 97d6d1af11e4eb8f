"""What gives a pod power over its node."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from berth import api, placement

# Those that Kubernetes' baseline Pod Security Standard lets a container add.
_HARMLESS = frozenset(
    (
        *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD"),
        *("NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
    )
)


def of_pod(spec: api.PodSpec, at: str = "spec") -> dict[str, str]:
    """Each power, with a field that asks for it."""
    return {power: f"{at}.{path}" for power, path in _of_spec(spec)}


def exceed(earlier: api.PodSpec, present: api.PodSpec) -> bool:
    """Whether an earlier template has a power that the present one lacks.

    A workload's writer is checked for the present one only, so no new pod may come from such an earlier one.
    """
    return not of_pod(earlier).keys() <= of_pod(present).keys()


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
