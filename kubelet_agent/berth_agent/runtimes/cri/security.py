"""A pod's security settings in the runtime's terms, and those that can't be enforced. No I/O."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from berth import api
from berth.conventions import powers
from berth_agent.runtime import CannotStart
from berth_agent.runtimes.cri.v1 import cri_pb2 as pb

# A field that is not listed is refused, so one that the API gains is never dropped in silence.
_SHARED = {"runAsUser", "runAsGroup", "runAsNonRoot", "seccompProfile", "appArmorProfile"}
_POD_FIELDS = _SHARED | {"supplementalGroups", "fsGroup", "fsGroupChangePolicy", "sysctls"}
_CONTAINER_FIELDS = _SHARED | {
    "capabilities",
    "privileged",
    "readOnlyRootFilesystem",
    "allowPrivilegeEscalation",
}
# Fields that are supported only with their default value.
_DEFAULTS = {"procMount": "Default", "supplementalGroupsPolicy": "Merge"}
_CAPABILITIES = frozenset(
    """ALL AUDIT_CONTROL AUDIT_READ AUDIT_WRITE BLOCK_SUSPEND BPF CHECKPOINT_RESTORE CHOWN DAC_OVERRIDE
    DAC_READ_SEARCH FOWNER FSETID IPC_LOCK IPC_OWNER KILL LEASE LINUX_IMMUTABLE MAC_ADMIN MAC_OVERRIDE MKNOD
    NET_ADMIN NET_BIND_SERVICE NET_BROADCAST NET_RAW PERFMON SETFCAP SETGID SETPCAP SETUID SYSLOG SYS_ADMIN
    SYS_BOOT SYS_CHROOT SYS_MODULE SYS_NICE SYS_PACCT SYS_PTRACE SYS_RAWIO SYS_RESOURCE SYS_TIME
    SYS_TTY_CONFIG WAKE_ALARM""".split()  # noqa: SIM905
)
# The runtime hides nothing of /proc and /sys unless it is told to.
_MASKED = (
    *(f"/proc/{name}" for name in ("acpi", "asound", "interrupts", "kcore", "keys", "latency_stats")),
    *(f"/proc/{name}" for name in ("sched_debug", "scsi", "timer_list", "timer_stats")),
    *("/sys/firmware", "/sys/devices/virtual/powercap"),
)
_READ_ONLY = tuple(f"/proc/{name}" for name in ("bus", "fs", "irq", "sys", "sysrq-trigger"))
_UNSUPPORTED = "is not supported"


def unsupported_settings(spec: api.PodSpec, *, apparmor: bool) -> str | None:
    """Every setting that could not be enforced on a node with or without AppArmor."""
    found = [*_in_pod(spec, apparmor)]
    for field, containers in (("initContainers", spec.init_containers), ("containers", spec.containers)):
        for index, container in enumerate(containers):
            found += (f"{field}[{index}].{setting}" for setting in _in_container(spec, container, apparmor))
    return "; ".join(f"spec.{setting}" for setting in found) or None


def _in_pod(spec: api.PodSpec, apparmor: bool) -> Iterator[str]:
    if spec.HasField("host_users") and not spec.host_users:
        yield f"hostUsers: false {_UNSUPPORTED}"
    if spec.os.name not in ("", "linux"):
        yield f"os.name: {spec.os.name} {_UNSUPPORTED}"
    yield from _in_context(spec.security_context, _POD_FIELDS, apparmor)
    for name in sysctls(spec):
        if name not in powers.SAFE_SYSCTLS:
            yield f"securityContext.sysctls: {name} is not one of the safe sysctls"
        elif spec.host_network if name.startswith("net.") else spec.host_ipc:
            yield f"securityContext.sysctls: {name} would change the node, whose namespace the pod shares"


def _in_container(spec: api.PodSpec, container: api.Container, apparmor: bool) -> Iterator[str]:
    own = container.security_context
    yield from _in_context(own, _CONTAINER_FIELDS, apparmor)
    for name in (*own.capabilities.add, *own.capabilities.drop):
        if _capability(name) not in _CAPABILITIES:
            yield f"securityContext.capabilities: {name} is not a Linux capability"
    if own.privileged:
        context = _effective(spec, container)
        undone = {
            "capabilities.drop": bool(own.capabilities.drop),
            "seccompProfile": _confines(context.seccomp_profile),
            "appArmorProfile": _confines(context.app_armor_profile),
        }
        yield from (f"securityContext.privileged would undo {name}" for name in undone if undone[name])
    if container.volume_devices:
        yield f"volumeDevices {_UNSUPPORTED}"
    for index, mount in enumerate(container.volume_mounts):
        if mount.recursive_read_only == "Enabled":
            yield f"volumeMounts[{index}].recursiveReadOnly: Enabled {_UNSUPPORTED}"


def _in_context(context: Any, enforced: set[str], apparmor: bool) -> Iterator[str]:
    for field, value in context.ListFields():
        name = field.json_name
        is_empty = field.message_type and not field.is_repeated and not value.ListFields()
        if name not in enforced and not is_empty and value != _DEFAULTS.get(name):
            yield f"securityContext.{name}{f': {value}' if name in _DEFAULTS else ''} {_UNSUPPORTED}"
    if _confines(context.app_armor_profile) and not apparmor:
        yield "securityContext.appArmorProfile needs AppArmor, which this node lacks"
    for name, profile in (("seccomp", context.seccomp_profile), ("appArmor", context.app_armor_profile)):
        if profile.type and profile.type not in pb.SecurityProfile.ProfileType.keys():  # noqa: SIM118
            yield f"securityContext.{name}Profile.type: {profile.type} {_UNSUPPORTED}"
    path = PurePosixPath(context.seccomp_profile.localhost_profile)
    if path.is_absolute() or ".." in path.parts:
        yield "securityContext.seccompProfile.localhostProfile must stay inside the node's seccomp folder"


def _confines(profile: api.SeccompProfile | api.AppArmorProfile) -> bool:
    return profile.type not in ("", "Unconfined")


def _capability(name: str) -> str:
    """The runtime adds the prefix itself, and passes over a name that it doesn't know."""
    return name.upper().removeprefix("CAP_")


