"""A pod in the queue, and a heap of such pods."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from berth.machinery.objects import name_of
from berth_scheduler.framework import PodInfo
from berth_scheduler.framework.steps import Steps

Key = TypeVar("Key")
Rank = tuple[float, ...]
# Lowest goes first: the rank, the queue's and the namespace's shares, a place that the policy gives, and age.
Order = tuple[Rank, tuple[tuple[int, ...], float], float, int]
# The bits of an age that count arrivals. Those above are seconds since 1970.
ARRIVAL_BITS = 48

# The reasons of the PodScheduled condition.
UNSCHEDULABLE, ERROR, GATED = "Unschedulable", "SchedulerError", "SchedulingGated"
# On the pods that are left to bind of a gang that takes several transactions. A bind clears it.
BINDING_GANG = "BindingGang"


class Failure(NamedTuple):
    """Why a pod's last attempt failed, as its PodScheduled condition puts it."""

    reason: str
    message: str


@dataclass(slots=True, eq=False)
class TimedPod:
    """What an `Observer` sees of a queued pod, and where it keeps its times. No decision reads them."""

    uid: str
    info: PodInfo
    _: KW_ONLY
    # When the pod could first be tried, when the current attempt began, and when the last one ended.
    queued_at: float = 0
    tried_at: float = 0
    waits_since: float = 0
    attempts: int = 0

    @property
    def name(self) -> str:
        return name_of(self.info.pod)


@dataclass(slots=True, eq=False)
class QueuedPod(TimedPod):
    """A pod in the queue. It keeps its place in line through any number of attempts."""

    # Its creation time comes before its arrival here, so that pods met in a listing are in order too.
    age: int
    rank: tuple[float, ...] = ()
    # A copy of the pod's name, so that a pod kept in serialized form can be bound without parsing it.
    pod_name: str = ""
    # Whether the pre-enqueue plugins have passed, and the queue sort has ranked, the pod as it is now.
    admitted: bool = False
    errors: int = 0
    failure: Failure | None = None
    # The nomination that this scheduler decided. It overrides the stored one, as the watch may lag.
    nominated: str | None = None
    # The `Line` that holds it. None if it is in a line only as the head of its equivalence class.
    line: Any = None
    # The rest of its attempt, between two slices.
    work: Steps[Any] | None = None
    # How many seconds its latest step took, and all the slices of its `work` so far.
    cost: float = 0
    spent: float = 0
    # How often it has been set aside for being slow.
    pauses: int = 0
    # Whether its job would borrow quota that a lender waits for. It is known once the job has failed.
    borrows: Callable[[], bool] = bool

    @property
    def since(self) -> int:
        """When it joined the line, in seconds since 1970."""
        return self.age >> ARRIVAL_BITS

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


class Heap(Generic[Key]):
    """Entries, by lowest key and then by age, any of which can be taken out."""

    def __init__(self) -> None:
        self._items: list[tuple[Any, int, int, str]] = []
        self._members: dict[str, tuple[int, QueuedPod]] = {}
        self._serials = itertools.count()

    def __len__(self) -> int:
        return len(self._members)

    def __iter__(self) -> Iterator[QueuedPod]:
        """In no set order."""
        return (entry for _, entry in self._members.values())

    def push(self, key: Key, entry: QueuedPod) -> None:
        serial = next(self._serials)
        self._members[entry.uid] = (serial, entry)
        heapq.heappush(self._items, (key, entry.age, serial, entry.uid))

    def lowest(self) -> Key | None:
        return self._items[0][0] if self._items and self.first() else None

    def first(self) -> QueuedPod | None:
        items = self._items
        while items:
            _, _, serial, uid = items[0]
            if (member := self._members.get(uid)) and member[0] == serial:
                return member[1]
            heapq.heappop(items)
        return None

    def drop_first(self) -> QueuedPod:
        """Call it only straight after `first` or `lowest` has found one."""
        return self._members.pop(heapq.heappop(self._items)[3])[1]

    def discard(self, uid: str) -> bool:
        """Returns whether the entry was here."""
        if not self._members.pop(uid, None):
            return False
        # A standby never pops, so what it discards must be swept out.
        if len(self._items) > 2 * len(self._members):
            self._items = [item for item in self._items if self._is_live(item)]
            heapq.heapify(self._items)
        return True

    def rekey(self, key: Callable[[QueuedPod], Key]) -> None:
        self._items = [(key(entry), entry.age, serial, uid) for uid, (serial, entry) in self._members.items()]
        heapq.heapify(self._items)

    def _is_live(self, item: tuple[Any, int, int, str]) -> bool:
        member = self._members.get(item[3])
        return member is not None and member[0] == item[2]
