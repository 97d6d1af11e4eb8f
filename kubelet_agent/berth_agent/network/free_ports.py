"""Reserves free ports for the node's process pods, and stores them in the pods' status."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping

from berth import AsyncClient, api
from berth.conventions import services
from berth.errors import Conflict, NotFound
from berth.machinery import objects
from berth_agent.network.port_allocator import PortAllocator

_RETRY_SECONDS, _RENEW_SECONDS = 1, 3600


class FreePorts:
    def __init__(
        self,
        client: AsyncClient,
        allocator: PortAllocator,
        pods: Mapping[str, api.Pod],
        changed: Callable[[], None],
    ) -> None:
        """`pods` is a live view of the node's unfinished pods. `changed` is called after each pass."""
        self._client, self._allocator, self._pods, self._changed = client, allocator, pods, changed
        self._due = asyncio.Event()
        # By "UID/NAME".
        self._held: dict[str, int] = {}
        # Why some pod has not got its ports.
        self.error = ""

    def notify(self) -> None:
        self._due.set()

    def are_assigned(self, pod: api.Pod) -> bool:
        """Whether the pod's status has all its ports, and they are reserved for it."""
        stored = {each.name: each.port for each in pod.status.free_ports}
        return all(
            name in stored and self._held.get(f"{pod.metadata.uid}/{name}") == stored[name]
            for name in services.free_port_names(pod)
        )

    async def run(self) -> None:
        """Run until cancelled. Start it only after the first listing, or it would free ports in use."""
        renew_at, loop = 0.0, asyncio.get_running_loop()
        while True:
            self._due.clear()
            updates: list[api.Pod] = []
            self.error = ""
            try:
                if loop.time() >= renew_at:
                    self._held = self._allocator.held()
                    for holder, port in self._held.items():
                        self._allocator.renew(port, holder)
                    renew_at = loop.time() + _RENEW_SECONDS
                self._assign(updates)
            except OSError as error:
                self.error = f"cannot reserve a free port: {error}"
            for result in await self._client.update_status_many(updates):
                # After a Conflict or NotFound, the watch brings the newer pod.
                if result.error and not isinstance(result.error, Conflict | NotFound):
                    self.error = f"cannot store a free port: {result.error}"
            self._changed()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(loop.time() + _RETRY_SECONDS if self.error else renew_at):
                    await self._due.wait()

    def _assign(self, updates: list[api.Pod]) -> None:
        held = self._held
        for holder in [each for each in held if each.partition("/")[0] not in self._pods]:
            self._allocator.release(held.pop(holder), holder)
        for pod in self._pods.values():
            if self.are_assigned(pod):
                continue
            stored = {each.name: each.port for each in pod.status.free_ports}
            ports = []
            for name in services.free_port_names(pod):
                if (holder := f"{pod.metadata.uid}/{name}") not in held:
                    kept = name in stored and self._allocator.renew(stored[name], holder)
                    held[holder] = stored[name] if kept else self._allocator.reserve(holder)
                ports.append(api.FreePort(name=name, port=held[holder]))
            if ports != pod.status.free_ports[:]:
                updates.append(update := objects.copy(pod))
                del update.status.free_ports[:]
                update.status.free_ports.extend(ports)
