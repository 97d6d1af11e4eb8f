"""Places a gang whole, or has it hold nothing.

A gang that is too large for one transaction is bound in parts. First, the pods of the later parts are
stored as nominated, with the reason BindingGang. So whoever leads next finds their room held, and knows
that the gang's bind was cut short: it binds the rest, or else deletes the pods that were bound.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

from berth import api
from berth.conventions import gangs
from berth.machinery import objects
from berth_scheduler.core import extenders
from berth_scheduler.core.cache import Cache
from berth_scheduler.core.entries import BINDING_GANG, ERROR, UNSCHEDULABLE, Entry, Failure
from berth_scheduler.core.gang_trials import Trial
from berth_scheduler.core.pending import Pending
from berth_scheduler.core.placer import NO_ADVICE, Advice, Placer
from berth_scheduler.core.plans import PluginError
from berth_scheduler.core.plugin import ClusterEvent, Unplaceable
from berth_scheduler.core.pods import PodInfo
from berth_scheduler.core.preemptions import Eviction
from berth_scheduler.core.queue import Queue
from berth_scheduler.core.records import Records
from berth_scheduler.core.reservations import Rejected, Reservations
from berth_scheduler.core.rosters import Gang, Muster, Rosters
from berth_scheduler.core.unschedulable import Needs

# What a bind adds to a pod, at most.
_BOUND_BYTES = 1000
# How many of a gang's pods have their scores kept for `berth why`.
_RECORDED = 20
_ANYTHING = ~ClusterEvent.NONE


def too_few(muster: Muster) -> str:
    return f"gang {muster.gang} needs {muster.minimum} pods, and has fewer that are ready to be placed."


def no_room(muster: Muster, obstacle: str) -> str:
    return f"gang {muster.gang} needs {muster.minimum} pods at once. Beside those that fit: {obstacle}"


class Gangs:
    def __init__(
        self,
        cache: Cache,
        queue: Queue,
        pending: Pending,
        reservations: Reservations,
        records: Records,
        placers: Mapping[str, Placer],
    ) -> None:
        self.rosters = Rosters({name: each.profile for name, each in placers.items()}, cache, queue)
        self._cache, self._queue, self._pending = cache, queue, pending
        self._reservations, self._records, self._placers = reservations, records, placers
        # The pods beyond a gang's minimum, which wait until that is seen to be bound.
        self._held_up: dict[Gang, dict[str, Entry]] = {}
        # The bound pods of gangs that can't be finished, and one of those that stay.
        self._undoing: dict[Gang, tuple[list[str], api.Pod]] = {}
        # The pods that are stored with the reason BindingGang, by UID.
        self._cut_short: dict[str, Gang] = {}
        self._advice: dict[Gang, dict[str, tuple[PodInfo, Advice]]] = {}

    def observe(self, pod: api.Pod, deleted: bool) -> None:
        gang = self.rosters.observe(pod, deleted)
        if self._cut_short:
            self._cut_short.pop(pod.metadata.uid, None)
        if gang and pod.spec.node_name:
            for uid, entry in self._held_up.pop(gang, {}).items():
                if uid in self._queue.entries and entry.admitted and not self._cache.placed(uid):
                    self._queue.retry(entry)
        elif gang and (shown := objects.condition(pod, "PodScheduled")) and shown.reason == BINDING_GANG:
            self._cut_short[pod.metadata.uid] = gang
        if deleted:
            for kept in (self._held_up, self._advice):
                for gone in [each for each in kept if not self.rosters.members(each)]:
                    del kept[gone]

    def attempt(self, entry: Entry, advice: Advice, now: float) -> list[list[Entry]] | None:
        """The pods that now hold room, in the parts to bind them in. None if the pod needs no gang."""
        if not (found := self.rosters.gang_of(entry.info.shape)):
            return None
        try:
            muster = self.rosters.muster(entry.info.shape, counting=found[0] in self._cut_short.values())
        except Unplaceable as reason:
            self._pending.nominate(entry, "")
            self._wait([entry], Failure(UNSCHEDULABLE, str(reason)), ClusterEvent.GROUPS, now)
            return []
        if muster is None:
            return None
        if muster.is_binding:
            self._held_up.setdefault(muster.gang, {})[entry.uid] = entry
            self._queue.wait([entry], ClusterEvent.POD_LEFT | ClusterEvent.GROUPS, now, Needs())
        elif self._left_to_undo(muster.gang) or any(
            self._pending.preemptions.remark_of(each.uid) is not None for each in muster.waiting
        ):
            self._wait(muster.waiting, None, _ANYTHING, now)
        elif len(muster.waiting) < muster.lacking:
            self._give_up(muster, entry, too_few(muster), ClusterEvent.GROUPS, now)
        elif (advised := self._advised(muster, entry, advice, now)) is not None:
            return self._try(muster, entry, advised, now)
        return []

    def evictions(self) -> list[Eviction]:
        return [each for gang in [*self._undoing] for each in self._left_to_undo(gang)]

    def stand_down(self) -> None:
        for kept in (self._held_up, self._undoing, self._advice):
            kept.clear()

    def _advised(self, muster: Muster, entry: Entry, advice: Advice, now: float) -> dict[str, Advice] | None:
        """What the extenders say of each pod, or None while they are asked about one after another."""
        known = self._advice.setdefault(muster.gang, {})
        known[entry.uid] = entry.info, advice
        for each in muster.waiting:
            profile = self._placers[each.info.shape.spec.scheduler_name].profile
            is_known = each.uid in known and known[each.uid][0] is each.info
            if not is_known and extenders.concerned(profile, each.info.shape):
                self._queue.retry(each)
                # In case that pod goes before it is asked about.
                self._queue.back_off(entry, now + 60)
                return None
        return {uid: said for uid, (_, said) in self._advice.pop(muster.gang).items()}

    def _try(self, muster: Muster, first: Entry, advice: dict[str, Advice], now: float) -> list[list[Entry]]:
        def hold(entry: Entry, node: str, advice: Advice) -> None:
            placer = self._placers[entry.info.shape.spec.scheduler_name]
            if len(trial.nodes) <= _RECORDED:
                # A pod that goes to its nominated node was not scored.
                placer.chosen_by = None
                self._records.note(placer, entry.info, node, now, advice)
            if not self._reservations.make(entry, placer.profile, node, now):
                raise Rejected("a permit plugin would have a pod wait, and a gang holds nothing meanwhile")

        def release(entry: Entry) -> None:
            self._records.forget(entry.uid)
            self._reservations.cancel(entry.uid)

        trial: Trial = Trial(muster, self._cache, self._placers, hold, release, advice)
        fault = None
        with self._cache.quiet():
            try:
                trial.run()
            except Rejected as error:
                fault = Failure(UNSCHEDULABLE, f"gang {muster.gang}: {error}")
            except (PluginError, ValueError) as error:
                fault = Failure(ERROR, f"gang {muster.gang}: {error}")
            if fault or trial.victims or not trial.is_whole:
                trial.undo()
        if fault:
            if not self._undo(muster, first, fault.message, now):
                for entry in muster.waiting:
                    entry.nominated = ""
                    self._pending.fail(entry, fault, now)
        elif trial.is_whole and not trial.victims:
            return self._keep(muster, trial, now)
        elif trial.awaits_victims:
            self._wait(muster.waiting, None, _ANYTHING, now)
        elif trial.is_whole:
            self._make_room(muster, trial, now)
        else:
            events = trial.wakes_on | ClusterEvent.GROUPS | ClusterEvent.POD_LEFT
            self._give_up(muster, first, no_room(muster, trial.obstacle), events, now)
            if any(each is not NO_ADVICE for each in advice.values()):
                # No event tells when an extender changes its mind.
                self._queue.back_off(first, now)
        return []

    def _keep(self, muster: Muster, trial: Trial, now: float) -> list[list[Entry]]:
        for entry in muster.waiting:
            entry.failure, entry.tried_at = None, now
            if entry in trial.nodes:
                entry.attempts += 1
                self._queue.take_out(entry.uid)
            else:
                self._queue.retry(entry)
        self._cache.notify(ClusterEvent.POD_ARRIVED)
        parts = _parts([*trial.nodes], self._reservations)
        # Those of a bind that was cut short keep their mark, in case this one is too.
        for entry in itertools.chain(*parts[0 if muster.bound and self._was_cut_short(muster) else 1 :]):
            entry.nominated = trial.nodes[entry]
            entry.failure = Failure(BINDING_GANG, f"gang {muster.gang} is being bound")
            self._pending.report(entry)
        return parts

    def _make_room(self, muster: Muster, trial: Trial, now: float) -> None:
        for entry in muster.waiting:
            self._pending.nominate(entry, trial.nodes.get(entry, ""))
        for entry, victims in trial.victims.items():
            self._pending.preemptions.begin(entry, victims, "")
        reason = BINDING_GANG if self._was_cut_short(muster) else UNSCHEDULABLE
        failure = Failure(reason, f"gang {muster.gang} waits for pods of lower priority to be preempted.")
        self._wait(muster.waiting, failure, _ANYTHING, now)

    def _give_up(self, muster: Muster, first: Entry, why: str, events: ClusterEvent, now: float) -> None:
        if not self._undo(muster, first, why, now):
            for entry in muster.waiting or [first]:
                self._pending.nominate(entry, "")
            self._wait(muster.waiting or [first], Failure(UNSCHEDULABLE, why), events, now)

    def _undo(self, muster: Muster, first: Entry, why: str, now: float) -> bool:
        """If a bind was cut short, have its pods deleted. The mark stays until they are seen to go."""
        if not (muster.bound and self._was_cut_short(muster)):
            return False
        self._undoing[muster.gang] = muster.bound, first.info.pod
        for entry in muster.waiting:
            self._pending.nominate(entry, "")
        self._wait(muster.waiting, Failure(BINDING_GANG, f"its bind is being undone: {why}"), _ANYTHING, now)
        return True

    def _was_cut_short(self, muster: Muster) -> bool:
        return any(entry.uid in self._cut_short for entry in muster.waiting)

    def _left_to_undo(self, gang: Gang) -> list[Eviction]:
        if gang not in self._undoing:
            return []
        uids, witness = self._undoing[gang]
        placed = filter(None, map(self._cache.placed, uids))
        left = [
            Eviction(info.pod, node, witness, True) for node, info in placed if not info.shape.terminating
        ]
        if not left:
            del self._undoing[gang]
        return left

    def _wait(
        self, entries: Sequence[Entry], failure: Failure | None, events: ClusterEvent, now: float
    ) -> None:
        # Freed room is kept only for a gang that lacks it, and then wherever its smallest pod would fit.
        requests = _least_requests(entries) if ClusterEvent.POD_LEFT in events and entries else None
        for entry in entries:
            entry.failure = failure or entry.failure
            self._queue.take_out(entry.uid)
            self._pending.report(entry)
        if entries:
            # One class, since the first of them to be tried brings in all the others.
            clock = self._cache.nodes.lasting_changes.clock
            self._queue.wait(entries, events | ClusterEvent.NODE_ADDED, now, Needs(requests=requests), clock)


def _least_requests(entries: Sequence[Entry]) -> dict[str, int]:
    each = [entry.info.shape.requests for entry in entries]
    return {name: min(requests.get(name, 0) for requests in each) for name in ("cpu", "memory")}


def _parts(entries: list[Entry], reservations: Reservations) -> list[list[Entry]]:
    parts: list[list[Entry]] = [[]]
    room = gangs.TOGETHER_BYTES
    for entry in entries:
        added = reservations.by_uid[entry.uid].annotations
        size = entry.info.pod.ByteSize() + _BOUND_BYTES + sum(len(key + added[key]) for key in added)
        if parts[-1] and (size > room or len(parts[-1]) == gangs.TOGETHER_PODS):
            parts.append([])
            room = gangs.TOGETHER_BYTES
        parts[-1].append(entry)
        room -= size
    return parts
