"""Answers the API servers' calls over connections that we open, so that we need listen on no port."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextvars import ContextVar
from typing import Any, TypeAlias

import grpc

from berth import api
from berth.client import wire
from berth.client.clients import AsyncClient
from berth.client.connection import Connection
from berth.errors import BerthError, Unavailable

Part: TypeAlias = bytes | api.Chunk | api.ExecOutput
# Yields the answer to a call, or raises BerthError.
Handler: TypeAlias = Callable[[api.TunnelCall], AsyncGenerator[Part, None]]
_PART_BYTES = 256 << 10
_REATTACH_PAUSE = 0.2
# Each answer has a task of its own, and so its own value.
_inputs: ContextVar[AsyncIterator[api.ExecInput]] = ContextVar("inputs")
# How often to reread the connection file, whose servers change with the control plane.
_RELOAD_SECONDS = 2

log = logging.getLogger(__name__)


def inputs() -> AsyncIterator[api.ExecInput]:
    """For a handler: the input stream of the call that it is answering."""
    return _inputs.get()


async def serve(connection: Connection, offer: api.AttachRequest, handler: Handler) -> None:
    """Stay attached to every API server, since a caller may be on any of them."""
    attached: dict[tuple[str, ...], asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as tasks:
        while True:
            listed = {to.servers: to for to in connection.current().to_each_server()}
            for gone in attached.keys() - listed.keys():
                attached.pop(gone).cancel()
            for new in listed.keys() - attached.keys():
                attached[new] = tasks.create_task(_stay_attached(listed[new], offer, handler))
            await asyncio.sleep(_RELOAD_SECONDS)


async def _stay_attached(connection: Connection, offer: api.AttachRequest, handler: Handler) -> None:
    async with AsyncClient(connection) as client, asyncio.TaskGroup() as answers:
        while True:
            with contextlib.suppress(Unavailable):
                async for call in client._stream("Attach", offer):
                    with client._servers.stub("Answer") as stub:
                        stream = stub()
                    task = answers.create_task(_answer(client, stream, call, handler))
                    # The caller may go away while a silent container gives us no write to fail on.
                    stream.add_done_callback(lambda _, task=task: task.cancel())
            await asyncio.sleep(_REATTACH_PAUSE)


async def _listen(client: AsyncClient, answer: Any, id: str) -> AsyncIterator[api.ExecInput]:
    try:
        async with contextlib.aclosing(client._stream("Listen", api.ListenRequest(id=id))) as messages:
            async for message in messages:
                yield message
    except BerthError:
        # Truncated input must not look complete. Cancelling the answer also cancels this task.
        answer.cancel()
        await asyncio.Future()


async def _answer(client: AsyncClient, stream: Any, call: api.TunnelCall, handler: Handler) -> None:
    _inputs.set(_listen(client, stream, call.id))
    try:
        await stream.write(api.TunnelAnswer(id=call.id))
        async with contextlib.aclosing(_parts(call, handler)) as parts:
            async for part in parts:
                await stream.write(part)
        await stream.done_writing()
        await stream
    except (grpc.RpcError, asyncio.InvalidStateError):
        pass  # The caller or the server went away.
    finally:
        stream.cancel()


async def _parts(call: api.TunnelCall, handler: Handler) -> AsyncGenerator[api.TunnelAnswer, None]:
    try:
        if not call.WhichOneof("call"):
            raise BerthError("the process that was asked does not know this call: upgrade it")
        async with contextlib.aclosing(handler(call)) as answer:
            async for data in answer:
                if isinstance(data, api.ExecOutput):
                    yield api.TunnelAnswer(output=data)
                    continue
                whole, time = (data, 0) if isinstance(data, bytes) else (data.data, data.time)
                for start in range(0, len(whole) or bool(time), _PART_BYTES):
                    end = start + _PART_BYTES
                    yield api.TunnelAnswer(data=whole[start:end], time=time if end >= len(whole) else 0)
        yield api.TunnelAnswer(last=True)
    except BerthError as error:
        yield api.TunnelAnswer(failure=wire.to_failure(error))
    except Exception as error:
        # One user's call must not end the process that serves everyone.
        log.exception("cannot answer a call of %s", call.WhichOneof("call"))
        yield api.TunnelAnswer(failure=wire.to_failure(BerthError(f"cannot answer: {error}")))
