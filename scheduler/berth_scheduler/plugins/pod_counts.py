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


@dataclass(slots=True, eq=False)
class _Group:
    """Placed pods that no selector can tell apart."""

    example: Shape
    # The tallies of the selectors that pick them.
    tallies: list[Tally]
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
        return tally

    def count(self, row: int, pod: Shape, change: int) -> None:
        key = (pod.namespace, pod.terminating, *pod.labels.items())
        group = self._groups.get(key)
        if group is None:
            group = self._groups[key] = self._start_group(pod)
        for tally in group.tallies:
            tally.add(row, change)
        if count := group.rows.get(row, 0) + change:
            group.rows[row] = count
            return
        del group.rows[row]
        if not group.rows:
            self._groups_by_tag.remove(self._groups.pop(key))

    def _start_group(self, pod: Shape) -> _Group:
        tags = tags_of(pod.namespace, pod.labels)
        group = _Group(
            pod, [self._tallies[each] for each in self._selectors_by_tag.under(tags) if each.picks(pod)]
        )
        self._groups_by_tag.add(group, tags)
        return group

    def _start_tally(self, selector: PodSelector) -> Tally:
        if len(self._tallies) == _KEPT_SELECTORS:
            oldest, dropped = self._tallies.popitem(last=False)
            self._selectors_by_tag.remove(oldest)
            for group in self._picked(oldest):
                group.tallies.remove(dropped)
        tally = self._tallies[selector] = Tally()
        self._selectors_by_tag.add(selector, self._selectors_by_tag.rarest(selector))
        for group in self._picked(selector):
            group.tallies.append(tally)
            for row, count in group.rows.items():
                tally.add(row, count)
        return tally

    def _picked(self, selector: PodSelector) -> list[_Group]:
        candidates = self._groups_by_tag.under(self._groups_by_tag.rarest(selector))
        return [group for group in candidates if selector.picks(group.example)]
