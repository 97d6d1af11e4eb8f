"""Runs a profile's plugins over the node table: filter, score, select."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from berth_scheduler.core.columns import ALL, Column, Mask, Rows, Scores
from berth_scheduler.core.framework import ClusterEvent, Filter, Plugin, Profile, Reads, Scorer, Unplaceable
from berth_scheduler.core.nodes import NodeTable
from berth_scheduler.core.pods import Shape

# Entries in each of the caches below. The largest kind is a column: 40 kB at 5,000 nodes.
_KEPT = 1024
# Where many nodes tie, drawing among all until one of them comes up is far quicker than listing them.
_BLIND_DRAWS = 12


class PluginError(Exception):
    """A plugin raised. The cause is what it raised."""

    def __init__(self, plugin: Plugin[Any], error: Exception) -> None:
        super().__init__(f"plugin {plugin.name} failed: {type(error).__name__}: {error}")


@dataclass(frozen=True, slots=True)
class NoFit:
    """Why a pod fits nowhere, and what could change that."""

    message: str
    wakes_on: ClusterEvent


class Rejection(NamedTuple):
    """The rows that one reason rules out, of those that passed all earlier filters."""

    plugin: Filter[Any]
    reason: str
    rows: Mask


class _Stage(NamedTuple):
    """The plugins that read the same things, each with a pod's need. Equal stages give equal answers."""

    reads: Reads
    filters: tuple[tuple[Filter[Any], Hashable], ...]
    scorers: tuple[tuple[Scorer[Any], Hashable, int], ...]


class _Plan(NamedTuple):
    """All that is to be asked about one shape."""

    filters: list[tuple[Filter[Any], Hashable]]
    stages: list[_Stage]


class Placer:
    """Chooses nodes, and changes nothing. Its answers depend only on the table's contents and the seed."""

    def __init__(self, nodes: NodeTable, profile: Profile, seed: int | None = None) -> None:
        self._nodes = nodes
        self._profile = profile
        self._random = random.Random(seed)
        self._plan = lru_cache(_KEPT)(self._new_plan)
        self._column = lru_cache(_KEPT)(self._new_column)
        self._diagnosis = lru_cache(_KEPT)(self._diagnose)

    def choose(self, pod: Shape) -> str | NoFit:
        """The name of a node with the top total, drawn evenly among equals. Raises PluginError."""
        rows = self._nodes.by_name()
        if not len(rows):
            return NoFit("no nodes available to schedule pods", ClusterEvent.NODE_ADDED)
        try:
            totals = self.totals(pod)
        except Unplaceable as reason:
            return NoFit(f"0/{len(rows)} nodes are available: {reason}.", ClusterEvent.NONE)
        top = totals[totals.argmax()]
        if top == -np.inf:
            return self._diagnosis(pod, self._nodes.usage_changes.clock)
        return self._nodes.infos[self._draw(rows, totals, top)].name

    def totals(self, pod: Shape) -> NDArray[np.float64]:
        """Each row's weighted score, or -inf where the pod can't go. Don't change the array."""
        first, *others = self._plan(pod).stages
        totals = self._column(first).read()
        for stage in others:
            kept = stage.reads is not Reads.CLUSTER
            totals = totals + (self._column(stage).read() if kept else self._evaluate(stage, ALL))
        return totals

    def rejections(self, pod: Shape) -> Iterator[Rejection]:
        """Why nodes are ruled out. Each node appears under the first filter that it fails."""
        passing = self._nodes.present
        for plugin, need in self._plan(pod).filters:
            try:
                reasons = plugin.filter(need, self._nodes, ALL)
                found = [Rejection(plugin, reason, rows & passing) for reason, rows in reasons.items()]
            except Exception as error:
                raise PluginError(plugin, error) from error
            for rejection in found:
                if rejection.rows.any():
                    passing = passing & ~rejection.rows
                    yield rejection

    def _draw(self, rows: NDArray[np.intp], totals: NDArray[np.float64], top: float) -> int:
        """One of the rows whose total is `top`, each as likely as any other."""
        draw = self._random.random
        for _ in range(_BLIND_DRAWS):
            row: int = rows[int(draw() * len(rows))]
            if totals[row] == top:
                return row
        best = (totals == top).take(rows).nonzero()[0]
        return int(rows[best[int(draw() * len(best))]])

    def _diagnose(self, pod: Shape, _clock: int) -> NoFit:
        counts: Counter[str] = Counter()
        wakes_on = ClusterEvent.NODE_ADDED
        for plugin, reason, rows in self.rejections(pod):
            counts[reason] += int(np.count_nonzero(rows))
            wakes_on |= plugin.wakes_on
        # Sorted as text, count and all, as kube-scheduler does.
        reasons = ", ".join(sorted(f"{count} {reason}" for reason, count in counts.items()))
        return NoFit(f"0/{len(self._nodes.by_name())} nodes are available: {reasons}.", wakes_on)

    def _new_plan(self, pod: Shape) -> _Plan:
        profile = self._profile
        filters = [(each, need) for each in profile.filters if (need := _prepare(each, pod)) is not None]
        scorers = [
            (each, need, weight)
            for each, weight in profile.weights.items()
            if (need := _prepare(each, pod)) is not None
        ]
        stages = [
            _Stage(
                reads,
                tuple([step for step in filters if step[0].reads is reads]),
                tuple([step for step in scorers if step[0].reads is reads]),
            )
            for reads in (Reads.NODE, Reads.USAGE, Reads.CLUSTER)
        ]
        # The first stage always stays, to rule out the rows that have no node.
        return _Plan(filters, stages[:1] + [stage for stage in stages[1:] if stage.filters or stage.scorers])

    def _new_column(self, stage: _Stage) -> Column:
        log = self._nodes.node_changes if stage.reads is Reads.NODE else self._nodes.usage_changes
        return Column(log, partial(self._evaluate, stage))

    def _evaluate(self, stage: _Stage, rows: Rows) -> Scores:
        nodes = self._nodes
        ruled_out: Mask = ~nodes.present[rows]
        total: Scores = 0.0 if isinstance(rows, int) else np.zeros(len(ruled_out))
        plugin: Plugin[Any]
        try:
            for plugin, need in stage.filters:
                for mask in plugin.filter(need, nodes, rows).values():
                    ruled_out |= mask
            for plugin, need, weight in stage.scorers:
                scores = plugin.score(need, nodes, rows)
                total += scores if weight == 1 else scores * weight
        except Exception as error:
            raise PluginError(plugin, error) from error
        if isinstance(rows, int):
            return -np.inf if ruled_out else total
        total[ruled_out] = -np.inf
        return total


def _prepare(plugin: Plugin[Any], pod: Shape) -> Hashable | None:
    try:
        need: Hashable | None = plugin.prepare(pod)
        hash(need)
    except Unplaceable:
        raise
    except Exception as error:
        raise PluginError(plugin, error) from error
    return need
