"""Reaching agents through the connections that they opened, and `logs`, which needs that."""

from __future__ import annotations

import asyncio
import contextlib
import uuid
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass, field

from berth import api, wire
from berth.errors import Invalid, NotFound, Unavailable
from berth_apiserver.reads import Reads
from berth_apiserver.store.cache import POD

# Long enough for an agent to find an API server that has just started.
_ATTACH_SECONDS = 2
_ANSWER_SECONDS = 10


@dataclass
class _Exchange:
    # The answer's parts, and None at its end. Short, so that a slow reader slows the agent.
    parts: asyncio.Queue[api.NodeAnswer | None] = field(default_factory=lambda: asyncio.Queue(4))
    # The task that receives the answer, once there is one.
    receiver: asyncio.Task[None] | None = None


class Tunnel:
    def __init__(self, reads: Reads) -> None:
        self._reads = reads
        self._agents: dict[str, asyncio.Queue[api.NodeCall]] = {}
        self._attached = asyncio.Condition()
        self._exchanges: dict[str, _Exchange] = {}

    async def attach(self, request: api.AttachRequest) -> AsyncGenerator[api.NodeCall, None]:
        calls: asyncio.Queue[api.NodeCall] = asyncio.Queue()
        try:
            async with self._attached:
                self._agents.update(dict.fromkeys(request.nodes, calls))
                self._attached.notify_all()
            while True:
                yield await calls.get()
        finally:
            for node in request.nodes:
                if self._agents.get(node) is calls:
                    del self._agents[node]

    async def answer(self, parts: AsyncIterator[api.NodeAnswer]) -> api.AnswerReceipt:
        first = await anext(parts, None)
        exchange = first and self._exchanges.get(first.id)
        if not first or not exchange or exchange.receiver:
            raise NotFound("nobody is waiting for that answer")

        async def receive() -> None:
            await exchange.parts.put(first)
            async for part in parts:
                await exchange.parts.put(part)
            await exchange.parts.put(None)

        # A task of its own, so that the caller can end it by going away.
        exchange.receiver = asyncio.create_task(receive())
        await asyncio.wait([exchange.receiver])
        return api.AnswerReceipt()

    async def logs(self, request: api.LogsRequest) -> AsyncGenerator[api.LogChunk, None]:
        pod: api.Pod = (await self._reads.find(POD, request.namespace, request.pod)).decode()
        names = [container.name for container in (*pod.spec.containers, *pod.spec.init_containers)]
        request.namespace, request.container = pod.metadata.namespace, request.container or names[0]
        if request.container not in names:
            raise Invalid(
                f'pod "{request.pod}" has no container "{request.container}", only {", ".join(names)}'
            )
        if not pod.spec.node_name:
            raise Invalid(f'pod "{request.pod}" has no node yet: `berth describe pod {request.pod}` says why')
        call = api.NodeCall(id=uuid.uuid4().hex, pod_uid=pod.metadata.uid, logs=request)
        async with contextlib.aclosing(self._ask(pod.spec.node_name, call)) as answer:
            async for data in answer:
                yield api.LogChunk(data=data)

    async def _ask(self, node: str, call: api.NodeCall) -> AsyncGenerator[bytes, None]:
        exchange = self._exchanges[call.id] = _Exchange()
        try:
            try:
                async with asyncio.timeout(_ATTACH_SECONDS), self._attached:
                    await self._attached.wait_for(lambda: node in self._agents)
                    self._agents[node].put_nowait(call)
                part = await asyncio.wait_for(exchange.parts.get(), _ANSWER_SECONDS)
            except TimeoutError:
                raise Unavailable(f'the node "{node}" has no agent that answers') from None
            while part is not None:
                if part.HasField("failure"):
                    raise wire.from_failure(part.failure)
                if part.data:
                    yield part.data
                part = await exchange.parts.get()
        finally:
            del self._exchanges[call.id]
            if exchange.receiver:
                exchange.receiver.cancel()
