"""What the core knows of extenders: which pods they are asked about, and how their answers count."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from berth import api
from berth_scheduler.core.algorithm.runtime import ExtenderResult, Framework
from berth_scheduler.framework import ClusterEvent, Filter, Mask, NodeTable, PodInfo, Rows, Shape
from berth_scheduler.framework.profile import Extender, Profile

REJECTED = "node(s) were rejected by an extender"
UNSEEN = "node(s) were not yet seen by an extender"
# An extender may give each node a reason of its own. The rest count as REJECTED.
_MAX_REASONS = 20
_TOP_SCORE = 10


class FailedNode(NamedTuple):
    """Why an extender ruled a node out."""

    reason: str = REJECTED
    # Whether removing the node's pods might cure it.
    resolvable: bool = True


class FilterResult:
    """The extenders' answers about one pod. A node that they have not approved is ruled out."""

    def __init__(self, approved: list[str], failed_nodes: Mapping[str, FailedNode]) -> None:
        self.seen = [*approved, *failed_nodes]
        self.unresolvable = [name for name, failed in failed_nodes.items() if not failed.resolvable]
        self.by_reason: dict[str, list[str]] = {}
        for name, (reason, _) in failed_nodes.items():
            listed = reason in self.by_reason or len(self.by_reason) < _MAX_REASONS
            self.by_reason.setdefault(reason if listed else REJECTED, []).append(name)


class ExtenderFilter(Filter[FilterResult]):
    """Applies the extenders' answers, as part of an `ExtenderResult`. It is in no profile."""

    name = "Extenders"
    # Only node events requeue the pod: pod events are too frequent to call the extenders after each.
    wakes_on = ClusterEvent.NODE_LABELS | ClusterEvent.NODE_TAINTS | ClusterEvent.NODE_ALLOCATABLE

    def prepare(self, pod: Shape, nodes: NodeTable) -> None:
        return None

    def filter(self, need: FilterResult, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        rejected = {reason: nodes.names.among(names, rows) for reason, names in need.by_reason.items()}
        return rejected | {UNSEEN: rejected.get(UNSEEN, False) | ~nodes.names.among(need.seen, rows)}

    def evicting_may_help(self, need: FilterResult, reason: str, nodes: NodeTable, rows: Rows) -> Mask:
        return reason != UNSEEN and ~nodes.names.among(need.unresolvable, rows)


EXTENDER_FILTER = ExtenderFilter()


def concerned(profile: Profile, pod: Shape) -> list[Extender]:
    """The profile's extenders that are to be asked about this pod, in order."""
    return [each for each in profile.extenders if _manages(each, pod)] if profile.extenders else []


class AskExtenders(NamedTuple):
    """The action of calling these extenders about a pod. Send back `ExtendersAnswered`, with its `result`."""

    pod: PodInfo
    profile: Profile
    extenders: list[Extender]
    # Those that pass the profile's filters, by name.
    nodes: dict[str, api.Node]

    def result(self, failed: Mapping[str, FailedNode], scores: Mapping[str, int]) -> ExtenderResult:
        """`scores` are the sums of the extenders' own, each times its weight."""
        filtered = FilterResult([name for name in self.nodes if name not in failed], failed)
        filters = [(EXTENDER_FILTER, filtered)] if any(each.filter_verb for each in self.extenders) else []
        scale = self.profile.top_score // _TOP_SCORE
        return ExtenderResult(filters, {name: score * scale for name, score in scores.items()})


def request(framework: Framework, pod: PodInfo) -> AskExtenders | None:
    """None if no extender is concerned with the pod. Raises PluginError."""
    if not (extenders := concerned(framework.profile, pod.shape)):
        return None
    rows = framework.nodes.by_name()
    feasible = rows[framework.totals(pod.shape, pod.pod.metadata.uid)[rows] > -np.inf]
    infos = map(framework.nodes.infos.__getitem__, feasible.tolist())
    return AskExtenders(pod, framework.profile, extenders, {info.name: info.node for info in infos})


def has_filter(external: ExtenderResult) -> bool:
    return any(plugin is EXTENDER_FILTER for plugin, _ in external.filters)


def rejected_any(framework: Framework, pod: PodInfo, external: ExtenderResult) -> bool:
    """Whether the extenders ruled out a node that the pod would otherwise fit."""
    rejections = (
        framework.rejections(pod.shape, pod.pod.metadata.uid, external) if has_filter(external) else ()
    )
    return any(rejection.plugin is EXTENDER_FILTER for rejection in rejections)


def _manages(extender: Extender, pod: Shape) -> bool:
    return not extender.managed_resources or any(
        name in container.resources.requests or name in container.resources.limits
        for container in (*pod.spec.containers, *pod.spec.init_containers)
        for name in extender.managed_resources
    )
