"""A drain's options, and which of a node's pods it evicts or is stopped by. No I/O."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from typing import Literal, NamedTuple

from berth import api
from berth.machinery import objects
from berth.machinery.objects import name_of
from berth_cli.parsing.options import DryRun

_MIRROR = "kubernetes.io/config.mirror"


class DrainOptions(NamedTuple):
    pod_selector: str = ""
    ignore_daemonsets: bool = False
    delete_emptydir_data: bool = False
    force: bool = False
    surge: bool = False
    # None for each pod's own.
    grace_period: int | None = None
    # When to give up, as `time.monotonic()`.
    deadline: float = math.inf
    dry_run: DryRun = DryRun.NONE


class Selection(NamedTuple):
    # Highest priority first, so that their replacements are scheduled first.
    pods: list[api.Pod]
    warnings: list[str]
    refusals: list[str]


def select(pods: Iterable[api.Pod], daemon_sets: Container[str], settings: DrainOptions) -> Selection:
    """Decide which pods a drain evicts. `daemon_sets` has the UIDs of the existing DaemonSets."""
    chosen = []
    named: dict[tuple[str, str], list[str]] = defaultdict(list)
    for pod in sorted(pods, key=lambda pod: (-pod.spec.priority, name_of(pod))):
        if _MIRROR in pod.metadata.annotations:
            continue
        concerns = [*_concerns(pod, daemon_sets, settings)]
        for concern in concerns:
            named[concern].append(name_of(pod))
        if all(verdict == "evict" for verdict, _ in concerns):
            chosen.append(pod)
    lines = [(verdict, f"{text}: {', '.join(names)}") for (verdict, text), names in named.items()]
    return Selection(
        chosen,
        warnings=[line for verdict, line in lines if verdict != "refuse"],
        refusals=[f"cannot delete {line}" for verdict, line in lines if verdict == "refuse"],
    )


def _concerns(
    pod: api.Pod, daemon_sets: Container[str], settings: DrainOptions
) -> Iterator[tuple[Literal["evict", "leave", "refuse"], str]]:
    """Each reason not to evict the pod, and what the drain does about it under its flags."""

    def needs(flag: str, is_given: bool, pods: str) -> tuple[Literal["evict", "refuse"], str]:
        return ("evict", f"deleting {pods}") if is_given else ("refuse", f"{pods} (use {flag} to override)")

    if objects.is_finished(pod):
        return
    owner = objects.controller_of(pod)
    if owner and owner.kind == "DaemonSet":
        if owner.uid in daemon_sets:
            if settings.ignore_daemonsets:
                yield "leave", "ignoring DaemonSet-managed Pods"
            else:
                yield "refuse", "DaemonSet-managed Pods (use --ignore-daemonsets to ignore)"
            return
        yield needs("--force", settings.force, "Pods whose DaemonSet is gone")
    if any(volume.volume_source.HasField("empty_dir") for volume in pod.spec.volumes):
        yield needs("--delete-emptydir-data", settings.delete_emptydir_data, "Pods with local storage")
    if not owner:
        yield needs("--force", settings.force, "Pods that declare no controller")
