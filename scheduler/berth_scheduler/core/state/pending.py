"""Keeps the queue, the nominations and what is to be reported in step for the pods that have no node."""

import contextlib
import logging
from collections import OrderedDict
from collections.abc import Mapping

from berth.machinery import objects
from berth_scheduler.core.queue.entries import ERROR, GATED, UNSCHEDULABLE, Failure, QueuedPod
from berth_scheduler.core.queue.scheduling_queue import Queue
from berth_scheduler.core.queue.unschedulable import Needs
from berth_scheduler.core.state.cache import Cache
from berth_scheduler.core.state.preemptions import Preemptions
from berth_scheduler.framework import ClusterEvent, calls
from berth_scheduler.framework.plugin import PluginError
from berth_scheduler.framework.profile import Profile

log = logging.getLogger(__name__)


class Pending:
    """The pods that have no node yet. `Reservations` has those that are assumed on one."""

    def __init__(self, queue: Queue, cache: Cache, profiles: Mapping[str, Profile]) -> None:
        self.preemptions = Preemptions(cache)
        # The pods whose stored status may be out of date, most urgent first.
        self.unreported: OrderedDict[str, QueuedPod] = OrderedDict()
        # The pods that are stored as Unschedulable, but perhaps with an older message. These can wait.
        self.reworded: OrderedDict[str, QueuedPod] = OrderedDict()
        self._queue = queue
        self._cache = cache
        self._profiles = profiles

    def update(self, entry: QueuedPod, changed: bool) -> None:
        """Take in a pod's latest state. If it has `changed` in a way that matters, it is tried again."""
        was_held, was_admitted = entry.held, entry.admitted
        # A fault is met again when the pod's turn comes, and is reported then.
        with contextlib.suppress(PluginError):
            self._admit(entry)
        if not entry.held and (changed or was_held or (was_admitted and not entry.admitted)):
            self._queue.retry(entry)
        self._publish(entry)

    def readmit(self, entry: QueuedPod) -> None:
        """Put a popped entry that is not admitted in its right place. Raises PluginError."""
        self._admit(entry)
        if not entry.held:
            self._queue.retry(entry)
        self._publish(entry)

    def remove(self, uid: str) -> None:
        if self._queue.remove(uid):
            self.unreported.pop(uid, None)
            self.reworded.pop(uid, None)
            self.vacate(uid)

    def vacate(self, uid: str) -> None:
        """The pod needs no more room held or made for it."""
        # A quick way out: this runs three times for every pod, and mostly nothing is being preempted.
        if self.preemptions.under_way or self._cache.nodes.nominations.by_node:
            self.preemptions.end(uid)
            self._cache.drop_nomination(uid)

    def nominate(self, entry: QueuedPod, node: str) -> None:
        """Nominate the pod to a node, or with "" to none. Pods of lower priority lose their claim to it."""
        entry.nominated = node
        self._publish(entry)
        priority, nominations = entry.info.shape.spec.priority, self._cache.nodes.nominations
        for uid, other in [*nominations.by_node.get(node, {}).items()]:
            if other.shape.spec.priority < priority and not nominations.is_firm(other.shape):
                outranked = self._queue.entries[uid]
                self.nominate(outranked, "")
                self._queue.retry(outranked)

    def wait(self, entry: QueuedPod, wakes_on: ClusterEvent, needs: Needs, now: float) -> None:
        """End an attempt that found no room. It stands for the pod's whole equivalence class."""
        group = self._queue.wait([entry], wakes_on, now, needs, self._cache.nodes.lasting_changes.clock)
        before, group.failure = group.failure, entry.failure
        if before and before != entry.failure:
            others = {entry, *group.outdated()}
            for member in group.members:
                if member not in others:
                    member.failure = entry.failure
                    self.reworded[member.uid] = member
        self.report(entry)

    def fail(self, entry: QueuedPod, failure: Failure, now: float) -> None:
        """End an attempt whose failure no event would fix. The pod is tried again after a pause."""
        entry.failure = failure
        self._queue.back_off(entry, now)
        self._publish(entry)

    def fail_on_error(self, entry: QueuedPod, error: BaseException, now: float) -> None:
        """As in Kubernetes, the pod loses its nomination: one that always fails would hold room for ever."""
        failure = Failure(ERROR, str(error) or type(error).__name__)
        if failure != entry.failure:
            log.error("cannot place pod %s", entry.name, exc_info=error, extra={"pod": entry.info.pod})
        entry.nominated = ""
        self.fail(entry, failure, now)

    def report(self, entry: QueuedPod) -> None:
        """Have the pod's stored status checked. Evictions wait for a nomination, so that goes first."""
        urgent = entry.nomination != entry.info.pod.status.nominated_node_name
        if not urgent and entry.failure and _shows_unschedulable(entry, entry.failure):
            self.reworded[entry.uid] = entry
        elif urgent or entry.failure:
            self.unreported[entry.uid] = entry
            if urgent:
                self.unreported.move_to_end(entry.uid, last=False)

    def _admit(self, entry: QueuedPod) -> None:
        """Run the pre-enqueue plugins and, if they pass, the queue sort. Raises PluginError."""
        pod, profile = entry.info.pod, self._profiles[entry.info.shape.spec.scheduler_name]
        entry.admitted = False
        if entry.held:
            entry.failure = None
        for plugin in profile.pre_enqueue:
            if reason := calls.hold(plugin, pod):
                entry.failure = Failure(GATED, f"held by plugin {plugin.name}: {reason}")
                self._queue.take_out(entry)
                return
        if profile.queue_sort:
            self._queue.rerank(entry, calls.rank(profile.queue_sort, pod))
        entry.admitted = True

    def _publish(self, entry: QueuedPod) -> None:
        """Copy the entry's nomination to the cache, and queue an update of the pod's status."""
        if node := entry.nomination:
            self._cache.nominate(entry.uid, entry.info, node)
        else:
            self.vacate(entry.uid)
        self.report(entry)


def _shows_unschedulable(entry: QueuedPod, failure: Failure) -> bool:
    shown = objects.condition(entry.info.pod, "PodScheduled")
    return shown is not None and shown.reason == failure.reason == UNSCHEDULABLE
