"""The nodes where a pod fails a filter only because of the pods that are nominated there."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from berth_scheduler.framework import Filter, Mask, NodeTable


class FilterStatus(NamedTuple):
    plugin: Filter[Any]
    need: Hashable
    reason: str


class NominatedRejections:
    """The rejections of one shape. Each costs a run of the filters, so is cached until its node changes."""

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._clock = -1
        self._rows: dict[FilterStatus, Mask] = {}

    def read(
        self, passing: Mask, statuses: Callable[[int], Iterable[FilterStatus]]
    ) -> dict[FilterStatus, Mask]:
        """The `passing` rows that get each status. Don't change or keep the answer."""
        nodes, log = self._nodes, self._nodes.lasting_changes
        if self._clock == log.clock:
            return self._rows
        stale = np.zeros(log.size, bool)
        stale[log.since(self._clock)] = True
        found = {each: kept for each, rows in self._rows.items() if np.count_nonzero(kept := rows & ~stale)}
        for row in (stale & passing & nodes.has_nominated).nonzero()[0].tolist():
            for each in statuses(row):
                if each not in found:
                    found[each] = np.zeros(log.size, bool)
                found[each][row] = True
        self._rows, self._clock = found, log.clock
        return found
