"""Tries a gang's pods on the cache itself, in such a way that it can all be taken back."""

from collections.abc import Callable, Mapping, Sequence

from berth_scheduler.core.algorithm import post_filter
from berth_scheduler.core.algorithm.runtime import NO_EXTENDERS, ExtenderResult, Framework, NoFit
from berth_scheduler.core.gangs.pod_groups import PodGroupState
from berth_scheduler.core.queue.entries import QueuedPod
from berth_scheduler.core.state.cache import Cache
from berth_scheduler.framework import ClusterEvent, PodInfo, Shape

# A trial blocks the event loop, and each search for victims takes milliseconds.
_MAX_PREEMPTORS = 500


class GangTrial:
    """Use it while the cache is quiet. `hold` books a pod's room, and `release` undoes that."""

    def __init__(
        self,
        group: PodGroupState,
        cache: Cache,
        frameworks: Mapping[str, Framework],
        hold: Callable[[QueuedPod, str, ExtenderResult], None],
        release: Callable[[QueuedPod], object],
        external: Mapping[str, ExtenderResult] = {},
    ) -> None:
        self.nodes: dict[QueuedPod, str] = {}
        # The pods that would have to go, by the pod that they make room for.
        self.victims: dict[QueuedPod, dict[str, tuple[str, PodInfo]]] = {}
        # Why the first pod that was left over fitted nowhere, and what might help any of them.
        self.obstacle = ""
        self.wakes_on = ClusterEvent.NONE
        # Whether room is already being made for a pod that was left over.
        self.awaits_victims = False
        self._group, self._cache, self._frameworks = group, cache, frameworks
        self._hold, self._release, self._external = hold, release, external

    @property
    def has_minimum(self) -> bool:
        return len(self.nodes) >= self._group.lacking

    def run(self) -> None:
        """Whatever it raises, `undo` takes back what it has done."""
        # Those with a node held go first and straight there. To count each one's room against all the others
        # would take quadratic time.
        left = sorted(self._group.waiting, key=lambda entry: not entry.nomination)
        for entry in left:
            self._cache.drop_nomination(entry.uid)
        # Again after any progress, since a pod may need another of the gang beside it.
        while len(rest := self._round(left, preempting=False)) < len(left):
            left = rest
        self._round(left, preempting=True)

    def undo(self) -> None:
        for entry in reversed(self.nodes):
            self._release(entry)
        for entry in self._group.waiting:
            if entry.nomination:
                self._cache.nominate(entry.uid, entry.info, entry.nomination)
        for victims in self.victims.values():
            for uid, (node, info) in victims.items():
                self._cache.place(uid, info, node)

    def _round(self, entries: Sequence[QueuedPod], preempting: bool) -> list[QueuedPod]:
        """Returns those that got no node."""
        left, hopeless = [], set[Shape]()
        if not preempting:
            self.obstacle = ""
        for entry in entries:
            is_due = not self.has_minimum and (entry.nomination or entry.info.shape not in hopeless)
            if not (is_due and self._place(entry, preempting)):
                left.append(entry)
                hopeless.add(entry.info.shape)
        return left

    def _place(self, entry: QueuedPod, preempting: bool) -> bool:
        framework = self._frameworks[entry.info.shape.spec.scheduler_name]
        external = self._external.get(entry.uid, NO_EXTENDERS)
        shape, row = entry.info.shape, framework.nodes.row_of(entry.nomination)
        is_held = row is not None and framework.fits(shape, entry.uid, row, external)
        choice = entry.nomination if is_held else framework.choose(shape, entry.uid, external)
        if isinstance(choice, NoFit):
            self.obstacle = self.obstacle or choice.message
            self.wakes_on |= choice.wakes_on
            if not preempting or not (choice := self._preempt(entry, framework, external)):
                return False
        self.nodes[entry] = choice
        self._hold(entry, choice, external)
        return True

    def _preempt(self, entry: QueuedPod, framework: Framework, external: ExtenderResult) -> str:
        row = framework.nodes.row_of(entry.nomination)
        if row is not None and any(pod.shape.terminating for pod in framework.nodes.infos[row].pods.values()):
            self.awaits_victims = True
        if self.awaits_victims or len(self.victims) == _MAX_PREEMPTORS:
            return ""
        remedy = post_filter.find(framework, entry.info, external)
        uids = [victim.metadata.uid for victim in remedy.victims]
        if not remedy.node or {*uids} & {*self._group.bound, *(each.uid for each in self.nodes)}:
            return ""
        self.victims[entry] = {uid: placed for uid in uids if (placed := self._cache.placed(uid))}
        for uid in uids:
            self._cache.release(uid)
        return remedy.node
