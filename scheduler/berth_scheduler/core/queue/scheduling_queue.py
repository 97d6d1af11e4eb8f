"""The pods that have no node yet. Times are seconds on any steady clock that the caller keeps."""

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache

from berth_scheduler.core.queue.entries import Heap, QueuedPod, Rank
from berth_scheduler.core.queue.unschedulable import EquivalenceClass, Needs, RequestTable
from berth_scheduler.framework import ClusterEvent, PodInfo

# After an error: doubling from the first to the longest.
FIRST_BACKOFF = 0.1
LONGEST_BACKOFF = 10.0
# After this many failed attempts in a row, new pods may overtake retries. Below it, rank decides.
MANY_FAILURES = 100
# How many new pods may then overtake for each retry.
_NEW_PER_RETRY = 8
# Each failed retry delays the next round by about what it cost, so that retries can't take all the CPU.
_REST_PER_FAILURE = 0.0005
_REST_FORGIVEN = MANY_FAILURES * _REST_PER_FAILURE
LONGEST_REST = 1.0


def backoff(errors: int) -> float:
    """The pause after an error that follows this many others."""
    return min(FIRST_BACKOFF * 2.0 ** min(errors, 16), LONGEST_BACKOFF)


@lru_cache(256)
def _shared(rank: Rank) -> Rank:
    """One object for equal ranks, which a heap then compares by identity alone."""
    return rank


