"""Which of a node's pods a drain evicts, and which of them stop it. No I/O."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from typing import Literal, NamedTuple

from berth import api
from berth.machinery import objects
from berth.machinery.objects import name_of
from berth_cli.maintenance.settings import Settings

_MIRROR = "kubernetes.io/config.mirror"


class Selection(NamedTuple):
    # The most important first, so that their replacements have the first pick of the room.
    pods: list[api.Pod]
    warnings: list[str]
    refusals: list[str]


def select(pods: Iterable[api.Pod], daemon_sets: Container[str], settings: Settings) -> Selection:
    """`daemon_sets` has the UIDs of those that exist."""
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
    pod: api.Pod, daemon_sets: Container[str], settings: Settings
) -> Iterator[tuple[Literal["evict", "leave", "refuse"], str]]:
    """Each reason not to evict the pod, and what the drain does about it under its flags."""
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
        if settings.force:
            yield "evict", "deleting Pods whose DaemonSet is gone"
        else:
            yield "refuse", "Pods whose DaemonSet is gone (use --force to override)"
    if any(volume.volume_source.HasField("empty_dir") for volume in pod.spec.volumes):
        if settings.delete_emptydir_data:
            yield "evict", "deleting Pods with local storage"
        else:
            yield "refuse", "Pods with local storage (use --delete-emptydir-data to override)"
    if not owner:
        if settings.force:
            yield "evict", "deleting Pods that declare no controller"
        else:
            yield "refuse", "Pods that declare no controller (use --force to override)"
