"""Security contexts, and what a pod shares with its host."""

from berth import api
from berth.conventions import powers
from berth_apiserver.rules import formats
from berth_apiserver.rules.errors import Errors
from berth_apiserver.rules.formats import one_of
from berth_apiserver.rules.schema import ALWAYS, REQUIRED, checks, fields, unique

_id = formats.between(0, formats.MAX_INT32)
_SEGMENT = r"[a-z0-9](?:[-_a-z0-9]*[a-z0-9])?"
_sysctl = formats.pattern(
    rf"{_SEGMENT}(?:[./]{_SEGMENT})*", 253, "a sysctl's name", "write it like net.core.somaxconn"
)

fields(api.PodSpec, security_context=ALWAYS)
fields(api.SecurityContext, api.PodSecurityContext, run_as_user=_id, run_as_group=_id)
fields(api.SecurityContext, proc_mount=one_of("Default", "Unmasked"))
fields(
    api.PodSecurityContext,
    fs_group=_id,
    supplemental_groups=_id,
    sysctls=unique("name"),
    fs_group_change_policy=one_of("OnRootMismatch", "Always"),
    supplemental_groups_policy=one_of("Merge", "Strict"),
    se_linux_change_policy=one_of("Recursive", "MountOption"),
)
fields(api.Sysctl, name=(REQUIRED, _sysctl))
fields(
    api.SeccompProfile,
    api.AppArmorProfile,
    type=(REQUIRED, one_of("RuntimeDefault", "Localhost", "Unconfined")),
)
fields(api.SeccompProfile, localhost_profile=formats.relative_path)


@checks(api.SeccompProfile, api.AppArmorProfile)
def _profile(profile: api.SeccompProfile) -> Errors:
    if profile.type == "Localhost" and not profile.HasField("localhost_profile"):
        yield "localhostProfile", "is required when type is Localhost"
    elif profile.type != "Localhost" and profile.HasField("localhost_profile"):
        yield "localhostProfile", "may only be set when type is Localhost"


@checks(api.SecurityContext)
def _escalation(context: api.SecurityContext) -> Errors:
    if context.HasField("allow_privilege_escalation") and not context.allow_privilege_escalation:
        if context.privileged:
            yield "", "allowPrivilegeEscalation cannot be false in a privileged container"
        if "CAP_SYS_ADMIN" in context.capabilities.add:
            yield "", "allowPrivilegeEscalation cannot be false in a container that adds CAP_SYS_ADMIN"


@checks(api.PodSpec)
def _host_namespaces(spec: api.PodSpec) -> Errors:
    if spec.share_process_namespace and spec.host_pid:
        yield "shareProcessNamespace", "may not be set together with hostPID: keep one of them"
    if has_own_users(spec):
        yield from ((path, "cannot be true when hostUsers is false") for path in powers.host_namespaces(spec))


def has_own_users(spec: api.PodSpec) -> bool:
    return spec.HasField("host_users") and not spec.host_users
