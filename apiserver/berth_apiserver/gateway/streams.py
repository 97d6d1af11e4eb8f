"""kubectl's exec, attach and cp: a WebSocket whose messages each begin with a channel's number."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Sequence
from functools import partial

from aiohttp import WSMsgType, web

from berth import api
from berth.errors import BerthError, Invalid
from berth.machinery.codec import Json
from berth_apiserver.access import attributes
from berth_apiserver.gateway import status
from berth_apiserver.gateway.request import Request, encoded
from berth_apiserver.gateway.routes import is_true
from berth_apiserver.handlers.proxy import Proxy

# Version 5 adds the message that closes a channel.
CHANNELS = ("v5.channel.k8s.io", "v4.channel.k8s.io")
_STDIN, _STDOUT, _STDERR, _OUTCOME, _RESIZE, _CLOSE = 0, 1, 2, 3, 4, 255
_MAX_MESSAGE_BYTES = 2 << 20
_CLOSING_SECONDS = 2


@contextlib.asynccontextmanager
async def accepted(
    http: web.BaseRequest, req: Request, proxy: Proxy, asked: api.ExecRequest, protocols: Sequence[str]
) -> AsyncIterator[web.WebSocketResponse]:
    """The WebSocket, once the request is known to be allowed and sound."""
    # Though the request is a GET, it takes the right to create.
    await req.ctx.authorize(lambda: [attributes.of_exec(asked)])
    await proxy.check_exec(asked, req.ctx.authz)
    socket = web.WebSocketResponse(
        protocols=protocols, compress=False, max_msg_size=_MAX_MESSAGE_BYTES, timeout=_CLOSING_SECONDS
    )
    if http.method != "GET" or not socket.can_prepare(http).protocol:
        raise Invalid(f"this takes a WebSocket with one of {', '.join(protocols)}: use kubectl 1.31 or later")
    await socket.prepare(http)
    with contextlib.suppress(ConnectionError):
        yield socket
    await socket.close()


async def messages(socket: web.WebSocketResponse) -> AsyncIterator[bytes]:
    async for message in socket:
        if message.type in (WSMsgType.BINARY, WSMsgType.TEXT) and message.data:
            yield message.data if message.type is WSMsgType.BINARY else message.data.encode()


class InputQueue:
    """The input of one Exec call. It holds little, so a program that reads slowly slows the sender."""

    def __init__(self, start: api.ExecRequest) -> None:
        self._waiting: asyncio.Queue[api.ExecInput | None] = asyncio.Queue(4)
        self._waiting.put_nowait(api.ExecInput(start=start))
        self._is_open = True

    async def put(self, item: api.ExecInput | None) -> None:
        """None ends the input."""
        if self._is_open:
            self._is_open = item is not None
            await self._waiting.put(item)

    def discard(self) -> None:
        """Drop the queued input once the call has ended, which unblocks any pending `put`."""
        self._is_open = False
        while not self._waiting.empty():
            self._waiting.get_nowait()

    async def read(self) -> AsyncIterator[api.ExecInput]:
        while (item := await self._waiting.get()) is not None:
            yield item


async def serve(http: web.BaseRequest, req: Request, proxy: Proxy) -> web.WebSocketResponse:
    wants = partial(is_true, req.query)
    is_attach = req.route.subresource == "attach"
    asked = api.ExecRequest(
        namespace=req.route.namespace,
        pod=req.route.name,
        container=req.query.get("container"),
        command=() if is_attach else req.query.getall("command", ()),
        attach=is_attach,
        stdin=wants("stdin"),
        tty=wants("tty"),
    )
    async with accepted(http, req, proxy, asked, CHANNELS) as socket, asyncio.TaskGroup() as tasks:
        feed = InputQueue(asked)
        shown = {channel for channel, name in ((_STDOUT, "stdout"), (_STDERR, "stderr")) if wants(name)}
        both = [
            tasks.create_task(_send(socket, req, proxy, feed, shown)),
            tasks.create_task(_receive(socket, req, feed, asked.stdin)),
        ]
        await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
        for task in both:
            task.cancel()
    return socket


async def _send(
    socket: web.WebSocketResponse, req: Request, proxy: Proxy, feed: InputQueue, shown: set[int]
) -> None:
    outcome = status.success(200)
    with contextlib.suppress(ConnectionError):
        # Clients take an empty first message to mean that the channels are open.
        await socket.send_bytes(bytes([min(shown, default=_OUTCOME)]))
        try:
            async with contextlib.aclosing(proxy.exec(feed.read(), req.ctx.authz)) as outputs:
                async for output in outputs:
                    req.ctx.authz.confirm()
                    if output.exit_code:
                        outcome = _failed(output.exit_code)
                    for channel, data in ((_STDOUT, output.stdout), (_STDERR, output.stderr)):
                        if data and channel in shown:
                            await socket.send_bytes(bytes([channel]) + data)
        except BerthError as error:
            outcome = status.failure(error)
        await socket.send_bytes(bytes([_OUTCOME]) + encoded(outcome))


def _failed(code: int) -> Json:
    return status.success(
        500,
        status="Failure",
        reason="NonZeroExitCode",
        message=f"command terminated with non-zero exit code: {code}",
        details={"causes": [{"reason": "ExitCode", "message": str(code)}]},
    )


async def _receive(socket: web.WebSocketResponse, req: Request, feed: InputQueue, has_input: bool) -> None:
    """Returns when the client goes, loses its right, or sends what cannot be read."""
    if not has_input:
        await feed.put(None)
    with contextlib.suppress(BerthError, ValueError, LookupError, TypeError, RecursionError):
        async for message in messages(socket):
            req.ctx.authz.confirm()
            channel, data = message[0], message[1:]
            if channel == _STDIN:
                await feed.put(api.ExecInput(stdin=data))
            elif channel == _RESIZE:
                size = json.loads(data)
                await feed.put(api.ExecInput(size={"rows": size["Height"], "columns": size["Width"]}))
            elif (channel, data) == (_CLOSE, bytes([_STDIN])):
                await feed.put(None)
