"""Finds the best node to evict from, trying only those that might beat the best so far."""

from collections import Counter
from collections.abc import Hashable, Iterator

import numpy as np
from numpy.typing import NDArray

from berth_scheduler.framework import Attempt, Mask, Reads, Remedy
from berth_scheduler.framework.steps import Steps
from berth_scheduler.plugins.preemption.candidates import find_candidates
from berth_scheduler.plugins.preemption.pod_table import Matrix, PreemptionCache
from berth_scheduler.plugins.preemption.victims import Cost, Outcome, importance, try_evicting
from berth_scheduler.plugins.resources_fit import ResourcesFit


class Search:
    """One attempt's search among the `potential` rows. Refresh the `PodTable` first.

    If the table changes between steps, the rows are still taken in the first order, but each is tried as it
    then is. So the victims are right for the node, though another node may have become cheaper.
    """

    def __init__(self, attempt: Attempt, potential: Mask) -> None:
        self._attempt, self._nodes = attempt, attempt.nodes
        cache, filters = self._nodes.index(PreemptionCache), tuple(attempt.filters)
        self._pod_table = cache.pod_table
        self._candidates = find_candidates(attempt, cache, potential)
        self._outcomes = cache.outcomes((attempt.pod.shape, filters))
        self._local = all(plugin.reads is not Reads.CLUSTER for plugin, _ in filters)
        self._clock = self._lasting_clock()

    def cheapest(self) -> Steps[Remedy | None]:
        """The node of lowest cost, the first by name among equals, and its victims."""
        rows, floors = self._nodes.by_name(), self._candidates.floors
        best: tuple[Cost, int] | None = None
        helpful = []
        for place in rising(floors, self._candidates.possible, rows):
            floor = tuple(floors[rows[place]].tolist()), place
            if best and best < floor:
                break
            if cost := self._outcome(int(rows[place])).cost:
                helpful.append((cost, place))
                best = min(best or helpful[-1], helpful[-1])
            if best == floor:
                break
            yield
        for _, place in sorted(helpful):
            if victims := self._outcome(row := int(rows[place])).victims:
                info = self._nodes.infos[row]
                return Remedy(info.name, [info.pods[uid].pod for uid in victims])
            yield
        return None

    def reasons(self) -> Steps[Counter[str]]:
        """How many of the rows each reason rules out, when there is no cheapest."""
        reasons = self._candidates.reasons.copy()
        for row in np.flatnonzero(self._candidates.unexplained).tolist():
            reasons.update(self._outcome(row).reasons)
            yield
        return reasons

    def _lasting_clock(self) -> tuple[int, int]:
        return self._nodes.lasting_changes.clock, self._nodes.objects.changes.clock

    def _outcome(self, row: int) -> Outcome:
        if self._clock != self._lasting_clock():
            is_there = self._nodes.present[row]
            return try_evicting(self._attempt, row, self._pod_table.budgets) if is_there else Outcome()
        stamp, known = self._stamp(row), self._outcomes.get(row)
        if known is None or known[0] != stamp:
            known = self._outcomes[row] = stamp, self._try(row)
        return known[1]

    def _try(self, row: int) -> Outcome:
        attempt, found = self._attempt, self._candidates
        if not found.settled[row]:
            return try_evicting(attempt, row, self._pod_table.budgets)
        pods, priority = self._nodes.infos[row].pods, attempt.pod.shape.spec.priority
        # A filter that passes now may fail once the lower pods are gone, as pod affinity can.
        if any(
            plugin.reads is not Reads.NODE and type(plugin) is not ResourcesFit
            for plugin, _ in attempt.filters
        ):
            lower = [uid for uid, pod in pods.items() if pod.shape.spec.priority < priority]
            with self._nodes.trial(row, without=lower):
                if reasons := attempt.objections(row):
                    return Outcome(reasons=reasons)
        ranked = sorted(pods, key=lambda uid: (importance(pods[uid]), uid))
        slots = np.flatnonzero(np.unpackbits(found.victims[row]))
        return Outcome(Cost(*found.floors[row].tolist()), [ranked[slot] for slot in slots])

    def _stamp(self, row: int) -> Hashable:
        """Differs whenever anything that a trial of this row reads has changed."""
        nodes, changes = self._nodes, self._pod_table.changes
        nominated = nodes.nominations.by_node.get(nodes.infos[row].name, ())
        if self._local and not nominated:
            return changes.stamp(row)
        uid = self._attempt.pod.pod.metadata.uid
        return changes.clock, nodes.objects.changes.clock, uid if uid in nominated else ""


def rising(lines: Matrix, possible: Mask, rows: NDArray[np.intp]) -> Iterator[int]:
    """The places in `rows` of the possible lines, in their order as tuples. The least are cheap to find."""
    least = possible.copy()
    for column in lines.T:
        if column.item(column.argmin()) != column.item(column.argmax()):
            values = np.where(least, column, np.inf)
            least &= values == values.item(values.argmin())
    yield from map(int, least.take(rows).nonzero()[0])
    places = (possible & ~least).take(rows).nonzero()[0]
    yield from places[np.lexsort(lines[rows[places]].T[::-1])].tolist()
