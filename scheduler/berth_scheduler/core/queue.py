"""The pods that have no node yet. Times are seconds on any steady clock that the caller keeps."""

from __future__ import annotations

import heapq
import itertools
import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from berth.objects import name_of
from berth_scheduler.core.plugin import ClusterEvent
from berth_scheduler.core.pods import PodInfo

Key = TypeVar("Key")
_Rank = tuple[float, ...]

# The reasons of the PodScheduled condition.
UNSCHEDULABLE, ERROR, GATED = "Unschedulable", "SchedulerError", "SchedulingGated"
# On the pods that are left to bind of a gang that takes several transactions. A bind clears it.
BINDING_GANG = "BindingGang"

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
    """A pod in the queue. It keeps its place in line through any number of attempts."""

    uid: str
    info: PodInfo
    # Its creation time comes before its arrival here, so that pods met in a listing are in order too.
    age: int
    rank: tuple[float, ...] = ()
    # Whether the pre-enqueue plugins have passed, and the queue sort has ranked, the pod as it is now.
    admitted: bool = False
    errors: int = 0
    failure: Failure | None = None
    # The nomination that was decided in this term. The watch may lag behind it, and so can't undo it.
    nominated: str | None = None
    # For the witness only: when the pod could first be tried, when the attempt under way began, and since
    # when it has waited for its bind or its next attempt.
    queued_at: float = 0
    tried_at: float = 0
    waits_since: float = 0
    attempts: int = 0

    @property
    def name(self) -> str:
        return name_of(self.info.pod)

    @property
    def held(self) -> bool:
        """Whether a pre-enqueue plugin keeps it from being tried."""
        return self.failure is not None and self.failure.reason == GATED

    @property
    def nomination(self) -> str:
        """The node where room is to be held for the pod, if any."""
        if self.held:
            return ""
        return self.info.pod.status.nominated_node_name if self.nominated is None else self.nominated

    def take(self, latest: PodInfo) -> bool:
        """Note the pod's latest state. Returns whether its shape changed: only then is `info` replaced."""
        if latest.shape is self.info.shape:
            self.info.pod = latest.pod
            return False
        self.info = latest
        return True


def backoff(errors: int) -> float:
    """The pause after an error that follows this many others."""
    return min(FIRST_BACKOFF * 2.0 ** min(errors, 16), LONGEST_BACKOFF)


class _Heap(Generic[Key]):
    """Entries, by lowest key and then by age, any of which can be taken out."""

    def __init__(self) -> None:
        self._items: list[tuple[Any, int, int, str]] = []
        self._members: dict[str, tuple[int, Entry]] = {}
        self._serials = itertools.count()

    def __contains__(self, uid: str) -> bool:
        return uid in self._members

    def __len__(self) -> int:
        return len(self._members)

    def push(self, key: Key, entry: Entry) -> None:
        serial = next(self._serials)
        self._members[entry.uid] = (serial, entry)
        heapq.heappush(self._items, (key, entry.age, serial, entry.uid))

    def lowest(self) -> Key | None:
        while self._items and not self._is_live(self._items[0]):
            heapq.heappop(self._items)
        return self._items[0][0] if self._items else None

    def pop(self) -> Entry | None:
        return None if self.lowest() is None else self._members.pop(heapq.heappop(self._items)[3])[1]

    def discard(self, uid: str) -> bool:
        """Returns whether the entry was here."""
        if not self._members.pop(uid, None):
            return False
        # A standby never pops, so what it discards must be swept out.
        if len(self._items) > 2 * len(self._members):
            self._items = [item for item in self._items if self._is_live(item)]
            heapq.heapify(self._items)
        return True

    def _is_live(self, item: tuple[Any, int, int, str]) -> bool:
        member = self._members.get(item[3])
        return member is not None and member[0] == item[2]


