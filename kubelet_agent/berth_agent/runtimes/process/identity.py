"""Who a process container runs as, and which security settings a process can't be given."""

from __future__ import annotations

import os
import pwd
from collections.abc import Iterator
from typing import Any, NamedTuple

from berth import api
from berth_agent.runtime import CannotStart
from berth_agent.runtimes.process.confine import NOBODY


class Identity(NamedTuple):
    uid: int
    gid: int
    groups: list[int]
    no_new_privileges: bool = False
    no_capabilities: bool = False

    @classmethod
    def own(cls) -> Identity:
        return cls(os.geteuid(), os.getegid(), os.getgroups())


def _setting(spec: api.PodSpec, container: api.Container, name: str) -> Any:
    """The container's, or else the pod's, or else None."""
    contexts = (container.security_context, spec.security_context)
    return next((getattr(each, name) for each in contexts if each.HasField(name)), None)


def _extra_groups(spec: api.PodSpec) -> dict[str, list[int]]:
    context = spec.security_context
    fs_group = [context.fs_group] if context.HasField("fs_group") else []
    return {"supplementalGroups": [*context.supplemental_groups], "fsGroup": fs_group}


def user(spec: api.PodSpec, container: api.Container, agent: Identity, allow_root: bool) -> int | None:
    """The uid to run as, or None for the uid of the pod's namespace."""
    if (asked := _setting(spec, container, "run_as_user")) is not None:
        return int(asked)
    stays = agent.uid or (allow_root and not _setting(spec, container, "run_as_non_root"))
    return agent.uid if stays else None


def choose(
    spec: api.PodSpec, container: api.Container, agent: Identity, allow_root: bool, default: int
) -> Identity:
    """`default` is the user of the pod's namespace. Raises CannotStart."""
    # Check again: the agent that admitted the pod may have allowed more.
    if why := unsupported_settings(spec, agent, allow_root):
        raise CannotStart(why)
    uid, gid = user(spec, container, agent, allow_root), _setting(spec, container, "run_as_group")
    uid = default if uid is None else uid
    if uid == 0 and _setting(spec, container, "run_as_non_root"):
        raise CannotStart("the container's runAsUser is 0, which its runAsNonRoot forbids")
    if gid is None:
        gid = agent.gid if uid == agent.uid else uid if uid == default else _own_group(uid)
    extra = sorted({group for groups in _extra_groups(spec).values() for group in groups})
    context = container.security_context
    drops = bool(context.capabilities.drop)
    confined = context.HasField("allow_privilege_escalation") and not context.allow_privilege_escalation
    return Identity(uid, gid, agent.groups if agent.uid else extra, confined or drops, drops)


def _own_group(uid: int) -> int:
    try:
        return pwd.getpwuid(uid).pw_gid or NOBODY
    except KeyError:
        return NOBODY


def unsupported_settings(spec: api.PodSpec, agent: Identity, allow_root: bool) -> str | None:
    found = dict.fromkeys((*_unenforceable(spec), *_forbidden_ids(spec, agent, allow_root)))
    return f"a process pod on this node cannot be given {'; '.join(found)}" if found else None


def _unenforceable(spec: api.PodSpec) -> Iterator[str]:
    if spec.HasField("host_users") and not spec.host_users:
        yield "hostUsers: false"
    if spec.os.name not in ("", "linux"):
        yield f"os.name: {spec.os.name}"
    for container in (*spec.init_containers, *spec.containers):
        context = container.security_context
        dropped = {name.upper() for name in context.capabilities.drop}
        asked = {
            "privileged": context.privileged,
            "readOnlyRootFilesystem": context.read_only_root_filesystem,
            "capabilities.add": context.capabilities.add,
            "capabilities.drop, other than ALL": dropped and "ALL" not in dropped,
            "sysctls": spec.security_context.sysctls,
            "seLinuxChangePolicy": spec.security_context.se_linux_change_policy,
        }
        for shown, name in (("seLinuxOptions", "se_linux_options"), ("windowsOptions", "windows_options")):
            asked[shown] = (options := _setting(spec, container, name)) and options.ListFields()
        for shown, name in (("seccompProfile", "seccomp_profile"), ("appArmorProfile", "app_armor_profile")):
            asked[shown] = (profile := _setting(spec, container, name)) and profile.type != "Unconfined"
        yield from (f"securityContext.{name}" for name, is_asked in asked.items() if is_asked)
        if container.volume_devices:
            yield "volumeDevices"
        if any(mount.recursive_read_only == "Enabled" for mount in container.volume_mounts):
            yield "recursiveReadOnly: Enabled"


def _forbidden_ids(spec: api.PodSpec, agent: Identity, allow_root: bool) -> Iterator[str]:
    asked = [
        (name, id, [agent.gid, *agent.groups]) for name, ids in _extra_groups(spec).items() for id in ids
    ]
    for container in (*spec.init_containers, *spec.containers):
        asked.append(("runAsUser", _setting(spec, container, "run_as_user"), [agent.uid]))
        asked.append(("runAsGroup", _setting(spec, container, "run_as_group"), [agent.gid]))
    # Only root can shed a group.
    if agent.uid and spec.security_context.supplemental_groups_policy == "Strict":
        yield "securityContext.supplementalGroupsPolicy: Strict, since its agent is not root"
    for name, id, own in asked:
        if agent.uid and id is not None and id not in own:
            yield f"securityContext.{name}: {id}, since its agent is not root"
        elif not agent.uid and id == 0 and not allow_root:
            yield f"securityContext.{name}: 0, since its agent was started without --allow-root"
