"""Tries a gang's pods on a cache, a slice at a time, in such a way that it can all be taken back."""

import heapq
import itertools
from collections.abc import Callable, Iterator, Mapping

from berth_scheduler.core.algorithm import post_filter
from berth_scheduler.core.algorithm.runtime import NO_EXTENDERS, ExtenderResult, Framework, NoFit
from berth_scheduler.core.gangs.pod_groups import PodGroupState
from berth_scheduler.core.queue.entries import QueuedPod
from berth_scheduler.core.state.cache import Cache
from berth_scheduler.framework import ClusterEvent, PodInfo, Shape, calls
from berth_scheduler.framework.pods import Shapes
from berth_scheduler.framework.steps import SLICE_SECONDS, Steps, within
from berth_scheduler.plugins import queues
from berth_scheduler.plugins.label_index import NO_PODS, PodSelector, TagIndex, tags_of
from berth_scheduler.plugins.pod_affinity import Rules
from berth_scheduler.plugins.volumes import VolumeReserve

# A trial that ends within this time needs no copy of the cache.
QUICK_SECONDS = 0.1
_ANY_POD = PodSelector(None)


class GangTrial:
    """One attempt to place a gang. `hold` assumes a pod and `release` undoes that, without events."""

    def __init__(
        self,
        group: PodGroupState,
        cache: Cache,
        frameworks: Mapping[str, Framework],
        hold: Callable[[QueuedPod, str, ExtenderResult], None],
        release: Callable[[QueuedPod], object],
        external: Mapping[str, ExtenderResult] = {},
        preempts: bool = True,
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
        self._hold, self._release, self._external, self._preempts = hold, release, external, preempts
        self._own = {*group.bound}
        self._steps = self._run()

    @property
    def has_minimum(self) -> bool:
        return len(self.nodes) >= self._group.lacking

    def advance(self, seconds: float) -> bool:
        """Go on for about this long. Returns whether it is over. Whatever it raises, `undo` takes it back."""
        cache, nominations = self._cache, self._cache.nodes.nominations
        # To count each one's nomination against all the others would take quadratic time.
        held = {entry: node for entry in self._group.waiting if (node := nominations.node_of(entry.uid))}
        with cache.quiet():
            for entry in held:
                cache.drop_nomination(entry.uid)
            try:
                return within(self._steps, seconds, cache.nodes.timer) is not None
            finally:
                for entry, node in held.items():
                    if entry not in self.nodes:
                        cache.nominate(entry.uid, entry.info, node)

    def in_slices(self) -> Steps[None]:
        while not self.advance(SLICE_SECONDS):
            yield

    def undo(self, is_waiting: Callable[[QueuedPod], bool] = bool) -> Steps[None]:
        """Take back every placement and eviction. Don't pause between the steps if there are victims.

        Only the pods for which `is_waiting` is true get their nominations back.
        """
        for entry in reversed(self.nodes):
            with self._cache.quiet():
                self._release(entry)
                if entry.nomination and is_waiting(entry):
                    self._cache.nominate(entry.uid, entry.info, entry.nomination)
            yield
        with self._cache.quiet():
            for victims in self.victims.values():
                for uid, (node, info) in victims.items():
                    self._cache.place(uid, info, node)

    def _run(self) -> Steps[None]:
        self._keep_to_flavors()
        # Nominated pods go first, straight to their nominated nodes.
        entries = sorted(self._group.waiting, key=lambda entry: not entry.nomination)
        # A pod may have affinity to another pod of the gang, so it is retried once such a pod is placed.
        # `due` is a heap of (round, position in `entries`).
        due, waiters = [(0, place) for place in range(len(entries))], _AffinityWaiters()
        # The failures since the last placement.
        failed: dict[Shape, NoFit] = {}
        while due and not self.has_minimum:
            turn, place = heapq.heappop(due)
            entry = entries[place]
            shape = entry.info.shape
            choice = (not entry.nomination and failed.get(shape)) or self._choose(entry)
            if isinstance(choice, NoFit):
                failed[shape] = choice
                if ClusterEvent.POD_ARRIVED in choice.wakes_on:
                    waiters.add(place, _awaited(self._framework_of(entry), shape))
            else:
                failed.clear()
                self._place(entry, choice)
                for other in waiters.helped_by(shape):
                    heapq.heappush(due, (turn + (other < place), other))
            yield
        yield from self._last_round([entry for entry in entries if entry not in self.nodes])

    def _keep_to_flavors(self) -> None:
        """Add filters that give all identical pods of a queued gang the same flavor, as Kueue does."""
        waiting, external = self._group.waiting, {**self._external}
        shapes = [entry.info.shape for entry in waiting[: self._group.lacking]]
        flavors = queues.for_gang(shapes, self._cache.nodes)
        for entry in waiting if flavors else ():
            result = external.get(entry.uid, NO_EXTENDERS)
            external[entry.uid] = result._replace(
                filters=[*flavors.get(entry.info.shape, ()), *result.filters]
            )
        self._external = external

    def _last_round(self, entries: list[QueuedPod]) -> Steps[None]:
        hopeless = set[Shape]()
        for entry in entries:
            if self.has_minimum or (not entry.nomination and entry.info.shape in hopeless):
                continue
            if isinstance(choice := self._choose(entry), NoFit):
                self.obstacle = self.obstacle or choice.message
                choice = yield from self._preempt(entry)
            if choice:
                self._place(entry, choice)
            else:
                hopeless.add(entry.info.shape)
            yield

    def _framework_of(self, entry: QueuedPod) -> Framework:
        return self._frameworks[entry.info.shape.spec.scheduler_name]

    def _choose(self, entry: QueuedPod) -> str | NoFit:
        framework, external = self._framework_of(entry), self._external.get(entry.uid, NO_EXTENDERS)
        shape, row = entry.info.shape, framework.nodes.row_of(entry.nomination)
        if row is not None and framework.fits(shape, entry.uid, row, external):
            return entry.nomination
        choice = framework.choose(shape, entry.uid, external)
        if isinstance(choice, NoFit):
            self.wakes_on |= choice.wakes_on
        return choice

    def _place(self, entry: QueuedPod, node: str) -> None:
        self.nodes[entry] = node
        self._own.add(entry.uid)
        self._hold(entry, node, self._external.get(entry.uid, NO_EXTENDERS))

    def _preempt(self, entry: QueuedPod) -> Steps[str]:
        framework = self._framework_of(entry)
        row = framework.nodes.row_of(entry.nomination)
        if row is not None and any(pod.shape.terminating for pod in framework.nodes.infos[row].pods.values()):
            self.awaits_victims = True
        if self.awaits_victims or not self._preempts:
            return ""
        others = (
            each.info.shape for each in self._group.waiting if each not in self.nodes and each is not entry
        )
        is_queued = queues.is_governed(entry.info.shape, framework.nodes)
        rest = [*itertools.islice(others, self._group.lacking - len(self.nodes) - 1)] if is_queued else []
        remedy = yield from post_filter.search(
            framework, entry.info, self._external.get(entry.uid, NO_EXTENDERS), rest
        )
        uids = [victim.metadata.uid for victim in remedy.victims]
        if not remedy.node or not self._own.isdisjoint(uids):
            return ""
        self.victims[entry] = {uid: placed for uid in uids if (placed := self._cache.placed(uid))}
        for uid in uids:
            self._cache.release(uid)
        return remedy.node


class _AffinityWaiters:
    """The trial's pods that fitted nowhere, indexed by the pods whose placement might help them."""

    def __init__(self) -> None:
        self._places: dict[PodSelector, list[int]] = {}
        self._by_tag: TagIndex[PodSelector] = TagIndex()

    def add(self, place: int, awaited: PodSelector) -> None:
        if awaited not in self._places:
            self._by_tag.add(awaited, self._by_tag.rarest(awaited))
        self._places.setdefault(awaited, []).append(place)

    def helped_by(self, pod: Shape) -> Iterator[int]:
        """Remove and yield the positions of the pods that placing this one might help."""
        tags = tags_of(pod.namespace, pod.labels) if self._places else ()
        for selector in [each for each in self._by_tag.under(tags) if each.picks(pod)]:
            self._by_tag.remove(selector)
            yield from self._places.pop(selector)


def _awaited(framework: Framework, pod: Shape) -> PodSelector:
    needs = [
        need for plugin, need in framework.plan(pod).filters if ClusterEvent.POD_ARRIVED in plugin.wakes_on
    ]
    match needs:
        case [Rules(required=required)]:
            return required.pods if required else NO_PODS
    return _ANY_POD


def rehearse(
    group: PodGroupState,
    cache: Cache,
    frameworks: Mapping[str, Framework],
    shapes: Shapes,
    external: Mapping[str, ExtenderResult] = {},
) -> Steps[GangTrial]:
    """The whole trial, on a copy of the cache, so that it holds no room. Raises PluginError."""
    copy = yield from cache.copy()
    for entry in group.waiting:
        copy.drop_nomination(entry.uid)
    own = {name: Framework(copy.nodes, each.profile, seed=0) for name, each in frameworks.items()}

    def hold(entry: QueuedPod, node: str, _: ExtenderResult) -> None:
        profile = own[entry.info.shape.spec.scheduler_name].profile
        added = calls.annotate(profile.annotate, entry.info.shape, node, copy.nodes)
        copy.place(entry.uid, shapes.annotated(entry.info, added), node)
        # Run only the volume plugin: users' reserve plugins may have side effects.
        for plugin in profile.reserve:
            if isinstance(plugin, VolumeReserve):
                calls.reserve(plugin, entry.info, node, copy.nodes)

    trial = GangTrial(group, copy, own, hold, lambda _: None, external)
    yield from trial.in_slices()
    return trial
