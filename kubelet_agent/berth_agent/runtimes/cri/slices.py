"""A systemd slice for a pod with pod-level limits, which holds the sum of its containers to them."""

import asyncio
from pathlib import Path

from berth import api
from berth.conventions import placement
from berth_agent.host import cgroups
from berth_agent.runtimes.cri.client import CriError

# The parent of all containers. systemd nests slices by name, so `berth-podUID.slice` is inside it.
PARENT = "berth.slice"
_TOP = Path("/sys/fs/cgroup")
_MANAGER = ("org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager")


def name(uid: str) -> str:
    return f"berth-pod{''.join(filter(str.isalnum, uid))}.slice"


def properties(spec: api.PodSpec) -> dict[str, int]:
    """Empty if the pod needs no slice."""
    limits, found = placement.amounts(spec.resources.limits), {}
    if memory := limits.get("memory"):
        found["MemoryMax"] = memory
    if millicores := limits.get("cpu"):
        found["CPUQuotaPerSecUSec"] = cgroups.quota(millicores) * (1_000_000 // cgroups.PERIOD)
    if found:
        # As runc turns a container's request into its weight, so that the pod's counts the same.
        requested = placement.amounts(spec.resources.requests).get("cpu", 0)
        found["CPUWeight"] = min(1 + requested * 39 // 1000, 10_000)
    return found


async def start(slice: str, wanted: dict[str, int]) -> None:
    """Safe to repeat. Raises CriError."""
    if not _exists(slice):
        words = [word for key, value in wanted.items() for word in (key, "t", str(value))]
        # Without default dependencies, a shutdown leaves it until its pod has had its grace period.
        words += "DefaultDependencies", "b", "false"
        await _call(
            "StartTransientUnit", "ssa(sv)a(sa(sv))", slice, "replace", str(len(words) // 3), *words, "0"
        )


async def stop(slice: str) -> None:
    if _exists(slice):
        await _call("StopUnit", "ss", slice, "replace")


def _exists(slice: str) -> bool:
    return any((top / PARENT / slice).exists() for top in (_TOP, _TOP / "systemd"))


async def _call(*words: str) -> None:
    try:
        busctl = await asyncio.create_subprocess_exec(
            "busctl", "call", "--quiet", *_MANAGER, *words, stderr=asyncio.subprocess.PIPE
        )
    except OSError as error:
        raise CriError(f"cannot run busctl: {error.strerror}") from error
    _, errors = await busctl.communicate()
    if busctl.returncode:
        raise CriError(f"systemd refused the pod's slice: {errors.decode(errors='replace').strip()}")
