"""Give every node the same score."""

from typing import Any

from berth_scheduler.framework import NodeTable, Reads, Rows, Scorer, Scores, Shape


class Flat(Scorer[int]):
    """A constant score. With `unless`, only for the pods which that scorer skips, so it need not run."""

    reads = Reads.NODE

    def __init__(self, name: str, score: int, unless: Scorer[Any] | None = None) -> None:
        self.name = name
        self._score = score
        self._unless = unless

    def prepare(self, pod: Shape, nodes: NodeTable) -> int | None:
        return self._score if self._unless is None or self._unless.prepare(pod, nodes) is None else None

    def score(self, need: int, nodes: NodeTable, rows: Rows) -> Scores:
        return need * nodes.present[rows]
