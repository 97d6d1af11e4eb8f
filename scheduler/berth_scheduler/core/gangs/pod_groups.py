"""Which pods belong to which gang, and how many more of them need a node."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from berth import api
from berth.conventions import gangs
from berth.machinery import objects
from berth_scheduler.core.queue.entries import QueuedPod
from berth_scheduler.core.queue.scheduling_queue import Queue
from berth_scheduler.core.state.cache import Cache
from berth_scheduler.framework import Grouping, Shape, calls
from berth_scheduler.framework.profile import Profile

_NO_GROUP = api.PodGroup()


class Gang(NamedTuple):
    label: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class PodGroupState(NamedTuple):
    """A gang that is short of its minimum."""

    gang: Gang
    minimum: int
    # How many more need a node.
    lacking: int
    # The UIDs of those that are bound, and count.
    bound: list[str]
    # Those that can be tried: by rank, and then the largest first, which are the hardest to fit.
    waiting: list[QueuedPod]
    # Whether the binds of some are unsettled.
    is_binding: bool


class PodGroups:
    def __init__(self, profiles: Mapping[str, Profile], cache: Cache, queue: Queue) -> None:
        self._profiles = profiles
        self._cache = cache
        self._queue = queue
        self._members: dict[Gang, dict[str, api.Pod]] = {}
        self._gangs: dict[str, Gang] = {}
        self.gang_of = lru_cache(1024)(self._gang_of)

    def observe(self, pod: api.Pod, shape: Shape | None) -> tuple[Gang | None, Gang | None]:
        """Returns the pod's gang before and after. A deleted pod has no shape."""
        uid, after = pod.metadata.uid, None
        if before := self._gangs.pop(uid, None):
            del self._members[before][uid]
            if not self._members[before]:
                del self._members[before]
        if found := shape and self.gang_of(shape):
            after = self._gangs[uid] = found[0]
            self._members.setdefault(after, {})[uid] = pod
        return before, after

    def gang_with(self, uid: str) -> Gang | None:
        return self._gangs.get(uid)

    def minimum_of(self, pod: Shape) -> int:
        """Of a pod that is in a gang. Raises Unplaceable or PluginError."""
        found = self.gang_of(pod)
        assert found
        return calls.minimum(found[1], found[0].name, found[0].namespace, self._cache.nodes)

    def object_of(self, gang: Gang) -> api.PodGroup:
        """Empty for a gang that a plugin makes without a PodGroup."""
        name = gangs.pod_group_name(gang.name) if gang.label == gangs.LABEL else ""
        return self._cache.nodes.objects.get(api.PodGroup, name, gang.namespace) or _NO_GROUP

    def members(self, gang: Gang) -> dict[str, api.Pod]:
        return self._members.get(gang, {})

    def _gang_of(self, pod: Shape) -> tuple[Gang, Grouping] | None:
        profile = self._profiles.get(pod.spec.scheduler_name)
        for plugin in profile.groupings if profile else ():
            if name := plugin.gang_name(pod.labels, pod.annotations, pod.spec):
                return Gang(plugin.label, pod.namespace, name), plugin
        return None

    def state_of(self, pod: Shape, counting: bool = False) -> PodGroupState | None:
        """None if the pod is placed like any other. Raises Unplaceable or PluginError.

        If the gang has fewer pods than its minimum, they are listed only with `counting`.
        """
        if not (found := self.gang_of(pod)):
            return None
        gang = found[0]
        minimum, members = self.minimum_of(pod), self.members(gang)
        if minimum <= 1:
            return None
        if len(members) < minimum and not counting:
            return PodGroupState(gang, minimum, minimum, [], [], False)
        bound, waiting, lacking, is_binding = [], [], minimum, False
        # Most recently changed first: in a gang far above its minimum, this reaches the bound pods soonest.
        for uid, member in reversed(members.items()):
            if objects.is_finished(member):
                # A Job that replaces a failed pod doesn't run the ones that are done again.
                owner = objects.controller_of(member)
                same_owner = bool(owner and pod.controller and owner.uid == pod.controller.uid)
                lacking -= same_owner and member.status.phase == "Succeeded"
            elif member.spec.node_name and not objects.is_deleting(member):
                bound.append(uid)
                lacking -= 1
            elif self._cache.placed(uid):
                is_binding |= not member.spec.node_name
            elif (entry := self._queue.entries.get(uid)) and entry.admitted:
                waiting.append(entry)
            if lacking <= 0:
                return None
        return PodGroupState(gang, minimum, lacking, bound, sorted(waiting, key=_order), is_binding)


def _order(entry: QueuedPod) -> tuple[object, ...]:
    requests = entry.info.shape.requests
    return entry.rank, -requests.get("cpu", 0), -requests.get("memory", 0), entry.age
