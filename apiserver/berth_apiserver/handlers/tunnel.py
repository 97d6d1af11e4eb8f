"""Reaching agents and schedulers through the connections that they opened."""

from __future__ import annotations

import asyncio
import contextlib
import time
import uuid
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Collection
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from berth import api
from berth.client import wire
from berth.errors import BerthError, Forbidden, NotFound, Unavailable
from berth_apiserver.filters.authorizer import Authorizer

Address: TypeAlias = tuple[Literal["node", "scheduler"], str]

# Long enough for an agent to find an API server that has just started.
_ATTACH_SECONDS = 2
_ANSWER_SECONDS = 10


@dataclass(eq=False)
class _Peer:
    user: str
    # Short, so that calls for a peer which has stopped reading don't pile up.
    calls: asyncio.Queue[api.TunnelCall] = field(default_factory=lambda: asyncio.Queue(16))


@dataclass
class _Exchange:
    # The caller's input stream, until the peer asks for it.
    inputs: AsyncIterator[api.ExecInput] | None
    # The answer's parts, and None when its stream ends. Short, so that a slow reader slows the sender.
    parts: asyncio.Queue[api.TunnelAnswer | None] = field(default_factory=lambda: asyncio.Queue(4))
    # The task that receives the answer, once there is one.
    receiver: asyncio.Task[None] | None = None
    sent_by: _Peer | None = None


class Tunnel:
    def __init__(self) -> None:
        self._peers: dict[Address, _Peer] = {}
        self._users: Counter[str] = Counter()
        self._attached = asyncio.Condition()
        self._exchanges: dict[str, _Exchange] = {}
        self._began = time.monotonic()

    async def attach(
        self, request: api.AttachRequest, authz: Authorizer
    ) -> AsyncGenerator[api.TunnelCall, None]:
        addresses: list[Address] = [("node", node) for node in request.nodes]
        if request.scheduler:
            addresses.append(("scheduler", request.scheduler))
        peer = _Peer(authz.user.name)
        self._users[peer.user] += 1
        try:
            async with self._attached:
                self._peers.update(dict.fromkeys(addresses, peer))
                self._attached.notify_all()
            while True:
                yield await peer.calls.get()
        finally:
            self._users[peer.user] -= 1
            for address in addresses:
                if self._peers.get(address) is peer:
                    del self._peers[address]
            # No answer is coming to the calls that it had not begun on.
            for exchange in self._exchanges.values():
                if exchange.sent_by is peer and not exchange.receiver:
                    exchange.parts.put_nowait(None)

    async def answer(self, parts: AsyncIterator[api.TunnelAnswer], authz: Authorizer) -> api.AnswerReceipt:
        first = await anext(parts)
        exchange = self._sent_to(authz, first.id)
        if not exchange or exchange.receiver:
            raise NotFound("nobody is waiting for that answer")

        async def receive() -> None:
            await exchange.parts.put(first)
            with contextlib.suppress(BerthError):
                async for part in parts:
                    await exchange.parts.put(part)
            await exchange.parts.put(None)

        # A task of its own, so that the caller can end it by going away.
        exchange.receiver = asyncio.create_task(receive())
        await asyncio.wait([exchange.receiver])
        return api.AnswerReceipt()

    async def listen(
        self, request: api.ListenRequest, authz: Authorizer
    ) -> AsyncGenerator[api.ExecInput, None]:
        """Reads from the caller only as fast as the peer takes it, so nothing piles up here."""
        exchange = self._sent_to(authz, request.id)
        if not exchange or not exchange.inputs:
            raise NotFound("that call has no input")
        inputs, exchange.inputs = exchange.inputs, None
        try:
            async for message in inputs:
                yield message
        except BerthError as error:
            # Report the error to the caller that sent the input, not to the peer that is reading it.
            await exchange.parts.put(api.TunnelAnswer(failure=wire.to_failure(error)))
            await asyncio.Future()

    def _sent_to(self, authz: Authorizer, id: str) -> _Exchange | None:
        """A call is answered only by the user that it was sent to, whose right to attach has been checked."""
        exchange, user = self._exchanges.get(id), authz.user.name
        is_theirs = exchange.sent_by and exchange.sent_by.user == user if exchange else self._users[user]
        if not is_theirs:
            raise Forbidden(f'the call "{id[:63]}" was not sent to the user "{user}"')
        return exchange

    async def by_agent(self, nodes: Collection[str]) -> list[list[str]]:
        """Those of the nodes that can be reached, in a group for each agent."""
        await asyncio.sleep(self._began + _ATTACH_SECONDS - time.monotonic())
        groups: dict[object, list[str]] = {}
        for node in nodes:
            if peer := self._peers.get(("node", node)):
                groups.setdefault(peer, []).append(node)
        return [*groups.values()]

    async def stream_answer(
        self, address: Address, call: api.TunnelCall, inputs: AsyncIterator[api.ExecInput] | None = None
    ) -> AsyncGenerator[api.TunnelAnswer, None]:
        """The parts of the answer that hold something."""
        peer = f'the {"agent of node" if address[0] == "node" else "scheduler"} "{address[1]}"'
        call.id = uuid.uuid4().hex
        exchange = self._exchanges[call.id] = _Exchange(inputs)
        try:
            try:
                async with asyncio.timeout(_ATTACH_SECONDS), self._attached:
                    await self._attached.wait_for(lambda: address in self._peers)
                    exchange.sent_by = self._peers[address]
                async with asyncio.timeout(_ANSWER_SECONDS):
                    await exchange.sent_by.calls.put(call)
                    part = await exchange.parts.get()
            except TimeoutError:
                raise Unavailable(f"{peer} does not answer") from None
            while part is not None:
                if part.HasField("failure"):
                    raise wire.from_failure(part.failure)
                if part.data or part.time or part.HasField("output"):
                    yield part
                if part.last:
                    return
                part = await exchange.parts.get()
            raise Unavailable(f"{peer} went away before the end of its answer")
        finally:
            del self._exchanges[call.id]
            if exchange.receiver:
                exchange.receiver.cancel()
