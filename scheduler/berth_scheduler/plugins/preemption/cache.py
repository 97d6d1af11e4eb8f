"""What preemption keeps about one table from one attempt to the next."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Any

from berth_scheduler.framework import Column, Index, NodeTable, Shape
from berth_scheduler.plugins.preemption.pod_table import PodTable
from berth_scheduler.plugins.preemption.victims import Outcome

# At 5,000 nodes, a column takes up to 0.6 MB and one preemptor's outcomes up to 2 MB.
_KEPT_COLUMNS = 32
_KEPT_PREEMPTORS = 8


class PreemptionCache(Index):
    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.pod_table = PodTable(nodes)
        self.column = lru_cache(_KEPT_COLUMNS)(self._new_column)
        self.outcomes = lru_cache(_KEPT_PREEMPTORS)(self._new_outcomes)
        self._priorities: dict[int, int] = {}

    def count(self, row: int, pod: Shape, change: int) -> None:
        priority = pod.spec.priority
        if pods := self._priorities.pop(priority, 0) + change:
            self._priorities[priority] = pods

    def has_lower(self, priority: int) -> bool:
        """Whether any placed pod has a lower priority."""
        return min(self._priorities, default=priority) < priority

    def _new_column(self, compute: Callable[..., Any], *arguments: Hashable) -> Column:
        """Of `compute(roster, *arguments, rows)`."""
        return Column(self.pod_table.changes, partial(compute, self.pod_table, *arguments))

    def _new_outcomes(self, preemptor: Hashable) -> dict[int, tuple[Hashable, Outcome]]:
        """By row: a stamp of the state that was tried, and what came of it."""
        return {}
