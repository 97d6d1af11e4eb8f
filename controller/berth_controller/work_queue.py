"""Which objects are due to be reconciled, and when. No I/O, and no clock of its own."""

import heapq
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable
from typing import TypeAlias

# A reconciler's name and an object's UID.
Key: TypeAlias = tuple[str, str]

_FIRST_RETRY_SECONDS = 0.05
_LONGEST_RETRY_SECONDS = 30
# A paced key waits half a second, to batch changes. All paced keys together run at most 50 times a second,
# and take at most a tenth of the time.
_GATHER_SECONDS, _PACE_SECONDS, _PACED_SHARE = 0.5, 0.02, 0.1


def backoff_seconds(earlier_failures: int) -> float:
    return min(_FIRST_RETRY_SECONDS * (1 << min(earlier_failures, 20)), _LONGEST_RETRY_SECONDS)


class WorkQueue:
    """A lane's keys run in the order that they fell due, and a key that is added twice runs once."""

    def __init__(self, lane_of: Callable[[Key], str] = lambda _: "") -> None:
        self._lane_of = lane_of
        self._due: dict[str, OrderedDict[Key, None]] = {}
        self._timers: list[tuple[float, Key]] = []
        self._timed: dict[Key, float] = {}
        # For keys that keep failing: how often, and the time before which no change makes them due.
        self._failures: dict[Key, tuple[int, float]] = {}
        self._next_paced = 0.0

    def due(self) -> Iterable[Key]:
        return [key for keys in self._due.values() for key in keys]

    def lanes(self) -> Collection[str]:
        """The lanes that have a key due."""
        return self._due.keys()

    def add(self, key: Key) -> None:
        if (lane := self._lane_of(key)) not in self._due:
            self._due[lane] = OrderedDict()
        self._due[lane][key] = None

    def remove(self, key: Key, lane: str = "") -> None:
        del self._due[lane][key]
        if not self._due[lane]:
            del self._due[lane]

    def add_at(self, key: Key, when: float) -> None:
        if when < self._timed.get(key, float("inf")):
            self._timed[key] = when
            heapq.heappush(self._timers, (when, key))

    def add_paced(self, key: Key, now: float) -> None:
        if key not in self._timed:
            self._next_paced = max(self._next_paced + _PACE_SECONDS, now + _GATHER_SECONDS)
            self.add_at(key, self._next_paced)

    def ran_paced(self, seconds: float, now: float) -> None:
        self._next_paced = max(self._next_paced, now) + max(seconds / _PACED_SHARE - _PACE_SECONDS, 0)

    def failed(self, key: Key, now: float, at_least: float = 0) -> None:
        count = self._failures.get(key, (0, 0))[0]
        retry_at = now + max(backoff_seconds(count), at_least)
        self._failures[key] = count + 1, retry_at
        self.add_at(key, retry_at)

    def succeeded(self, key: Key) -> None:
        self._failures.pop(key, None)

    def fire_timers(self, now: float) -> None:
        while self._timers and self._timers[0][0] <= now:
            when, key = heapq.heappop(self._timers)
            if self._timed.get(key) == when:
                del self._timed[key]
                self.add(key)

    def pop(self, now: float, lane: str = "") -> Key | None:
        while lane in self._due:
            self.remove(key := next(iter(self._due[lane])), lane)
            retry_at = self._failures.get(key, (0, 0))[1]
            if retry_at <= now:
                return key
            self.add_at(key, retry_at)
        return None

    def next_timer(self) -> float | None:
        return self._timers[0][0] if self._timers else None
