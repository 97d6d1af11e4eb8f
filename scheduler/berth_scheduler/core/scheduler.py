"""The scheduler as a state machine: the cluster's changes go in, and decisions come out."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import NamedTuple

from berth import api, objects
from berth.watching import Change
from berth_scheduler.core.cache import Cache
from berth_scheduler.core.objects import KINDS as OTHER_KINDS
from berth_scheduler.core.placer import NoFit, Placer
from berth_scheduler.core.pods import PodInfo, Shapes
from berth_scheduler.core.profile import Profile
from berth_scheduler.core.queue import Entry, Failure, Queue

log = logging.getLogger(__name__)


class Decision(NamedTuple):
    """The end of one attempt. With no node, the pod's queue entry has the failure."""

    pod: api.Pod
    node: str | None


class Scheduler:
    """Places pods one at a time.

    A pod that is given a node is assumed to be there: it holds its room until the cluster shows it bound
    or gone, or the caller says that the bind was refused. No timer ever frees it.
    """

    KINDS = (api.Node, api.Pod, *OTHER_KINDS)

    def __init__(self, profiles: Sequence[Profile], seed: int | None = None) -> None:
        self.queue = Queue()
        self.cache = Cache(self.queue.wake)
        self.placers = {each.scheduler_name: Placer(self.cache.nodes, each, seed) for each in profiles}
        self.shapes = Shapes()
        self._assumed: set[str] = set()

    def observe(self, change: Change) -> None:
        """Take in a change to an object of one of the `KINDS`."""
        obj, deleted = change.object, change.type == "DELETED"
        if isinstance(obj, api.Node):
            (self.cache.remove_node if deleted else self.cache.set_node)(obj)
        elif not isinstance(obj, api.Pod):
            self.cache.set_object(obj, deleted)
        elif deleted or objects.is_finished(obj):
            self._dequeue(obj.metadata.uid)
            self.cache.release(obj.metadata.uid)
        elif node := obj.spec.node_name:
            uid = obj.metadata.uid
            self.cache.place(uid, PodInfo(obj, self.shapes.of(obj)), node)
            self._dequeue(uid)
        else:
            self._observe_unbound(obj)

    def decide(self, now: float) -> Decision | None:
        """Try the next pod that is due, if there is one."""
        entry = self.queue.pop(now)
        if entry is None:
            return None
        try:
            choice = self.placers[entry.info.shape.spec.scheduler_name].choose(entry.info.shape, entry.uid)
        except Exception as error:
            # Besides PluginError: whatever a plugin's malformed answer leads to. Choosing changes nothing.
            self._fail(entry, error, now)
            return Decision(entry.info.pod, None)
        if isinstance(choice, NoFit):
            entry.failure = Failure("Unschedulable", choice.message)
            self.queue.wait(entry, choice.wakes_on, now)
            return Decision(entry.info.pod, None)
        entry.failure = None
        self._assumed.add(entry.uid)
        self.cache.place(entry.uid, entry.info, choice)
        return Decision(entry.info.pod, choice)

    def refused(self, uid: str, why: str, now: float) -> None:
        """Note that a bind has surely failed. The pod is tried again, unless it shows as bound or gone."""
        if uid in self._assumed and (entry := self._forget(uid)):
            entry.failure = Failure("SchedulerError", f"binding rejected: {why}")
            self.queue.back_off(entry, now)

    def stand_down(self) -> None:
        """Drop every decision that the cluster has not confirmed, as if it had just been listed."""
        for uid in [*self._assumed]:
            self._forget(uid)
        for entry in self.queue.entries.values():
            entry.errors, entry.failure = 0, None
            self.queue.retry(entry)

    def _observe_unbound(self, pod: api.Pod) -> None:
        uid = pod.metadata.uid
        if uid in self._assumed:
            # Whatever has changed, the bind may yet commit.
            info = self.queue.entries[uid].info = PodInfo(pod, self.shapes.of(pod))
            self.cache.place(uid, info, self.cache.node_of(uid))
            return
        # A restored cluster can show a pod as unbound that we have seen bound.
        self.cache.release(uid)
        if not self._is_ours(pod):
            self.queue.remove(uid)
        elif entry := self.queue.entries.get(uid):
            before, entry.info = entry.info, PodInfo(pod, self.shapes.of(pod))
            if entry.info.shape is not before.shape:
                self.queue.retry(entry)
        else:
            self.queue.add(uid, PodInfo(pod, self.shapes.of(pod)))

    def _is_ours(self, pod: api.Pod) -> bool:
        spec = pod.spec
        return (
            spec.scheduler_name in self.placers and not spec.scheduling_gates and not objects.is_deleting(pod)
        )

    def _dequeue(self, uid: str) -> None:
        self._assumed.discard(uid)
        self.queue.remove(uid)

    def _forget(self, uid: str) -> Entry | None:
        """Free an assumed pod's room. Returns its entry, if it is still to be placed."""
        self._assumed.remove(uid)
        self.cache.release(uid)
        if not self._is_ours(self.queue.entries[uid].info.pod):
            self.queue.remove(uid)
        return self.queue.entries.get(uid)

    def _fail(self, entry: Entry, error: Exception, now: float) -> None:
        failure, meta = Failure("SchedulerError", str(error)), entry.info.pod.metadata
        if failure != entry.failure:
            log.error("cannot place pod %s/%s", meta.namespace, meta.name, exc_info=error)
        entry.failure = failure
        self.queue.back_off(entry, now)
