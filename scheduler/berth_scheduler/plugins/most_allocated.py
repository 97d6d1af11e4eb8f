"""Prefer the nodes that would have the largest share of their resources in use, which packs pods."""

import numpy as np

from berth_scheduler.framework import NodeTable, Rows, Scores, clamp
from berth_scheduler.plugins.allocation import Asks, Strategy, floor


def utilization(resource: str, amount: float, nodes: NodeTable, rows: Rows) -> Scores:
    """The whole percentage in use once the amount is added: at most 100, and 0 where the node has none."""
    columns = nodes.resource(resource)
    allocatable = columns.divisor[rows]
    used = allocatable - columns.presumed_free[rows] + amount
    return floor(clamp(used * 100.0 / allocatable, 0.0, 100.0)) * columns.offered[rows]


class MostAllocated(Strategy):
    def score(self, need: Asks, nodes: NodeTable, rows: Rows) -> Scores:
        total: Scores = 0.0
        weights: Scores = 0.0
        for resource, amount, weight in need:
            total += utilization(resource, amount, nodes, rows) * weight
            weights += nodes.offering(resource, rows) * weight
        return floor(total / clamp(weights, 1.0, np.inf))
