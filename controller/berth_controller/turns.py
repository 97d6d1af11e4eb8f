"""Shares the controller's time and its writes among namespaces. No I/O.

Each namespace has a lane: the changes that it has yet to route, its due keys, and its writes. All of that is
done in its own turns, so a heavy namespace delays itself. Nodes and volumes share one lane.
"""

import itertools
import logging
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from berth import api
from berth.client.watching import Change
from berth.errors import BerthError
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_controller import preemption
from berth_controller.manager import Manager, Routing, Task
from berth_controller.plan import BURST, VERBS, Plan, Reconciler
from berth_controller.preemption import Preemptible
from berth_controller.state import State
from berth_controller.work_queue import Key, WorkQueue

log = logging.getLogger(__name__)

# A lane begins no more work after its turn's time.
_TURN_SECONDS = 0.01
# The most that all lanes together write in a round. It is bounded because no lane can write again until the
# round ends.
ROUND_WRITES, ROUND_BYTES = 512, 512 << 10
# A round shrinks, to no less than this share for each lane, until its writes show within these times. The
# shorter holds while lanes compete, and for some rounds after.
_LEAST_SHARE = 1 / 16
_ALONE_SECONDS, _CONTENDED_SECONDS, _CONTENDED_ROUNDS = 0.25, 0.08, 20
# How many changes are routed in one batch. Once more are waiting, changes to the same object are merged.
# Changes to a pod are always merged.
_CHANGES = 1000
# A reconcile that is cancelled for using too much CPU waits this many times as long as it ran.
_OVERRUN_PAUSES = 6


class Limits(NamedTuple):
    # One piece of work is paused after this long.
    slice_seconds: float = 0.025
    # A reconcile is given up after this much CPU time.
    overrun_seconds: float = 10


class Write(NamedTuple):
    pending: "_PendingWrites"
    verb: str
    item: Object


@dataclass
class _PendingWrites:
    """A task, and its writes that are still to be made."""

    task: Task
    writes: deque[tuple[str, Object]]
    # The most creates in one round. Where a refusal is likely it starts at one, and doubles.
    window: int


class _Work(NamedTuple):
    """A reconcile, or without a key, the routing of some changes."""

    call: Preemptible[Any]
    key: Key | None = None
    subject: Object = None
    began: float = 0


@dataclass
class _Lane:
    # Changes still to be routed. None means to read the object from the state, with the key as its UID.
    changes: dict[Any, Change | None] = field(default_factory=dict)
    paused: _Work | None = None
    outbox: dict[Key, _PendingWrites] = field(default_factory=dict)


