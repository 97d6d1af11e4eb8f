"""The scorers that look at allocated resources: NodeResourcesFit's strategies, and balanced allocation."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import pairwise
from operator import iadd

import numpy as np

from berth_scheduler.framework import NodeTable, Reads, Rows, Scorer, Scores, Shape, clamp

# Tuples of (resource, the pod's amount, weight).
Asks = tuple[tuple[str, float, float], ...]

_ALWAYS_SCORED = ("cpu", "memory", "ephemeral-storage")


def is_scored(resource: str, requests: Mapping[str, int]) -> bool:
    """GPUs and the like count only for the pods that request them, and the number of pods never does."""
    return resource in _ALWAYS_SCORED or (resource != "pods" and bool(requests.get(resource)))


def floor(values: Scores) -> Scores:
    """`np.floor`, in place, and without its cost on a lone row."""
    return np.floor(values, out=values) if isinstance(values, np.ndarray) else values // 1.0


class Strategy(Scorer[Asks]):
    """A weighted mean over resources, which leaves out those that a node lacks.

    Shares are worked out in floats, which equals integer division up to 2**53 / 100 units, or 90 TB.
    """

    name = "NodeResourcesFit"
    reads = Reads.USAGE

    def __init__(self, resources: Mapping[str, int] | None = None) -> None:
        self.resources = dict(resources or {"cpu": 1, "memory": 1})

    def prepare(self, pod: Shape, nodes: NodeTable) -> Asks | None:
        presumed = pod.presumed
        asks = tuple(
            (resource, float(presumed.get(resource, 0)), float(weight))
            for resource, weight in self.resources.items()
            if is_scored(resource, presumed)
        )
        return asks or None


class LeastAllocated(Strategy):
    """Prefer the nodes that would have the largest share of their resources left."""

    def score(self, need: Asks, nodes: NodeTable, rows: Rows) -> Scores:
        percents: list[Scores] = []
        weights: Scores = 0.0
        for resource, amount, weight in need:
            columns = nodes.resource(resource)
            left = clamp(columns.presumed_free[rows] - amount, 0.0, np.inf)
            left *= 100.0
            left /= columns.divisor[rows]
            percents.append(floor(left) if weight == 1.0 else floor(left) * weight)
            weights += nodes.offering(resource, rows) * weight
        total = reduce(iadd, percents)
        total /= clamp(weights, 1.0, np.inf)
        return floor(total)


def utilization(resource: str, amount: float, nodes: NodeTable, rows: Rows) -> Scores:
    """The whole percentage in use once the amount is added: at most 100, and 0 where the node has none."""
    columns = nodes.resource(resource)
    allocatable = columns.divisor[rows]
    used = allocatable - columns.presumed_free[rows] + amount
    return floor(clamp(used * 100.0 / allocatable, 0.0, 100.0)) * columns.offered[rows]


class MostAllocated(Strategy):
    """Prefer the nodes that would have the largest share of their resources in use, which packs pods."""

    def score(self, need: Asks, nodes: NodeTable, rows: Rows) -> Scores:
        total: Scores = 0.0
        weights: Scores = 0.0
        for resource, amount, weight in need:
            total += utilization(resource, amount, nodes, rows) * weight
            weights += nodes.offering(resource, rows) * weight
        return floor(total / clamp(weights, 1.0, np.inf))


# Pairs of a utilization (0 to 100, rising) and a score (0 to 10).
Points = Sequence[tuple[int, int]]


def on_curve(points: Points, percent: int) -> int:
    """The curve is straight between the points and level outside them."""
    for (start, first), (end, last) in pairwise(points):
        if start < percent <= end:
            return first + int((last - first) * (percent - start) / (end - start))
    return points[0][1] if percent <= points[0][0] else points[-1][1]


class RequestedToCapacityRatio(Strategy):
    """Score nodes by a curve of the user's own, from the share of each resource that would be in use."""

    def __init__(self, points: Points, resources: Mapping[str, int] | None = None) -> None:
        super().__init__(resources)
        tenfold = [(percent, score * 10) for percent, score in points]
        self._curve = np.array([on_curve(tenfold, percent) for percent in range(101)], float)

    def score(self, need: Asks, nodes: NodeTable, rows: Rows) -> Scores:
        total: Scores = 0.0
        weights: Scores = 0.0
        for resource, amount, weight in need:
            score = self._curve[utilization(resource, amount, nodes, rows).astype(np.intp)]
            # Here a resource that scores 0 is left out too, and the mean is rounded to the nearest.
            counted = nodes.resource(resource).offered[rows] * (score > 0) * weight
            total += score * counted
            weights += counted
        return floor(total / clamp(weights, 1.0, np.inf) + 0.5)


Amounts = tuple[tuple[str, float], ...]


class BalancedAllocation(Scorer[Amounts]):
    """Prefer the nodes whose resources would be used in equal shares."""

    name = "NodeResourcesBalancedAllocation"
    reads = Reads.USAGE

    def __init__(self, resources: Sequence[str] | None = None) -> None:
        self.resources = tuple(resources or ("cpu", "memory"))

    def prepare(self, pod: Shape, nodes: NodeTable) -> Amounts | None:
        requests = pod.requests
        need = {name: float(requests.get(name, 0)) for name in self.resources if is_scored(name, requests)}
        return tuple(need.items()) if any(need.values()) else None

    def score(self, need: Amounts, nodes: NodeTable, rows: Rows) -> Scores:
        # In place, since this runs over all nodes for each new size of pod.
        shares = []
        for resource, amount in need:
            columns = nodes.resource(resource)
            share = columns.requested[rows] + amount
            share /= columns.divisor[rows]
            shares.append(clamp(share, -np.inf, 1.0))
        if len(need) == 2:
            shares[0] -= shares[1]
            score = abs(shares[0])
            # A node that lacks one of the two has nothing to balance.
            score *= nodes.offering(need[0][0], rows) * nodes.offering(need[1][0], rows) * -0.5
        else:
            offered = [nodes.resource(resource).offered[rows] for resource, _ in need]
            score = -_deviation(np.array(shares), np.array(offered))
        score += 1.0
        score *= 100.0
        return floor(score)


def _deviation(shares: Scores, offered: Scores) -> Scores:
    """The standard deviation of the shares that each node offers. Both have a line per resource."""
    count = np.maximum(sum(offered), 1.0)
    mean = sum(shares * offered) / count
    general = np.sqrt(sum((shares - mean) ** 2 * offered) / count)
    # For two shares kube-scheduler takes half the gap. That rounds differently, by up to a point.
    half_gap = ((shares * offered).max(axis=0) - np.where(offered, shares, 1.0).min(axis=0)) * 0.5
    return np.where(count == 2, half_gap, general)
