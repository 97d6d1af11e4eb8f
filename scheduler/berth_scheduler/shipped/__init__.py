"""The profiles that ship beside the default one. Each is the default with a few plugins exchanged."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from berth_scheduler.framework import Scorer
from berth_scheduler.framework.profile import Profile
from berth_scheduler.plugins import DEFAULT_PROFILE, gpu
from berth_scheduler.plugins.allocation import MostAllocated
from berth_scheduler.shipped import edge, load_aware, multi_cloud

_BY_REQUESTS = ("NodeResourcesFit", "NodeResourcesBalancedAllocation")


def _profile(
    name: str, weights: Mapping[Scorer[Any], int], without: tuple[str, ...] = (), **more: Any
) -> Profile:
    kept = {
        scorer: weight for scorer, weight in DEFAULT_PROFILE.weights.items() if scorer.name not in without
    }
    added: dict[str, Any] = {
        point: (*getattr(DEFAULT_PROFILE, point), *parts) for point, parts in more.items()
    }
    return dataclasses.replace(DEFAULT_PROFILE, scheduler_name=name, weights=kept | dict(weights), **added)


_PROFILES = (
    _profile(
        "load-aware",
        {load_aware.MeasuredLoad(): 5, load_aware.Steadiness(): 3},
        without=_BY_REQUESTS,
        monitors=[load_aware.LoadMonitor(), load_aware.SteadinessMonitor()],
    ),
    _profile("gpu", {gpu.LeastStranded(): 2}, without=_BY_REQUESTS),
    _profile("edge", {edge.Latency(edge.SiteMap()): 10}, filters=[edge.LatencyLimit(edge.SiteMap())]),
    _profile(
        "multi-cloud",
        {multi_cloud.NearData(): 30, multi_cloud.Cheapest(): 10, MostAllocated(): 1},
        without=_BY_REQUESTS,
    ),
)
SHIPPED = {each.scheduler_name: each for each in _PROFILES}
