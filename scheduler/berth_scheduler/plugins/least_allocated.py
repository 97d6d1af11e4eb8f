"""Prefer the nodes that would have the largest share of their CPU and memory left."""

import numpy as np

from berth_scheduler.framework import NodeTable, Reads, Rows, Scorer, Scores, Shape, clamp

Amounts = tuple[tuple[str, float], ...]


class LeastAllocated(Scorer[Amounts]):
    name = "NodeResourcesFit"
    reads = Reads.USAGE

    def prepare(self, pod: Shape, nodes: NodeTable) -> Amounts:
        return tuple((resource, float(pod.presumed.get(resource, 0))) for resource in ("cpu", "memory"))

    def score(self, need: Amounts, nodes: NodeTable, rows: Rows) -> Scores:
        total: Scores = 0.0
        counted: Scores = 0.0
        for resource, amount in need:
            columns = nodes.resource(resource)
            left = clamp(columns.presumed_free[rows] - amount, 0.0, np.inf)
            # This equals integer division for amounts up to 2**53 / 100, which is 90 TB.
            left *= 100.0
            left /= columns.divisor[rows]
            total += np.floor(left)
            counted += columns.offered[rows]
        # A resource that the node lacks is left out of the mean.
        return np.floor(total / clamp(counted, 1.0, np.inf))
