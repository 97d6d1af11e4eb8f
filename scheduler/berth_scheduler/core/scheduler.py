"""The scheduler as a state machine: the cluster's changes go in, and decisions come out."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from berth import api
from berth.client.watching import Change
from berth.machinery import objects
from berth_scheduler.core import calls, extenders, remedies, waking
from berth_scheduler.core.cache import Cache
from berth_scheduler.core.entries import BINDING_GANG, ERROR, UNSCHEDULABLE, Entry, Failure
from berth_scheduler.core.gangs import Gangs
from berth_scheduler.core.nodes import NodeTable
from berth_scheduler.core.objects import KINDS as OTHER_KINDS
from berth_scheduler.core.overtaking import Overtaking
from berth_scheduler.core.pending import Pending
from berth_scheduler.core.placer import NO_ADVICE, Advice, NoFit, Placer
from berth_scheduler.core.plugin import ClusterEvent, Reads
from berth_scheduler.core.pods import PodInfo, Shape, Shapes
from berth_scheduler.core.preemptions import Eviction
from berth_scheduler.core.profile import Profile
from berth_scheduler.core.queue import Queue
from berth_scheduler.core.records import Records
from berth_scheduler.core.reservations import Rejected, Reservations
from berth_scheduler.core.unschedulable import Needs
from berth_scheduler.core.witness import Witness


class Decision(NamedTuple):
    """One step for one pod. With a node, bind it. With none it has failed, or waits for something."""

    pod: api.Pod
    node: str | None
    # Instead of a node: its gang's pods, in parts. Bind each part in one transaction, and in this order.
    gang: Sequence[Sequence[Decision]] = ()


class Scheduler:
    """Places pods one at a time, for all profiles.

    A pod that is given a node is assumed to be there: it holds its room until the cluster shows it bound
    or gone, or the caller says that the bind was refused. No timer ever frees it.
    """

    KINDS = (api.Node, api.Pod, *OTHER_KINDS)

    def __init__(
        self, profiles: Sequence[Profile], seed: int | None = None, witness: Witness | None = None
    ) -> None:
        self._witness = witness or Witness()
        self.queue = Queue()
        self.cache = Cache(self.queue.wake)
        self.placers = {each.scheduler_name: Placer(self.cache.nodes, each, seed) for each in profiles}
        # The profiles that some pod has named.
        self.in_use: set[str] = set()
        self.shapes = Shapes(self._note_use)
        self.records = Records()
        self.pending = Pending(self.queue, self.cache, {each.scheduler_name: each for each in profiles})
        self._reservations = Reservations(self.cache, self.shapes)
        self.gangs = Gangs(
            self.cache, self.queue, self.pending, self._reservations, self.records, self.placers
        )
        self._overtaking = Overtaking(self.queue, self.cache.nodes, self.placers)
        # How pods have failed, by their needs' key, since the table's clock last moved.
        self._failures: dict[Hashable, tuple[Failure, ClusterEvent]] = {}
        self._failed_at = -1

    def as_placed(self, pod: PodInfo, node: str, nodes: NodeTable) -> PodInfo:
        """To suppose that a pod is on a node: with the annotations of its bind. Raises PluginError."""
        placer = self.placers.get(pod.shape.spec.scheduler_name)
        added = calls.annotate(placer.profile.annotate, pod.shape, node, nodes) if placer else {}
        return self.shapes.annotated(pod, added)

    def observe(self, change: Change, now: float = 0) -> None:
        """Take in a change to an object of one of the `KINDS`. The time matters only to the witness."""
        obj, deleted = change.object, change.type == "DELETED"
        if isinstance(obj, api.Node):
            (self.cache.remove_node if deleted else self.cache.set_node)(obj)
        elif not isinstance(obj, api.Pod):
            self.cache.set_object(obj, deleted)
        else:
            if deleted or objects.is_finished(obj):
                self._dequeue(obj, now)
                self.cache.release(obj.metadata.uid)
                if deleted:
                    self.records.forget(obj.metadata.uid)
            elif node := obj.spec.node_name:
                self._dequeue(obj, now)
                self.cache.place(obj.metadata.uid, self.shapes.info(obj), node)
            else:
                self._observe_unbound(obj, now)
            self.gangs.observe(obj, deleted)

    def next_due(self) -> float:
        """When `decide` next has something to do, if nothing else happens: -inf for now, inf for never."""
        return min(self.queue.next_due(), self._reservations.next_due())

    def decide(self, now: float) -> Decision | None:
        """Take the next step that is due, if there is one.

        A pod that extenders must be asked about is parked in the queue. Take it from there, and bring
        it back to `decide_advised`.
        """
        held = self._reservations
        waiter = held.next_to_ask(now, idle=now < self.queue.next_due()) if held.waiting else None
        entry = waiter.entry if waiter else self.queue.pop(now)
        if entry is None:
            return None
        node = None
        try:
            if waiter:
                node = waiter.node if held.is_permitted(entry.uid, now) else None
            elif not entry.admitted:
                self.pending.readmit(entry)
            elif self._needs_advice(entry):
                self.queue.park(entry)
            else:
                return self._attempt(entry, NO_ADVICE, now)
        except (Exception, SystemExit) as error:
            self._fail(entry, error, now)
        return Decision(entry.info.pod, node)

    def decide_advised(self, asked: PodInfo, advice: Advice | Exception, now: float) -> Decision:
        """Try a pod that was unparked as `asked`, with what its extenders said or how they failed."""
        entry = self.queue.entries.get(asked.pod.metadata.uid)
        # A pod that has changed meanwhile is in the queue again, and one may have been placed with its gang.
        if entry and entry.info is asked and entry.admitted and not self.assumed(entry.uid):
            self.queue.take_out(entry.uid)
            try:
                if isinstance(advice, Exception):
                    raise advice
                return self._attempt(entry, advice, now)
            except (Exception, SystemExit) as error:
                self._fail(entry, error, now)
        return Decision(asked.pod, None)

    def assumed(self, uid: str) -> api.Pod | None:
        """The latest state of a pod whose bind is unsettled."""
        held = self._reservations.by_uid.get(uid)
        return held.entry.info.pod if held else None

    def annotations(self, uid: str) -> Mapping[str, str]:
        """What an assumed pod's bind is to add to it."""
        held = self._reservations.by_uid.get(uid)
        return held.annotations if held else {}

    def evictions(self) -> list[Eviction]:
        """The pods that are due to be deleted."""
        return self.pending.preemptions.due() + self.gangs.evictions()

    def refused(self, uid: str, why: str, now: float) -> None:
        """Note that a bind has surely failed. The pod is tried again, unless it shows as bound or gone."""
        if held := self._reservations.by_uid.get(uid):
            self._reject(held.entry, Failure(ERROR, f"binding rejected: {why}"), now)

    def stalled(self, uid: str, why: str) -> None:
        """Show why a bind is unsettled. The pod keeps its room."""
        if held := self._reservations.by_uid.get(uid):
            held.entry.failure = Failure(ERROR, f"binding unconfirmed: {why}")
            self.pending.report(held.entry)

    def preemption_failed(self, uid: str, why: str, now: float) -> None:
        """Note that a write for this pod's preemption was refused. It keeps its room, and starts over."""
        if self.pending.preemptions.remark_of(uid) is not None:
            self.pending.preemptions.end(uid)
            self.pending.fail(self.queue.entries[uid], Failure(ERROR, f"preemption failed: {why}"), now)

    def stand_down(self) -> None:
        """Drop every decision that the cluster has not confirmed, as if it had just been listed."""
        self.gangs.stand_down()
        for held in [*self._reservations.by_uid.values()]:
            self._unassume(held.entry)
        for entry in self.queue.entries.values():
            entry.errors, entry.failure, entry.nominated = 0, None, None
            self.pending.preemptions.end(entry.uid)
            self.pending.update(entry, changed=True)

    def _observe_unbound(self, pod: api.Pod, now: float) -> None:
        uid = pod.metadata.uid
        if held := self._reservations.by_uid.get(uid):
            # Whatever has changed, the bind may yet commit.
            entry = held.entry
            entry.take(self.shapes.info(pod))
            entry.admitted = False
            self._reservations.place(held)
            self.pending.report(entry)
            if uid in self._reservations.waiting and not self._is_ours(pod):
                self._unassume(entry)
            return
        # A restored cluster can show a pod as unbound that we have seen bound.
        self.cache.release(uid)
        if not self._is_ours(pod):
            self.pending.remove(uid)
        elif known := self.queue.entries.get(uid):
            if known.held:
                known.queued_at = now
            self.pending.update(known, changed=known.take(self.shapes.info(pod)))
        else:
            self.pending.update(self.queue.add(uid, self.shapes.info(pod), now), changed=True)

    def _note_use(self, shape: Shape) -> None:
        if shape.spec.scheduler_name in self.placers:
            self.in_use.add(shape.spec.scheduler_name)

    def _placer_of(self, entry: Entry) -> Placer:
        return self.placers[entry.info.shape.spec.scheduler_name]

    def _is_ours(self, pod: api.Pod) -> bool:
        return pod.spec.scheduler_name in self.placers and not objects.is_deleting(pod)

    def _dequeue(self, pod: api.Pod, now: float) -> None:
        uid = pod.metadata.uid
        if held := self._reservations.by_uid.get(uid):
            if held.node == pod.spec.node_name:
                self._reservations.confirm(uid)
                self._witness.bound(held.entry, held.node, now)
            else:
                self._unassume(held.entry)
        self.pending.remove(uid)

    def _needs_advice(self, entry: Entry) -> bool:
        """Extenders are asked only about the nodes that a pod fits, so one that fits none skips them."""
        placer, shape = self._placer_of(entry), entry.info.shape
        if not extenders.concerned(placer.profile, shape):
            return False
        return bool(self.gangs.rosters.gang_of(shape) or (placer.totals(shape, entry.uid) != -math.inf).any())

    def _attempt(self, entry: Entry, advice: Advice, now: float) -> Decision:
        shape = entry.info.shape
        gang_of = self.gangs.rosters.gang_of(shape) if shape.labels else None
        if gang_of and self.queue.has_retries and self._overtaking.holds_back_gang(entry):
            return Decision(entry.info.pod, None)
        if gang_of and (parts := self.gangs.attempt(entry, advice, now)) is not None:
            if not parts and entry.failure:
                self._witness.failed(entry, entry.failure.reason)
            held = self._reservations.by_uid
            gang = [[Decision(each.info.pod, held[each.uid].node) for each in part] for part in parts]
            return Decision(entry.info.pod, None, gang)
        placer = self._placer_of(entry)
        if advice is NO_ADVICE and self._fails_alike(entry, placer, gang_of, now):
            return Decision(entry.info.pod, None)
        choice: str | NoFit | None = ""
        self._witness.choosing(entry, placer.stopwatch)
        try:
            choice = placer.choose(shape, entry.uid, advice)
            if self.queue.has_retries and isinstance(choice, str):
                choice = self._overtaking.settle(entry, placer, choice, advice)
        finally:
            self._witness.chose(entry, placer.stopwatch, choice if isinstance(choice, str) else "")
        if isinstance(choice, NoFit):
            self._wait_for_room(entry, placer, choice, advice, gang_of, now)
            self._witness.failed(entry, UNSCHEDULABLE)
        if not isinstance(choice, str):
            return Decision(entry.info.pod, None)
        self.records.note(placer, entry.info, choice, now, advice)
        # A stored nomination stays until the bind clears it, in case this leader dies first.
        self.pending.vacate(entry.uid)
        permitted = self._reservations.make(entry, placer.profile, choice, now)
        entry.failure = None
        return Decision(entry.info.pod, choice if permitted else None)

    def _fails_alike(self, entry: Entry, placer: Placer, gang: Hashable, now: float) -> bool:
        """Have a pod wait without an attempt, if one with equal needs has failed and nothing has changed."""
        if self._failed_at != self.cache.nodes.clock:
            return False
        needs = waking.needs_of(entry, placer, gang)
        if needs.key not in self._failures:
            return False
        entry.failure, events = self._failures[needs.key]
        entry.attempts += 1
        self.pending.wait(entry, events, needs, now)
        self._witness.failed(entry, UNSCHEDULABLE)
        return True

    def _wait_for_room(
        self, entry: Entry, placer: Placer, no_fit: NoFit, advice: Advice, gang: Hashable, now: float
    ) -> None:
        preemptions, victims = self.pending.preemptions, []
        remark = preemptions.remark_of(entry.uid)
        if not len(self.cache.nodes.by_name()):
            self.pending.nominate(entry, "")
        elif remark is None and placer.profile.post_filters:
            remedy = remedies.find(placer, entry.info, advice)
            self._witness.sought_victims(len(remedy.victims))
            remark = remedy.remark
            if remedy.node is not None:
                self.pending.nominate(entry, remedy.node)
            if remedy.node:
                victims = [victim.metadata.uid for victim in remedy.victims]
                preemptions.begin(
                    entry, [uid for uid in victims if uid not in self._reservations.waiting], remark
                )
        entry.failure = Failure(UNSCHEDULABLE, f"{no_fit.message} {remark}" if remark else no_fit.message)
        events, needs = waking.events_for(entry, placer, no_fit), waking.needs_of(entry, placer, gang)
        if extenders.objected(placer, entry.info, advice):
            # No event tells when an extender changes its mind.
            self.queue.back_off(entry, now)
            needs = Needs()
        self.pending.wait(entry, events, needs, now)
        if needs.key is not None and self._failed_at != self.cache.nodes.clock:
            self._failed_at, self._failures = self.cache.nodes.clock, {}
        # A filter that reads the whole cluster may also read what a monitor has found, which moves no clock.
        filters = placer.plan(entry.info.shape).filters
        if needs.key is not None and all(plugin.reads is not Reads.CLUSTER for plugin, _ in filters):
            self._failures[needs.key] = entry.failure, events
        # A pod that still waits for a permit need not be deleted to give up its room.
        for uid in victims:
            if uid in self._reservations.waiting:
                failure = Failure(UNSCHEDULABLE, f"preempted by pod {entry.name} while waiting for a permit")
                self._reject(self.queue.entries[uid], failure, now)

    def _fail(self, entry: Entry, error: BaseException, now: float) -> None:
        if isinstance(error, Rejected):
            self._reject(entry, Failure(UNSCHEDULABLE, str(error)), now)
            return
        if entry.uid in self._reservations.by_uid:
            self._unassume(entry)
        self._witness.failed(entry, ERROR)
        self.pending.fail_on_error(entry, error, now)

    def _reject(self, entry: Entry, failure: Failure, now: float) -> None:
        self._witness.failed(entry, failure.reason)
        faults = self._unassume(entry)
        if entry.uid in self.queue.entries:
            if entry.failure and entry.failure.reason == BINDING_GANG:
                # It keeps its mark and its room, and counts as ready when its gang is next tried.
                failure = failure._replace(reason=BINDING_GANG)
                self.pending.update(entry, changed=False)
            else:
                entry.nominated = ""
            self.pending.fail(entry, failure._replace(message="; ".join([failure.message, *faults])), now)

    def _unassume(self, entry: Entry) -> list[str]:
        """Free an assumed pod's room, and forget the pod if it is no longer ours. Returns plugins' faults."""
        self.records.forget(entry.uid)
        faults = self._reservations.cancel(entry.uid)
        if not self._is_ours(entry.info.pod):
            self.pending.remove(entry.uid)
        return faults