class Turns:
    """A round is `decide`, `take_writes`, the writes themselves, and `conclude`.

    The next may begin once the state shows those writes.
    """

    def __init__(
        self,
        reconcilers: Sequence[Reconciler],
        state: State,
        limits: Limits,
        on_decided: Callable[[str, float], None],
        on_retry: Callable[[str], None],
    ) -> None:
        """The callbacks get a reconciler's name, and the first one also the seconds that it took."""
        self.queue = WorkQueue(self._lane_of)
        self._manager = Manager(reconcilers, state, self.queue)
        self._state, self._limits, self._on_decided, self._on_retry = state, limits, on_decided, on_retry
        # The lanes that have work, in round-robin order.
        self._lanes: OrderedDict[str, _Lane] = OrderedDict()
        # The lanes that have unsent writes, in round-robin order.
        self._writing: OrderedDict[str, _Lane] = OrderedDict()
        self._last_writers: set[str] = set()
        self._share, self._contended_rounds = 1.0, 0
        self._paused_count = 0
        self._events: list[api.Event] = []

    @property
    def is_idle(self) -> bool:
        return not self._lanes and not self.queue.lanes()

    def observe(self, change: Change) -> None:
        """Take a change that the state already shows."""
        self._manager.refusals.observe(change)
        meta = change.object.metadata
        waiting = self._lane(meta.namespace).changes
        # A lane reconciles only when no change waits, so it never saw the versions in between. But all lanes
        # read nodes and volumes, and may have.
        if not meta.namespace or (len(waiting) < _CHANGES and not isinstance(change.object, api.Pod)):
            waiting[object()] = change
            return
        if (uid := meta.uid) in waiting:
            earlier = waiting[uid] or Change("ADDED", None)
            type = change.type if change.type == "DELETED" else earlier.type
            change = Change(type, change.object, earlier.previous)
        waiting[uid] = change

    def observe_existing(self, obj: Object) -> None:
        """For a new leader: as if the object had just been added, but without holding on to a parsed pod."""
        self._lane(obj.metadata.namespace).changes[obj.metadata.uid] = None

    def decide(self, now: float, seconds: float) -> None:
        """Route and reconcile, lane by lane. No turn starts after `seconds` have passed."""
        self.queue.fire_timers(now)
        # Skip lanes with unsent writes: reconciling from a state that lacks them would repeat them.
        end, skipped = time.monotonic() + seconds, set(self._writing)
        with preemption.timer():
            while names := self._next_lanes(skipped):
                for name in names:
                    if not self._take_turn(name, now):
                        skipped.add(name)
                    if time.monotonic() >= end:
                        return

    def take_writes(self, waited: float = 0) -> list[Write]:
        """Take this round's writes, round-robin over the lanes.

        `waited` is how long the last round's writes took to show in the cache.
        """
        taken: list[Write] = []
        size, sources = 0, deque((name, _writes_of(lane)) for name, lane in self._writing.items())
        share = self._next_share(waited)
        while sources and len(taken) < ROUND_WRITES * share and size < ROUND_BYTES * share:
            name, source = sources.popleft()
            if write := next(source, None):
                taken.append(write)
                size += self._cost(write)
                sources.append((name, source))
                self._writing.move_to_end(name)
        return taken

    def failed(self, write: Write, error: BerthError) -> None:
        pending, verb, item = write
        pending.task.failed(verb, item, error)
        if pending.task.refused_create is error:
            # The others of its kind would be refused as well.
            alike = "create", type(item)
            pending.writes = deque(each for each in pending.writes if (each[0], type(each[1])) != alike)

    def conclude(self, now: float) -> list[api.Event]:
        """End the round. Returns the Events to record."""
        for name, lane in [*self._writing.items()]:
            for key in [key for key, pending in lane.outbox.items() if not pending.writes]:
                self._conclude(lane.outbox.pop(key).task, now)
            if not lane.outbox:
                del self._writing[name]
        events, self._events = self._events, []
        return events

    def close(self) -> None:
        for lane in self._lanes.values():
            if lane.paused:
                lane.paused.call.cancel()
        self._state.release_views()

    def _next_share(self, waited: float) -> float:
        """The fraction of a full round to write next.

        Slow rounds mean that the cluster is busy, so smaller ones also ease the load on every watcher.
        """
        is_contended = len(self._last_writers | self._writing.keys()) > 1
        self._contended_rounds = _CONTENDED_ROUNDS if is_contended else max(self._contended_rounds - 1, 0)
        aim = _CONTENDED_SECONDS if self._contended_rounds else _ALONE_SECONDS
        share = self._share * (aim / waited if waited > aim else 1.25)
        self._share = min(max(share, _LEAST_SHARE * max(len(self._writing), 1)), 1)
        self._last_writers = set(self._writing)
        return self._share

    def _cost(self, write: Write) -> int:
        """A deletion or a status is small, but etcd and every watcher then handle the whole object."""
        _, verb, item = write
        uid = "" if verb == "create" else (item if verb == "delete" else item.metadata).uid
        stored = self._state.by_uid.held.get(uid, b"")
        return int(max(item.ByteSize(), len(stored) if isinstance(stored, bytes) else stored.ByteSize()))

    def _lane_of(self, key: Key) -> str:
        name, subject = key[0], self._state.by_uid.get(key[1])
        if self._manager.by_name[name].is_cluster_wide:
            return f"/{name}"
        if isinstance(subject, api.Namespace):
            # A Namespace gets its own lane, so that deleting it does not wait behind the work in it.
            return f"{subject.metadata.name}/"
        return "" if subject is None else str(subject.metadata.namespace)

    def _lane(self, name: str) -> _Lane:
        if (lane := self._lanes.get(name)) is None:
            lane = self._lanes[name] = _Lane()
        return lane

    def _next_lanes(self, skipped: set[str]) -> list[str]:
        for name in self.queue.lanes():
            self._lane(name)
        return [name for name in self._lanes if name not in skipped]

    def _take_turn(self, name: str, now: float) -> bool:
        """Returns whether the lane may have another in this round."""
        lane = self._lanes[name]
        self._lanes.move_to_end(name)
        end, writes = time.monotonic() + _TURN_SECONDS, sum(len(each.writes) for each in lane.outbox.values())
        while writes < ROUND_WRITES:
            if (work := lane.paused or self._next_work(name, lane, now)) is None:
                if not lane.outbox:
                    del self._lanes[name]
                return not lane.outbox
            if pending := self._run(lane, work, now):
                lane.outbox[pending.task.key] = pending
                self._writing[name] = lane
                writes += len(pending.writes)
            if lane.paused or time.monotonic() >= end:
                return True
        return False

    def _next_work(self, name: str, lane: _Lane, now: float) -> _Work | None:
        if lane.changes:
            changes, by_uid = [], self._state.by_uid
            for each in [*itertools.islice(lane.changes, _CHANGES)]:
                if (change := lane.changes.pop(each)) or each in by_uid:
                    changes.append(change or Change("ADDED", by_uid[each]))
            return _Work(Preemptible(partial(self._manager.route, changes, self._state.view())))
        while key := self.queue.pop(now, name):
            if key in lane.outbox:
                # It has fallen due again, and must first see its own writes.
                self.queue.add(key)
                break
            if subject := self._manager.subject(key):
                call = partial(self._manager.by_name[key[0]].reconcile, subject, self._state.view(), now)
                return _Work(Preemptible(call), key, subject, time.monotonic())
        return None

    def _run(self, lane: _Lane, work: _Work, now: float) -> _PendingWrites | None:
        """Run one slice of the work. Returns its writes, if it has ended with any."""
        call, key, subject, began = work
        try:
            is_done = call.run(self._limits.slice_seconds)
        except Exception as fault:
            assert key, "routing catches what reconcilers raise"
            self._set_paused(lane, None)
            self._back_off(key, now)
            self._report_fault(key[0], subject, fault, now)
            return None
        if not is_done and key and call.cpu_seconds > (most := self._limits.overrun_seconds):
            call.cancel()
            self._set_paused(lane, None)
            self._back_off(key, now, _OVERRUN_PAUSES * most)
            self._warn(key[0], subject, "SyncTimeout", f"Reconciling took more than {most:g} s of CPU", now)
            return None
        self._set_paused(lane, None if is_done else work)
        if not is_done:
            return None
        if not key:
            self._routed(call.result, now)
            return None
        self._on_decided(key[0], took := time.monotonic() - began)
        if self._manager.by_name[key[0]].is_paced:
            self.queue.ran_paced(took, now)
        return self._planned(key, subject, call.result, now)

    def _set_paused(self, lane: _Lane, work: _Work | None) -> None:
        """Record the lane's paused work, and freeze its view so that it resumes on the same state."""
        if work and not lane.paused:
            self._paused_count += 1
            self._state.freeze_views()
        elif lane.paused and not work:
            self._paused_count -= 1
            if not self._paused_count:
                self._state.release_views()
        lane.paused = work

    def _routed(self, routing: Routing, now: float) -> None:
        for key in routing.keys:
            if self._manager.by_name[key[0]].is_paced:
                self.queue.add_paced(key, now)
            else:
                self.queue.add(key)
        # Report only one exception for each reconciler.
        for name, obj, fault in {each[0]: each for each in routing.faults}.values():
            self._report_fault(name, obj, fault, now)

    def _planned(self, key: Key, subject: Object, plan: Plan, now: float) -> _PendingWrites | None:
        window = 1 if self._manager.refusals.are_likely(key, subject) else BURST
        task = self._manager.task(key, subject, plan, now)
        if writes := deque((verb, item) for verb in VERBS for item in getattr(plan, verb)):
            return _PendingWrites(task, writes, window)
        self._conclude(task, now)
        return None

    def _conclude(self, task: Task, now: float) -> None:
        self._events += self._manager.conclude(task, now)
        if task.lost_race or task.refusal:
            self._on_retry(task.key[0])
        if task.refusal:
            log.warning("%s on %s: %s", task.key[0], objects.name_of(task.subject), task.refusal)

    def _back_off(self, key: Key, now: float, at_least: float = 0) -> None:
        self.queue.failed(key, now, at_least)
        self._on_retry(key[0])

    def _report_fault(self, name: str, obj: Object, fault: Exception, now: float) -> None:
        self._warn(name, obj, "FailedSync", f"Reconciling raised {type(fault).__name__}", now, fault)

    def _warn(
        self, name: str, obj: Object, reason: str, what: str, now: float, fault: Exception | None = None
    ) -> None:
        log.error("%s on %s: %s", name, objects.name_of(obj), what, exc_info=fault)
        # An Event about an Event could fail in the same way, for ever.
        if not isinstance(obj, api.Event):
            message = f"{what}, and is set aside for a while"
            self._events.append(objects.event(obj, name, "Warning", reason, message, now))


def _writes_of(lane: _Lane) -> Iterator[Write]:
    for pending in lane.outbox.values():
        creates = 0
        while pending.writes:
            creates += pending.writes[0][0] == "create"
            if creates > pending.window:
                pending.window *= 2
                break
            yield Write(pending, *pending.writes.popleft())
