"""Finds the best node to evict from where some of the possible victims are in gangs."""

from collections.abc import Sequence

import numpy as np

from berth_scheduler.framework import Attempt, Mask, Remedy
from berth_scheduler.framework.steps import Steps
from berth_scheduler.plugins.preemption.gang_floors import gang_floors
from berth_scheduler.plugins.preemption.gang_victims import BREAKS_GANG, Choice, Evictor, GangCost
from berth_scheduler.plugins.preemption.search import Search, rising
from berth_scheduler.plugins.preemption.victims import Outcome

# How many more nodes are tried once one would do, only to lose less work or fewer pods.
_MORE_NODES = 20


class GangSearch(Search):
    """Costs grow with time and span nodes, so nothing that it works out is kept for the next attempt."""

    def __init__(self, attempt: Attempt, potential: Mask) -> None:
        super().__init__(attempt, potential)
        self._evictor = Evictor(attempt, self._pod_table.budgets)
        self._evictor_at = self._lasting_clock()
        self._reasons: dict[int, Sequence[str]] = {}

    def cheapest(self) -> Steps[Remedy | None]:
        attempt, rows, possible = self._attempt, self._nodes.by_name(), self._candidates.possible
        own = self._nodes.row_of(self._nodes.nominations.node_of(attempt.pod.pod.metadata.uid))
        losses, wants = self._evictor.losses, self._candidates.wants
        floors = yield from gang_floors(losses, attempt.pod.shape, wants, possible)
        if floors is None:
            return (yield from super().cheapest())
        # The floors count the pod's own nomination as another pod's, so they are wrong on that row.
        if own is not None:
            floors[own] = -np.inf
        blocked = possible & (floors[:, 0] == np.inf)
        self._reasons = dict.fromkeys(np.flatnonzero(blocked).tolist(), (BREAKS_GANG,))

        # Each is better than the one before.
        found: list[tuple[GangCost, int]] = []
        left = _MORE_NODES
        for place in rising(floors, possible & ~blocked, rows):
            floor = GangCost(*floors[row := int(rows[place])].tolist())
            best = found[-1] if found else None
            if best and (best < (floor, place) or (left <= 0 and _severity(best[0]) <= _severity(floor))):
                break
            choice = self._choose(row, floor, best[0] if best else None)
            self._reasons[row], left = choice.reasons, left - bool(best)
            if choice.cost and (not best or (choice.cost, place) < best):
                found.append((choice.cost, place))
            yield
        for _, place in reversed(found):
            # A new one, since another pod may have chosen victims meanwhile, which moves no clock.
            evictor, row = Evictor(attempt, self._pod_table.budgets), int(rows[place])
            if remedy := evictor.remedy(row, GangCost(*floors[row].tolist())):
                return remedy
            yield
        return None

    def _choose(self, row: int, floor: GangCost, limit: GangCost | None = None) -> Choice:
        if self._evictor_at != (clock := self._lasting_clock()):
            self._evictor, self._evictor_at = Evictor(self._attempt, self._pod_table.budgets), clock
        return self._evictor.choose(row, floor, limit)

    def _outcome(self, row: int) -> Outcome:
        return Outcome(reasons=self._reasons[row]) if row in self._reasons else super()._outcome(row)


def _severity(cost: GangCost) -> tuple[bool, float]:
    return cost.over_budget > 0, cost.top_priority
