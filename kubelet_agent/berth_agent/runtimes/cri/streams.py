"""A user's command in a container, over the streams at the URL that the runtime's Exec call gives."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Protocol

import aiohttp

from berth_agent.runtime import CannotStart, Output, TerminalSize
from berth_agent.runtimes.cri import spdy

_PROTOCOL = "v4.channel.k8s.io"
_CONNECT_SECONDS = 10
_STDIN, _STDOUT, _STDERR, _VERDICT, _RESIZE = range(5)


class Channels(Protocol):
    async def send(self, channel: int, data: bytes) -> None: ...

    async def end_input(self) -> None: ...

    def receive(self) -> AsyncIterator[tuple[int, bytes]]: ...


class _WebSocket:
    """Each message starts with its channel's number."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket

    async def send(self, channel: int, data: bytes) -> None:
        await self._socket.send_bytes(bytes([channel]) + data)

    async def end_input(self) -> None:
        """Only a terminal's input comes this way, and that ends with a key."""

    async def receive(self) -> AsyncIterator[tuple[int, bytes]]:
        async for message in self._socket:
            if message.type == aiohttp.WSMsgType.BINARY and message.data:
                yield message.data[0], message.data[1:]


async def _connect(stack: contextlib.AsyncExitStack, url: str, *, piped: bool) -> Channels:
    if piped:
        # Over a WebSocket this protocol can't close the input alone, so `cat` would wait for ever.
        return await stack.enter_async_context(spdy.connect(url, _PROTOCOL))
    session = await stack.enter_async_context(aiohttp.ClientSession())
    return _WebSocket(await stack.enter_async_context(session.ws_connect(url, protocols=[_PROTOCOL])))


async def _feed(channels: Channels, inputs: AsyncIterator[bytes | TerminalSize], tty: bool) -> None:
    # A command may end without reading its input.
    with contextlib.suppress(OSError, aiohttp.ClientError):
        async for item in inputs:
            if isinstance(item, bytes):
                await channels.send(_STDIN, item)
            elif tty:
                await channels.send(
                    _RESIZE, json.dumps({"Width": item.columns, "Height": item.rows}).encode()
                )
        await channels.end_input()


async def converse(
    url: str, inputs: AsyncIterator[bytes | TerminalSize] | None, tty: bool
) -> AsyncGenerator[Output | int, None]:
    verdict = b""
    try:
        async with contextlib.AsyncExitStack() as stack:
            async with asyncio.timeout(_CONNECT_SECONDS):
                channels = await _connect(stack, url, piped=inputs is not None and not tty)
            if inputs is not None:
                # Not in a task group, which must not span a yield.
                stack.callback(asyncio.create_task(_feed(channels, inputs, tty)).cancel)
            async for channel, data in channels.receive():
                if channel == _VERDICT:
                    verdict += data
                elif data and channel in (_STDOUT, _STDERR):
                    yield Output("stdout" if channel == _STDOUT else "stderr", data)
    except (OSError, EOFError, aiohttp.ClientError) as error:
        if not verdict:
            raise CannotStart(f"cannot reach the runtime's streaming server: {error!r}") from error
    yield exit_code(verdict)


def exit_code(verdict: bytes) -> int:
    """From the Status that ends a command. Raises CannotStart if it tells of none."""
    try:
        status = json.loads(verdict)
    except ValueError:
        raise CannotStart("the runtime hung up before the command had ended") from None
    if status.get("status") == "Success":
        return 0
    for cause in status.get("details", {}).get("causes", ()):
        if cause.get("reason") == "ExitCode":
            return int(cause["message"])
    raise CannotStart(status.get("message", "the command failed"))