def _effective(spec: api.PodSpec, container: api.Container) -> api.SecurityContext:
    """The container's own settings, and the pod's where it has none."""
    inherited = (each for each in spec.security_context.ListFields() if each[0].json_name in _SHARED)
    own = container.security_context.ListFields()
    return api.SecurityContext(**{field.name: value for field, value in (*inherited, *own)})


def sysctls(spec: api.PodSpec) -> dict[str, str]:
    return {each.name.replace("/", "."): each.value for each in spec.security_context.sysctls}


def _namespaces(spec: api.PodSpec) -> pb.NamespaceOption:
    return pb.NamespaceOption(
        network=pb.NODE if spec.host_network else pb.POD,
        ipc=pb.NODE if spec.host_ipc else pb.POD,
        pid=pb.NODE if spec.host_pid else pb.POD if spec.share_process_namespace else pb.CONTAINER,
    )


def of_sandbox(spec: api.PodSpec) -> pb.LinuxSandboxSecurityContext:
    return pb.LinuxSandboxSecurityContext(
        namespace_options=_namespaces(spec),
        privileged=any(
            each.security_context.privileged for each in (*spec.init_containers, *spec.containers)
        ),
        seccomp=pb.SecurityProfile(profile_type=pb.SecurityProfile.RuntimeDefault),
    )


def of_container(
    spec: api.PodSpec, container: api.Container, image: pb.Image, seccomp_folder: Path
) -> pb.LinuxContainerSecurityContext:
    """For a pod with no unsupported settings. Raises CannotStart if it would run as root and must not."""
    context, shared = _effective(spec, container), spec.security_context
    result = pb.LinuxContainerSecurityContext(
        namespace_options=_namespaces(spec),
        privileged=context.privileged,
        readonly_rootfs=context.read_only_root_filesystem,
        no_new_privs=context.HasField("allow_privilege_escalation")
        and not context.allow_privilege_escalation,
        capabilities=pb.Capability(
            add_capabilities=map(_capability, context.capabilities.add),
            drop_capabilities=map(_capability, context.capabilities.drop),
        ),
        supplemental_groups=[*[shared.fs_group] * shared.HasField("fs_group"), *shared.supplemental_groups],
        masked_paths=() if context.privileged else _MASKED,
        readonly_paths=() if context.privileged else _READ_ONLY,
        seccomp=pb.SecurityProfile(profile_type=context.seccomp_profile.type or "Unconfined"),
    )
    if context.seccomp_profile.type == "Localhost":
        result.seccomp.localhost_ref = str(seccomp_folder / context.seccomp_profile.localhost_profile)
    if (profile := context.app_armor_profile).type:
        result.apparmor.CopyFrom(
            pb.SecurityProfile(profile_type=profile.type, localhost_ref=profile.localhost_profile)
        )
    if context.HasField("run_as_user"):
        result.run_as_user.value = context.run_as_user
    elif image.username:
        result.run_as_username = image.username
    else:
        result.run_as_user.value = image.uid.value
    if context.HasField("run_as_group"):
        result.run_as_group.value = context.run_as_group
    if context.run_as_non_root and not result.run_as_user.value:
        raise CannotStart(f"container has runAsNonRoot and {_why_root(context, image)}")
    return result


def _why_root(context: api.SecurityContext, image: pb.Image) -> str:
    if context.HasField("run_as_user"):
        return "runAsUser is 0"
    if image.username:
        return f"image has non-numeric user ({image.username}), which may be root: set runAsUser"
    return "image will run as root"
