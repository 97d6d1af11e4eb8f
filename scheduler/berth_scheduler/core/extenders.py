"""What the core knows of extenders: which pods they are asked about, and how their answers count."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from berth_scheduler.core.columns import Mask, Rows
from berth_scheduler.core.nodes import NodeTable
from berth_scheduler.core.placer import Advice, Placer
from berth_scheduler.core.plugin import ClusterEvent, Filter
from berth_scheduler.core.pods import PodInfo, Shape
from berth_scheduler.core.profile import Extender, Profile

REJECTED = "node(s) were rejected by an extender"
UNSEEN = "node(s) were not yet seen by an extender"
# An extender may give each node a reason of its own. The rest count as REJECTED.
_MOST_REASONS = 20


class Objection(NamedTuple):
    """Why an extender ruled a node out."""

    reason: str = REJECTED
    # Whether removing the node's pods might cure it.
    resolvable: bool = True


class Verdicts:
    """The extenders' answers about one pod. A node that they have not approved is ruled out."""

    def __init__(self, approved: list[str], objections: Mapping[str, Objection]) -> None:
        self.seen = [*approved, *objections]
        self.unresolvable = [name for name, objection in objections.items() if not objection.resolvable]
        self.by_reason: dict[str, list[str]] = {}
        for name, (reason, _) in objections.items():
            listed = reason in self.by_reason or len(self.by_reason) < _MOST_REASONS
            self.by_reason.setdefault(reason if listed else REJECTED, []).append(name)


class Approval(Filter[Verdicts]):
    """Applies the verdicts, as part of an `Advice`. It is in no profile."""

    name = "Extenders"
    # Pods come and go too often to ask again each time.
    wakes_on = ClusterEvent.NODE_LABELS | ClusterEvent.NODE_TAINTS | ClusterEvent.NODE_ALLOCATABLE

    def prepare(self, pod: Shape, nodes: NodeTable) -> None:
        return None

    def filter(self, need: Verdicts, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        rejected = {reason: nodes.names.among(names, rows) for reason, names in need.by_reason.items()}
        return rejected | {UNSEEN: rejected.get(UNSEEN, False) | ~nodes.names.among(need.seen, rows)}

    def evicting_may_help(self, need: Verdicts, reason: str, nodes: NodeTable, rows: Rows) -> Mask:
        return reason != UNSEEN and ~nodes.names.among(need.unresolvable, rows)


APPROVAL = Approval()


def concerned(profile: Profile, pod: Shape) -> list[Extender]:
    """The profile's extenders that are to be asked about this pod, in order."""
    return [each for each in profile.extenders if _manages(each, pod)] if profile.extenders else []


def objected(placer: Placer, pod: PodInfo, advice: Advice) -> bool:
    """Whether the advice rules out a node that the pod would otherwise fit."""
    rejections = placer.rejections(pod.shape, pod.pod.metadata.uid, advice) if advice.filters else ()
    return any(rejection.plugin is APPROVAL for rejection in rejections)


def _manages(extender: Extender, pod: Shape) -> bool:
    return not extender.managed_resources or any(
        name in container.resources.requests or name in container.resources.limits
        for container in (*pod.spec.containers, *pod.spec.init_containers)
        for name in extender.managed_resources
    )
