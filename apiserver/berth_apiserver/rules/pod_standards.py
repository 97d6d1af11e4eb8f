"""The Pod Security Standards, as Kubernetes 1.34 defines them for each version since 1.0."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from berth import api
from berth.conventions import placement, powers, security_profiles
from berth_apiserver.rules.errors import entry, quote, step

# Each is the name that Kubernetes gives a check, and what fails it.
Violations: TypeAlias = Iterator[tuple[str, str]]
_Contexts: TypeAlias = Mapping[str, Any]

_POD = "securityContext"
_CONFINED = ("RuntimeDefault", "Localhost")
_SELINUX_TYPES = {
    "": 0,
    "container_t": 0,
    "container_init_t": 0,
    "container_kvm_t": 0,
    "container_engine_t": 31,
}
_RESTRICTED_VOLUMES = (
    *("configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image"),
    *("persistentVolumeClaim", "projected", "secret"),
)


def violations(pod: api.Pod | api.PodTemplateSpec, level: str, minor: float) -> dict[str, list[str]]:
    """By check, what fails `baseline` or `restricted` in Kubernetes 1.`minor`. Paths start in the spec."""
    spec = security_profiles.effective_spec(pod)
    containers = dict(powers.containers(spec))
    contexts = {f"{path}.securityContext": each.security_context for path, each in containers.items()}
    checks = [_host(spec, containers, minor), _privileges(spec, contexts, minor)]
    if minor < 19:
        checks.append(_seccomp_annotations(pod))
    if level == "restricted":
        checks.append(_restricted(spec, contexts, minor))
        if minor < 25 or spec.os.name != "windows":
            checks.append(_restricted_on_linux(spec, contexts, minor))
    found: dict[str, list[str]] = {}
    for check in checks:
        for name, detail in check:
            found.setdefault(name, []).append(detail)
    return found


def _host(spec: api.PodSpec, containers: Mapping[str, Any], minor: float) -> Violations:
    if spec.runtime_class_name == placement.PROCESS_RUNTIME:
        # Berth's own check: a process pod has full host access, whatever its securityContext says.
        yield "process pod", "runtimeClassName: process shares the node's files, network and processes"
    yield from (("host namespaces", f"{field} must not be true") for field in powers.host_namespaces(spec))
    for index, volume in enumerate(spec.volumes):
        if volume.volume_source.HasField("host_path"):
            yield "hostPath volumes", f"volumes[{index}].hostPath must not be set"
    for path, container in containers.items():
        for index, port in enumerate(container.ports):
            if port.host_port:
                yield "hostPort", f"{path}.ports[{index}].hostPort must not be set"
        for field in powers.probed_hosts(container) if minor >= 34 else ():
            yield "probe or lifecycle host", f"{path}.{field} must not be set"


def _privileges(spec: api.PodSpec, contexts: _Contexts, minor: float) -> Violations:
    for path, context in contexts.items():
        if context.privileged:
            yield "privileged", f"{path}.privileged must not be true"
        for name in context.capabilities.add:
            if name not in powers.BASELINE_CAPABILITIES:
                yield "non-default capabilities", f"{path}.capabilities.add must not have {quote(name)}"
        if context.proc_mount not in ("", "Default"):
            yield "procMount", f"{path}.procMount must be Default"
    for path, context in {_POD: spec.security_context, **contexts}.items():
        if context.app_armor_profile.type == "Unconfined":
            yield "forbidden AppArmor profile", f"{path}.appArmorProfile.type must not be Unconfined"
        if context.seccomp_profile.type == "Unconfined" and minor >= 19:
            yield "seccompProfile", f"{path}.seccompProfile.type must not be Unconfined"
        options = context.se_linux_options
        if options.user or options.role:
            yield "seLinuxOptions", f"{path}.seLinuxOptions must have no user or role"
        if _is_forbidden(options.type, _SELINUX_TYPES, minor):
            yield "seLinuxOptions", f"{path}.seLinuxOptions.type must not be {quote(options.type)}"
        if context.windows_options.host_process:
            yield "hostProcess", f"{path}.windowsOptions.hostProcess must not be true"
    for sysctl in spec.security_context.sysctls:
        if _is_forbidden(sysctl.name, powers.SAFE_SYSCTLS, minor):
            yield "forbidden sysctls", f"{_POD}.sysctls must not have {quote(sysctl.name)}"


def _is_forbidden(name: str, allowed_since: Mapping[str, int], minor: float) -> bool:
    return name not in allowed_since or minor < allowed_since[name]


def _seccomp_annotations(pod: api.Pod | api.PodTemplateSpec) -> Violations:
    for key, field, _, profile in security_profiles.annotated(pod):
        if field == "seccomp_profile" and not (profile and profile.type in _CONFINED):
            yield "seccompProfile", f"annotations{entry(key)} must name a profile"


def _restricted(spec: api.PodSpec, contexts: _Contexts, minor: float) -> Violations:
    for index, volume in enumerate(spec.volumes):
        for member, _ in volume.volume_source.ListFields():
            if step(member) not in _RESTRICTED_VOLUMES:
                yield "restricted volume types", f"volumes[{index}].{step(member)} must not be set"
    shared = spec.security_context
    for path, context in {_POD: shared, **contexts}.items():
        if context.HasField("run_as_non_root"):
            if not context.run_as_non_root:
                yield "runAsNonRoot != true", f"{path}.runAsNonRoot must not be false"
        elif path != _POD and not shared.run_as_non_root:
            yield "runAsNonRoot != true", f"{path}.runAsNonRoot, or the pod's, must be true"
        if context.HasField("run_as_user") and not context.run_as_user and minor >= 23:
            yield "runAsUser=0", f"{path}.runAsUser must not be 0"


def _restricted_on_linux(spec: api.PodSpec, contexts: _Contexts, minor: float) -> Violations:
    for path, context in contexts.items():
        forbids = context.HasField("allow_privilege_escalation") and not context.allow_privilege_escalation
        if not forbids and minor >= 8:
            yield "allowPrivilegeEscalation != false", f"{path}.allowPrivilegeEscalation must be false"
        if minor >= 22:
            if "ALL" not in context.capabilities.drop:
                yield "unrestricted capabilities", f"{path}.capabilities.drop must have ALL"
            if set(context.capabilities.add) - {"NET_BIND_SERVICE"}:
                yield "unrestricted capabilities", f"{path}.capabilities.add may only have NET_BIND_SERVICE"
        if minor >= 19 and not (context.seccomp_profile.type or spec.security_context.seccomp_profile.type):
            types = " or ".join(_CONFINED)
            yield "seccompProfile", f"{path}.seccompProfile.type, or the pod's, must be {types}"
