"""Prefer the nodes that would have the largest share of their resources left."""

from functools import reduce
from operator import iadd

import numpy as np

from berth_scheduler.framework import NodeTable, Rows, Scores, clamp
from berth_scheduler.plugins.allocation import Asks, Strategy, floor


class LeastAllocated(Strategy):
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
