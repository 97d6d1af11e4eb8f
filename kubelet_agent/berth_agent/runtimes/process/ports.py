"""A user's connection to a port of a process pod, which is a port of this machine."""

import asyncio
import contextlib
from collections.abc import Sequence

from berth import api
from berth_agent.runtime import CannotStart, Inputs, Outputs

_CHUNK_BYTES = 64 << 10
_CONNECT_SECONDS = 5


async def forward(hosts: Sequence[str], port: int, inputs: Inputs | None) -> Outputs:
    reader, writer = await _connect(hosts, port)
    feeding = asyncio.create_task(_feed(writer, inputs))
    try:
        with contextlib.suppress(ConnectionError):
            while data := await reader.read(_CHUNK_BYTES):
                yield api.ExecOutput(stdout=data)
        yield api.ExecOutput(exit_code=0)
    finally:
        feeding.cancel()
        writer.close()


async def _connect(hosts: Sequence[str], port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    for host in hosts:
        with contextlib.suppress(OSError):
            async with asyncio.timeout(_CONNECT_SECONDS):
                return await asyncio.open_connection(host, port)
    raise CannotStart(f"nothing listens on port {port}")


async def _feed(writer: asyncio.StreamWriter, inputs: Inputs | None) -> None:
    with contextlib.suppress(OSError):
        if inputs is not None:
            async for item in inputs:
                if isinstance(item, bytes):
                    writer.write(item)
                    await writer.drain()
        writer.write_eof()
