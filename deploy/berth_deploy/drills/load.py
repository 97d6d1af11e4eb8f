"""The steady load on a drill's cluster, and the result of each of its writes."""

from __future__ import annotations

import asyncio
import contextlib
import random
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

from berth import AsyncClient, Conflict, NotFound, Result, api
from berth.conventions import gangs
from berth.machinery import codec, objects
from berth.machinery.kinds import Object
from berth_apiserver.store.layout import revision_of
from berth_deploy.drills import checker, manifests
from berth_deploy.drills.checker import SERIAL
from berth_deploy.drills.client_checks import WriteResult
from berth_deploy.drills.manifests import POOL, POOL_NODES
from berth_deploy.drills.watcher import revision

# A probe pod is created this often, which limits the error of a measured scheduling pause.
_PROBE_SECONDS = 0.02
_PROBES_KEPT = 50
# The load waits when it is this many revisions ahead, or on a busy machine the checker would never catch up.
_MAX_LEAD = 20
BURST_PODS = 500
# Several of the controller's batches.
SURGE_PODS = 1500


class Load:
    def __init__(
        self, client: AsyncClient, rng: random.Random, wait_for_revision: Callable[[int], Awaitable[None]]
    ) -> None:
        """`wait_for_revision` waits until the checker has seen a revision."""
        self.results: list[WriteResult] = []
        # The serial number of the latest write that was sent.
        self.serial = 0
        self._client, self._rng, self._wait_for_revision = client, rng, wait_for_revision
        self._probes: deque[api.Pod] = deque()
        self._large: list[api.Pod] = []
        self._apart: list[api.Pod] = []
        self._has_surged = False
        # The `app` of each burst and gang.
        self._batches: set[str] = set()
        # Each activity, and its pause between steps. There are more large and anti-affine pods than fit.
        self._activities: dict[Callable[[], Awaitable[None]], float] = {
            self._add_probe: _PROBE_SECONDS,
            self._expire_probes: 0.2,
            partial(self._churn, self._large, manifests.LARGE, 4 * POOL_NODES + 3): 0.1,
            partial(self._churn, self._apart, manifests.APART, POOL_NODES + 2): 0.1,
            self._scale: 0.4,
            self._count: 0.1,
        }
        self._locks = {activity: asyncio.Lock() for activity in self._activities}

    async def prepare(self, nodes: list[str], pid_file: Path) -> None:
        """Needs these simulated nodes to be registered."""
        for name in nodes[:POOL_NODES]:
            await self._client.apply(
                [{"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": POOL}}]
            )
        await self._create(manifests.COUNTER)
        await self._create(manifests.real_pod(pid_file))

    async def run(self) -> None:
        async def repeat(activity: Callable[[], Awaitable[None]], pause: float) -> None:
            while True:
                async with self._locks[activity]:
                    await activity()
                await asyncio.sleep(pause)
                await self._wait_for_revision((self.results[-1].revision or 0) - _MAX_LEAD)

        async with asyncio.TaskGroup() as tasks:
            for each in self._activities.items():
                tasks.create_task(repeat(*each))

    @contextlib.asynccontextmanager
    async def paused(self) -> AsyncIterator[None]:
        """Pause the load. The block starts once no write is in flight."""
        async with contextlib.AsyncExitStack() as held:
            for lock in self._locks.values():
                await held.enter_async_context(lock)
            yield

    async def burst(self) -> None:
        """Give the scheduler several batches of work."""
        await self._create_many(BURST_PODS, {"app": "burst"})

    async def gang(self, name: str, size: int) -> None:
        """A gang whose pods have its name as their `app`."""
        await self._create(api.PodGroup(metadata={"name": name}, spec={"min_member": size}))
        await self._create_many(size, {"app": name, gangs.LABEL: name})

    async def surge(self) -> None:
        """Give the controller several batches of work."""
        self._has_surged = True
        await self.apply("ReplicaSet", "surge", SURGE_PODS)

    async def apply(self, kind: str, name: str, replicas: int, **pod_spec: Any) -> None:
        await self.apply_manifest(manifests.workload(kind, name, replicas, **pod_spec))

    async def apply_manifest(self, manifest: dict[str, Any]) -> None:
        obj = self._numbered(codec.from_manifest(manifest))
        (result,) = await self._client.apply([codec.to_manifest(obj)])
        self._note(checker.saved(obj), result)

    async def clear(self) -> None:
        """Delete any burst, gang or surge."""
        if self._has_surged:
            await self.apply("ReplicaSet", "surge", 0)
        self._has_surged = False
        while self._batches:
            await self._delete(await self._client.list("pods", label_selector=f"app={self._batches.pop()}"))

    async def _add_probe(self) -> None:
        self._probes.append(await self._create(manifests.SMALL))

    async def _expire_probes(self) -> None:
        await self._delete([self._probes.popleft() for _ in range(len(self._probes) - _PROBES_KEPT)])

    async def _churn(self, pods: list[api.Pod], template: api.Pod, count: int) -> None:
        while len(pods) < count:
            pods.append(await self._create(template))
        await self._delete([pods.pop(self._rng.randrange(count))])

    async def _scale(self) -> None:
        await self.apply("Deployment", "web", self._rng.randint(5, 30))

    async def _count(self) -> None:
        """Update the counter. Nobody else writes it, so a Conflict must mean that our write was not made."""
        counter = self._numbered(await self._client.get("configmap", manifests.COUNTER.metadata.name))
        try:
            self._note_saved(await self._client.update(counter))
        except Conflict:
            self.results.append(WriteResult(checker.saved(counter), None))

    async def _create(self, template: Object) -> Object:
        return self._note_saved(await self._client.create(self._numbered(template)))

    async def _create_many(self, count: int, labels: dict[str, str]) -> None:
        self._batches.add(labels["app"])
        pods = [self._numbered(manifests.SMALL) for _ in range(count)]
        for pod in pods:
            pod.metadata.labels.update(labels)
        for pod, result in zip(pods, await self._client.create_many(pods), strict=True):
            self._note(checker.saved(pod), result)

    async def _delete(self, pods: list[api.Pod]) -> None:
        deletions = [api.Deletion(kind="Pod", name=pod.metadata.name, uid=pod.metadata.uid) for pod in pods]
        for deletion, result in zip(deletions, await self._client.delete_many(deletions), strict=True):
            # It may have been evicted.
            if not isinstance(result.error, NotFound):
                self._note(checker.deleted(deletion.uid), result)

    def _numbered(self, template: Object) -> Object:
        self.serial += 1
        obj = objects.copy(template)
        obj.metadata.annotations[SERIAL] = str(self.serial)
        return obj

    def _note(self, write: str, result: Result) -> None:
        if result.error:
            raise result.error
        self.results.append(WriteResult(write, revision_of(result.version, epoch=0)))

    def _note_saved(self, obj: Object) -> Object:
        self.results.append(WriteResult(checker.saved(obj), revision(obj)))
        return obj
