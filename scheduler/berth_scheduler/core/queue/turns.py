"""Shares the scheduler's time among lines of pods, by start-time fair queueing."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

from berth_scheduler.core.queue.entries import Heap, Order, QueuedPod, Rank

# A line that has had this much time goes behind those that have not.
TURN_SECONDS = 0.05

# With at most this many lines, it is cheap to sort them again after every pod that leaves.
_FEW = 32

# A line's entry in the heap: the turns that it has had, its first pod's order, a tie-breaker, and the line.
_Listing = tuple[int, Order, int, "Line"]


def _by_age(entry: QueuedPod) -> Order:
    return entry.rank, ((), 0), 0, entry.age


class Line(Heap[Any]):
    """One namespace's pods that share turns, by rank and then by age. Put them in with `add`."""

    def __init__(self, turns: Turns) -> None:
        super().__init__()
        # How many turns it has had.
        self.used = 0.0
        self.listing: _Listing | None = None
        self.turns = turns
        # How many more pods of this shape it may hand out before its order is looked at again.
        self.run, self.run_of = 0, object()

    def add(self, entry: QueuedPod) -> None:
        self.push(entry.rank, entry)
        if self.listing is not None:
            rank, _, _, age = self.listing[1]
            if entry.age > age if entry.rank is rank else entry.rank > rank:
                return
        self.turns.enlist(self, entry)


class OrderedLine(Line):
    """Its pods go by their whole order, as it was when they came or at the last `reorder`."""

    def add(self, entry: QueuedPod) -> None:
        self.push(self._key(entry), entry)
        if self.listing is None or self.first() is entry:
            self.turns.enlist(self, entry)

    def reorder(self) -> None:
        self.rekey(self._key)

    def _key(self, entry: QueuedPod) -> object:
        # Leave shares out: they change with each bind, and matter only between lines.
        rank, _, place, _ = self.turns.order(entry)
        return rank, place


class Turns:
    """Picks the line that has had the fewest turns, and among equals the one whose first pod comes first.

    So while the scheduler keeps up, pods go strictly in their order. A line that gets pods again goes one
    turn ahead of the busy ones, however many those are, and saves up no more than that.
    """

    def __init__(self) -> None:
        self.order: Callable[[QueuedPod], Order] = _by_age
        # How many pods like this one can be placed in a row before their share could change the order.
        self.run_length: Callable[[QueuedPod], int] = lambda _: 0
        # Its pods go before all turns.
        self.urgent = Line(self)
        # A heap whose keys may be stale and too low. A key is corrected when it reaches the top.
        self._listings: list[_Listing] = []
        self._is_expired = False
        self._serials = itertools.count()
        self._floor = self._most = 0
        # No pod that was listed since the lines were last all empty has a better rank.
        self._best_rank: Rank | None = None

    def first(self) -> QueuedPod | None:
        """The pod whose turn it is."""
        if self._is_expired:
            self._rebuild_heap()
        listings, fresh = self._listings, None
        while listings:
            listing = listings[0]
            line = listing[3]
            entry = line.first() if line.listing is listing else None
            if entry is None:
                heapq.heappop(listings)
                if line.listing is listing:
                    line.listing = None
            elif len(listings) == 1 or (line.run > 0 and self._continues_run(listing, entry)):
                return entry
            elif listing is fresh or (now := self._heap_key(line, entry)) <= listing[:2]:
                if len(line) > 1 and not entry.failure:
                    line.run, line.run_of = self.run_length(entry), entry.info.shape
                return entry
            else:
                fresh = line.listing = *now, listing[2], line
                heapq.heapreplace(listings, fresh)
        # All lines are empty, so past use is forgotten.
        self._floor, self._best_rank = self._most, None
        return None

    def expire(self, if_cheap: bool = False) -> None:
        """Some lines may have moved up in the order, as when their share has fallen."""
        self._is_expired |= not if_cheap or len(self._listings) <= _FEW

    def lines(self) -> list[Line]:
        """Those that have pods."""
        return [line for listing in self._listings if (line := listing[3]).listing is listing and line]

    def charge(self, line: Line, seconds: float) -> None:
        line.used += seconds / TURN_SECONDS
        if line.used > self._most:
            self._most = math.ceil(line.used)

    def may_outrank(self, entry: QueuedPod) -> bool:
        """False only if no other line has a pod of a better rank."""
        return len(self._listings) > 1 and self._best_rank is not None and self._best_rank < entry.rank

    def ahead_of(self, entry: QueuedPod) -> Iterator[tuple[QueuedPod, Line]]:
        """The first pods of the lines that would have gone before this pod, but for the turns."""
        order = self.order(entry)
        for listing in self._listings:
            line = listing[3]
            is_listed = listing[1] < order and line.listing is listing
            if is_listed and (first := line.first()) and self.order(first) < order:
                yield first, line

    def enlist(self, line: Line, entry: QueuedPod) -> None:
        """For `Line.add`: the line was empty, or may have a new first pod."""
        if line.listing is None:
            if self.first() and (busy := self._listings[0][3]) is not self.urgent:
                self._floor = max(self._floor, int(busy.used) - 1)
            line.used = max(line.used, self._floor)
        if self._best_rank is None or entry.rank < self._best_rank:
            self._best_rank = entry.rank
        line.listing = *self._heap_key(line, line.first() or entry), next(self._serials), line
        heapq.heappush(self._listings, line.listing)

    def sweep(self) -> None:
        """Forget the empty lines. A standby takes no turns, so nothing else would."""
        for listing in self._listings:
            if not listing[3]:
                listing[3].listing = None
        self._listings = [listing for listing in self._listings if listing[3].listing is listing]
        heapq.heapify(self._listings)

    def _continues_run(self, listing: _Listing, entry: QueuedPod) -> bool:
        level, order, _, line = listing
        return entry.info.shape is line.run_of and entry.rank is order[0] and int(line.used) == level

    def _rebuild_heap(self) -> None:
        self._is_expired = False
        self.sweep()
        for at, (_, _, serial, line) in enumerate(self._listings):
            entry = line.first()
            assert entry
            line.listing = self._listings[at] = *self._heap_key(line, entry), serial, line
        heapq.heapify(self._listings)

    def _heap_key(self, line: Line, first: QueuedPod) -> tuple[int, Order]:
        return -1 if line is self.urgent else int(line.used), self.order(first)
