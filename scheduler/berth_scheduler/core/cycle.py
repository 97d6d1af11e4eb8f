"""The scheduling cycle: takes a pod from the queue, finds it a node or victims, and assumes it there."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from berth import api
from berth.client.watching import Change, held_form, plain_binding
from berth.conventions import gangs
from berth.machinery import objects
from berth_scheduler.core.algorithm import extenders
from berth_scheduler.core.algorithm.records import Records
from berth_scheduler.core.algorithm.runtime import NO_EXTENDERS, ExtenderResult, Framework, NoFit
from berth_scheduler.core.gangs.pod_groups import Gang
from berth_scheduler.core.gangs.scheduling import Gangs, Parts
from berth_scheduler.core.observer import Observer
from berth_scheduler.core.queue.entries import BINDING_GANG, ERROR, UNSCHEDULABLE, Failure, QueuedPod
from berth_scheduler.core.queue.overtaking import Overtaking
from berth_scheduler.core.queue.scheduling_queue import Queue
from berth_scheduler.core.sharing import policy
from berth_scheduler.core.sharing.policy import Sharing
from berth_scheduler.core.state.cache import Cache
from berth_scheduler.core.state.pending import Pending
from berth_scheduler.core.state.preemptions import Eviction
from berth_scheduler.core.state.reservations import Rejected, Reservations
from berth_scheduler.core.waiting import Waiting
from berth_scheduler.framework import NodeTable, PodInfo, Shape, calls
from berth_scheduler.framework.pods import Shapes
from berth_scheduler.framework.profile import Profile
from berth_scheduler.framework.steps import SLICE_SECONDS, Steps, StepTimer, within

log = logging.getLogger(__name__)


class Decision(NamedTuple):
    """The result of one step for one pod. With a node, bind it. With none, it failed or is waiting."""

    entry: QueuedPod
    node: str | None
    # Instead of a node: its gang's pods, in parts. Bind each part in one transaction, and in this order.
    gang: Sequence[Sequence[Decision]] = ()

    @property
    def pod(self) -> api.Pod:
        return self.entry.info.pod


class SchedulingCycle:
    """Places pods one at a time, for all profiles.

    A pod that is given a node is assumed to be there: it holds its room until the cluster shows it bound
    or gone, or the caller says that the bind was refused. No timer ever frees it.
    """

    def __init__(
        self,
        profiles: Sequence[Profile],
        seed: int | None = None,
        observer: Observer | None = None,
        clock: Callable[[], float] = float,
        keeps_scores: bool = True,
        wall_clock: Callable[[], float] | None = None,
    ) -> None:
        self._observer = observer or Observer()
        self.queue = Queue()
        self.cache = Cache(self.queue.wake, StepTimer(clock))
        self.timer = self.cache.nodes.timer
        self.cache.nodes.groupings = {each.scheduler_name: each.groupings for each in profiles}
        self.frameworks = {each.scheduler_name: Framework(self.cache.nodes, each, seed) for each in profiles}
        # The profiles that some pod has named.
        self.in_use: set[str] = set()
        self.shapes = Shapes(self._note_use)
        self.records = Records(keeps_scores, self.queue.entries)
        self.pending = Pending(self.queue, self.cache, {each.scheduler_name: each for each in profiles})
        self.reservations = Reservations(self.cache, self.shapes)
        self.sharing = Sharing(self.cache, self.queue, self.frameworks, profiles[0].queueing, wall_clock)
        self.gangs = Gangs(
            self.cache,
            self.queue,
            self.pending,
            self.reservations,
            self.records,
            self.frameworks,
            self.shapes,
            self.sharing,
        )
        self._overtaking = Overtaking(self.queue, self.cache.nodes, self.frameworks)
        self._waiting = Waiting(
            self.cache,
            self.queue,
            self.pending,
            self.reservations,
            self.sharing,
            self.gangs.pod_groups,
            self._observer,
            self._reject,
        )
        # Whether the job that the previous leader reserved room for has been moved to the head of the queue.
        self._has_resumed = False

    def as_placed(self, pod: PodInfo, node: str, nodes: NodeTable) -> PodInfo:
        """The pod with the annotations that a bind to this node would add. Raises PluginError."""
        framework = self.frameworks.get(pod.shape.spec.scheduler_name)
        added = calls.annotate(framework.profile.annotate, pod.shape, node, nodes) if framework else {}
        return self.shapes.annotated(pod, added)

    def observe(self, change: Change, now: float = 0) -> None:
        """Bring the cache and the queue up to date with one change."""
        if (binding := plain_binding(change)) and self._observe_binding(*binding, held_form(change), now):
            return
        obj, deleted = change.object, change.type == "DELETED"
        if isinstance(obj, api.Node):
            (self.cache.remove_node if deleted else self.cache.set_node)(obj)
        elif not isinstance(obj, api.Pod):
            self.sharing.observe(obj, deleted)
            if not isinstance(obj, policy.KINDS):
                self.cache.set_object(obj, deleted)
        else:
            meta, spec = obj.metadata, obj.spec
            uid, node = meta.uid, spec.node_name
            if (is_finished := objects.is_finished(obj)) or deleted:
                self._dequeue(uid, node, now)
                if is_finished and (placed := self.cache.placed(uid)):
                    self.sharing.learn(obj, placed[1].shape)
                self.cache.release(uid)
                self.queue.turns.expire(if_cheap=True)
                self.queue.promote_lone(self.cache.nodes.nominations.by_node.get(node, ()))
                if deleted:
                    self.records.forget(uid)
                info = None if deleted else self.shapes.info(obj)
            elif node:
                entry = self.queue.entries.get(uid)
                self._dequeue(uid, node, now)
                self.cache.place(uid, info := self.shapes.info(obj, entry.info if entry else None), node)
                if placed := self.cache.placed(uid):
                    placed[1].keep_as(held_form(change))
            else:
                self._observe_unbound(uid, info := self.shapes.info(obj), now)
                if (entry := self.queue.entries.get(uid)) and entry.line is not None and not entry.failure:
                    entry.info.keep_as(held_form(change))
            self.gangs.observe(obj, info.shape if info else None)

    def tick(self, now: float) -> None:
        """Advance the clock. The first call also signals that the initial listing is complete."""
        is_first = not self.sharing.now
        self.sharing.tick(now)
        # A listing may show a gang's pods before its Job or its PodGroup.
        for entry in self.queue.entries.values() if is_first else ():
            self.queue.backdate(entry, self.gangs.since(entry.info.shape))

    def next_due(self) -> float:
        """When `decide` next has something to do, if nothing else happens: -inf for now, inf for never."""
        return min(self.queue.next_due(), self.reservations.next_due())

    def decide(self, now: float) -> Decision | None:
        """Take the next step that is due, if there is one.

        A pod that needs extenders is parked, for `next_extender_request` and then `decide_with_extenders`.
        """
        held, sharing = self.reservations, self.sharing
        if not self._has_resumed:
            self.tick(now)
            self._resume()
        sharing.tick(now)
        sharing.refresh()
        waiter = held.next_to_ask(now, idle=now < self.queue.next_due()) if held.waiting else None
        entry = waiter.entry if waiter else self.queue.pop(now)
        if entry is None:
            self._overtaking.since.clear()
            return None
        node, timer = None, self.timer
        timer.started = timer.clock()
        try:
            if waiter:
                node = waiter.node if held.is_permitted(entry.uid, now) else None
            elif entry.work:
                return self._decided(entry, self._take_slice(entry, entry.work) or [])
            elif not entry.admitted:
                self.pending.readmit(entry)
            elif self._needs_extenders(entry):
                self.queue.park(entry)
            else:
                return self._attempt(entry, NO_EXTENDERS, now)
        except (Exception, SystemExit) as error:
            self._fail(entry, error, now)
        finally:
            entry.cost, timer.started = timer.clock() - timer.started, math.inf
            self.queue.charge(entry.cost, entry if waiter else None)
        return Decision(entry, node)

    def next_extender_request(self, profile: str, now: float) -> extenders.AskExtenders | None:
        """Unpark the profile's next pod. Ask about one at a time, so that its pods keep their order."""
        while entry := self.queue.unpark(profile, now):
            try:
                return extenders.request(self.frameworks[profile], entry.info)
            except Exception as error:
                self.decide_with_extenders(entry.info, error, now)
        return None

    def decide_with_extenders(
        self, asked: PodInfo, external: ExtenderResult | Exception, now: float
    ) -> Decision | None:
        """Try a pod that was unparked as `asked`, with what its extenders said or how they failed."""
        entry = self.queue.entries.get(asked.pod.metadata.uid)
        # A pod that has changed meanwhile is in the queue again, and one may have been placed with its gang.
        if entry and entry.info is asked and entry.admitted and not self.assumed(entry.uid):
            self.queue.take_out(entry)
            self.queue.now = now
            with self.timer:
                try:
                    if isinstance(external, Exception):
                        raise external
                    return self._attempt(entry, external, now)
                except (Exception, SystemExit) as error:
                    self._fail(entry, error, now)
                finally:
                    self.queue.charge(self.timer.elapsed(), entry)
        return None

    def assumed(self, uid: str) -> api.Pod | None:
        held = self.reservations.by_uid.get(uid)
        return held.entry.info.pod if held else None

    def evictions(self) -> list[Eviction]:
        """The pods that are due to be deleted."""
        due = self.gangs.rollback.evictions() + self.pending.preemptions.due()
        return [*{each.victim.metadata.uid: each for each in due}.values()]

    def refused(self, uid: str, why: str, now: float) -> None:
        if held := self.reservations.by_uid.get(uid):
            self._reject(held.entry, Failure(ERROR, f"binding rejected: {why}"), now)

    def stalled(self, uid: str, why: str) -> None:
        if held := self.reservations.by_uid.get(uid):
            held.entry.failure = Failure(ERROR, f"binding unconfirmed: {why}")
            self.pending.report(held.entry)

    def preemption_failed(self, uid: str, why: str, now: float) -> None:
        if self.pending.preemptions.remark_of(uid) is not None:
            self.pending.preemptions.end(uid)
            self.pending.fail(self.queue.entries[uid], Failure(ERROR, f"preemption failed: {why}"), now)

    def forget_unconfirmed(self) -> None:
        self.gangs.forget_unconfirmed()
        self.pending.preemptions.forget_unconfirmed()
        self.sharing.reservation, self._has_resumed = None, False
        self.sharing.recalls.by_cohort.clear()
        for held in [*self.reservations.by_uid.values()]:
            self._unassume(held.entry)
        for entry in self.queue.entries.values():
            self.queue.take_out(entry)
            entry.errors, entry.failure, entry.nominated = 0, None, None
            self.pending.update(entry, changed=True)
            self.sharing.strict.join(entry)

    def _resume(self) -> None:
        self._has_resumed = True
        for namespace, claim in self.sharing.accounts.claims():
            members = self.gangs.pod_groups.members(Gang(gangs.LABEL, namespace, claim))
            entries = filter(None, map(self.queue.entries.get, [claim, *members]))
            if entry := next((each for each in entries if each.line is not None), None):
                self.queue.promote(entry)
            else:
                self.sharing.accounts.change(namespace).reserved_for = ""

    def _observe_binding(self, uid: str, node: str, data: bytes, now: float) -> bool:
        """Take in a bind without parsing the pod, whose shape is unchanged. False if it must be parsed."""
        entry = self.queue.entries.get(uid)
        if entry is None or self.gangs.pod_groups.gang_with(uid):
            return False
        self._dequeue(uid, node, now)
        self.cache.place(uid, entry.info, node)
        if placed := self.cache.placed(uid):
            placed[1].keep_as(data)
        return True

    def _observe_unbound(self, uid: str, info: PodInfo, now: float) -> None:
        pod = info.pod
        if held := self.reservations.by_uid.get(uid):
            # The pod stays assumed whatever has changed, because its bind may still commit.
            entry = held.entry
            entry.take(info)
            entry.admitted = False
            self.reservations.place(held)
            self.pending.report(entry)
            if uid in self.reservations.waiting and not self._is_ours(pod):
                self._unassume(entry)
            return
        # A restored cluster can show a pod as unbound that we have seen bound.
        self.cache.release(uid)
        if not self._is_ours(pod):
            self._remove(uid)
            return
        if known := self.queue.entries.get(uid):
            if known.held:
                known.queued_at = now
            self.pending.update(known, changed=known.take(info))
        else:
            known = self.queue.add(uid, info, now, self.gangs.since(info.shape))
            self.pending.update(known, changed=True)
        # A pod that waits for the rest of its gang has left its strict line. The watch event for its own
        # status update must not put it back.
        if self.sharing.strict.is_on and (known.line is not None or known.held):
            self.sharing.strict.join(known)

    def _remove(self, uid: str) -> None:
        self.pending.remove(uid)
        if self.sharing.strict.is_on:
            self.sharing.strict.leave(uid)

    def _note_use(self, shape: Shape) -> None:
        if shape.spec.scheduler_name in self.frameworks:
            self.in_use.add(shape.spec.scheduler_name)

    def _framework_of(self, entry: QueuedPod) -> Framework:
        return self.frameworks[entry.info.shape.spec.scheduler_name]

    def _is_ours(self, pod: api.Pod) -> bool:
        return pod.spec.scheduler_name in self.frameworks and not objects.is_deleting(pod)

    def _dequeue(self, uid: str, node: str, now: float) -> None:
        if held := self.reservations.by_uid.get(uid):
            if held.node == node:
                self.reservations.confirm(uid)
                self._observer.bound(held.entry, held.node, now)
            else:
                self._unassume(held.entry)
        self._remove(uid)

    def _needs_extenders(self, entry: QueuedPod) -> bool:
        """Extenders are asked only about the nodes that a pod fits, so one that fits none skips them."""
        framework, shape = self._framework_of(entry), entry.info.shape
        if not extenders.concerned(framework.profile, shape):
            return False
        return bool(
            self.gangs.pod_groups.gang_of(shape) or (framework.totals(shape, entry.uid) != -math.inf).any()
        )

    def _attempt(self, entry: QueuedPod, external: ExtenderResult, now: float) -> Decision:
        shape, sharing, overtaking = entry.info.shape, self.sharing, self._overtaking
        gang_of = self.gangs.pod_groups.gang_of(shape)
        gang = gang_of[0] if gang_of else None
        if sharing.strict.is_on and self._waiting.wait_for_turn(entry, gang):
            return Decision(entry, None)
        if gang and self.gangs.still_lacks_room(gang, entry, now):
            self._observer.failed(entry, UNSCHEDULABLE)
            return Decision(entry, None)
        has_rivals = overtaking.may_have_rivals(entry, external)
        if gang and has_rivals and overtaking.holds_back_gang(entry, external, now):
            return Decision(entry, None)
        if gang and (parts := self.gangs.attempt(entry, external, now)) is not None:
            if not parts and entry.failure:
                self._observer.failed(entry, entry.failure.reason)
            return self._decided(entry, parts)
        framework = self._framework_of(entry)
        is_behind = sharing.reservation is not None and sharing.is_behind(entry, None)
        if external is NO_EXTENDERS and self._waiting.fails_alike(entry, framework, gang, is_behind):
            return Decision(entry, None)
        choice: str | NoFit | None = ""
        self._observer.attempt_started(entry, framework.stopwatch)
        try:
            if sharing.recalls.by_cohort:
                external = sharing.recalls.restrict(shape, 1, external)
            choice, limits = framework.choose(shape, entry.uid, external), external
            if is_behind:
                choice, limits = sharing.backfill(entry, framework, choice, external)
            if has_rivals and isinstance(choice, str):
                choice = overtaking.settle(entry, framework, choice, limits, now)
        finally:
            self._observer.node_chosen(entry, framework.stopwatch, choice if isinstance(choice, str) else "")
        if isinstance(choice, NoFit):
            # Keep the pod parsed: it may have been queued in serialized form, and is read often from now on.
            entry.spent, entry.info.pod = 0, entry.info.pod
            steps = self._waiting.preempt_or_wait(
                entry, framework, choice, limits, gang, limits is not external
            )
            self._take_slice(entry, steps)
        if not isinstance(choice, str):
            return Decision(entry, None)
        self.records.note(framework, entry.uid, shape, choice, now, limits)
        # A stored nomination stays until the bind clears it, in case this leader dies first.
        self.pending.vacate(entry.uid)
        permitted = self.reservations.make(entry, framework.profile, choice, now)
        entry.failure = None
        if sharing.strict.is_on:
            sharing.strict.leave(entry.uid)
        return Decision(entry, choice if permitted else None)

    def _take_slice(self, entry: QueuedPod, work: Steps[Parts] | Steps[None]) -> Parts | None:
        entry.work = None
        if done := within(work, SLICE_SECONDS, self.timer):
            return done[0]
        entry.spent += self.timer.elapsed()
        self.queue.suspend(entry, work)
        return None

    def _decided(self, entry: QueuedPod, parts: Parts) -> Decision:
        held = self.reservations.by_uid
        gang = [[Decision(each, held[each.uid].node) for each in part] for part in parts]
        return Decision(entry, None, gang)

    def _fail(self, entry: QueuedPod, error: BaseException, now: float) -> None:
        if entry.uid not in self.queue.entries:
            log.error("cannot finish the trial of pod %s's gang", entry.name, exc_info=error)
            return
        if isinstance(error, Rejected):
            self._reject(entry, Failure(UNSCHEDULABLE, str(error)), now)
            return
        if entry.uid in self.reservations.by_uid:
            self._unassume(entry)
        self._observer.failed(entry, ERROR)
        self.pending.fail_on_error(entry, error, now)

    def _reject(self, entry: QueuedPod, failure: Failure, now: float) -> None:
        self._observer.failed(entry, failure.reason)
        faults = self._unassume(entry)
        if entry.uid in self.queue.entries:
            if entry.failure and entry.failure.reason == BINDING_GANG:
                # It keeps its BindingGang reason and its nomination, and counts as ready when its gang is
                # next tried.
                failure = failure._replace(reason=BINDING_GANG)
                self.pending.update(entry, changed=False)
            else:
                entry.nominated = ""
            self.pending.fail(entry, failure._replace(message="; ".join([failure.message, *faults])), now)

    def _unassume(self, entry: QueuedPod) -> list[str]:
        """Free an assumed pod's room, and forget the pod if it is no longer ours. Returns plugins' faults."""
        self.records.forget(entry.uid)
        faults = self.reservations.cancel(entry.uid)
        if not self._is_ours(entry.info.pod):
            self.pending.remove(entry.uid)
        return faults
