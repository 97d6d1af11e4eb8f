"""Finds the best node to evict from, trying only those that might beat the best so far.

Every node gets a floor under its cost, from the estimates. That rests on one thing about filters: one that
passes a node both with and without its lower pods passes it with any part of them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from berth_scheduler.framework import ALL, Attempt, Column, Index, Mask, NodeTable, Reads, Remedy, Shape
from berth_scheduler.plugins.preemption.estimates import Wants, estimate
from berth_scheduler.plugins.preemption.roster import Matrix, Roster
from berth_scheduler.plugins.preemption.victims import NO_VICTIMS, Cost, Outcome, try_evicting
from berth_scheduler.plugins.resources_fit import ResourcesFit

_NOT_HELPFUL = "Preemption is not helpful for scheduling"
# Kinds of preemptor whose estimates and outcomes are kept: about 0.4 MB and at most 2 MB at 5,000 nodes.
_KEPT = 16


class _Memory(Index):
    """What is kept about one table from one attempt to the next."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.priorities: dict[int, int] = {}
        self.roster = Roster(nodes)
        self.estimates = lru_cache(_KEPT)(self._new_estimates)
        self.outcomes = lru_cache(_KEPT)(self._new_outcomes)

    def count(self, row: int, pod: Shape, change: int) -> None:
        priority = pod.spec.priority
        if pods := self.priorities.pop(priority, 0) + change:
            self.priorities[priority] = pods

    def _new_estimates(self, wants: Wants, priority: int) -> Column:
        return Column(self.roster.changes, partial(estimate, self.roster, wants, priority))

    def _new_outcomes(self, preemptor: Hashable) -> dict[int, tuple[int, Outcome]]:
        """By row: a stamp of the state that was tried, and what came of it."""
        return {}


class Search:
    """One attempt's search among the `hopeful` rows."""

    def __init__(self, attempt: Attempt, hopeful: Mask) -> None:
        self._attempt, self._nodes = attempt, attempt.nodes
        self._memory = self._nodes.index(_Memory)
        self._priority = attempt.pod.shape.spec.priority
        hopefuls = int(np.count_nonzero(hopeful))
        # The verdicts that needed no trial.
        self._reasons = Counter({_NOT_HELPFUL: len(self._nodes.by_name()) - hopefuls, NO_VICTIMS: hopefuls})
        self._worthwhile = hopefuls > 0 and any(each < self._priority for each in self._memory.priorities)
        if self._worthwhile:
            self._survey(hopeful)

    def cheapest(self) -> Remedy | None:
        """The node of lowest cost, the first by name among equals, and its victims."""
        if not self._worthwhile:
            return None
        by_name = self._nodes.by_name()
        rows = by_name[self._possible[by_name]]
        floors = self._floors[rows]
        best: tuple[Cost, int] | None = None
        for place in _rising(floors):
            floor = tuple(floors[place].tolist()), place
            if best and best <= floor:
                break
            if (cost := self._outcome(int(rows[place])).cost) and (not best or (cost, place) < best):
                best = cost, place
            if best == floor:
                break
        if not best:
            return None
        row = int(rows[best[1]])
        info = self._nodes.infos[row]
        return Remedy(info.name, [info.pods[uid].pod for uid in self._outcome(row).victims])

    def reasons(self) -> Counter[str]:
        """How many nodes each reason rules out, when there is no cheapest."""
        reasons = self._reasons.copy()
        for row in self._unexplained.nonzero()[0].tolist() if self._worthwhile else ():
            reasons.update(self._outcome(row).reasons)
        return reasons

    def _survey(self, hopeful: Mask) -> None:
        """Rules out what can be without a trial, and puts a floor under the cost of the rest."""
        nodes, roster, filters = self._nodes, self._memory.roster, tuple(self._attempt.filters)
        roster.refresh()
        asks: Any = next((need for plugin, need in filters if type(plugin) is ResourcesFit), ())
        wants = tuple((resource, amount) for _, resource, amount in asks)
        estimates = self._memory.estimates(wants, self._priority).read()

        # The estimates take the pod's own nomination for another's.
        unknown = estimates["unknown"].copy()
        self._own = nodes.row_of(nodes.nominations.node_of(self._attempt.pod.pod.metadata.uid))
        if self._own is not None:
            unknown[self._own] = True
        self._outcomes = self._memory.outcomes((filters, self._priority, self._own))
        self._local = all(plugin.reads is not Reads.CLUSTER for plugin, _ in filters)

        possible = hopeful & estimates["outranks"] & ~unknown
        self._unexplained = possible | hopeful & unknown
        self._reasons[NO_VICTIMS] -= int(np.count_nonzero(self._unexplained))
        # Where it takes a trial to know what some filter other than that of resources will say.
        contested = np.zeros_like(possible)
        for plugin, need in filters:
            if type(plugin) is ResourcesFit:
                lasting = {ask[0]: estimates["short"][:, index] for index, ask in enumerate(asks)}
            else:
                lasting = {}
                for reason, rows in plugin.filter(need, nodes, ALL).items():
                    curable = rows & plugin.evicting_may_help(need, reason, nodes, ALL)
                    contested |= curable
                    lasting[reason] = rows & ~curable
                if plugin.reads is not Reads.NODE:
                    contested |= estimates["promised"]
            explained = possible & ~contested
            for reason, rows in lasting.items():
                self._reasons[reason] += int(np.count_nonzero(rows & explained))
                self._unexplained &= ~(rows & explained)
                possible &= ~rows

        self._possible = possible | hopeful & unknown
        self._floors = np.where(contested[:, None], estimates["floor"], estimates["cost"])
        self._floors[unknown] = -np.inf

    def _outcome(self, row: int) -> Outcome:
        roster = self._memory.roster
        changes = roster.changes
        stamp = changes.stamp(row) if self._local else changes.clock + self._nodes.objects.changes.clock
        known = self._outcomes.get(row)
        if known is None or known[0] != stamp:
            known = self._outcomes[row] = stamp, try_evicting(self._attempt, row, roster.budgets)
        return known[1]


def _rising(lines: Matrix) -> Iterator[int]:
    """The places of the lines, in their order as tuples. The first is far cheaper to find than the rest."""
    if not len(lines):
        return
    least: NDArray[np.intp] = np.arange(len(lines))
    for column in lines.T:
        values = column[least]
        least = least[values == values.min()]
    yield int(least[0])
    yield from np.lexsort(lines.T[::-1])[1:].tolist()
