"""Where a pod is turned away only by the room that is promised to nominated pods."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from berth_scheduler.core.columns import Mask
from berth_scheduler.core.nodes import NodeTable
from berth_scheduler.core.plugin import Filter


class Objection(NamedTuple):
    plugin: Filter[Any]
    need: Hashable
    reason: str


class Promises:
    """The answers for one shape. Each takes a trial, so they are kept while their rows stay as they are."""

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._clock = -1
        self._rows: dict[Objection, Mask] = {}

    def read(self, passing: Mask, objections: Callable[[int], Iterable[Objection]]) -> dict[Objection, Mask]:
        """The rows of each objection, of those that are `passing`. Don't change or keep the answer."""
        nodes, log = self._nodes, self._nodes.lasting_changes
        if self._clock == log.clock:
            return self._rows
        stale = np.zeros(log.size, bool)
        stale[log.since(self._clock)] = True
        found = {each: kept for each, rows in self._rows.items() if np.count_nonzero(kept := rows & ~stale)}
        for row in (stale & passing & nodes.promised).nonzero()[0].tolist():
            for each in objections(row):
                if each not in found:
                    found[each] = np.zeros(log.size, bool)
                found[each][row] = True
        self._rows, self._clock = found, log.clock
        return found
