"""The scheduler's core, on a `Store`."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Sequence

from berth import api
from berth.client.watching import Change
from berth.errors import BerthError
from berth.machinery import objects
from berth_scheduler.core.profile import Profile
from berth_scheduler.core.scheduler import Scheduler
from berth_scheduler.plugins.volumes import VolumeReserve
from berth_sim.store import Store, Watch

# Longer than any pause of the scheduler's queue.
_LONGEST_PAUSE = 100


def without_side_effects(profiles: Sequence[Profile], seed: int | None = None) -> list[Profile]:
    """Less all that acts on the world. Ties are drawn by a seed, so one question gets one answer."""
    return [
        dataclasses.replace(
            each,
            extenders=(),
            permit=(),
            reserve=[plugin for plugin in each.reserve if isinstance(plugin, VolumeReserve)],
            seed=(each.seed or 0) if seed is None else seed,
        )
        for each in profiles
    ]


def core_of(store: Store, profiles: Sequence[Profile]) -> Scheduler:
    """A scheduler that knows what the store has now."""
    core = Scheduler(profiles)
    for kind in Scheduler.KINDS:
        # In order of name, so that the order within a dump can't change an answer.
        for obj in sorted(
            store.everywhere(kind), key=lambda obj: (obj.metadata.namespace, obj.metadata.name)
        ):
            core.observe(Change("ADDED", obj))
    return core


class SchedulerHost:
    """Carries out the core's actions at once."""

    def __init__(self, store: Store, profiles: Sequence[Profile]) -> None:
        self.core = core_of(store, profiles)
        self.preempted: list[api.Pod] = []
        self._store = store
        self._watch = Watch(store, Scheduler.KINDS)
        # The core's clock runs ahead of the store's, so that its pauses cost the workloads no time.
        self._ahead = 0

    def run(self) -> bool:
        """Try every pod that has cause to be tried. Returns whether any was bound or preempted."""
        self._ahead += _LONGEST_PAUSE
        core, now, progress = self.core, self._store.now + self._ahead, False
        self._observe()
        while decision := core.decide(now):
            for pod, node, _ in itertools.chain([decision], *decision.gang):
                progress |= bool(node) and self._bind(pod, node or "", now)
            while core.pending.unreported:
                _, entry = core.pending.unreported.popitem(last=False)
                if entry.nomination != entry.info.pod.status.nominated_node_name:
                    nominated = objects.copy(entry.info.pod)
                    nominated.status.nominated_node_name = entry.nomination
                    self._store.update_status(nominated)
            if not decision.node:
                self._observe()
                for eviction in core.evictions():
                    progress = True
                    self._preempt(eviction.victim)
                self._observe()
        return progress

    def _observe(self) -> None:
        for change in self._watch.take():
            self.core.observe(change)

    def _bind(self, pod: api.Pod, node: str, now: float) -> bool:
        meta, added = pod.metadata, self.core.annotations(pod.metadata.uid)
        try:
            self._store.bind(
                api.PodBinding(namespace=meta.namespace, name=meta.name, node=node, annotations=added)
            )
        except BerthError as error:
            self.core.refused(meta.uid, str(error), now)
            return False
        return True

    def _preempt(self, victim: api.Pod) -> None:
        self.preempted.append(victim)
        meta, marked = victim.metadata, objects.copy(victim)
        marked.metadata.resource_version = ""
        objects.set_condition(marked, "DisruptionTarget", "True", self._store.now, "PreemptionByScheduler")
        self._store.update_status(marked)
        self._store.delete(api.Deletion(kind="Pod", namespace=meta.namespace, name=meta.name))
