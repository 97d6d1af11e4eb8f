"""Prefer the nodes that would have the largest share of their resources left."""

import numpy as np

from berth_scheduler.framework import NodeTable, Rows, Scores, clamp
from berth_scheduler.plugins.allocation import Asks, Strategy, floor


class LeastAllocated(Strategy):
    def score(self, need: Asks, nodes: NodeTable, rows: Rows) -> Scores:
        total: Scores = 0.0
        weights: Scores = 0.0
        for resource, amount, weight in need:
            columns = nodes.resource(resource)
            left = clamp(columns.presumed_free[rows] - amount, 0.0, np.inf)
            left *= 100.0
            left /= columns.divisor[rows]
            percent, counted = floor(left), columns.offered[rows]
            # Nearly every decision runs this with weights of 1.
            if weight != 1.0:
                percent, counted = percent * weight, counted * weight
            total += percent
            weights += counted
        return floor(total / clamp(weights, 1.0, np.inf))
