"""Prefer the nodes whose resources would be used in equal shares."""

from collections.abc import Sequence

import numpy as np

from berth_scheduler.framework import NodeTable, Reads, Rows, Scorer, Scores, Shape, clamp
from berth_scheduler.plugins.allocation import floor, is_scored

Amounts = tuple[tuple[str, float], ...]


class BalancedAllocation(Scorer[Amounts]):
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
    # The same for two shares, but for its rounding, which can move a score by one.
    half_gap = ((shares * offered).max(axis=0) - np.where(offered, shares, 1.0).min(axis=0)) * 0.5
    return np.where(count == 2, half_gap, general)
