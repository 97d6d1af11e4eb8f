"""Shares the scheduler's time among lines of pods, by start-time fair queueing."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Iterator

from berth_scheduler.core.queue.entries import Heap, QueuedPod, Rank

# A line that has had this much time goes behind those that have not.
TURN_SECONDS = 0.05

# The turns that a line has had, its first pod's rank and age, a tie-breaker, and the line.
_Listing = tuple[int, Rank, int, int, "Line"]


class Line(Heap[Rank]):
    """Pods that share turns, by rank and then by age. Put them in with `add`."""

    def __init__(self, turns: Turns) -> None:
        super().__init__()
        # How many turns it has had.
        self.used = 0.0
        self.listing: _Listing | None = None
        self.turns = turns

    def add(self, entry: QueuedPod) -> None:
        self.push(entry.rank, entry)
        listing = self.listing
        if listing is None or (
            entry.age < listing[2] if entry.rank is listing[1] else entry.rank <= listing[1]
        ):
            self.turns.enlist(self, entry)


class Turns:
    """Picks the line that has had the fewest turns, and among equals the one whose first pod comes first.

    So while the scheduler keeps up, pods go strictly by rank and age. A line that gets pods again goes one
    turn ahead of the busy ones, however many those are, and saves up no more than that.
    """

    def __init__(self) -> None:
        # Its pods go before all turns.
        self.urgent = Line(self)
        # A listing may be better than its line now is. It is put right when it comes to the top.
        self._listings: list[_Listing] = []
        self._serials = itertools.count()
        self._floor = self._most = 0
        # No pod that was listed since the lines were last all empty has a better rank.
        self._best_rank: Rank | None = None

    def first(self) -> QueuedPod | None:
        """The pod whose turn it is."""
        listings = self._listings
        while listings:
            listing = listings[0]
            line = listing[4]
            entry = line.first() if line.listing is listing else None
            if entry is None:
                heapq.heappop(listings)
                if line.listing is listing:
                    line.listing = None
            elif len(listings) == 1 or listing[:3] == (self._level(line), entry.rank, entry.age):
                return entry
            else:
                heapq.heapreplace(listings, self._listing(line, entry))
        # Nobody waits, so all start level again.
        self._floor, self._best_rank = self._most, None
        return None

    def charge(self, line: Line, seconds: float) -> None:
        line.used += seconds / TURN_SECONDS
        if line.used > self._most:
            self._most = math.ceil(line.used)

    def may_outrank(self, entry: QueuedPod) -> bool:
        """False only if no other line has a pod of a better rank."""
        return len(self._listings) > 1 and self._best_rank is not None and self._best_rank < entry.rank

    def ahead_of(self, entry: QueuedPod) -> Iterator[tuple[QueuedPod, Line]]:
        """The first pods of the lines that would have gone before this pod, but for the turns."""
        order = entry.order
        for listing in self._listings:
            line = listing[4]
            if (
                listing[1:3] < order
                and line.listing is listing
                and (first := line.first())
                and first.order < order
            ):
                yield first, line

    def enlist(self, line: Line, entry: QueuedPod) -> None:
        """For `Line.add`: the line was empty, or may have a new first pod."""
        if line.listing is None:
            if self.first() and (busy := self._listings[0][4]) is not self.urgent:
                self._floor = max(self._floor, int(busy.used) - 1)
            line.used = max(line.used, self._floor)
        if self._best_rank is None or entry.rank < self._best_rank:
            self._best_rank = entry.rank
        heapq.heappush(self._listings, self._listing(line, line.first() or entry))

    def sweep(self) -> None:
        """Forget the empty lines. A standby takes no turns, so nothing else would."""
        for listing in self._listings:
            if not listing[4]:
                listing[4].listing = None
        self._listings = [listing for listing in self._listings if listing[4].listing is listing]
        heapq.heapify(self._listings)

    def _level(self, line: Line) -> int:
        return -1 if line is self.urgent else int(line.used)

    def _listing(self, line: Line, first: QueuedPod) -> _Listing:
        line.listing = self._level(line), first.rank, first.age, next(self._serials), line
        return line.listing
