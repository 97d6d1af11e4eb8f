"""Measures a real node's pods, evicts those that `eviction` picks, and frees their disk space."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Collection, Mapping
from pathlib import Path

from berth_agent.host import disk_usage
from berth_agent.host.disk_usage import DiskUsage
from berth_agent.node import eviction, usage
from berth_agent.node.eviction import Candidate, Shortage
from berth_agent.pod.admit import is_critical
from berth_agent.pod.worker import Worker
from berth_agent.runtime import Runtime
from berth_agent.runtimes.cri.image_gc import ImageCollector
from berth_agent.volumes.manager import VolumeManager

# How long an evicted pod may take to end before the next one goes, and how often to look.
_EVICTION_SECONDS, _EVICTION_PAUSE = 30, 1
# Between two measurements of a pod's files: ten times as long as the last one took, within these bounds.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 2, 60


class EvictionManager:
    def __init__(
        self,
        workers: Mapping[str, Worker],
        runtimes: Collection[Runtime],
        volumes: VolumeManager,
        images: ImageCollector | None,
    ) -> None:
        """`workers` are by pod UID."""
        self._workers, self._runtimes, self._volumes = workers, runtimes, volumes
        self._images = images
        # Pods that have ended, and whose files are deleted or being deleted.
        self._freed: set[str] = set()
        # By disk and resource: when to measure again, after a pass that found nothing to free.
        self._rest_until: dict[tuple[Path, str], float] = {}

    async def run(self) -> None:
        """Hold pods to their own limits, until cancelled."""
        seen: set[str] = set()
        async with asyncio.TaskGroup() as tasks:
            while True:
                for uid, worker in self._workers.items():
                    if (
                        uid not in seen
                        and _may_evict(worker)
                        and eviction.has_storage_limits(worker.pod.spec)
                    ):
                        tasks.create_task(self._enforce_limits(worker))
                    if worker.ended and uid not in self._freed and eviction.is_for_disk(worker.eviction):
                        self._freed.add(uid)
                        tasks.create_task(self._free(worker))
                seen = {*self._workers}
                self._freed &= seen
                await asyncio.sleep(_EVICTION_PAUSE)

    async def reclaim_memory(self, shortage: Shortage) -> bool:
        """Evict one pod, and wait for its memory to come back. Returns False if there is none to evict."""
        used = await usage.read(self._runtimes)
        candidates = [
            Candidate(worker.pod, sum(each.memory_bytes for each in used[uid].values()))
            for uid, worker in self._workers.items()
            if used.get(uid) and _may_evict(worker)
        ]
        return await self._evict_one(candidates, shortage)

    async def reclaim_disk(self, folder: Path, resource: str) -> None:
        """Remove images, then the files of finished pods, and if that is not enough evict one pod."""
        device = disk_usage.disk(folder).device

        def shortage(coming: int = 0) -> Shortage | None:
            return eviction.disk_shortage(disk_usage.disk(folder), resource, coming)

        if self._images:
            await self._images.reclaim(device, lambda: bool(shortage()))
        if not shortage() or (began := time.monotonic()) < self._rest_until.get((folder, resource), 0):
            return
        workers = dict(self._workers)
        measured = await asyncio.gather(*map(self._measure, workers.values()))
        coming, candidates = 0, []
        for (uid, worker), parts in zip(workers.items(), measured, strict=True):
            used = sum(each.of(resource) for each in parts if each.device == device)
            if worker.gone or uid in self._freed or eviction.is_for_disk(worker.eviction):
                # No pod is evicted for space that is about to come back.
                coming += used
            elif worker.ended or _may_evict(worker):
                candidates.append(Candidate(worker.pod, used))
        if not (short := shortage(coming)) or not (candidates := eviction.worth_evicting(candidates, short)):
            self._rest_until[folder, resource] = time.monotonic() + _pause_after(began)
        elif finished := [each for each in candidates if workers[each.pod.metadata.uid].ended]:
            for pod, _ in sorted(finished, key=lambda each: -each.used):
                if shortage(coming):
                    self._freed.add(pod.metadata.uid)
                    await self._free(workers[pod.metadata.uid])
        else:
            await self._evict_one(candidates, short._replace(available=short.available - coming))

    async def _evict_one(self, candidates: list[Candidate], shortage: Shortage) -> bool:
        if not (victim := eviction.victim(candidates, shortage.resource)):
            return False
        worker = self._workers[victim.pod.metadata.uid]
        worker.evict(eviction.explain(victim, shortage))
        give_up = time.monotonic() + _EVICTION_SECONDS
        while not worker.ended and time.monotonic() < give_up:
            await asyncio.sleep(_EVICTION_PAUSE)
        return True

    async def _enforce_limits(self, worker: Worker) -> None:
        while worker.evictable:
            began = time.monotonic()
            message = eviction.exceeded_limit(worker.pod.spec, await self._measure(worker))
            if message and worker.evictable:
                worker.evict(message)
            await asyncio.sleep(_pause_after(began))

    async def _measure(self, worker: Worker) -> list[DiskUsage]:
        pod, runtime = worker.pod, worker.runtime
        if not runtime or runtime.simulated:
            return []
        empty_dirs = self._volumes.empty_dirs(pod)
        parts = [await disk_usage.measure(folder, volume=name) for name, folder in empty_dirs]
        return [*parts, *await runtime.disk_usage(pod)]

    async def _free(self, worker: Worker) -> None:
        """Delete an ended pod's logs and other files. Its emptyDirs were deleted when it ended."""
        if worker.runtime:
            await worker.runtime.free_disk(worker.pod)


def _may_evict(worker: Worker) -> bool:
    return worker.evictable and not is_critical(worker.pod.spec)


def _pause_after(began: float) -> float:
    return min(max(10 * (time.monotonic() - began), _SHORTEST_PAUSE), _LONGEST_PAUSE)
