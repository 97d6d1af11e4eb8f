"""Runs the plugins of a plan's stages, and keeps their answers for as long as those hold."""

from collections.abc import Hashable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from berth_scheduler.core.algorithm.plans import Stage
from berth_scheduler.core.algorithm.stopwatch import Stopwatch
from berth_scheduler.framework import ALL, Column, Mask, NodeTable, Rows, Scores
from berth_scheduler.framework.plugin import PluginError

# Entries in a cache of columns. One takes 40 kB at 5,000 nodes.
KEPT = 1024
# Keep fewer columns that depend on usage: they go stale so fast that updating one saves little.
KEPT_OF_USAGE = 64
_KEPT_AMOUNTS = 256


class StageColumns:
    """A stage's column has each row's weighted score, or -inf where a filter rules it out."""

    def __init__(self, nodes: NodeTable, stopwatch: Stopwatch) -> None:
        self._nodes, self._stopwatch = nodes, stopwatch
        self._by_node = lru_cache(KEPT)(
            lambda stage: Column(nodes.node_changes, partial(self.evaluate, stage))
        )
        self._usage_slot = lru_cache(KEPT_OF_USAGE)(lambda _stage: list[Column | None]())

    def read(self, stage: Stage) -> Scores:
        """The stage's column plus that of its base. Don't change the array. Raises PluginError."""
        if stage.base is None:
            return self._by_node(stage).read()
        # Cache a column only on its second use: most pod sizes occur once, and keeping one is slow.
        if not (slot := self._usage_slot(stage)):
            slot.append(None)
            return self._on_base(stage, stage.base, None, ALL)
        if (column := slot[0]) is None:
            known: dict[Hashable, float] | None = {} if stage.reads_only_amounts() else None
            compute = partial(self._on_base, stage, stage.base, known)
            column = slot[0] = Column(self._nodes.usage_changes, compute)
        return column.read()

    def evaluate(self, stage: Stage, rows: Rows, base: Scores = 0.0) -> Scores:
        """A new array, or for a lone row a number. `base` is the score so far. Raises PluginError."""
        nodes, watch = self._nodes, self._stopwatch
        # On a lone row, Python's `or` and floats take a tenth of the time of NumPy's.
        is_lone = isinstance(rows, int)
        ruled_out: Mask = not nodes.present[rows] if is_lone else ~nodes.present[rows]
        total: Scores = float(base) if is_lone else np.full(len(ruled_out), base)
        plugin: Any
        if timed := watch.running:
            watch.mark()
        try:
            for plugin, need in stage.filters:
                for mask in plugin.filter(need, nodes, rows).values():
                    if is_lone:
                        ruled_out = ruled_out or bool(mask)
                    else:
                        ruled_out |= mask
                if timed:
                    watch.lap(plugin, "Filter")
            for plugin, need, weight in stage.scorers:
                scores = plugin.score(need, nodes, rows)
                total += scores if weight == 1 else scores * weight
                if timed:
                    watch.lap(plugin, "Score")
        except Exception as error:
            raise PluginError(plugin, error) from error
        if is_lone:
            return -np.inf if ruled_out else total
        np.putmask(total, ruled_out, -np.inf)
        return total

    def _on_base(self, stage: Stage, base: Stage, known: dict[Hashable, float] | None, rows: Rows) -> Scores:
        """The stage's scores plus those of its base.

        `known` caches one row's answer by the node's amounts. Identical pods take identical nodes through the
        same amounts, so most lookups hit.
        """
        so_far = self._by_node(base).read()[rows]
        if known is None or not isinstance(rows, int):
            return self.evaluate(stage, rows, so_far)
        info = self._nodes.infos[rows]
        if so_far == -np.inf:
            return so_far
        amounts = *info.allocatable.items(), None, *info.requested.items(), *info.presumed.values()
        if (own := known.get(amounts)) is None:
            if len(known) == _KEPT_AMOUNTS:
                known.clear()
            own = known[amounts] = self.evaluate(stage, rows)
        return so_far + own
