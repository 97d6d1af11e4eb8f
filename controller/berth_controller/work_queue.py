"""Which objects are due to be reconciled, and when. No I/O, and no clock of its own."""

import heapq
from collections import OrderedDict
from collections.abc import Iterable
from typing import TypeAlias

# A reconciler's name and an object's UID.
Key: TypeAlias = tuple[str, str]

_FIRST_RETRY_SECONDS = 0.05
_LONGEST_RETRY_SECONDS = 30


class WorkQueue:
    """Keys run in the order that they fell due, and a key that is added twice runs once."""

    def __init__(self) -> None:
        self._due: OrderedDict[Key, None] = OrderedDict()
        self._timers: list[tuple[float, Key]] = []
        self._timed: dict[Key, float] = {}
        # For keys that keep failing: how often, and the time before which no change makes them due.
        self._failures: dict[Key, tuple[int, float]] = {}

    def due(self) -> Iterable[Key]:
        return self._due.keys()

    def add(self, key: Key) -> None:
        self._due[key] = None

    def remove(self, key: Key) -> None:
        del self._due[key]

    def add_at(self, key: Key, when: float) -> None:
        if when < self._timed.get(key, float("inf")):
            self._timed[key] = when
            heapq.heappush(self._timers, (when, key))

    def failed(self, key: Key, now: float) -> None:
        count = self._failures.get(key, (0, 0))[0]
        retry_at = now + min(_FIRST_RETRY_SECONDS * 2 ** min(count, 20), _LONGEST_RETRY_SECONDS)
        self._failures[key] = count + 1, retry_at
        self.add_at(key, retry_at)

    def succeeded(self, key: Key) -> None:
        self._failures.pop(key, None)

    def pop(self, now: float) -> Key | None:
        while self._timers and self._timers[0][0] <= now:
            when, key = heapq.heappop(self._timers)
            if self._timed.get(key) == when:
                del self._timed[key]
                self.add(key)
        while self._due:
            key, _ = self._due.popitem(last=False)
            retry_at = self._failures.get(key, (0, 0))[1]
            if retry_at <= now:
                return key
            self.add_at(key, retry_at)
        return None

    def next_timer(self) -> float | None:
        return self._timers[0][0] if self._timers else None
