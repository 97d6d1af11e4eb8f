"""Finds the container runtime's handler for a pod, in its RuntimeClass."""

import asyncio
from collections.abc import Callable

from berth import api
from berth.client.clients import AsyncClient
from berth.errors import BerthError, NotFound
from berth_agent.runtime import CRI_RUNTIME, CannotStart

_RETRY_SECONDS = 5


class Handlers:
    def __init__(self, client: AsyncClient, tasks: asyncio.TaskGroup, changed: Callable[[str], None]) -> None:
        self._client, self._tasks, self._changed = client, tasks, changed
        # By the pod's UID.
        self._lookups: dict[str, asyncio.Task[str]] = {}

    def of(self, pod: api.Pod) -> str:
        """Empty for the runtime's default. Raises CannotStart until it is known."""
        uid, name = pod.metadata.uid, pod.spec.runtime_class_name
        if not name:
            return ""
        if uid not in self._lookups:
            self._lookups[uid] = self._tasks.create_task(self._look_up(name))
            self._lookups[uid].add_done_callback(lambda _: self._changed(uid))
        if not self._lookups[uid].done():
            raise CannotStart("", "ContainerCreating")
        return self._lookups[uid].result()

    def forget(self, uid: str) -> None:
        if lookup := self._lookups.pop(uid, None):
            lookup.cancel()

    async def _look_up(self, name: str) -> str:
        while True:
            try:
                return str((await self._client.get("RuntimeClass", name)).handler)
            except NotFound:
                # A pod may be older than its class, or outlive it. It must not get a weaker sandbox.
                return "" if name == CRI_RUNTIME else name
            except BerthError:
                await asyncio.sleep(_RETRY_SECONDS)
