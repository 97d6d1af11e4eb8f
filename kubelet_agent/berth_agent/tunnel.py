"""Answers the API servers' calls for logs, over connections that the agent opens."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncGenerator, Callable, Sequence
from typing import Any, TypeAlias

import grpc

from berth import api, wire
from berth.client import AsyncClient
from berth.connection import Connection
from berth.errors import BerthError, Invalid, Unavailable

Logs: TypeAlias = Callable[[str, api.LogsRequest], AsyncGenerator[bytes, None]]
_PART_BYTES = 256 << 10
_REATTACH_PAUSE = 0.2


async def serve(connection: Connection, nodes: Sequence[str], logs: Logs) -> None:
    """Stay attached to every API server, since a caller may be on any of them."""
    async with asyncio.TaskGroup() as tasks:
        for server in connection.servers:
            tasks.create_task(_attend(dataclasses.replace(connection, servers=(server,)), nodes, logs))


async def _attend(connection: Connection, nodes: Sequence[str], logs: Logs) -> None:
    async with AsyncClient(connection) as client, asyncio.TaskGroup() as answers:
        while True:
            with contextlib.suppress(Unavailable):
                async for call in client._stream("Attach", api.AttachRequest(nodes=nodes)):
                    stream = client._stubs["Answer"]()
                    task = answers.create_task(_answer(stream, call, logs))
                    # The caller may go away while a silent container gives us no write to fail on.
                    stream.add_done_callback(lambda _, task=task: task.cancel())
            await asyncio.sleep(_REATTACH_PAUSE)


async def _answer(stream: Any, call: api.NodeCall, logs: Logs) -> None:
    try:
        await stream.write(api.NodeAnswer(id=call.id))
        async with contextlib.aclosing(_parts(call, logs)) as parts:
            async for part in parts:
                await stream.write(part)
        await stream.done_writing()
        await stream
    except (grpc.RpcError, asyncio.InvalidStateError):
        pass  # The caller or the server went away.
    finally:
        stream.cancel()


async def _parts(call: api.NodeCall, logs: Logs) -> AsyncGenerator[api.NodeAnswer, None]:
    try:
        if not call.HasField("logs"):
            raise Invalid("the node's agent does not know this call: upgrade it")
        async for data in logs(call.pod_uid, call.logs):
            for start in range(0, len(data), _PART_BYTES):
                yield api.NodeAnswer(data=data[start : start + _PART_BYTES])
    except BerthError as error:
        yield api.NodeAnswer(failure=wire.to_failure(error))
    except OSError as error:
        yield api.NodeAnswer(failure=wire.to_failure(BerthError(f"cannot read the log: {error}")))
