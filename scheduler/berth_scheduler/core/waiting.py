"""What becomes of a single pod that gets no node: whom it preempts, and what it then waits for."""

from collections.abc import Callable, Hashable

from berth_scheduler.core.algorithm import extenders, post_filter
from berth_scheduler.core.algorithm.runtime import ExtenderResult, Framework, NoFit
from berth_scheduler.core.gangs.pod_groups import Gang, PodGroups
from berth_scheduler.core.observer import Observer
from berth_scheduler.core.queue import unschedulable
from berth_scheduler.core.queue.entries import UNSCHEDULABLE, Failure, QueuedPod
from berth_scheduler.core.queue.scheduling_queue import Queue
from berth_scheduler.core.queue.unschedulable import Needs
from berth_scheduler.core.sharing.policy import Sharing
from berth_scheduler.core.sharing.reservation import Job
from berth_scheduler.core.sharing.strict import BEHIND
from berth_scheduler.core.state.cache import Cache
from berth_scheduler.core.state.pending import Pending
from berth_scheduler.core.state.reservations import Reservations
from berth_scheduler.framework import ClusterEvent, Reads
from berth_scheduler.framework.steps import LONGEST_STEP, Steps
from berth_scheduler.plugins import queues

# How long a preemptor pauses for its victims, in multiples of its attempt's time, so that there is no pause
# when the clock stands still.
_PAUSE_FOR_VICTIMS = 200


