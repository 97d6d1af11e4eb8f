"""The settings that give a pod access to its node (host powers), or a hold on other namespaces' pods."""

from collections.abc import Iterator
from typing import Any

from berth import api
from berth.conventions import placement, security_profiles

# Those that Kubernetes' baseline Pod Security Standard lets a container add.
BASELINE_CAPABILITIES = frozenset(
    (
        *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD"),
        *("NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
    )
)
# The sysctls that can't affect another pod, each with the minor version of Kubernetes that first allowed it.
SAFE_SYSCTLS = {
    "kernel.shm_rmid_forced": 0,
    **{f"net.ipv4.{name}": 0 for name in ("ip_local_port_range", "ip_unprivileged_port_start")},
    **{f"net.ipv4.{name}": 0 for name in ("ping_group_range", "tcp_syncookies")},
    "net.ipv4.ip_local_reserved_ports": 27,
    **{f"net.ipv4.tcp_keepalive_{name}": 29 for name in ("time", "intvl", "probes")},
    "net.ipv4.tcp_fin_timeout": 29,
    **{f"net.ipv4.tcp_{name}": 32 for name in ("rmem", "wmem")},
}


def of_pod(spec: api.PodSpec, at: str = "spec") -> dict[str, str]:
    """Each power, with a field that asks for it."""
    return {power: f"{at}.{path}" for power, path in _of_spec(spec)}


def of_template(template: api.PodTemplateSpec, at: str = "spec") -> dict[str, str]:
    """`of_pod`, for the pods that it would make. Its annotations can ask for a power too."""
    return of_pod(security_profiles.effective_spec(template), at)


def has_more(earlier: api.PodTemplateSpec, present: api.PodTemplateSpec) -> bool:
    """Whether an earlier template has a power that the present one lacks.

    RBAC checked only the present template, so no new pod may be made from such an earlier one.
    """
    return not (
        of_template(earlier).keys() <= of_template(present).keys()
        and _has_system_priority(earlier.spec) <= _has_system_priority(present.spec)
        and _anti_affinity_namespaces(earlier.spec).keys() <= _anti_affinity_namespaces(present.spec).keys()
    )


def over_scheduling(spec: api.PodSpec, namespace: str, at: str = "spec") -> dict[str, str]:
    """The scheduling powers of a pod in this namespace, each with a field that asks for it."""
    found = {"systemPriority": f"{at}.priorityClassName"} if _has_system_priority(spec) else {}
    for other, path in _anti_affinity_namespaces(spec).items():
        if other != namespace:
            return found | {"crossNamespaceAntiAffinity": f"{at}.affinity.podAntiAffinity.{path}"}
    return found


def _has_system_priority(spec: api.PodSpec) -> bool:
    return spec.priority_class_name.startswith("system-")


def _anti_affinity_namespaces(spec: api.PodSpec) -> dict[str | None, str]:
    """The namespaces that required anti-affinity names, each with a path. None stands for a selector."""
    found: dict[str | None, str] = {}
    if spec.HasField("affinity"):
        terms = spec.affinity.pod_anti_affinity.required_during_scheduling_ignored_during_execution
        for index, term in enumerate(terms):
            path = f"requiredDuringSchedulingIgnoredDuringExecution[{index}]"
            found |= dict.fromkeys(term.namespaces, f"{path}.namespaces")
            if term.HasField("namespace_selector"):
                found[None] = f"{path}.namespaceSelector"
    return found


def containers(spec: api.PodSpec) -> Iterator[tuple[str, Any]]:
    """Containers of every sort, each with its path."""
    for index, container in enumerate(spec.containers[:]):
        yield f"containers[{index}]", container
    for index, container in enumerate(spec.init_containers[:]):
        yield f"initContainers[{index}]", container
    for index, ephemeral in enumerate(spec.ephemeral_containers[:]):
        yield f"ephemeralContainers[{index}]", ephemeral.ephemeral_container_common


def host_namespaces(spec: api.PodSpec) -> list[str]:
    shared = {"hostNetwork": spec.host_network, "hostPID": spec.host_pid, "hostIPC": spec.host_ipc}
    return [field for field, is_set in shared.items() if is_set]


def probed_hosts(container: Any) -> Iterator[str]:
    """The paths at which a probe or hook names a host. The agent would call it, from the node's network."""
    for field, handler in (
        ("livenessProbe", container.liveness_probe.handler),
        ("readinessProbe", container.readiness_probe.handler),
        ("startupProbe", container.startup_probe.handler),
        ("lifecycle.postStart", container.lifecycle.post_start),
        ("lifecycle.preStop", container.lifecycle.pre_stop),
    ):
        if handler.http_get.host or handler.tcp_socket.host:
            yield f"{field}.{'httpGet' if handler.http_get.host else 'tcpSocket'}.host"


def _of_spec(spec: api.PodSpec) -> Iterator[tuple[str, str]]:
    if spec.runtime_class_name == placement.PROCESS_RUNTIME:
        yield "process", "runtimeClassName"
    yield from (("hostNamespaces", field) for field in host_namespaces(spec))
    for index, volume in enumerate(spec.volumes):
        if volume.volume_source.HasField("host_path"):
            yield "hostPath", f"volumes[{index}].hostPath"
    yield from (("privileged", f"securityContext.{field}") for field in _unconfined(spec.security_context))
    for at, container in containers(spec):
        yield from ((power, f"{at}.{path}") for power, path in _of_container(container))


def _of_container(container: Any) -> Iterator[tuple[str, str]]:
    context = container.security_context
    added = {name.upper().removeprefix("CAP_") for name in context.capabilities.add}
    asked = {
        "privileged": context.privileged,
        "capabilities.add": not added <= BASELINE_CAPABILITIES,
        "procMount": context.proc_mount not in ("", "Default"),
    }
    for field in (*(field for field, is_set in asked.items() if is_set), *_unconfined(context)):
        yield "privileged", f"securityContext.{field}"
    yield from (("hostNamespaces", path) for path in probed_hosts(container))


def _unconfined(context: api.SecurityContext | api.PodSecurityContext) -> Iterator[str]:
    profiles = {
        "seccompProfile": context.seccomp_profile.type,
        "appArmorProfile": context.app_armor_profile.type,
    }
    return (f"{field}.type" for field, type in profiles.items() if type == "Unconfined")
