"""Which pod has to go when a node is short of memory or disk, or a pod is over its limits. No I/O.

The order and the messages are the kubelet's.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from berth import api
from berth.conventions import placement
from berth.machinery import quantity
from berth_agent.host import cgroups
from berth_agent.host.disk_usage import BYTES, INODES, Disk, DiskUsage
from berth_agent.pod import lifecycle
from berth_agent.pod.status import NODE_IS_LOW

# In percent of the disk.
DISK_THRESHOLDS = {BYTES: 10, INODES: 5}
# Every pod uses about this much for records and logs, so evicting a smaller one would not help.
_NEGLIGIBLE = {BYTES: 1 << 20, INODES: 100}


class Shortage(NamedTuple):
    # `memory`, `ephemeral-storage` or `inodes`. The rest are in bytes or inodes.
    resource: str
    threshold: int
    available: int
    capacity: int = 0


class Candidate(NamedTuple):
    pod: api.Pod
    used: int


def disk_shortage(disk: Disk, resource: str, coming: int = 0) -> Shortage | None:
    """`coming` is space that is about to be freed, and counts as available."""
    available, capacity = disk.space[resource]
    shortage = Shortage(resource, capacity * DISK_THRESHOLDS[resource] // 100, available + coming, capacity)
    return shortage if shortage.available < shortage.threshold else None


def victim(candidates: Iterable[Candidate], resource: str) -> Candidate | None:
    """Pods that use more than they request go first, then by low priority, then by largest excess."""

    def rank(each: Candidate) -> tuple[bool, int, int]:
        spare = _request(each.pod, resource) - each.used
        return spare >= 0, each.pod.spec.priority, spare

    return min(candidates, key=rank, default=None)


def worth_evicting(candidates: Iterable[Candidate], shortage: Shortage) -> list[Candidate]:
    """The pods whose eviction would help a full disk. Other programs may be what filled it."""
    resource, threshold, available, capacity = shortage
    holders = [each for each in candidates if each.used >= _NEGLIGIBLE[resource]]
    if available + sum(each.used for each in holders) >= threshold:
        return holders if available < threshold else []
    # Evicting them all would not be enough. Take only pods big enough to fill what is left.
    return [each for each in holders if each.used >= max(available, capacity // 100)]


def explain(candidate: Candidate, shortage: Shortage) -> str:
    resource = shortage.resource

    def show(count: int) -> str:
        return str(count) if resource == INODES else quantity.show(resource, count >> 10 << 10)

    request = "" if resource == INODES else f", and requests {show(_request(candidate.pod, resource))}"
    return (
        f"{NODE_IS_LOW}{resource}. "
        f"Threshold quantity: {show(shortage.threshold)}, available: {show(shortage.available)}. "
        f"The pod was using {show(candidate.used)}{request}."
    )


def is_for_disk(message: str) -> bool:
    return bool(message) and not message.startswith(f"{NODE_IS_LOW}memory")


def has_storage_limits(spec: api.PodSpec) -> bool:
    return bool(placement.limits(spec).get(BYTES) or _size_limits(spec))


def exceeded_limit(spec: api.PodSpec, usage: Collection[DiskUsage]) -> str:
    """Why the pod has to go, or "" if it is within its limits."""
    for name, limit in _size_limits(spec).items():
        if sum(each.bytes for each in usage if each.volume == name) > limit:
            return f'Usage of EmptyDir volume "{name}" exceeds the limit "{quantity.show(BYTES, limit)}".'
    in_memory = {each.name for each in spec.volumes if each.volume_source.empty_dir.medium}
    total = sum(each.bytes for each in usage if each.volume not in in_memory)
    if 0 < (limit := placement.limits(spec).get(BYTES, 0)) < total:
        shown = quantity.show(BYTES, limit)
        return f"Pod ephemeral local storage usage exceeds the total limit of containers {shown}."
    for container in lifecycle.containers(spec):
        limit = placement.amounts(container.resources.limits).get(BYTES, 0)
        if 0 < limit < sum(each.bytes for each in usage if each.container == container.name):
            shown = quantity.show(BYTES, limit)
            return f'Container {container.name} exceeded its local ephemeral storage limit "{shown}".'
    return ""


def _size_limits(spec: api.PodSpec) -> dict[str, int]:
    """By emptyDir. One in memory is also held to the pod's memory limit, with or without cgroups."""
    is_limited = all(cgroups.limits(spec, each).get("memory") for each in lifecycle.containers(spec))
    memory = placement.limits(spec).get("memory", 0) if is_limited else 0
    limits = {}
    for volume in spec.volumes:
        source = volume.volume_source.empty_dir
        sizes = quantity.amount(BYTES, source.size_limit.string), memory if source.medium else 0
        if limit := min((size for size in sizes if size > 0), default=0):
            limits[volume.name] = limit
    return limits


def _request(pod: api.Pod, resource: str) -> int:
    return placement.requests(pod.spec).get(resource, 0)
