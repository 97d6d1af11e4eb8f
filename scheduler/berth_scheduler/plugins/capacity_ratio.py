"""Score nodes by a curve of the user's own, from the share of each resource that would be in use."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from berth_scheduler.framework import NodeTable, Rows, Scores, clamp
from berth_scheduler.plugins.allocation import Asks, Strategy, floor
from berth_scheduler.plugins.most_allocated import utilization

# A utilization from 0 to 100, rising, and a score from 0 to 10 each.
Points = Sequence[tuple[int, int]]


def on_curve(points: Points, percent: int) -> int:
    """The curve is straight between the points and level outside them."""
    for (start, first), (end, last) in pairwise(points):
        if start < percent <= end:
            return first + int((last - first) * (percent - start) / (end - start))
    return points[0][1] if percent <= points[0][0] else points[-1][1]


class RequestedToCapacityRatio(Strategy):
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
