"""The priorities by name, and the scorers that make up each."""

from typing import Any

from berth_scheduler.classic import allocation, rescaled
from berth_scheduler.classic.flat import Flat
from berth_scheduler.classic.prefer_avoid_pods import PreferAvoidPods
from berth_scheduler.classic.selector_spread import SelectorSpread, selector_of_services
from berth_scheduler.framework import Scorer
from berth_scheduler.plugins.siblings import selector_of_siblings

_DEFAULT_WEIGHTS = {
    "SelectorSpreadPriority": 1,
    "InterPodAffinityPriority": 1,
    "LeastRequestedPriority": 1,
    "BalancedResourceAllocation": 1,
    # Enough to overrule all the others together.
    "NodePreferAvoidPodsPriority": 10_000,
    "NodeAffinityPriority": 1,
    "TaintTolerationPriority": 1,
    "ImageLocalityPriority": 1,
}


def defaults(hard_affinity_weight: int) -> dict[Scorer[Any], int]:
    known = by_name(hard_affinity_weight)
    return {scorer: weight for name, weight in _DEFAULT_WEIGHTS.items() for scorer in known[name]}


def by_name(hard_affinity_weight: int) -> dict[str, tuple[Scorer[Any], ...]]:
    plain: list[Scorer[Any]] = [
        allocation.LeastRequested(),
        allocation.MostRequested(),
        allocation.BalancedResources(),
        allocation.CapacityRatio("RequestedToCapacityRatioPriority", [(0, 10), (100, 0)], {}),
        allocation.ResourceLimits(),
        rescaled.ImageLocalityPriority(),
        rescaled.NodeAffinityPriority(),
        rescaled.TaintTolerationPriority(),
        rescaled.InterPodAffinityPriority(hard_affinity_weight),
        rescaled.EvenPodsSpreadPriority(defaults=()),
        PreferAvoidPods(),
        Flat("EqualPriority", 1),
        # It prefers the label in its argument, so without one it prefers no node.
        Flat("NodeLabelPriority", 0),
    ]
    spreading = [
        SelectorSpread("SelectorSpreadPriority", selector_of_siblings),
        SelectorSpread("ServiceSpreadingPriority", selector_of_services),
    ]
    return {
        **{each.name: (each,) for each in plain},
        # A pod that has no siblings is spread perfectly anywhere.
        **{each.name: (each, Flat(each.name, 10, unless=each)) for each in spreading},
    }
