"""The one work loop: it runs reconcilers on the cache, and makes their writes in fenced batches."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Sequence

from berth import api
from berth.client.clients import AsyncClient
from berth.client.operations import Result
from berth.client.watching import Change
from berth.component.informer import Informer
from berth.errors import Fenced
from berth.machinery import kinds, objects
from berth_controller.manager import Manager, Task
from berth_controller.metrics import Metrics
from berth_controller.plan import VERBS, Reconciler
from berth_controller.state import State

log = logging.getLogger(__name__)

# Deciding holds up the event loop, and with it our heartbeats.
_DECIDE_SECONDS = 0.02


class WorkLoop:
    """Keeps the state warm at all times, and reconciles while `lead` runs."""

    def __init__(self, client: AsyncClient, reconcilers: Sequence[Reconciler]) -> None:
        self._client = client
        self._reconcilers = reconcilers
        self._state = State()
        self._manager: Manager | None = None
        self._woken = asyncio.Event()
        names = [each.name for each in reconcilers]
        self._metrics = Metrics(
            names, lambda: self._manager.queue.due() if self._manager else (), self._state
        )
        self.informer = Informer(
            client, [api.Selection(kind=kind.plural) for kind in kinds.KINDS], self._observe
        )

    async def lead(self, fence: api.Fence) -> None:
        await self.informer.wait_for_version(fence.term)
        manager = self._manager = Manager(self._reconcilers, self._state)
        try:
            for count, obj in enumerate(list(self._state.by_uid.values()), 1):
                _enqueue(manager, Change("ADDED", obj))
                if count % 1000 == 0:
                    await asyncio.sleep(0)
            written = fence.term
            while True:
                # Counting from a cache that lacks our own last writes would make them again.
                await self.informer.wait_for_version(written)
                if tasks := self._decide(manager):
                    written = max(written, await self._write(tasks, fence))
                    await self._conclude(manager, tasks, fence)
                    await asyncio.sleep(0)
                else:
                    await self._idle(manager.queue.next_timer())
        finally:
            self._manager = None

    def _observe(self, changes: list[Change]) -> None:
        for change in changes:
            self._state.apply(change)
            if self._manager:
                _enqueue(self._manager, change)
        self._woken.set()

    def _decide(self, manager: Manager) -> list[Task]:
        tasks: list[Task] = []
        now, end = time.time(), time.monotonic() + _DECIDE_SECONDS
        while (not tasks or time.monotonic() < end) and (key := manager.queue.pop(now)):
            began = time.monotonic()
            try:
                if not (task := manager.reconcile(key, now)):
                    continue
                tasks.append(task)
            except Exception:
                # One odd object must not stop the others' reconciling.
                log.exception("%s failed on %s", key[0], objects.name_of(self._state.by_uid[key[1]]))
                manager.queue.failed(key, now)
                self._metrics.retries.add(1, key[0])
            self._metrics.durations[key[0]].observe(time.monotonic() - began)
        return tasks

    async def _write(self, tasks: list[Task], fence: api.Fence) -> int:
        """Make the plans' writes, and return the version at which the cache will show them all."""
        version = 0
        for verb in VERBS:
            writes = [(task, item) for task in tasks for item in getattr(task.plan, verb)]
            send = getattr(self._client, f"{verb}_many")
            results: list[Result] = await send([item for _, item in writes], fence=fence)
            for (task, _), result in zip(writes, results, strict=True):
                version = max(version, result.version)
                if isinstance(error := result.error, Fenced):
                    raise error
                if error:
                    task.errors.append(error)
        return version

    async def _conclude(self, manager: Manager, tasks: list[Task], fence: api.Fence) -> None:
        now = time.time()
        for task in tasks:
            manager.conclude(task, now)
            if task.errors:
                self._metrics.retries.add(1, task.key[0])
            if task.refusal:
                log.warning("%s on %s: %s", task.key[0], objects.name_of(task.subject), task.refusal)
        await self._client.create_many([event for task in tasks for event in task.events(now)], fence=fence)

    async def _idle(self, until: float | None) -> None:
        self._woken.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(until and until - time.time()):
                await self._woken.wait()


def _enqueue(manager: Manager, change: Change) -> None:
    try:
        manager.enqueue(change)
    except ExceptionGroup as faults:
        # Every new leader is shown the same object, so ending here would end them all.
        log.exception("%s", faults.message)
