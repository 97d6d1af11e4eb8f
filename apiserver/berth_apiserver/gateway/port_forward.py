"""Port forwarding over a WebSocket: with SPDY inside for kubectl, and with channels for other clients."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeAlias

from aiohttp import web

from berth import api
from berth.errors import BerthError, Invalid
from berth.util import spdy
from berth.util.spdy import Frame
from berth_apiserver.gateway import routes, streams
from berth_apiserver.gateway.request import Request
from berth_apiserver.gateway.streams import InputQueue
from berth_apiserver.handlers.proxy import Proxy

_TUNNEL = "SPDY/3.1+portforward.k8s.io"
_MAX_PORTS, _MAX_UNPAIRED = 64, 256
# Sends the pod's data to the client. An error that is not None, even "", ends the connection.
_Deliver: TypeAlias = Callable[[bytes, str | None], Awaitable[None]]


async def serve(http: web.BaseRequest, req: Request, proxy: Proxy) -> web.WebSocketResponse:
    ports = [_port(each) for listed in req.query.getall("ports", ()) for each in listed.split(",")]
    if len(ports) > _MAX_PORTS:
        raise Invalid(f"a request may forward at most {_MAX_PORTS} ports")
    # kubectl names its ports later, and the checks are the same for any.
    asked = api.ExecRequest(namespace=req.route.namespace, pod=req.route.name, port=1)
    async with (
        streams.accepted(http, req, proxy, asked, streams.CHANNELS if ports else [_TUNNEL]) as socket,
        asyncio.TaskGroup() as tasks,
    ):
        session = _Session(socket, req, proxy, tasks)
        with contextlib.suppress(BerthError, ValueError, ConnectionError):
            await (session.by_channels(ports) if ports else session.by_spdy())
        for task in [*session.running.values()]:
            task.cancel()
    return socket


def _port(text: str) -> int:
    if not (port := routes.number({"port": text}, "port", 2**16)):
        raise Invalid("a port is a number from 1 to 65535")
    return port


class _Session:
    def __init__(
        self, socket: web.WebSocketResponse, req: Request, proxy: Proxy, tasks: asyncio.TaskGroup
    ) -> None:
        self._socket, self._req, self._proxy, self._tasks = socket, req, proxy, tasks
        # The open connections, by the stream or channel that has their data.
        self._feeds: dict[int, InputQueue] = {}
        self.running: dict[int, asyncio.Task[None]] = {}

    async def by_channels(self, ports: list[int]) -> None:
        """Each port has one connection, with a channel for its data and the next for its error."""

        async def deliver(channel: int, data: bytes, error: str | None) -> None:
            if data or error:
                await self._socket.send_bytes(bytes([channel + bool(error)]) + (data or str(error).encode()))
            if error is not None and len(self.running) == 1:
                await self._socket.close()

        for channel in range(2 * len(ports)):
            await self._socket.send_bytes(bytes([channel]) + ports[channel // 2].to_bytes(2, "little"))
        for index, port in enumerate(ports):
            self._connect(2 * index, port, partial(deliver, 2 * index))
        async for message in streams.messages(self._socket):
            await self._send_to_pod(message[0], message[1:], is_last=False)

    async def by_spdy(self) -> None:
        """For each connection the client opens a stream for its error, and then one for its data."""
        framer, unpaired = spdy.Framer(), dict[str | None, int]()

        async def deliver(stream: int, for_error: int, data: bytes, error: str | None) -> None:
            ending = [] if error is None else [Frame(for_error, error.encode(), True)]
            await self._send(Frame(stream, data, error is not None), *ending)

        async for message in streams.messages(self._socket):
            for frame in framer.feed(message):
                if frame.is_data:
                    await self._send_to_pod(frame.stream, frame.data, frame.is_last)
                elif frame.kind == spdy.SYN_STREAM:
                    headers = framer.headers(frame)
                    await self._send(framer.accept(frame.stream))
                    if headers.get("streamtype") == "error" and len(unpaired) < _MAX_UNPAIRED:
                        unpaired[headers.get("requestid")] = frame.stream
                    elif (
                        other := unpaired.pop(headers.get("requestid"), 0)
                    ) and frame.stream not in self.running:
                        self._connect(
                            frame.stream,
                            _port(headers.get("port", "")),
                            partial(deliver, frame.stream, other),
                        )
                    else:
                        return
                elif frame.kind == spdy.RST_STREAM and frame.stream in self.running:
                    self.running[frame.stream].cancel()
                elif frame.kind == spdy.PING:
                    await self._send(frame)

    async def _send(self, *frames: Frame) -> None:
        await self._socket.send_bytes(b"".join(map(bytes, frames)))

    async def _send_to_pod(self, key: int, data: bytes, is_last: bool) -> None:
        self._req.ctx.authz.confirm()
        if (feed := self._feeds.get(key)) and data:
            await feed.put(api.ExecInput(stdin=data))
        if feed and is_last:
            await feed.put(None)

    def _connect(self, key: int, port: int, deliver: _Deliver) -> None:
        def forget(_: object) -> None:
            self._feeds.pop(key).discard()
            del self.running[key]

        route = self._req.route
        feed = InputQueue(api.ExecRequest(namespace=route.namespace, pod=route.name, port=port, stdin=True))
        self._feeds[key], self.running[key] = (
            feed,
            self._tasks.create_task(self._relay_from_pod(feed, deliver)),
        )
        self.running[key].add_done_callback(forget)

    async def _relay_from_pod(self, feed: InputQueue, deliver: _Deliver) -> None:
        ctx, why = self._req.ctx, ""
        with contextlib.suppress(ConnectionError):
            try:
                with ctx.another_stream():
                    async with contextlib.aclosing(self._proxy.exec(feed.read(), ctx.authz)) as outputs:
                        async for output in outputs:
                            ctx.authz.confirm()
                            await deliver(output.stdout, None)
            except BerthError as error:
                why = str(error)
            await deliver(b"", why)