class Queue:
    """Hands out pods by rank, then by age.

    An entry is ready, backing off after an error, waiting in an equivalence class, parked for extenders, or
    out. One that is out stays known until it is removed or put back.

    A class sleeps until an event wakes it. It then joins a round of retries, and hands out its pods one at a
    time until one fails. When there are many failures, new pods may overtake the round, and a class that is
    woken again waits for the next. So no stream of events keeps any pod from its turn.
    """

    def __init__(self) -> None:
        self.entries: dict[str, QueuedPod] = {}
        self.requests = RequestTable()
        self._arrivals = itertools.count()
        self._ready: Heap[Rank] = Heap()
        # By profile, and by whether the pod has been refused before.
        self._parked: defaultdict[tuple[str, bool], Heap[Rank]] = defaultdict(Heap)
        self._unparked = itertools.count()
        self._backing_off: Heap[float] = Heap()
        self._classes: dict[Hashable, EquivalenceClass] = {}
        self._class_of: dict[str, EquivalenceClass] = {}
        # Grouped by what they wait for, so that an event costs nothing for those that it can't help.
        self._asleep: dict[ClusterEvent, dict[EquivalenceClass, None]] = {}
        self._next_round: dict[EquivalenceClass, None] = {}
        # The first pod of each class in this round.
        self._round: Heap[Rank] = Heap()
        self._failures = self._overtakers = 0
        self._rested_at = -math.inf

    def add(self, uid: str, info: PodInfo, now: float = 0) -> QueuedPod:
        """A new entry, which is in no line yet."""
        age = (info.pod.metadata.creation_timestamp.seconds << 48) + next(self._arrivals)
        entry = self.entries[uid] = QueuedPod(uid, info, age, queued_at=now)
        return entry

    def remove(self, uid: str) -> bool:
        """Returns whether the pod was known."""
        if not self.entries.pop(uid, None):
            return False
        self.take_out(uid)
        return True

    def depths(self) -> dict[str, int]:
        """How many entries are in each of kube-scheduler's queues. Those that are out are in none."""
        waiting = self._class_of
        return {
            "active": sum(each.uid not in waiting for each in self._ready)
            + sum(map(len, self._parked.values())),
            "backoff": sum(each.uid not in waiting for each in self._backing_off),
            "unschedulable": len(waiting),
            "gated": sum(entry.held for entry in self.entries.values()),
        }

    def rerank(self, entry: QueuedPod, rank: Rank) -> None:
        if rank == entry.rank:
            return
        rank = _shared(rank)
        if group := self._class_of.get(entry.uid):
            line = self._leave_line(group)
            group.members.discard(entry.uid)
            entry.rank = rank
            group.members.push(rank, entry)
            self._enter_line(group, line)
            return
        entry.rank = rank
        for line in (self._ready, *self._parked.values()):
            if line.discard(entry.uid):
                line.push(rank, entry)

    def pop(self, now: float) -> QueuedPod | None:
        """The next pod to try, if any is due."""
        while (due := self._backing_off.lowest()) is not None and due <= now:
            if served := self._backing_off.pop():
                self.defer(served)
        if not self._ready and not self._round:
            self._failures = 0
        if self._next_round and self._round_due() <= now:
            for group in self._next_round:
                self._enter_line(group, self._round)
            self._next_round = {}
        if not self._round:
            if (entry := self._ready.pop()) and entry.uid in self._class_of:
                self.take_out(entry.uid)
            return entry
        new, retry = self._ready.first(), self._round.first()
        if new and retry and retry.order < new.order:
            may_overtake = self._failures >= MANY_FAILURES and self._overtakers < _NEW_PER_RETRY
            self._overtakers = self._overtakers + 1 if may_overtake else 0
            new = new if may_overtake else None
        if entry := new or retry:
            self.take_out(entry.uid)
        return entry

    def next_due(self) -> float:
        """When `pop` next has a pod, if nothing else happens: -inf for now, inf for never."""
        if self._ready or self._round:
            return -math.inf
        served = self._backing_off.lowest()
        return min(
            self._round_due() if self._next_round else math.inf, math.inf if served is None else served
        )

    @property
    def has_retries(self) -> bool:
        """Whether any woken pod has yet to be tried."""
        return bool(self._next_round or self._round)

    def retry(self, entry: QueuedPod) -> None:
        """Make an entry ready, wherever it is."""
        self.take_out(entry.uid)
        self._ready.push(entry.rank, entry)

    def defer(self, entry: QueuedPod) -> None:
        """Have an entry, wherever it is, tried in the next round of retries."""
        self._next_round[self._isolate(entry)] = None

    def promote(self, groups: Iterable[EquivalenceClass]) -> None:
        """Let no pod overtake these woken classes."""
        for group in groups:
            self._detach(group)
            self._enter_line(group, self._ready)

    def promote_lone(self, uids: Iterable[str]) -> None:
        """For pods whose nominated node has more room, so will likely fit. A gang's trial costs too much."""
        groups = filter(None, map(self._class_of.get, uids))
        self.promote([each for each in groups if each.wakes_on is None and len(each.members) == 1])

    def back_off(self, entry: QueuedPod, now: float) -> None:
        """Have an entry, wherever it is, tried after a pause that grows with each error."""
        self.take_out(entry.uid)
        self._backing_off.push(now + backoff(entry.errors), entry)
        entry.errors += 1
        self._failures += 1

    def park(self, entry: QueuedPod) -> None:
        """Put a popped entry in its profile's line for the extenders."""
        self._parked[entry.info.shape.spec.scheduler_name, entry.errors > 0].push(entry.rank, entry)

    def unpark(self, scheduler_name: str) -> QueuedPod | None:
        """By rank; but if many have been refused before, they and the others take turns."""
        new, refused = self._parked[scheduler_name, False], self._parked[scheduler_name, True]
        first, again = new.first(), refused.first()
        if not first or not again:
            return (new or refused).pop()
        is_turn = len(refused) >= MANY_FAILURES and next(self._unparked) % 2
        return (new if is_turn or first.order < again.order else refused).pop()

    def wait(
        self, entries: Sequence[QueuedPod], wakes_on: ClusterEvent, now: float, needs: Needs, clock: int = 0
    ) -> EquivalenceClass:
        """Put back entries that are out or backing off, to be tried after one of these events.

        The rest of their class would fail as they did, so it goes to sleep with them. `clock` is that of the
        table's `lasting_changes`.
        """
        group = self._classes.get(needs.key) or EquivalenceClass(needs.key)
        if group.wakes_on is None:
            self._failures += len(entries)
            rest = len(entries) * _REST_PER_FAILURE
            self._rested_at = min(max(self._rested_at, now) + rest, now + LONGEST_REST)
            outdated = group.outdated()
        else:
            outdated, wakes_on = [], wakes_on | group.wakes_on
        self._detach(group)
        group.wakes_on = wakes_on
        self._asleep.setdefault(wakes_on, {})[group] = None
        for entry in entries:
            entry.deferrals = 0
            self._class_of[entry.uid] = group
            group.add(entry, needs.readings)
        if needs.key is not None:
            self._classes[needs.key] = group
        if needs.requests is not None:
            self.requests.note_failure(group, needs.requests, clock)
        for entry in outdated:
            alone = self._isolate(entry)
            self._enter_line(alone, self._round)
            self.requests.note_failure(alone, needs.requests or {}, clock)
            self.requests.wake([alone])
        return group

    def wake(self, event: ClusterEvent) -> None:
        if not self._asleep:
            return
        for wakes_on in [wakes_on for wakes_on in self._asleep if event in wakes_on]:
            groups = self._asleep.pop(wakes_on)
            for group in groups:
                group.wakes_on = None
            self._next_round |= groups
            self.requests.wake(groups)

    def take_out(self, uid: str) -> None:
        if group := self._class_of.pop(uid, None):
            line = self._leave_line(group)
            group.discard(uid)
            if group.members:
                self._enter_line(group, line)
            else:
                self._detach(group)
                self._classes.pop(group.key, None)
                self.requests.discard(group)
        self._ready.discard(uid)
        self._backing_off.discard(uid)
        for line in self._parked.values():
            line.discard(uid)

    def _isolate(self, entry: QueuedPod) -> EquivalenceClass:
        self.take_out(entry.uid)
        group = self._class_of[entry.uid] = EquivalenceClass(None)
        group.add(entry, ())
        return group

    def _round_due(self) -> float:
        if self._round and self._failures >= MANY_FAILURES:
            return math.inf
        return self._rested_at - _REST_FORGIVEN

    def _enter_line(self, group: EquivalenceClass, line: Heap[Rank] | None) -> None:
        group.line = line
        if line is not None:
            line.push(group.head.rank, group.head)

    def _leave_line(self, group: EquivalenceClass) -> Heap[Rank] | None:
        line, group.line = group.line, None
        if line is not None:
            line.discard(group.head.uid)
        return line

    def _detach(self, group: EquivalenceClass) -> None:
        """Take a class from wherever it waits."""
        self._leave_line(group)
        self._next_round.pop(group, None)
        if group.wakes_on is not None:
            del self._asleep[group.wakes_on][group]
            if not self._asleep[group.wakes_on]:
                del self._asleep[group.wakes_on]
            group.wakes_on = None
