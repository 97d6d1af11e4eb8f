"""The priorities that weigh resources.

They truncate at each step, so their scores are not simply a tenth of the current plugins' scores.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from berth.conventions import placement
from berth_scheduler.framework import NodeTable, Reads, Rows, Scorer, Scores, Shape, clamp
from berth_scheduler.plugins.allocation import Points, on_curve

Amounts = tuple[tuple[str, float], ...]


class _Allocation(Scorer[Amounts]):
    reads = Reads.USAGE
    resources: Sequence[str] = ("cpu", "memory")

    def prepare(self, pod: Shape, nodes: NodeTable) -> Amounts:
        return tuple((resource, float(pod.presumed.get(resource, 0))) for resource in self.resources)


def _left(need: Amounts, nodes: NodeTable, rows: Rows) -> Iterator[tuple[Scores, Scores]]:
    """Of each resource: what the pod would leave (below 0 if overbooked or absent), and the capacity."""
    for resource, amount in need:
        columns = nodes.resource(resource)
        yield columns.presumed_free[rows] - amount - (1 - columns.offered[rows]), columns.divisor[rows]


def _free_parts(parts: int, left: Scores, capacity: Scores) -> Scores:
    return np.floor(clamp(left, 0.0, np.inf) * parts / capacity)


class LeastRequested(_Allocation):
    name = "LeastRequestedPriority"

    def score(self, need: Amounts, nodes: NodeTable, rows: Rows) -> Scores:
        cpu, memory = (_free_parts(10, left, capacity) for left, capacity in _left(need, nodes, rows))
        return np.floor((cpu + memory) / 2)


class MostRequested(_Allocation):
    name = "MostRequestedPriority"

    def score(self, need: Amounts, nodes: NodeTable, rows: Rows) -> Scores:
        cpu, memory = (
            np.floor((capacity - left) * 10 / capacity) * (left >= 0)
            for left, capacity in _left(need, nodes, rows)
        )
        return np.floor((cpu + memory) / 2)


class BalancedResources(_Allocation):
    name = "BalancedResourceAllocation"

    def score(self, need: Amounts, nodes: NodeTable, rows: Rows) -> Scores:
        cpu, memory = ((capacity - left) / capacity for left, capacity in _left(need, nodes, rows))
        return np.floor(clamp(1 - abs(cpu - memory), 0.0, 1.0) * 10) * ((cpu < 1) & (memory < 1))


class CapacityRatio(_Allocation):
    """Scores each resource by a broken line through the points, and takes the weighted mean."""

    def __init__(self, name: str, points: Points, weights: Mapping[str, int]) -> None:
        self.name = name
        self._weights = weights or dict.fromkeys(self.resources, 1)
        self.resources = tuple(self._weights)
        self._by_percent_free = np.array([on_curve(points, 100 - free) for free in range(101)], float)

    def score(self, need: Amounts, nodes: NodeTable, rows: Rows) -> Scores:
        total: Scores = 0.0
        counted: Scores = 0.0
        for weight, (left, capacity) in zip(self._weights.values(), _left(need, nodes, rows), strict=True):
            score = self._by_percent_free[_free_parts(100, left, capacity).astype(np.intp)]
            total += score * weight
            # A resource that scores 0 is left out of the mean.
            counted += (score > 0) * weight
        return np.floor(total / clamp(counted, 1.0, np.inf) + 0.5)


class ResourceLimits(Scorer[Amounts]):
    """A tie-breaker: 1 where the node is as large as the pod's CPU limit or its memory limit."""

    name = "ResourceLimitsPriority"
    reads = Reads.NODE

    def prepare(self, pod: Shape, nodes: NodeTable) -> Amounts | None:
        limits = placement.limits(pod.spec)
        return tuple((each, float(limits[each])) for each in ("cpu", "memory") if limits.get(each)) or None

    def score(self, need: Amounts, nodes: NodeTable, rows: Rows) -> Scores:
        within: Scores = 0.0
        for resource, limit in need:
            columns = nodes.resource(resource)
            within += columns.divisor[rows] * columns.offered[rows] >= limit
        return clamp(within, 0.0, 1.0)
