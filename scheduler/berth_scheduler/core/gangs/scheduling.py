"""Assumes all the pods that a gang needs, or none of them.

A gang that is too large for one transaction is bound in parts. First, the pods of the later parts are
stored as nominated, with the reason BindingGang. So whoever leads next finds their room held, and knows
that the gang's bind was cut short: it binds the rest, or else deletes the pods that were bound.

A trial that is not quick is rehearsed in slices, on a copy of the cache. Only if the gang fits there is it
tried again for real, also in slices, and beside whatever has come since.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Hashable, Mapping, Sequence

from berth import api
from berth.conventions import gangs
from berth.machinery import objects
from berth_scheduler.core.algorithm import extenders
from berth_scheduler.core.algorithm.records import Records
from berth_scheduler.core.algorithm.runtime import NO_EXTENDERS, ExtenderResult, Framework
from berth_scheduler.core.gangs import checks, rollback
from berth_scheduler.core.gangs.pod_groups import Gang, PodGroups, PodGroupState
from berth_scheduler.core.gangs.rollback import Rollback
from berth_scheduler.core.gangs.trial import QUICK_SECONDS, GangTrial, rehearse
from berth_scheduler.core.queue.entries import BINDING_GANG, ERROR, UNSCHEDULABLE, Failure, QueuedPod
from berth_scheduler.core.queue.scheduling_queue import Queue
from berth_scheduler.core.queue.unschedulable import Needs
from berth_scheduler.core.sharing.policy import Sharing
from berth_scheduler.core.sharing.reservation import Job
from berth_scheduler.core.state.cache import Cache
from berth_scheduler.core.state.pending import Pending
from berth_scheduler.core.state.reservations import Rejected, Reservations
from berth_scheduler.framework import ClusterEvent, PodInfo, Shape, Unplaceable
from berth_scheduler.framework.pods import Shapes
from berth_scheduler.framework.steps import Steps, finish
from berth_scheduler.plugins import queues
from berth_scheduler.plugins.preemption.gangs import GangIndex

# What a bind adds to a pod, at most.
_BOUND_BYTES = 1000
# How many of a gang's pods have their scores kept for `berth why`.
_RECORDED = 20
_ANYTHING = ~ClusterEvent.NONE
_MORE_ROOM = ClusterEvent.POD_LEFT | ClusterEvent.NODE_ALLOCATABLE | ClusterEvent.GROUPS
_SET_ASIDE = " Its trial is slow, so it is set aside for a while after each."

Parts = list[list[QueuedPod]]


def too_few(group: PodGroupState) -> str:
    return f"gang {group.gang} needs {group.minimum} pods, and has fewer that are ready to be placed."


def no_room(group: PodGroupState, obstacle: str) -> str:
    return f"gang {group.gang} needs {group.minimum} pods at once. Beside those that fit: {obstacle}"


class Gangs:
    def __init__(
        self,
        cache: Cache,
        queue: Queue,
        pending: Pending,
        reservations: Reservations,
        records: Records,
        frameworks: Mapping[str, Framework],
        shapes: Shapes,
        sharing: Sharing,
    ) -> None:
        self._shapes, self._sharing = shapes, sharing
        self.has_transactions = True
        self.pod_groups = PodGroups({name: each.profile for name, each in frameworks.items()}, cache, queue)
        self._cache, self._queue, self._pending = cache, queue, pending
        self._reservations, self._records, self._frameworks = reservations, records, frameworks
        # The pods beyond a gang's minimum, which wait until that is seen to be bound.
        self._beyond_minimum: dict[Gang, dict[str, QueuedPod]] = {}
        self.rollback = Rollback(cache, self.pod_groups)
        self._external: dict[Gang, dict[str, tuple[PodInfo, ExtenderResult]]] = {}
        # For each gang whose trial is running: the placeholder queue entry that runs it, and the pods that
        # wait for its result.
        self._under_way: dict[Gang, tuple[QueuedPod, dict[QueuedPod, None]]] = {}
        self._failed_trials: dict[Gang, checks.FailedTrial] = {}
        self._shortages: dict[Gang, checks.Shortage] = {}

    def observe(self, pod: api.Pod, shape: Shape | None) -> None:
        """A deleted pod has no shape."""
        before, gang = self.pod_groups.observe(pod, shape)
        if not (before or gang):
            return
        for each in filter(None, (before, gang)):
            self._shortages.pop(each, None)
        # Create the index now, so that it fills pod by pod instead of stalling the first preemption.
        self._cache.nodes.index(GangIndex)
        self.rollback.observe(pod, gang, before)
        if gang and pod.spec.node_name:
            for uid, entry in self._beyond_minimum.pop(gang, {}).items():
                if uid in self._queue.entries and entry.admitted and not self._cache.placed(uid):
                    self._queue.retry(entry)
        if before and before != gang and not pod.spec.node_name:
            # It may have too few pods left to use the room.
            self._sharing.release(before)
        if before and not self.pod_groups.members(before):
            for kept in (self._beyond_minimum, self._external, self._failed_trials):
                kept.pop(before, None)

    def since(self, pod: Shape) -> int:
        """When a pod's gang was created, or 0. Its pods queue by that, so replacements keep its place."""
        if not (found := self.pod_groups.gang_of(pod)):
            return 0
        created = self._sharing.job_times.get(pod.controller.uid) if pod.controller else None
        return created or self.pod_groups.object_of(found[0]).metadata.creation_timestamp.seconds

    def still_lacks_room(self, gang: Gang, entry: QueuedPod, now: float) -> bool:
        """Whether the gang's cached shortage still holds. If it does, the pod is requeued.

        This takes the same time however many pods the gang has.
        """
        known, nodes = self._shortages.get(gang), self._cache.nodes
        if known is None:
            return False
        with contextlib.suppress(Unplaceable):
            is_same = (
                entry.failure is known.failure
                and self.pod_groups.minimum_of(entry.info.shape) == known.minimum
            )
            if is_same and known.holds(nodes, self._sharing):
                self._queue.wait([entry], known.events, now, known.needs, nodes.lasting_changes.clock)
                self._sharing.consider(known.job)
                return True
        del self._shortages[gang]
        return False

    def attempt(self, entry: QueuedPod, external: ExtenderResult, now: float) -> Parts | None:
        """The pods that now hold room, in the parts to bind them in. None if the pod needs no gang."""
        if not (found := self.pod_groups.gang_of(entry.info.shape)):
            return None
        if found[0] in self._under_way:
            self._under_way[found[0]][1][entry] = None
            return []
        try:
            group = self.pod_groups.state_of(
                entry.info.shape, counting=found[0] in self.rollback.interrupted.values()
            )
        except Unplaceable as reason:
            self._wait_until_ready(found[0], [entry], str(reason), ClusterEvent.GROUPS, now)
            return []
        if group is None:
            return None
        if group.is_binding:
            extra = group.waiting or [entry]
            self._beyond_minimum.setdefault(group.gang, {}).update({each.uid: each for each in extra})
            for each in extra:
                self._queue.take_out(each)
            self._queue.wait(extra, ClusterEvent.POD_LEFT | ClusterEvent.GROUPS, now, Needs())
        elif self.rollback.left(group.gang) or any(
            self._pending.preemptions.remark_of(each.uid) is not None for each in group.waiting
        ):
            self._wait(group.waiting, None, _ANYTHING, now)
        elif len(group.waiting) < group.lacking:
            self._give_up(group, entry, too_few(group), ClusterEvent.GROUPS, now)
        elif (known := self._failed_trials.get(group.gang)) and known.holds(group, self._frameworks):
            self._wait_for_room(group, entry, known.message, known.events, now)
        elif short := checks.lacking_resources(
            group, self.pod_groups.object_of(group.gang).spec, self._cache
        ):
            why = f"gang {group.gang} waits until the nodes have its minResources free. They lack: {short}."
            self._wait_for_room(group, entry, why, _MORE_ROOM, now)
        elif (results := self._extender_results(group, entry, external, now)) is not None:
            return self._try(group, entry, results, now)
        return []

    def forget_unconfirmed(self) -> None:
        for stand_in, _ in self._under_way.values():
            self._queue.take_out(stand_in)
        for kept in (
            self._beyond_minimum,
            self._external,
            self._under_way,
            self._failed_trials,
            self._shortages,
        ):
            kept.clear()
        self.rollback.forget_unconfirmed()

    def _extender_results(
        self, group: PodGroupState, entry: QueuedPod, external: ExtenderResult, now: float
    ) -> dict[str, ExtenderResult] | None:
        """What the extenders say of each pod, or None while they are asked about one after another."""
        known = self._external.setdefault(group.gang, {})
        known[entry.uid] = entry.info, external
        for each in group.waiting:
            profile = self._frameworks[each.info.shape.spec.scheduler_name].profile
            is_known = each.uid in known and known[each.uid][0] is each.info
            if not is_known and extenders.concerned(profile, each.info.shape):
                self._queue.retry(each)
                # Retry later, in case that pod is deleted before the extenders are asked about it.
                self._queue.back_off(entry, now + 60)
                return None
        return {uid: result for uid, (_, result) in self._external.pop(group.gang).items()}

    def _try(
        self, group: PodGroupState, first: QueuedPod, external: dict[str, ExtenderResult], now: float
    ) -> Parts:
        self._failed_trials.pop(group.gang, None)
        trial, timer = self._real_trial(group, external, preempts=True), self._cache.nodes.timer
        try:
            is_over = trial.advance(QUICK_SECONDS)
        except (Exception, SystemExit) as error:
            finish(trial.undo())
            self._fail(group, first, error)
            return []
        if is_over and trial.has_minimum and not trial.victims:
            return self._commit(group, trial, now)
        finish(trial.undo())
        if is_over:
            self._end_without_room(group, first, trial, external, timer.elapsed(), is_stale=False)
            return []
        for entry in group.waiting:
            self._queue.take_out(entry)
        work = self._try_in_slices(
            checks.GangSnapshot(group, self.pod_groups, self._queue, self._cache), first, external
        )
        self._under_way[group.gang] = self._queue.stand_in(first, work), dict.fromkeys(group.waiting)
        return []

    def _try_in_slices(
        self, snapshot: checks.GangSnapshot, first: QueuedPod, external: dict[str, ExtenderResult]
    ) -> Steps[Parts]:
        group, cache, parts = snapshot.group, self._cache, Parts()
        stand_in, waiting = self._under_way[group.gang]
        clock, trial = cache.changes.clock, None
        is_settled = False
        try:
            rehearsal = yield from snapshot.guard(
                rehearse(
                    group,
                    cache,
                    self._frameworks,
                    self._shapes,
                    self._sharing.restrict_gang(group.waiting, group.lacking, group.gang, external),
                )
            )
            if rehearsal.has_minimum and not rehearsal.victims:
                trial = self._real_trial(group, external, preempts=False)
                yield from snapshot.guard(trial.in_slices(), trial.nodes)
                if trial.has_minimum:
                    parts, trial, is_settled = self._commit(group, trial, self._queue.now), None, True
                else:
                    raise Rejected(f"it ceased to fit while it was tried: {trial.obstacle}")
            elif not rehearsal.has_minimum or checks.still_makes_room(rehearsal, cache):
                self._end_without_room(
                    group,
                    first,
                    rehearsal,
                    external,
                    QUICK_SECONDS + stand_in.spent,
                    cache.changes.clock != clock,
                )
                is_settled = True
        except checks.GangChanged:
            pass
        except (Exception, SystemExit) as error:
            if trial:
                yield from self._roll_back(trial, snapshot)
            if is_settled := snapshot.is_current():
                self._fail(group, first, error)
            trial = None
        if trial:
            yield from self._roll_back(trial, snapshot)
        del self._under_way[group.gang]
        settled = {*group.waiting} if is_settled else ()
        for entry in waiting:
            if entry not in settled and snapshot.is_waiting(entry) and not entry.held:
                self._queue.retry(entry)
        return parts

    def _roll_back(self, trial: GangTrial, snapshot: checks.GangSnapshot) -> Steps[None]:
        yield from trial.undo(snapshot.is_waiting)
        # Other pods may have failed for want of the room or the volumes that it held.
        self._cache.notify(ClusterEvent.POD_LEFT)
        self._cache.notify(ClusterEvent.STORAGE)

    def _real_trial(
        self, group: PodGroupState, external: dict[str, ExtenderResult], preempts: bool
    ) -> GangTrial:
        def hold(entry: QueuedPod, node: str, external: ExtenderResult) -> None:
            framework, now = self._frameworks[entry.info.shape.spec.scheduler_name], self._queue.now
            if len(trial.nodes) <= _RECORDED:
                if node == entry.nomination:
                    framework.chosen_by = None
                self._records.note(framework, entry.uid, entry.info.shape, node, now, external)
            self._queue.take_out(entry)
            if not self._reservations.make(entry, framework.profile, node, now):
                raise Rejected("a permit plugin would have a pod wait, and a gang holds nothing meanwhile")

        def release(entry: QueuedPod) -> None:
            self._records.forget(entry.uid)
            # Between two slices it may have been deleted, or bound by someone else.
            if entry.uid in self._reservations.by_uid:
                self._reservations.cancel(entry.uid)
                if objects.is_deleting(entry.info.pod):
                    self._pending.remove(entry.uid)

        trial: GangTrial = GangTrial(
            group,
            self._cache,
            self._frameworks,
            hold,
            release,
            self._sharing.restrict_gang(group.waiting, group.lacking, group.gang, external),
            preempts,
        )
        return trial

    def _fail(self, group: PodGroupState, first: QueuedPod, error: BaseException) -> None:
        fault = Failure(
            UNSCHEDULABLE if isinstance(error, Rejected) else ERROR, f"gang {group.gang}: {error}"
        )
        if not self._undo(group, first, fault.message, self._queue.now):
            for entry in group.waiting:
                entry.nominated = ""
                self._pending.fail(entry, fault, self._queue.now)

    def _end_without_room(
        self,
        group: PodGroupState,
        first: QueuedPod,
        trial: GangTrial,
        external: dict[str, ExtenderResult],
        seconds: float,
        is_stale: bool,
    ) -> None:
        """Requeue a gang whose trial took `seconds` and found too little room that is free now."""
        now = self._queue.now
        if trial.awaits_victims:
            self._wait(group.waiting, None, _ANYTHING, now)
        elif trial.has_minimum:
            self._make_room(group, trial, now)
        else:
            events = trial.wakes_on | ClusterEvent.GROUPS | ClusterEvent.POD_LEFT
            message = no_room(group, trial.obstacle) + _SET_ASIDE * (seconds >= QUICK_SECONDS)
            self._wait_for_room(group, first, message, events, now)
            left = [entry for entry in group.waiting if entry not in trial.nodes]
            self._failed_trials[group.gang] = checks.FailedTrial(
                left, self._cache.nodes.node_changes.clock, message, events
            )
            if any(each is not NO_EXTENDERS for each in external.values()):
                # No event tells when an extender changes its mind.
                self._queue.back_off(first, now)
                self._shortages.pop(group.gang, None)
        if is_stale or seconds >= QUICK_SECONDS:
            # No pause for a gang that is preempting: it must be tried as soon as its victims are gone.
            is_preempting = trial.awaits_victims or trial.has_minimum
            self._queue.set_aside(group.waiting[-1], 0 if is_preempting else seconds, is_stale)

    def _commit(self, group: PodGroupState, trial: GangTrial, now: float) -> Parts:
        for entry in group.waiting:
            entry.failure, entry.tried_at = None, now
            if entry in trial.nodes:
                entry.attempts += 1
                self._sharing.strict.leave(entry.uid)
            else:
                self._queue.retry(entry)
        self._cache.notify(ClusterEvent.POD_ARRIVED)
        parts = _parts([*trial.nodes], self._reservations)
        if not self.has_transactions:
            # Without transactions a crash can follow any bind, so every pod must be marked BindingGang. The
            # first part goes unmarked, so it is left empty.
            parts.insert(0, [])
        # After an interrupted bind the first part stays marked too, in case this bind is also interrupted.
        for entry in itertools.chain(
            *parts[0 if group.bound and self.rollback.was_interrupted(group) else 1 :]
        ):
            entry.nominated = trial.nodes[entry]
            entry.failure = Failure(BINDING_GANG, f"gang {group.gang} is being bound")
            self._pending.report(entry)
        return parts

    def _make_room(self, group: PodGroupState, trial: GangTrial, now: float) -> None:
        for entry in group.waiting:
            self._pending.nominate(entry, trial.nodes.get(entry, ""))
        for entry, victims in trial.victims.items():
            self._pending.preemptions.begin(entry, victims, "")
        reason = BINDING_GANG if self.rollback.was_interrupted(group) else UNSCHEDULABLE
        is_queued = queues.is_governed(group.waiting[0].info.shape, self._cache.nodes)
        whom = "other pods" if is_queued else "pods of lower priority"
        failure = Failure(reason, f"gang {group.gang} waits for {whom} to be preempted.")
        self._wait(group.waiting, failure, _ANYTHING, now)

    def _wait_for_room(
        self, group: PodGroupState, first: QueuedPod, why: str, events: ClusterEvent, now: float
    ) -> None:
        if self._undo(group, first, why, now):
            return
        for entry in group.waiting:
            self._pending.nominate(entry, "")
        grace = self.rollback.grace_left(group, now) if group.bound else None
        if grace is not None and grace <= 0:
            self.rollback.begin(group, first.info.pod, rollback.BROKEN)
        elif grace is not None:
            self._queue.set_alarm(first, grace)
        # The key lets a pod that was woken rejoin the others.
        failure, needs = Failure(UNSCHEDULABLE, why), Needs(group.gang, (), _least_requests(group.waiting))
        events |= ClusterEvent.NODE_ADDED
        self._wait(group.waiting, failure, events, now, needs.key)
        job = Job(group.waiting[: group.lacking], group.gang)
        self._sharing.consider(job)
        if not group.bound and (
            shortage := checks.Shortage.of(group, job, self._frameworks, failure, events, needs)
        ):
            self._shortages[group.gang] = shortage

    def _give_up(
        self, group: PodGroupState, first: QueuedPod, why: str, events: ClusterEvent, now: float
    ) -> None:
        if not self._undo(group, first, why, now):
            self._wait_until_ready(group.gang, group.waiting or [first], why, events, now)

    def _wait_until_ready(
        self, gang: Gang, entries: list[QueuedPod], why: str, events: ClusterEvent, now: float
    ) -> None:
        """Requeue a gang that is not ready to be tried, and drop its reservation and its place in line."""
        self._sharing.release(gang)
        for entry in entries:
            self._pending.nominate(entry, "")
            self._sharing.strict.leave(entry.uid)
        self._wait(entries, Failure(UNSCHEDULABLE, why), events, now)

    def _undo(self, group: PodGroupState, first: QueuedPod, why: str, now: float) -> bool:
        """If the gang's bind was interrupted, evict its bound pods and return True.

        The pending pods keep the reason BindingGang until the watch shows the bound ones going.
        """
        if not (group.bound and self.rollback.was_interrupted(group)):
            return False
        self.rollback.begin(group, first.info.pod, rollback.UNBINDABLE)
        for entry in group.waiting:
            self._pending.nominate(entry, "")
        self._wait(group.waiting, Failure(BINDING_GANG, f"its bind is being undone: {why}"), _ANYTHING, now)
        return True

    def _wait(
        self,
        entries: Sequence[QueuedPod],
        failure: Failure | None,
        events: ClusterEvent,
        now: float,
        key: Hashable = None,
    ) -> None:
        # Freed room is kept only for a gang that lacks it, and then wherever its smallest pod would fit.
        requests = _least_requests(entries) if ClusterEvent.POD_LEFT in events and entries else None
        for entry in entries:
            entry.failure = failure or entry.failure
            self._queue.take_out(entry)
            self._pending.report(entry)
        if entries:
            # One class, since the first of them to be tried brings in all the others.
            clock = self._cache.nodes.lasting_changes.clock
            self._queue.wait(entries, events | ClusterEvent.NODE_ADDED, now, Needs(key, (), requests), clock)


def _least_requests(entries: Sequence[QueuedPod]) -> dict[str, int]:
    each = [entry.info.shape.requests for entry in entries]
    return {name: min(requests.get(name, 0) for requests in each) for name in ("cpu", "memory")}


def _parts(entries: list[QueuedPod], reservations: Reservations) -> list[list[QueuedPod]]:
    parts: list[list[QueuedPod]] = [[]]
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
