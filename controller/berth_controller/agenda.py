"""Which objects are due to be reconciled, and when. No I/O, and no clock of its own."""

from __future__ import annotations

import heapq
from collections import OrderedDict
from collections.abc import Iterable
from typing import TypeAlias

# A reconciler's name and an object's UID.
Job: TypeAlias = tuple[str, str]

_FIRST_RETRY_SECONDS = 0.05
_LONGEST_RETRY_SECONDS = 30


class Agenda:
    """Jobs run in the order that they fell due, and a job that is added twice runs once."""

    def __init__(self) -> None:
        self._due: OrderedDict[Job, None] = OrderedDict()
        self._timers: list[tuple[float, Job]] = []
        self._timed: dict[Job, float] = {}
        # For jobs that keep failing: how often, and the time before which no change makes them due.
        self._failures: dict[Job, tuple[int, float]] = {}

    def due(self) -> Iterable[Job]:
        return self._due.keys()

    def add(self, job: Job) -> None:
        self._due[job] = None

    def add_at(self, job: Job, when: float) -> None:
        if when < self._timed.get(job, float("inf")):
            self._timed[job] = when
            heapq.heappush(self._timers, (when, job))

    def failed(self, job: Job, now: float) -> None:
        count = self._failures.get(job, (0, 0))[0]
        retry_at = now + min(_FIRST_RETRY_SECONDS * 2 ** min(count, 20), _LONGEST_RETRY_SECONDS)
        self._failures[job] = count + 1, retry_at
        self.add_at(job, retry_at)

    def succeeded(self, job: Job) -> None:
        self._failures.pop(job, None)

    def pop(self, now: float) -> Job | None:
        while self._timers and self._timers[0][0] <= now:
            when, job = heapq.heappop(self._timers)
            if self._timed.get(job) == when:
                del self._timed[job]
                self.add(job)
        while self._due:
            job, _ = self._due.popitem(last=False)
            retry_at = self._failures.get(job, (0, 0))[1]
            if retry_at <= now:
                return job
            self.add_at(job, retry_at)
        return None

    def next_timer(self) -> float | None:
        return self._timers[0][0] if self._timers else None