class Queue:
    """Hands out pods by rank, then by age.

    An entry is ready, backing off after an error, waiting for an event, parked for extenders, or out. One
    that is out stays known until it is removed or put back.
    """

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self._arrivals = itertools.count()
        self._ready: _Heap[_Rank] = _Heap()
        self._parked: defaultdict[str, _Heap[_Rank]] = defaultdict(_Heap)
        self._backing_off: _Heap[float] = _Heap()
        # Grouped by what they wait for, so that an event costs the same however many wait.
        self._waiting: dict[ClusterEvent, dict[str, Entry]] = {}
        # Woken pods become ready all at once, so the room that woke them goes to the first in rank.
        self._woken: dict[str, Entry] = {}
        self._woken_due = math.inf
        self._rested_at = -math.inf

    def add(self, uid: str, info: PodInfo, now: float = 0) -> Entry:
        """A new entry, which is out."""
        age = (info.pod.metadata.creation_timestamp.seconds << 48) + next(self._arrivals)
        entry = self.entries[uid] = Entry(uid, info, age, queued_at=now)
        return entry

    def remove(self, uid: str) -> bool:
        """Returns whether the pod was known."""
        if not self.entries.pop(uid, None):
            return False
        self.take_out(uid)
        return True

    def depths(self) -> dict[str, int]:
        """How many entries are in each of kube-scheduler's queues. Those that are out are in none."""
        waiting = set(self._woken).union(*self._waiting.values())
        return {
            "active": len(self._ready) + sum(map(len, self._parked.values())),
            "backoff": len(self._backing_off) - sum(uid in self._backing_off for uid in waiting),
            "unschedulable": len(waiting),
            "gated": sum(entry.held for entry in self.entries.values()),
        }

    def rerank(self, entry: Entry, rank: tuple[float, ...]) -> None:
        if rank != entry.rank:
            entry.rank = rank
            for line in (self._ready, *self._parked.values()):
                if line.discard(entry.uid):
                    line.push(rank, entry)

    def pop(self, now: float) -> Entry | None:
        """The next pod to try, if any is due."""
        if self._woken_due <= now:
            for entry in self._woken.values():
                self._backing_off.discard(entry.uid)
                self._ready.push(entry.rank, entry)
            self._woken, self._woken_due = {}, math.inf
        while (due := self._backing_off.lowest()) is not None and due <= now:
            if served := self._backing_off.pop():
                self.retry(served)
        return self._ready.pop()

    def next_due(self) -> float:
        """When `pop` next has a pod, if nothing else happens: -inf for now, inf for never."""
        if self._ready.lowest() is not None:
            return -math.inf
        served = self._backing_off.lowest()
        return min(self._woken_due, math.inf if served is None else served)

    def retry(self, entry: Entry) -> None:
        """Make an entry ready, wherever it is."""
        self.take_out(entry.uid)
        self._ready.push(entry.rank, entry)

    def back_off(self, entry: Entry, now: float) -> None:
        """Have an entry, wherever it is, tried after a pause that grows with each error."""
        self.take_out(entry.uid)
        self._backing_off.push(now + backoff(entry.errors), entry)
        entry.errors += 1

    def park(self, entry: Entry) -> None:
        """Put a popped entry in its profile's line for the extenders."""
        self._parked[entry.info.shape.spec.scheduler_name].push(entry.rank, entry)

    def unpark(self, scheduler_name: str) -> Entry | None:
        return self._parked[scheduler_name].pop()

    def wait(self, entry: Entry, wakes_on: ClusterEvent, now: float) -> None:
        """Put a popped entry back, to be tried after one of these events, or a backoff that ends first."""
        self._waiting.setdefault(wakes_on, {})[entry.uid] = entry
        self._rested_at = min(max(self._rested_at, now) + REST_PER_ATTEMPT, now + LONGEST_REST)

    def wake(self, event: ClusterEvent) -> None:
        if not self._waiting:
            return
        for wakes_on in [wakes_on for wakes_on in self._waiting if event in wakes_on]:
            self._woken |= self._waiting.pop(wakes_on)
            self._woken_due = min(self._woken_due, self._rested_at - REST_FORGIVEN)

    def take_out(self, uid: str) -> None:
        self._ready.discard(uid)
        self._backing_off.discard(uid)
        self._woken.pop(uid, None)
        for line in self._parked.values():
            line.discard(uid)
        for group in self._waiting.values():
            group.pop(uid, None)
