"""The extension points, and the built-in plugins' parts at each."""

from typing import Any

from berth_scheduler import framework
from berth_scheduler.framework import Plugin
from berth_scheduler.framework.profile import Profile
from berth_scheduler.plugins import DEFAULT_PROFILE
from berth_scheduler.plugins.node_affinity import NamedNodes
from berth_scheduler.shipped import SHIPPED

# Each point's base class, and the field of a Profile that lists its parts.
POINTS: dict[str, tuple[type[Plugin], str]] = {
    "preEnqueue": (framework.PreEnqueue, "pre_enqueue"),
    "queueSort": (framework.QueueSort, "queue_sort"),
    "group": (framework.Grouping, "groupings"),
    "filter": (framework.Filter, "filters"),
    "postFilter": (framework.PostFilter, "post_filters"),
    "score": (framework.Scorer, "weights"),
    "annotate": (framework.Annotate, "annotate"),
    "reserve": (framework.Reserve, "reserve"),
    "permit": (framework.Permit, "permit"),
    "preBind": (framework.PreBind, "pre_bind"),
    "bind": (framework.Bind, "bind"),
    "postBind": (framework.PostBind, "post_bind"),
    "monitor": (framework.Monitor, "monitors"),
}
# A part's `prepare` is its pre-filter or pre-score, and goes wherever the part does.
_PREPARING = {"filter": "preFilter", "score": "preScore"}
# Extension points that kube-scheduler's plugins have, accepted here with no effect: the core does that job,
# or there is none to do.
_IDLE = {
    "NodeName": ("filter",),
    "VolumeBinding": ("score", "preBind"),
    "DefaultPreemption": ("preEnqueue",),
    "DynamicResources": ("preEnqueue", "filter", "postFilter", "reserve", "preBind"),
    "Coscheduling": ("queueSort", "filter", "postFilter", "reserve", "permit", "postBind"),
    "DefaultBinder": ("bind",),
}
# Kubernetes once had these, and configurations still disable them.
RETIRED = ("EBSLimits", "GCEPDLimits", "AzureDiskLimits", "CinderLimits", "SelectorSpread")


def parts_at(point: str, parts: list[Plugin]) -> list[Any]:
    """The parts that act at a point. Only NodeAffinity has a preFilter part: it narrows down the nodes."""
    if point == "preFilter":
        return [part for part in parts if isinstance(part, NamedNodes)]
    return [part for part in parts if isinstance(part, POINTS[point][0]) and not isinstance(part, NamedNodes)]


def points_of(name: str, parts: list[Plugin]) -> list[str]:
    points = [point for point in POINTS if parts_at(point, parts) or point in _IDLE.get(name, ())]
    return points + [_PREPARING[point] for point in points if point in _PREPARING]


def parts_of(profile: Profile) -> dict[str, list[Plugin]]:
    """A profile's parts by name, in an order that gives its order at every point."""
    every: list[Any] = []
    for point in ("filter", *POINTS):
        found = getattr(profile, POINTS[point][1])
        every += parts_at(point, [found] if point == "queueSort" else list(found))
    plugins: dict[str, list[Plugin]] = {}
    for part in dict.fromkeys([*every, *profile.filters]):
        plugins.setdefault(part.name, []).append(part)
    return plugins | {name: [] for name in _IDLE if name not in plugins}


BUILT_IN = {
    name: parts for each in (*SHIPPED.values(), DEFAULT_PROFILE) for name, parts in parts_of(each).items()
}
