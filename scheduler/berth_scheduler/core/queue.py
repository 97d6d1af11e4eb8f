"""The pods that have no node yet. Times are seconds on any steady clock that the caller keeps."""

from __future__ import annotations

import heapq
import itertools
import math
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from berth_scheduler.core.plugin import ClusterEvent
from berth_scheduler.core.pods import PodInfo

Key = TypeVar("Key")

# After an error: doubling from the first to the longest.
FIRST_BACKOFF = 0.1
LONGEST_BACKOFF = 10.0
# Each attempt that finds no room earns the waiting room a rest of a few times what the attempt cost, so
# that thousands of hopeless pods can't take over the scheduler. A handful are never held up.
REST_PER_ATTEMPT = 0.0005
REST_FORGIVEN = 0.05
LONGEST_REST = 1.0


class Failure(NamedTuple):
    """Why a pod's last attempt failed, as its PodScheduled condition puts it."""

    reason: str
    message: str


@dataclass(slots=True, eq=False)
class Entry:
    """A pod in the queue. It keeps its rank through any number of attempts."""

    uid: str
    info: PodInfo
    rank: tuple[int, ...]
    errors: int = 0
    failure: Failure | None = None


class _Heap(Generic[Key]):
    """Entries, lowest key first, any of which can be taken out."""

    def __init__(self) -> None:
        self._items: list[tuple[Any, int, str]] = []
        self._members: dict[str, tuple[int, Entry]] = {}
        self._serials = itertools.count()

    def push(self, key: Key, entry: Entry) -> None:
        serial = next(self._serials)
        self._members[entry.uid] = (serial, entry)
        heapq.heappush(self._items, (key, serial, entry.uid))

    def lowest(self) -> Key | None:
        while self._items and not self._is_live(self._items[0]):
            heapq.heappop(self._items)
        return self._items[0][0] if self._items else None

    def pop(self) -> Entry | None:
        return None if self.lowest() is None else self._members.pop(heapq.heappop(self._items)[2])[1]

    def discard(self, uid: str) -> None:
        # A standby never pops, so what it discards must be swept out.
        if self._members.pop(uid, None) and len(self._items) > 2 * len(self._members):
            self._items = [item for item in self._items if self._is_live(item)]
            heapq.heapify(self._items)

    def _is_live(self, item: tuple[Any, int, str]) -> bool:
        member = self._members.get(item[2])
        return member is not None and member[0] == item[1]


class Queue:
    """Hands out pods by priority, then by arrival.

    An entry is ready, backing off after an error, waiting for an event, or popped. A popped one stays
    known until it is removed or put back.
    """

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self._arrivals = itertools.count()
        self._ready: _Heap[tuple[int, ...]] = _Heap()
        self._backing_off: _Heap[float] = _Heap()
        # Grouped by what they wait for, so that an event costs the same however many wait.
        self._waiting: dict[ClusterEvent, dict[str, Entry]] = {}
        # Woken pods become ready all at once, so the room that woke them goes to the first in rank.
        self._woken: dict[str, Entry] = {}
        self._woken_due = math.inf
        self._rested_at = -math.inf

    def add(self, uid: str, info: PodInfo) -> None:
        # The creation time comes first, so that pods met in a listing are in order too.
        created = info.pod.metadata.creation_timestamp.seconds
        entry = Entry(uid, info, (-info.shape.spec.priority, created, next(self._arrivals)))
        self.entries[uid] = entry
        self._ready.push(entry.rank, entry)

    def remove(self, uid: str) -> None:
        if self.entries.pop(uid, None):
            self._take_out(uid)

    def pop(self, now: float) -> Entry | None:
        """The next pod to try, if any is due."""
        if self._woken_due <= now:
            for entry in self._woken.values():
                self._ready.push(entry.rank, entry)
            self._woken, self._woken_due = {}, math.inf
        while (due := self._backing_off.lowest()) is not None and due <= now:
            if served := self._backing_off.pop():
                self._ready.push(served.rank, served)
        return self._ready.pop()

    def next_due(self) -> float:
        """When `pop` next has a pod, if nothing else happens: -inf for now, inf for never."""
        if self._ready.lowest() is not None:
            return -math.inf
        backoff = self._backing_off.lowest()
        return min(self._woken_due, math.inf if backoff is None else backoff)

    def retry(self, entry: Entry) -> None:
        """Make an entry ready, wherever it is."""
        self._take_out(entry.uid)
        self._ready.push(entry.rank, entry)

    def back_off(self, entry: Entry, now: float) -> None:
        """Put a popped entry back, to be tried after a pause that grows with each error."""
        pause = min(FIRST_BACKOFF * 2 ** min(entry.errors, 16), LONGEST_BACKOFF)
        entry.errors += 1
        self._backing_off.push(now + pause, entry)

    def wait(self, entry: Entry, wakes_on: ClusterEvent, now: float) -> None:
        """Put a popped entry back, to be tried after one of these events."""
        self._waiting.setdefault(wakes_on, {})[entry.uid] = entry
        self._rested_at = min(max(self._rested_at, now) + REST_PER_ATTEMPT, now + LONGEST_REST)

    def wake(self, event: ClusterEvent) -> None:
        for wakes_on in [wakes_on for wakes_on in self._waiting if event in wakes_on]:
            self._woken |= self._waiting.pop(wakes_on)
            self._woken_due = min(self._woken_due, self._rested_at - REST_FORGIVEN)

    def _take_out(self, uid: str) -> None:
        self._ready.discard(uid)
        self._backing_off.discard(uid)
        self._woken.pop(uid, None)
        for group in self._waiting.values():
            group.pop(uid, None)
