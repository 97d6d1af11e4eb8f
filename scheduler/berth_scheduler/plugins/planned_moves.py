"""Send a replacement to the node that `berth rebalance` has picked for it."""

import numpy as np

from berth_scheduler import moves
from berth_scheduler.framework import Index, NodeTable, Rows, Scorer, Scores, Shape

# More than all other scores together.
WEIGHT = 1000


class _Expectations(Index):
    """It follows the node objects, and catches up when it is asked."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self._clock = 0
        self._by_row: dict[int, dict[str, int]] = {}

    def of(self, owner: str) -> dict[int, int]:
        """How many of a controller's pods each row is to have."""
        changes = self.nodes.node_changes
        if self._clock != changes.clock:
            for row in changes.each_since(self._clock):
                self._by_row.pop(row, None)
                if counts := moves.expected(self.nodes.infos[row].node):
                    self._by_row[row] = counts
            self._clock = changes.clock
        return {row: counts[owner] for row, counts in self._by_row.items() if owner in counts}


class PlannedMoves(Scorer[str]):
    name = "PlannedMoves"
    sees_requests = False

    def prepare(self, pod: Shape, nodes: NodeTable) -> str | None:
        if pod.controller is None:
            return None
        nodes.depend_on(nodes.node_changes)
        return pod.controller.uid if nodes.index(_Expectations).of(pod.controller.uid) else None

    def score(self, need: str, nodes: NodeTable, rows: Rows) -> Scores:
        scores = np.zeros(len(nodes.infos))
        for row, wanted in nodes.index(_Expectations).of(need).items():
            shapes = (pod.shape for pod in nodes.infos[row].pods.values())
            there = sum(
                not pod.terminating and pod.controller.uid == need for pod in shapes if pod.controller
            )
            scores[row] = 100 * (there < wanted)
        return scores[rows]
