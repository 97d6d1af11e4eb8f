"""The pods that have no node yet. Times are seconds on any steady clock that the caller keeps."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from berth_scheduler.core.queue.entries import ARRIVAL_BITS, Heap, QueuedPod, Rank
from berth_scheduler.core.queue.lines import FAILURE_SECONDS, MANY_FAILURES, Lines
from berth_scheduler.core.queue.turns import TURN_SECONDS, Line, OrderedLine, Turns
from berth_scheduler.core.queue.unschedulable import EquivalenceClass, Needs, RequestTable
from berth_scheduler.framework import ClusterEvent, PodInfo
from berth_scheduler.framework.steps import Steps

# After an error: doubling from the first to the longest.
FIRST_BACKOFF = 0.1
LONGEST_BACKOFF = 10.0
# The time of a retry that fails again counts this many times, so most time goes to pods that may fit.
_PRICE_OF_FAILED_RETRY = 8
# Each failure delays its namespace's next round by what it cost, so that retries can't take all the CPU.
LONGEST_REST = 1.0
# A class whose attempt was slow, and failed, backs off for at most this many times as long.
_PAUSE_PER_SECOND = 10
# The age of a gang trial's placeholder. It sorts behind work in progress, so a namespace runs few trials at
# once.
_YOUNGEST = 1 << 128
# More retries than this at once keep the order that they have: sorting them would cost more than it gains.
_MOST_REORDERED = 1000


def backoff(errors: int) -> float:
    """The pause after an error that follows this many others."""
    return min(FIRST_BACKOFF * 2.0 ** min(errors, 16), LONGEST_BACKOFF)


@lru_cache(256)
def _shared(rank: Rank) -> Rank:
    """One object for equal ranks, which a heap then compares by identity alone."""
    return rank


class Queue:
    """Hands out pods in `turns.order`, except that namespaces take turns when the scheduler is behind.

    An entry is ready, backing off after an error, waiting in an equivalence class, parked for extenders,
    between two slices, or out. One that is out stays known until it is removed or put back.

    A class sleeps until an event wakes it. It then joins its namespace's round of retries, and hands out its
    pods one at a time until one fails. When there are many failures, a class that is woken again waits for
    the next round. So no stream of events keeps any pod from its turn.
    """

    def __init__(self) -> None:
        self.entries: dict[str, QueuedPod] = {}
        self.requests = RequestTable()
        self.turns = Turns()
        # As of the latest `pop`, for the attempts that take several.
        self.now = 0.0
        self._arrivals = itertools.count()
        self._namespaces: dict[str, Lines] = {}
        # The line that is charged for the step of the pod last popped, and the factor on that time.
        self._paying, self._price = self.turns.urgent, 1
        # By profile. Its extenders are asked about one pod at a time, so their time is shared too.
        self._extender_turns: defaultdict[str, Turns] = defaultdict(self._new_turns)
        self._asking: dict[str, tuple[Line, float]] = {}
        self._backing_off: Heap[float] = Heap()
        # When a waiting pod is to be tried again, whatever has happened.
        self._alarms: Heap[float] = Heap()
        self._alarm_times: dict[str, float] = {}
        self._classes: dict[tuple[str, Hashable], EquivalenceClass] = {}
        self._class_of: dict[str, EquivalenceClass] = {}
        # Grouped by what they wait for, so that an event costs nothing for those that it can't help.
        self._asleep: dict[ClusterEvent, dict[EquivalenceClass, None]] = {}
        # When a namespace's round may start, or a woken class that is set aside may join one.
        self._timers: list[tuple[float, int, Lines | EquivalenceClass]] = []

    def add(self, uid: str, info: PodInfo, now: float = 0, since: int = 0) -> QueuedPod:
        """A new entry, which is in no line yet. Its age counts from `since`, or else from its creation."""
        meta = info.pod.metadata
        age = ((since or meta.creation_timestamp.seconds) << ARRIVAL_BITS) + next(self._arrivals)
        entry = self.entries[uid] = QueuedPod(uid, info, age, pod_name=meta.name, queued_at=now)
        if (name := info.shape.namespace) not in self._namespaces:
            if len(self._namespaces) > 2 * len(self.entries) + 64:
                self._sweep()
            self._namespaces[name] = Lines(self.turns)
        return entry

    def remove(self, uid: str) -> bool:
        """Returns whether the pod was known."""
        if not (entry := self.entries.pop(uid, None)):
            return False
        self.take_out(entry)
        if self._alarm_times and self._alarm_times.pop(uid, None) is not None:
            self._alarms.discard(uid)
        return True

    def backdate(self, entry: QueuedPod, since: int) -> None:
        """Give a pod that is ready an earlier place."""
        if entry.line is not None and 0 < since < entry.since:
            self.take_out(entry)
            entry.age -= (entry.since - since) << ARRIVAL_BITS
            self.retry(entry)

    def reorder(self) -> None:
        """Sort the pods again, after a change of their order within namespaces as well as between them."""
        lines = [line for line in self.turns.lines() if isinstance(line, OrderedLine)]
        for line in lines if sum(map(len, lines)) <= _MOST_REORDERED else ():
            line.reorder()
        self.turns.expire()

    def is_asleep(self, entry: QueuedPod) -> bool:
        """Whether it has failed, and no event has woken it since."""
        return (group := self._class_of.get(entry.uid)) is not None and group.wakes_on is not None

    def set_alarm(self, entry: QueuedPod, seconds: float) -> None:
        """If the pod still waits after this long, it is tried again. An earlier alarm stands."""
        if (due := self.now + seconds) < self._alarm_times.get(entry.uid, math.inf):
            self._alarm_times[entry.uid] = due
            self._alarms.push(due, entry)

    def depths(self) -> dict[str, int]:
        """How many entries are in each of kube-scheduler's queues. Those that are out are in none."""
        waiting, entries = self._class_of, self.entries.values()
        return {
            "active": sum(each.line is not None and each.uid not in waiting for each in entries),
            "backoff": sum(each.uid not in waiting for each in self._backing_off),
            "unschedulable": len(waiting),
            "gated": sum(entry.held for entry in entries),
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
        if (line := entry.line) is not None:
            line.discard(entry.uid)
            line.add(entry)

    def pop(self, now: float) -> QueuedPod | None:
        """The next pod to try, if any is due. `charge` for the step."""
        self.now = now
        while (due := self._backing_off.lowest()) is not None and due <= now:
            self._join_next_round(self._isolate(self._backing_off.drop_first()))
        while self._alarm_times and (due := self._alarms.lowest()) is not None and due <= now:
            del self._alarm_times[(woken := self._alarms.drop_first()).uid]
            if self.is_asleep(woken):
                self.retry(woken)
        while self._timers and self._next_timer() <= now:
            self._fire(heapq.heappop(self._timers)[2])
        entry = self.turns.first()
        if entry is None:
            return None
        if group := self._class_of.get(entry.uid):
            line = group.line
            self.take_out(entry)
        else:
            line, entry.line = entry.line, None
            assert line is not None
            line.drop_first()
            line.run -= 1
        self._paying = self._line_of(entry) if line is None or line is self.turns.urgent else line
        self._price = 1
        return entry

    def charge(self, seconds: float, entry: QueuedPod | None = None) -> None:
        """Count time that was spent on a pod: by default, on the one last popped."""
        if entry:
            self.turns.charge(self._line_of(entry), seconds)
        else:
            self.turns.charge(self._paying, seconds * self._price)

    def next_due(self) -> float:
        """When `pop` next has a pod, if nothing else happens: -inf for now, inf for never."""
        if self.turns.first():
            return -math.inf
        due = self._next_timer(), self._backing_off.lowest(), self._alarms.lowest()
        return min(each for each in due if each is not None)

    def retry(self, entry: QueuedPod) -> None:
        """Make an entry ready, wherever it is."""
        self.take_out(entry)
        _put(entry, self._namespaces[entry.info.shape.namespace].ready)

    def overtaken_by(self, entry: QueuedPod, is_parked: bool) -> Iterator[tuple[QueuedPod, Line]]:
        """The first pod of each line that this pod has passed, with that line."""
        yield from self.turns.ahead_of(entry)
        if is_parked:
            yield from self._extender_turns[entry.info.shape.spec.scheduler_name].ahead_of(entry)

    def promote(self, entry: QueuedPod) -> None:
        """Have a pod that is due, or woken, take its next step before all turns."""
        turns = entry.line.turns if entry.line is not None else self.turns
        work, entry.work = entry.work, None
        self.take_out(entry)
        entry.work = work
        _put(entry, turns.urgent)

    def promote_lone(self, uids: Iterable[str]) -> None:
        """Make these nominated pods ready at once: their node has gained room, so they will likely fit.

        Only a woken pod that is alone in its class is moved, because a gang's trial costs too much.
        """
        for group in filter(None, map(self._class_of.get, uids)):
            if group.wakes_on is None and len(group.members) == 1:
                self._detach(group)
                self._enter_line(group, self._namespaces[group.namespace].ready)

    def suspend(self, entry: QueuedPod, work: Steps[Any]) -> None:
        """Put back a popped entry whose attempt has more slices to go. `pop` hands it out with its `work`."""
        slow = self._namespace_of(entry).slow
        # A suspended attempt holds memory, so one that must wait behind another is dropped and starts again.
        entry.work = work if self._paying is slow or not slow else None
        _put(entry, slow)

    def stand_in(self, entry: QueuedPod, work: Steps[Any]) -> QueuedPod:
        """Queue a placeholder with this pod's rank, to run `work` that must go on if the pod is deleted."""
        serial = next(self._arrivals)
        made = QueuedPod(f"stand-in-{serial}", entry.info, _YOUNGEST + serial, entry.rank, work=work)
        _put(made, self._namespace_of(entry).slow)
        return made

    def back_off(self, entry: QueuedPod, now: float) -> None:
        """Have an entry, wherever it is, tried after a pause that grows with each error."""
        self.take_out(entry)
        self._backing_off.push(now + backoff(entry.errors), entry)
        entry.errors += 1
        self._count_failures(self._namespace_of(entry), 1)

    def park(self, entry: QueuedPod) -> None:
        """Put a popped entry in line for its profile's extenders."""
        profile, parked = entry.info.shape.spec.scheduler_name, self._namespace_of(entry).parked
        if (key := (profile, entry.errors > 0)) not in parked:
            parked[key] = Line(self._extender_turns[profile])
        _put(entry, parked[key])

    def unpark(self, scheduler_name: str, now: float = 0) -> QueuedPod | None:
        """The next pod to ask the extenders about, now that they are free."""
        turns = self._extender_turns[scheduler_name]
        if asked := self._asking.pop(scheduler_name, None):
            turns.charge(asked[0], max(now - asked[1], 0))
        if (entry := turns.first()) and (line := entry.line) is not None:
            self._asking[scheduler_name] = line, now
            if entry.errors and len(line) >= MANY_FAILURES:
                turns.charge(line, TURN_SECONDS)
            self.take_out(entry)
        return entry

    def wait(
        self, entries: Sequence[QueuedPod], wakes_on: ClusterEvent, now: float, needs: Needs, clock: int = 0
    ) -> EquivalenceClass:
        """Put back entries of one namespace that are out or backing off, until one of these events.

        The rest of their class would fail as they did, so it goes to sleep with them. `clock` is that of the
        table's `lasting_changes`.
        """
        name = entries[0].info.shape.namespace
        namespace = self._namespaces[name]
        group = self._classes.get((name, needs.key)) or EquivalenceClass(name, needs.key)
        if group.wakes_on is None:
            self._count_failures(namespace, len(entries))
            rest = len(entries) * FAILURE_SECONDS
            namespace.rested_at = min(max(namespace.rested_at, now) + rest, now + LONGEST_REST)
            outdated = group.outdated()
        else:
            outdated, wakes_on = [], wakes_on | group.wakes_on
        self._detach(group)
        group.wakes_on = wakes_on
        self._asleep.setdefault(wakes_on, {})[group] = None
        for entry in entries:
            self._class_of[entry.uid] = group
            group.add(entry, needs.readings)
        if needs.key is not None:
            self._classes[name, needs.key] = group
        if needs.requests is not None:
            self.requests.note_failure(group, needs.requests, clock)
        for entry in outdated:
            alone = self._isolate(entry)
            self._enter_line(alone, namespace.round)
            self.requests.note_failure(alone, needs.requests or {}, clock)
            self.requests.wake([alone])
        return group

    def pause(self, entry: QueuedPod, seconds: float) -> EquivalenceClass | None:
        """If a pod waits, it is not tried within this time, however soon it is woken. Returns its class."""
        if (group := self._class_of.get(entry.uid)) and group.wakes_on is not None:
            group.paused_until = self.now + seconds
            return group
        return None

    def set_aside(self, entry: QueuedPod, seconds: float, is_stale: bool) -> None:
        """Pause a pod whose attempt took this long.

        `is_stale` says that the cluster changed during the attempt, so it may have missed its event.
        """
        if group := self.pause(entry, min(seconds * _PAUSE_PER_SECOND, backoff(entry.pauses))):
            entry.pauses += 1
            if is_stale:
                self._detach(group)
                self._wake([group])

    def wake(self, event: ClusterEvent) -> None:
        if not self._asleep:
            return
        for wakes_on in [wakes_on for wakes_on in self._asleep if event in wakes_on]:
            self._wake(self._asleep.pop(wakes_on))

    def take_out(self, entry: QueuedPod) -> None:
        """Take an entry from wherever it is. An attempt that was between two slices is dropped."""
        uid = entry.uid
        if group := self._class_of.pop(uid, None):
            line = self._leave_line(group)
            group.discard(uid)
            if group.members:
                self._enter_line(group, line)
            else:
                self._detach(group)
                self._classes.pop((group.namespace, group.key), None)
                self.requests.discard(group)
        if entry.line is not None:
            entry.line.discard(uid)
            entry.line = entry.work = None
        if entry.errors:
            self._backing_off.discard(uid)

    def _new_turns(self) -> Turns:
        turns = Turns()
        turns.order = self.turns.order
        return turns

    def _namespace_of(self, entry: QueuedPod) -> Lines:
        # A stand-in may outlast all the pods of its namespace.
        return self._namespaces.get(entry.info.shape.namespace) or Lines(self.turns)

    def _line_of(self, entry: QueuedPod) -> Line:
        namespace = self._namespace_of(entry)
        return namespace.slow if entry.work else namespace.round if entry.failure else namespace.ready

    def _sweep(self) -> None:
        in_use = {entry.info.shape.namespace for entry in self.entries.values()}
        self._namespaces = {name: each for name, each in self._namespaces.items() if name in in_use}
        for turns in (self.turns, *self._extender_turns.values()):
            turns.sweep()

    def _count_failures(self, namespace: Lines, count: int) -> None:
        namespace.failures += count
        if self._paying is namespace.round:
            self._price = _PRICE_OF_FAILED_RETRY
            self.turns.charge(namespace.round, FAILURE_SECONDS)

    def _wake(self, groups: Iterable[EquivalenceClass]) -> None:
        due = []
        for group in groups:
            group.wakes_on = None
            if group.paused_until > self.now:
                heapq.heappush(self._timers, (group.paused_until, next(self._arrivals), group))
            else:
                due.append(group)
                self._join_next_round(group)
        self.requests.wake(due)

    def _join_next_round(self, group: EquivalenceClass) -> None:
        namespace = self._namespaces[group.namespace]
        namespace.next_round[group] = None
        if not namespace.has_timer:
            self._set_timer(namespace)

    def _set_timer(self, namespace: Lines) -> None:
        due = namespace.round_due()
        namespace.has_timer = due < math.inf
        if namespace.has_timer:
            heapq.heappush(self._timers, (due, next(self._arrivals), namespace))

    def _next_timer(self) -> float:
        """A timer may have been put off, or made needless, since it was set."""
        while self._timers:
            due, _, owner = self._timers[0]
            if isinstance(owner, Lines):
                if owner.round_due() <= due:
                    return due
                heapq.heappop(self._timers)
                self._set_timer(owner)
            elif owner.members and owner.wakes_on is None and owner.line is None:
                return due
            else:
                heapq.heappop(self._timers)
        return math.inf

    def _fire(self, owner: Lines | EquivalenceClass) -> None:
        if isinstance(owner, EquivalenceClass):
            self._wake([owner])
            return
        if not owner.round:
            owner.failures = 0
        for group in owner.next_round:
            self._enter_line(group, owner.round)
        owner.next_round, owner.has_timer = {}, False

    def _isolate(self, entry: QueuedPod) -> EquivalenceClass:
        self.take_out(entry)
        group = self._class_of[entry.uid] = EquivalenceClass(entry.info.shape.namespace, None)
        group.add(entry, ())
        return group

    def _enter_line(self, group: EquivalenceClass, line: Line | None) -> None:
        group.line = line
        if line is not None:
            line.add(group.head)

    def _leave_line(self, group: EquivalenceClass) -> Line | None:
        line, group.line = group.line, None
        if line is not None:
            line.discard(group.head.uid)
            namespace = self._namespaces[group.namespace]
            if not line and not namespace.has_timer:
                self._set_timer(namespace)
        return line

    def _detach(self, group: EquivalenceClass) -> None:
        """Take a class from wherever it waits."""
        self._leave_line(group)
        self._namespaces[group.namespace].next_round.pop(group, None)
        if group.wakes_on is not None:
            del self._asleep[group.wakes_on][group]
            if not self._asleep[group.wakes_on]:
                del self._asleep[group.wakes_on]
            group.wakes_on = None


def _put(entry: QueuedPod, line: Line) -> None:
    entry.line = line
    line.add(entry)
