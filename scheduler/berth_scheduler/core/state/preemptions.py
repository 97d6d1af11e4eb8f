"""The preemptions that are decided, but whose victims the cluster doesn't yet show as going."""

from collections.abc import Iterable
from typing import NamedTuple

from berth import api
from berth.conventions import gangs
from berth.machinery import objects
from berth_scheduler.core.queue.entries import QueuedPod
from berth_scheduler.core.state.cache import Cache
from berth_scheduler.core.state.status import status_of


class Eviction(NamedTuple):
    """A pod to delete, and the pod that it makes room for. Both are as the cache last saw them."""

    victim: api.Pod
    node: str
    preemptor: api.Pod
    # Set if this rolls back a gang instead of preempting, to the reason. Both pods are then in that gang.
    undoes_gang: str = ""

    def mark(self, now: float) -> api.Pod:
        """The status write to make before the deletion. It conflicts if the victim has changed since."""
        update = status_of(self.victim)
        why = self.undoes_gang or "preempting to accommodate a higher priority pod"
        message = f"{self.preemptor.spec.scheduler_name}: {why}"
        objects.set_condition(update, "DisruptionTarget", "True", now, "PreemptionByScheduler", message)
        return update

    def deletion(self) -> api.Deletion:
        meta = self.victim.metadata
        return api.Deletion(kind="Pod", namespace=meta.namespace, name=meta.name, uid=meta.uid)

    def event(self, now: float) -> api.Event:
        # By UID, as in Kubernetes: the preemptor may be in a namespace that the victim's owner can't see.
        preempted = f"Preempted by pod {self.preemptor.metadata.uid} on node {self.node}"
        message = f"Deleted, as {self.undoes_gang}" if self.undoes_gang else preempted
        return objects.event(
            self.victim, self.preemptor.spec.scheduler_name, "Normal", "Preempted", message, now
        )


class _Preemption(NamedTuple):
    entry: QueuedPod
    # Each one's node, by UID.
    victims: dict[str, str]
    remark: str


class Preemptions:
    """Works out from the cache which victims are left, so it is safe for a write to be lost or repeated.

    The cache is never told that a victim will go. Other pods see it where it is, beside the nomination.
    """

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self.under_way: dict[str, _Preemption] = {}
        self._finishing: list[_Preemption] = []

    def begin(self, entry: QueuedPod, victims: Iterable[str], remark: str) -> None:
        nodes = {uid: placed[0] for uid in victims if (placed := self._cache.placed(uid))}
        self.under_way[entry.uid] = _Preemption(entry, nodes, remark)
        self._cache.nodes.victims[entry.uid] = nodes

    def end(self, uid: str) -> None:
        """Stop evicting for this pod, except to finish off a gang that has already lost some pods."""
        if ended := self.under_way.pop(uid, None):
            del self._cache.nodes.victims[uid]
            left = self._evictions(ended)
            if len(left) < len(ended.victims) and any(_is_in_gang(each.victim) for each in left):
                self._finishing.append(ended)

    def forget_unconfirmed(self) -> None:
        for uid in [*self.under_way]:
            self.end(uid)
        self._finishing.clear()

    def remark_of(self, uid: str) -> str | None:
        """The post-filters' text for the pod's message, or None if no preemption is under way."""
        return self.under_way[uid].remark if uid in self.under_way and self._left(uid) else None

    def due(self) -> list[Eviction]:
        """The victims, once each, of the pods whose nominations are seen to be stored."""
        self._finishing = [each for each in self._finishing if self._evictions(each)]
        due = [eviction for each in self._finishing for eviction in self._evictions(each)]
        for uid, (entry, _, _) in [*self.under_way.items()]:
            if entry.info.pod.status.nominated_node_name == entry.nomination:
                due += self._left(uid)
        return [*{eviction.victim.metadata.uid: eviction for eviction in due}.values()]

    def _left(self, uid: str) -> list[Eviction]:
        """Ends a preemption that has nothing left to do."""
        if not (left := self._evictions(self.under_way[uid])):
            self.end(uid)
        return left

    def _evictions(self, preemption: _Preemption) -> list[Eviction]:
        return [
            Eviction(placed[1].pod, node, preemption.entry.info.pod)
            for victim, node in preemption.victims.items()
            if (placed := self._cache.placed(victim))
            and placed[0] == node
            and not placed[1].shape.terminating
        ]


def _is_in_gang(pod: api.Pod) -> bool:
    return bool(gangs.gang_name(pod.metadata.labels, pod.metadata.annotations, pod.spec))
