"""The pods that are assumed to be on a node, from the choice until the cluster shows how it ended."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass

from berth_scheduler.core.queue.entries import QueuedPod
from berth_scheduler.core.state.cache import Cache
from berth_scheduler.framework import ClusterEvent, Permit, Wait, calls
from berth_scheduler.framework.plugin import PluginError
from berth_scheduler.framework.pods import Shapes
from berth_scheduler.framework.profile import Profile

log = logging.getLogger(__name__)

# As in Kubernetes.
LONGEST_WAIT = 900.0
# Every placement changes the table. While pods are due, those that wait are asked again only this often.
_ROUND_PAUSE = 0.05
_NOTHING: Mapping[str, str] = {}


class Rejected(Exception):
    """A reserve or permit plugin won't have the pod bound. Its text is the reason."""


@dataclass(slots=True)
class Reservation:
    entry: QueuedPod
    profile: Profile
    node: str
    # What its bind is to add to the pod.
    annotations: Mapping[str, str]


class Reservations:
    """Runs reserve, permit and unreserve. After Rejected or PluginError, the caller must `cancel`."""

    def __init__(self, cache: Cache, shapes: Shapes) -> None:
        self.by_uid: dict[str, Reservation] = {}
        # For each pod that waits, the plugins that it waits for, with their deadlines.
        self.waiting: dict[str, list[tuple[Permit, float]]] = {}
        self._cache = cache
        self._shapes = shapes
        # The pods still to be asked about in this round, last first; and what the next round waits for.
        self._round: list[str] = []
        self._seen = cache.changes.clock
        self._asked_at = -math.inf
        self._deadline = math.inf

    def make(self, entry: QueuedPod, profile: Profile, node: str, now: float) -> bool:
        """Have the pod hold its room. Returns whether it may be bound now."""
        held = self.by_uid[entry.uid] = Reservation(entry, profile, node, _NOTHING)
        if profile.annotate:
            held.annotations = calls.annotate(profile.annotate, entry.info.shape, node, self._cache.nodes)
        self.place(held)
        for plugin in profile.reserve:
            if reason := calls.reserve(plugin, entry.info, node, self._cache.nodes):
                raise Rejected(f"rejected by plugin {plugin.name}: {reason}")
        if not profile.permit:
            return True
        self.waiting[entry.uid] = [(plugin, math.inf) for plugin in profile.permit]
        return self.is_permitted(entry.uid, now)

    def place(self, held: Reservation) -> None:
        """Have the pod hold its room as it is now."""
        self._cache.place(
            held.entry.uid, self._shapes.annotated(held.entry.info, held.annotations), held.node
        )

    def is_permitted(self, uid: str, now: float) -> bool:
        """Ask the plugins that a pod waits for. One that has let it pass is not asked again."""
        held, waits = self.by_uid[uid], []
        if self._cache.nodes.row_of(held.node) is None:
            raise Rejected(f"node {held.node} was deleted while the pod waited for a permit")
        for plugin, deadline in self.waiting[uid]:
            verdict = calls.permit(plugin, held.entry.info.pod, held.node, self._cache.nodes)
            if isinstance(verdict, str):
                raise Rejected(f"rejected by plugin {plugin.name}: {verdict}")
            if isinstance(verdict, Wait):
                if deadline == math.inf:
                    deadline = now + min(max(verdict.seconds, 0), LONGEST_WAIT)
                if deadline <= now:
                    raise Rejected(f"rejected due to timeout while waiting on plugin {plugin.name}")
                waits.append((plugin, deadline))
                self._deadline = min(self._deadline, deadline)
        if waits:
            self.waiting[uid] = waits
        else:
            del self.waiting[uid]
        return not waits

    def next_due(self) -> float:
        """When an idle caller next gets a pod from `next_to_ask`, if nothing else happens."""
        if not self.waiting:
            return math.inf
        return -math.inf if self._round or self._seen != self._cache.changes.clock else self._deadline

    def next_to_ask(self, now: float, idle: bool) -> Reservation | None:
        """The next pod whose permit plugins should be asked again, after a change or a timeout."""
        if not self._round and self.next_due() <= now and (idle or self._asked_at + _ROUND_PAUSE <= now):
            self._round = [*reversed(self.waiting)]
            self._seen, self._deadline = self._cache.changes.clock, math.inf
        while self._round:
            if (uid := self._round.pop()) in self.waiting:
                self._asked_at = now
                return self.by_uid[uid]
        return None

    def confirm(self, uid: str) -> None:
        """The pod is bound where it was assumed, and keeps its room."""
        del self.by_uid[uid]
        self.waiting.pop(uid, None)

    def cancel(self, uid: str) -> list[str]:
        """Undo every plugin's reservation, last first, and free the room. Returns what went wrong."""
        held, faults = self.by_uid.pop(uid), []
        self.waiting.pop(uid, None)
        volumes_clock = self._cache.nodes.objects.changes.clock
        for plugin in reversed(held.profile.reserve):
            try:
                calls.unreserve(plugin, held.entry.info.pod, held.node, self._cache.nodes)
            except PluginError as error:
                about = {"pod": held.entry.info.pod}
                log.error("cannot unreserve pod %s", held.entry.name, exc_info=error, extra=about)
                faults.append(str(error))
        self._cache.release(uid)
        if volumes_clock != self._cache.nodes.objects.changes.clock:
            # A volume that was picked for it is free again.
            self._cache.notify(ClusterEvent.STORAGE)
        return faults