class Waiting:
    """`reject` frees the room of a pod that waits for a permit."""

    def __init__(
        self,
        cache: Cache,
        queue: Queue,
        pending: Pending,
        reservations: Reservations,
        sharing: Sharing,
        pod_groups: PodGroups,
        observer: Observer,
        reject: Callable[[QueuedPod, Failure, float], None],
    ) -> None:
        self._cache, self._queue, self._pending, self._reservations = cache, queue, pending, reservations
        self._sharing, self._pod_groups, self._observer, self._reject = sharing, pod_groups, observer, reject
        # The failures since the cluster last changed: by needs and, if held room had a part, by time limit.
        self._failures: dict[tuple[Hashable, float | None], tuple[Failure, ClusterEvent]] = {}
        self._failed_at: Hashable = None

    def wait_for_turn(self, entry: QueuedPod, gang: Gang | None) -> bool:
        """Whether another job is first in the pod's strict line. If so, it sleeps until it is first."""
        self._sharing.strict.join(entry)
        first = self._sharing.strict.first(entry.info.shape)
        if first is None or first is entry or (gang and gang == self._pod_groups.gang_with(first.uid)):
            return False
        # It keeps any nomination, or the victims that it has evicted would have gone for nothing.
        if entry.nomination:
            return False
        entry.failure = BEHIND
        self._pending.wait(entry, ClusterEvent.NONE, Needs(BEHIND), self._queue.now)
        self._sharing.release(gang or entry.uid)
        self._observer.failed(entry, UNSCHEDULABLE)
        return True

    def fails_alike(self, entry: QueuedPod, framework: Framework, gang: Gang | None, is_behind: bool) -> bool:
        """Have a pod wait without an attempt, if one with equal needs has failed and nothing has changed."""
        if not self._failures or self._failed_at != self._state():
            return False
        needs, limit = unschedulable.needs_of(entry, framework, gang), None
        if is_behind and (needs.key, None) not in self._failures:
            limit = self._sharing.limit(entry.info.shape)
        if (needs.key, limit) not in self._failures:
            return False
        entry.failure, events = self._failures[needs.key, limit]
        entry.attempts += 1
        self._wait(entry, events, needs, is_restricted=limit is not None)
        return True

    def preempt_or_wait(
        self,
        entry: QueuedPod,
        framework: Framework,
        no_fit: NoFit,
        external: ExtenderResult,
        gang: Gang | None,
        is_restricted: bool,
    ) -> Steps[None]:
        """End an attempt that found no node: look for victims, and wait. Held room may have restricted it."""
        preemptions, victims, clock = self._pending.preemptions, [], self._clocks()
        remark = preemptions.remark_of(entry.uid)
        if not len(self._cache.nodes.by_name()):
            self._pending.nominate(entry, "")
        elif remark is None and post_filter.applies(framework, entry.info.shape):
            remedy = yield from post_filter.search(framework, entry.info, external)
            if clock != self._clocks():
                # Room may have come free meanwhile, and the reasons may be others.
                if isinstance(choice := framework.choose(entry.info.shape, entry.uid, external), str):
                    self._queue.retry(entry)
                    return
                no_fit = choice
            self._observer.preemption_tried(len(remedy.victims))
            remark, before = remedy.remark, entry.nomination
            if remedy.node is not None:
                self._pending.nominate(entry, remedy.node)
            if before and remedy.node and remedy.node != before and not remedy.victims:
                # Retry at once: only its own earlier nomination was holding the quota that it needs.
                self._queue.retry(entry)
                return
            if remedy.node:
                victims = [victim.metadata.uid for victim in remedy.victims]
                preemptions.begin(
                    entry, [uid for uid in victims if uid not in self._reservations.waiting], remark
                )
        now, is_stale = self._queue.now, clock != self._clocks() and not victims and entry.spent > 0
        entry.failure = Failure(UNSCHEDULABLE, f"{no_fit.message} {remark}" if remark else no_fit.message)
        events = unschedulable.events_for(entry, framework, no_fit)
        needs = unschedulable.needs_of(entry, framework, gang)
        if extenders.rejected_any(framework, entry.info, external):
            # No event tells when an extender changes its mind.
            self._queue.back_off(entry, now)
            needs = Needs()
        self._wait(entry, events, needs, is_restricted)
        if (seconds := entry.spent + self._cache.nodes.timer.elapsed()) > LONGEST_STEP or is_stale:
            self._queue.set_aside(entry, 0 if entry.nomination else seconds, is_stale)
        elif victims:
            # Pause it, or other pods' victims would wake it many times. The pause ends when its own victims
            # go.
            self._queue.pause(entry, min(seconds * _PAUSE_FOR_VICTIMS, LONGEST_STEP))
        if needs.key is not None and self._failed_at != self._state():
            self._failed_at, self._failures = self._state(), {}
        # A filter that reads the whole cluster may also read what a monitor has found, which moves no clock.
        filters = framework.plan(entry.info.shape).filters
        if (
            needs.key is not None
            and not is_stale
            and all(plugin.reads is not Reads.CLUSTER or plugin is queues.QUOTA for plugin, _ in filters)
        ):
            self._failures[needs.key, self._sharing.limit(entry.info.shape) if is_restricted else None] = (
                entry.failure,
                events,
            )
        # A pod that still waits for a permit need not be deleted to give up its room.
        for uid in victims:
            if uid in self._reservations.waiting:
                failure = Failure(UNSCHEDULABLE, f"preempted by pod {entry.name} while waiting for a permit")
                self._reject(self._queue.entries[uid], failure, now)

    def _wait(self, entry: QueuedPod, events: ClusterEvent, needs: Needs, is_restricted: bool) -> None:
        if needs.key is not None:
            # Keep pods that the reservation blocks in a class apart from the reserved job, so that their
            # failures don't put that job to sleep too.
            needs = needs._replace(key=(needs.key, is_restricted, self._sharing.likeness(entry.info.shape)))
        self._pending.wait(entry, events, needs, self._queue.now)
        self._observer.failed(entry, UNSCHEDULABLE)
        if ClusterEvent.POD_LEFT in events:
            self._sharing.consider(Job([entry]))

    def _state(self) -> Hashable:
        return self._cache.nodes.clock, self._sharing.reservation, *self._sharing.recalls.by_cohort.values()

    def _clocks(self) -> tuple[int, int]:
        return self._cache.changes.clock, self._cache.nodes.lasting_changes.clock
