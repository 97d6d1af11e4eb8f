"""When the bound pods of a gang that is short of its minimum must give up their room."""

from berth import api
from berth.machinery import objects
from berth_scheduler.core.gangs.pod_groups import Gang, PodGroups, PodGroupState
from berth_scheduler.core.queue.entries import BINDING_GANG
from berth_scheduler.core.state.cache import Cache
from berth_scheduler.core.state.preemptions import Eviction
from berth_scheduler.plugins.preemption import was_preempted
from berth_scheduler.plugins.preemption.gangs import Losses, Placed

UNBINDABLE = "the rest of its gang could not be bound"
BROKEN = "its gang has lost a pod that cannot be replaced"
_PREEMPTED = "its gang was being preempted"
# For a PodGroup without `scheduleTimeoutSeconds`.
_TIMEOUT_SECONDS = 10


class Rollback:
    def __init__(self, cache: Cache, pod_groups: PodGroups) -> None:
        self._cache, self._pod_groups = cache, pod_groups
        # The pods that are stored with the reason BindingGang, by UID.
        self.interrupted: dict[str, Gang] = {}
        # For each gang that is being undone: its bound pods, a pending one to name in the eviction, and why.
        self._under_way: dict[Gang, tuple[list[str], api.Pod, str]] = {}
        # The gangs' pods that are marked as victims but not deleted, by UID.
        self._marked: dict[str, Gang] = {}
        # The gangs that have been seen to lose a bound pod.
        self._lost_a_pod: set[Gang] = set()
        # For a running gang: a pod that has found no room, and when it first did.
        self._no_room_since: dict[Gang, tuple[str, float]] = {}

    def observe(self, pod: api.Pod, gang: Gang | None, before: Gang | None) -> None:
        """`gang` is the pod's from now on, and `before` the one that it was in."""
        if gang and pod.spec.node_name and was_preempted(pod) and not objects.is_deleting(pod):
            self._marked[pod.metadata.uid] = gang
        elif self._marked:
            self._marked.pop(pod.metadata.uid, None)
        if self.interrupted:
            self.interrupted.pop(pod.metadata.uid, None)
        if before and not self._pod_groups.members(before):
            self._lost_a_pod.discard(before)
            self._no_room_since.pop(before, None)
        elif before and pod.spec.node_name and (not gang or pod.status.phase == "Failed"):
            self._lost_a_pod.add(before)
        elif gang and not pod.spec.node_name:
            shown = objects.condition(pod, "PodScheduled")
            if shown and shown.reason == BINDING_GANG:
                self.interrupted[pod.metadata.uid] = gang

    def was_interrupted(self, group: PodGroupState) -> bool:
        return any(entry.uid in self.interrupted for entry in group.waiting)

    def grace_left(self, group: PodGroupState, now: float) -> float | None:
        """Seconds until the bound pods of a gang that found no room are evicted. None: no countdown runs."""
        members = self._pod_groups.members(group.gang)
        # Nothing would bring back pods that have no controller, and their gang may never have been whole.
        comes_back = all(objects.controller_of(members[uid]) for uid in group.bound)
        if not (group.bound and group.waiting and (comes_back or group.gang in self._lost_a_pod)):
            return None
        if any(objects.is_deleting(pod) and self._cache.placed(uid) for uid, pod in members.items()):
            # The lost pod still holds the room that its replacement needs.
            return None
        uid, since = self._no_room_since.get(group.gang, ("", now))
        if all(entry.uid != uid for entry in group.waiting):
            uid, since = self._no_room_since[group.gang] = group.waiting[0].uid, now
        spec = self._pod_groups.object_of(group.gang).spec
        has_timeout = spec.HasField("schedule_timeout_seconds")
        return since + (spec.schedule_timeout_seconds if has_timeout else _TIMEOUT_SECONDS) - now

    def begin(self, group: PodGroupState, pending: api.Pod, cause: str) -> None:
        self._under_way[group.gang] = group.bound, pending, cause

    def left(self, gang: Gang) -> list[Eviction]:
        """Those of its pods that are not yet seen to go."""
        if gang not in self._under_way:
            return []
        uids, pending, cause = self._under_way[gang]
        placed = filter(None, map(self._cache.placed, uids))
        left = [
            Eviction(info.pod, node, pending, cause) for node, info in placed if not info.shape.terminating
        ]
        if not left:
            del self._under_way[gang]
        return left

    def _finish_marked(self) -> None:
        """Finish preemptions that were interrupted, as shown by pods that are marked but not deleted.

        All victims get the DisruptionTarget condition before any is deleted.
        """
        nodes, losses = self._cache.nodes, Losses(self._cache.nodes)
        victims: dict[Gang, dict[str, Placed]] = {}
        for uid, gang in self._marked.items():
            placed = None if uid in losses.chosen or gang in self._under_way else self._cache.placed(uid)
            if placed and (row := nodes.row_of(placed[0])) is not None:
                victims.setdefault(gang, {})[uid] = Placed(row, placed[1])
        for gang, marked in victims.items():
            first = next(iter(marked.values()))
            self._under_way[gang] = [*losses.with_gangs(marked)], first.info.pod, _PREEMPTED

    def evictions(self) -> list[Eviction]:
        if self._marked:
            self._finish_marked()
        return [each for gang in [*self._under_way] for each in self.left(gang)]

    def forget_unconfirmed(self) -> None:
        self._under_way.clear()
        self._no_room_since.clear()
