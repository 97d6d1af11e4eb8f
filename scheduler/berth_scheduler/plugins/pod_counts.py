"""How many pods a selector picks, on each node or in each topology domain."""

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field

from berth_scheduler.framework import Index, NodeTable, Shape
from berth_scheduler.plugins.domains import Counts, Partition, Tally, Topology, Totals
from berth_scheduler.plugins.label_index import PodSelector, TagIndex, tags_of

__all__ = ["PodCounts", "PodSelector"]

# One that was dropped is counted afresh when it is next asked for.
_KEPT_SELECTORS = 4096
# A group with more tallies than this keeps no list of them.
_MANY = 64
# Placing any pod may update other namespaces' tallies. To bound that cost, unused tallies are dropped after
# this many updates.
_MOST_UPKEEP = 20_000


@dataclass(slots=True, eq=False)
class _Group:
    """Placed pods that no selector can tell apart."""

    example: Shape
    # The tallies of the selectors that pick them. The list holds only while `drops` is that of the index.
    tallies: list[Tally] = field(default_factory=list)
    drops: int = -1
    rows: dict[int, int] = field(default_factory=dict)


class PodCounts(Index):
    """A tally for each selector that was lately asked about. Pods on rows without a node don't count."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self._topology = nodes.index(Topology)
        self._groups: dict[Hashable, _Group] = {}
        self._groups_by_tag: TagIndex[_Group] = TagIndex()
        self._tallies: OrderedDict[PodSelector, Tally] = OrderedDict()
        self._selectors_by_tag: TagIndex[PodSelector] = TagIndex()
        self._drops = self._upkeep = 0
        # The start of the latest step that made a tally.
        self._step = 0.0
        # The tallies that were asked for since the upkeep was last cut.
        self._used: set[Tally] = set()

    def per_row(self, selector: PodSelector) -> Counts:
        """How many pods it picks on each row. Read the array at once, and don't change it."""
        return self._topology.per_row(self.tally(selector))

    def totals(self, selector: PodSelector, partition: Partition) -> Totals:
        return self._topology.totals(self.tally(selector), partition)

    def tally(self, selector: PodSelector) -> Tally:
        """Don't keep it: it is up to date only while the index keeps it."""
        tally = self._tallies.get(selector)
        if tally is None:
            return self._start_tally(selector)
        self._tallies.move_to_end(selector)
        self._used.add(tally)
        return tally

    def count(self, row: int, pod: Shape, change: int) -> None:
        key = (pod.namespace, pod.terminating, *pod.labels.items())
        group = self._groups.get(key)
        if group is None:
            group = self._groups[key] = _Group(pod)
            self._groups_by_tag.add(group, tags_of(pod.namespace, pod.labels))
        for tally in group.tallies if group.drops == self._drops else self._find_tallies(group):
            tally.add(row, change)
        if count := group.rows.get(row, 0) + change:
            group.rows[row] = count
            return
        del group.rows[row]
        if not group.rows:
            self._groups_by_tag.remove(self._groups.pop(key))

    def _find_tallies(self, group: _Group) -> list[Tally]:
        pod = group.example
        candidates = [*self._selectors_by_tag.under(tags_of(pod.namespace, pod.labels))]
        if len(candidates) > _MANY:
            self._upkeep += len(candidates)
        if self._upkeep > _MOST_UPKEEP:
            for selector in candidates:
                if self._tallies[selector] not in self._used:
                    self._drop(selector)
            candidates = [each for each in candidates if each in self._tallies]
            self._upkeep, self._used = 0, set()
        tallies = [self._tallies[each] for each in candidates if each.picks(pod)]
        group.tallies, group.drops = (tallies, self._drops) if len(tallies) <= _MANY else ([], -1)
        return tallies

    def _start_tally(self, selector: PodSelector) -> Tally:
        """Raises Overrun, but not for a step's first tally. That is kept, so each attempt gets further."""
        timer = self.nodes.timer
        if self._step == timer.started:
            timer.check()
        self._step = timer.started
        if len(self._tallies) == _KEPT_SELECTORS:
            self._drop(next(iter(self._tallies)))
        tally = self._tallies[selector] = Tally()
        self._used.add(tally)
        self._selectors_by_tag.add(selector, self._selectors_by_tag.rarest(selector))
        for group in self._groups_by_tag.under(self._groups_by_tag.rarest(selector)):
            if selector.picks(group.example):
                if len(group.tallies) < _MANY:
                    group.tallies.append(tally)
                else:
                    group.drops = -1
                for row, count in group.rows.items():
                    tally.rows[row] = tally.rows.get(row, 0) + count
        return tally

    def _drop(self, selector: PodSelector) -> None:
        tally = self._tallies.pop(selector)
        self._selectors_by_tag.remove(selector)
        self._used.discard(tally)
        # Groups may list it for a while yet, so it is emptied.
        tally.rows, tally.totals = {}, {}
        self._drops += 1
