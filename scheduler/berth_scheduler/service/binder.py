"""Sends binds in the background, in batches."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Sequence

from berth import AsyncClient, BerthError, Fenced, Unavailable, api
from berth.operations import BATCH_ITEMS

log = logging.getLogger(__name__)

# Enough to keep the API server busy while etcd syncs; more would only make the batches smaller.
_IN_FLIGHT = 3
# Past this, deciding waits: a pod of high priority should not find a long line ahead of it.
_BACKLOG = 2 * BATCH_ITEMS
_RESEND_SECONDS = 0.1


def binding_of(pod: api.Pod, node: str) -> api.PodBinding:
    meta = pod.metadata
    return api.PodBinding(namespace=meta.namespace, name=meta.name, uid=meta.uid, node=node)


class Binder:
    """Sends each bind until its outcome is known, and calls `refused` for those that surely failed.

    A bind leaves at once if a sender is idle. Batches form only from what piles up meanwhile.
    """

    def __init__(
        self, client: AsyncClient, fence: api.Fence, refused: Callable[[api.PodBinding, BerthError], None]
    ) -> None:
        self._client = client
        self._fence = fence
        self._refused = refused
        self._backlog: asyncio.Queue[api.PodBinding] = asyncio.Queue(_BACKLOG)
        self._awaited: dict[str, asyncio.Future[bool]] = {}

    async def submit(self, bindings: Sequence[api.PodBinding]) -> None:
        """Waits only while the backlog is full."""
        for binding in bindings:
            await self._backlog.put(binding)

    async def bind(self, pod: api.Pod, node: str) -> bool:
        """Submit one bind, and wait to learn whether it succeeded."""
        outcome = self._awaited[pod.metadata.uid] = asyncio.Future[bool]()
        await self._backlog.put(binding_of(pod, node))
        return await outcome

    async def run(self) -> None:
        """Send until cancelled. Raises Fenced, in a group, when the term is over."""
        async with asyncio.TaskGroup() as tasks:
            for _ in range(_IN_FLIGHT):
                tasks.create_task(self._send_batches())

    async def _send_batches(self) -> None:
        while True:
            batch = [await self._backlog.get()]
            batch += [self._backlog.get_nowait() for _ in range(min(self._backlog.qsize(), BATCH_ITEMS - 1))]
            while batch := await self._send(batch):
                await asyncio.sleep(_RESEND_SECONDS)

    async def _send(self, batch: list[api.PodBinding]) -> list[api.PodBinding]:
        """Returns the binds that may or may not have been written."""
        try:
            results = await self._client.bind_many(batch, fence=self._fence)
        except Fenced:
            raise
        except BerthError as failure:
            log.warning("sending %d binds again: %s", len(batch), failure)
            return batch
        unknown = []
        for binding, result in zip(batch, results, strict=True):
            match result.error:
                case Fenced() as error:
                    raise error
                case Unavailable():
                    unknown.append(binding)
                    continue
                case BerthError() as error:
                    self._refused(binding, error)
            if self._awaited and (outcome := self._awaited.pop(binding.uid, None)) and not outcome.done():
                outcome.set_result(result.error is None)
        return unknown
