"""What the agent writes about pods: status, final deletes and Events, each coalesced and in batches."""

import asyncio
import itertools
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Generic, Protocol, TypeVar

from berth import api
from berth.client.clients import AsyncClient
from berth.client.operations import BATCH_ITEMS, Result
from berth.errors import Conflict, NotFound, Unavailable
from berth.machinery import objects
from berth_agent.host.folders import printable

T = TypeVar("T")
_RETRY_PAUSE = 0.2
# At most 100 Events a second. Past the backlog, the oldest are dropped.
_EVENT_BATCH, _EVENT_PAUSE, _EVENT_BACKLOG = 10, 0.1, 1000

log = logging.getLogger(__name__)


class EventRecorder(Protocol):
    def event(self, pod: api.Pod, type: str, reason: str, message: str) -> None: ...


class Outbox(Generic[T]):
    """Holds the latest write for each pod until it is sent."""

    def __init__(self, send: Callable[[list[T]], Awaitable[list[Result]]]) -> None:
        self._send = send
        self._waiting: dict[str, T] = {}
        self._filled = asyncio.Event()

    def put(self, uid: str, item: T) -> None:
        self._waiting[uid] = item
        self._filled.set()

    async def run(self) -> None:
        while await self._filled.wait():
            batch = {uid: self._waiting.pop(uid) for uid in [*itertools.islice(self._waiting, BATCH_ITEMS)]}
            again = False
            for (uid, item), result in zip(batch.items(), await self._send([*batch.values()]), strict=True):
                error = result.error
                if isinstance(error, Unavailable):
                    self._waiting.setdefault(uid, item)
                    again = True
                # After a Conflict or NotFound, the watch brings the newer pod, and so a new decision.
                elif error and not isinstance(error, Conflict | NotFound):
                    log.warning("a write for pod %s was refused: %s", uid, error)
            if again:
                await asyncio.sleep(_RETRY_PAUSE)
            if not self._waiting:
                self._filled.clear()


class Reporter:
    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        self._statuses = Outbox[api.Pod](client.update_status_many)
        self._deletions = Outbox[api.Deletion](client.delete_many)
        self._events: deque[api.Event] = deque(maxlen=_EVENT_BACKLOG)
        self._has_events = asyncio.Event()

    def status(self, update: api.Pod) -> None:
        self._statuses.put(update.metadata.uid, update)

    def delete(self, pod: api.Pod) -> None:
        meta = pod.metadata
        deletion = api.Deletion(
            kind="Pod", namespace=meta.namespace, name=meta.name, uid=meta.uid, grace_period_seconds=0
        )
        self._deletions.put(meta.uid, deletion)

    def event(self, pod: api.Pod, type: str, reason: str, message: str) -> None:
        event = objects.event(pod, "berth-agent", type, reason, printable(message), time.time())
        event.source.host = pod.spec.node_name
        self._events.append(event)
        self._has_events.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._statuses.run())
            tasks.create_task(self._deletions.run())
            tasks.create_task(self._send_events())

    async def _send_events(self) -> None:
        while await self._has_events.wait():
            batch = [self._events.popleft() for _ in range(min(len(self._events), _EVENT_BATCH))]
            if not self._events:
                self._has_events.clear()
            # An Event that is refused, as in a namespace on its way out, is not worth another try.
            await self._client.create_many(batch)
            await asyncio.sleep(_EVENT_PAUSE)
