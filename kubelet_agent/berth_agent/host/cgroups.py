"""Where the agent may make cgroups for process containers, and what is to be written in them."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from berth import api
from berth.conventions import placement
from berth.machinery import quantity

RESOURCES = ("cpu", "memory")
# In microseconds. The kernel takes no smaller quota.
PERIOD, _LEAST_QUOTA = 100_000, 1000


class Parent(NamedTuple):
    path: Path
    version: int


def find(proc: Path = Path("/proc/self")) -> dict[str, Parent]:
    """For each resource that this process may limit, the cgroup to make others in."""
    found: dict[str, Parent] = {}
    with contextlib.suppress(OSError):
        for resource, top, own, version in _memberships(proc):
            usable = _enabled_above(own, top, resource) if version == 2 else own
            if usable and os.access(usable, os.W_OK):
                found.setdefault(resource, Parent(usable, version))
    return found


def _memberships(proc: Path) -> Iterator[tuple[str, Path, Path, int]]:
    """Yield (resource, mount point, our cgroup, version) for each hierarchy that may control a resource."""
    entries = (line.split(":", 2) for line in (proc / "cgroup").read_text().splitlines())
    ours = {name: Path(path) for _, names, path in entries for name in names.split(",")}
    for line in os.fsdecode((proc / "mountinfo").read_bytes()).splitlines():
        root, top = map(Path, line.split(" ")[3:5])
        type, _, options = line.partition(" - ")[2].split(" ", 2)
        for resource in RESOURCES:
            version = 2 if type == "cgroup2" else type == "cgroup" and resource in options.split(",")
            own = ours.get("" if version == 2 else resource)
            if version and own and own.is_relative_to(root):
                yield resource, top, top / own.relative_to(root), int(version)


def _enabled_above(own: Path, top: Path, resource: str) -> Path | None:
    """The nearest cgroup v2, from ours upwards, whose children can be given limits on the resource.

    That is seldom our own: below the root, a cgroup with processes cannot enable controllers for its
    children.
    """
    for each in (own, *own.parents):
        if not each.is_relative_to(top):
            break
        with contextlib.suppress(OSError):
            control = each / "cgroup.subtree_control"
            if resource in control.read_text().split():
                return each
            # systemd's Delegate with DelegateSubgroup leaves our parent empty, for us to enable controllers
            # in.
            is_vacant = each == own.parent and not (each / "cgroup.procs").read_text()
            if is_vacant and resource in (each / "cgroup.controllers").read_text().split():
                control.write_text(f"+{resource}")
                return each
    return None


def is_version_2() -> bool:
    return Path("/sys/fs/cgroup/cgroup.controllers").exists()


def limits(spec: api.PodSpec, container: api.Container) -> dict[str, int]:
    """A container with no limit of its own gets the pod-level limit."""
    return placement.amounts(spec.resources.limits) | placement.amounts(container.resources.limits)


def quota(millicores: int) -> int:
    return min(max(millicores * PERIOD // 1000, _LEAST_QUOTA), quantity.LARGEST)


def settings(
    parents: Mapping[str, Parent], name: str, spec: api.PodSpec, container: api.Container
) -> dict[str, dict[str, str]]:
    """For each cgroup that a run needs, its files and their values, in order."""
    limited = limits(spec, container)
    cgroups: dict[str, dict[str, str]] = {}
    for resource, (path, version) in parents.items():
        if limit := limited.get(resource):
            cgroups.setdefault(str(path / name), {}).update(_files(resource, version, limit))
    return cgroups


def _files(resource: str, version: int, limit: int) -> dict[str, str]:
    if resource == "cpu":
        if version == 2:
            return {"cpu.max": f"{quota(limit)} {PERIOD}"}
        return {"cpu.cfs_period_us": str(PERIOD), "cpu.cfs_quota_us": str(quota(limit))}
    # Limit swap too, or a container could use it to exceed its limit.
    if version == 2:
        return {"memory.max": str(limit), "memory.swap.max": "0", "memory.oom.group": "1"}
    return {"memory.limit_in_bytes": str(limit), "memory.memsw.limit_in_bytes": str(limit)}
