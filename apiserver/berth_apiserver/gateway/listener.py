"""Accepts HTTPS connections, slowly enough that TLS handshakes don't starve the event loop.

asyncio's own server would do hundreds of handshakes in one loop iteration, which costs a leader its term.
"""

from __future__ import annotations

import asyncio
import contextlib
import resource
import select
import socket
import ssl

from aiohttp import web

from berth.client.connection import Connection, ConnectionWatcher
from berth.errors import BerthError, Invalid
from berth_apiserver.flowcontrol import fairness
from berth_apiserver.pki import tls

MAX_CONNECTIONS = 2000
_HANDSHAKES_AT_ONCE, _HANDSHAKE_SECONDS = 64, 5
# The most bytes buffered for a connection before a handler reads them.
BUFFER_BYTES = 64 << 10
_FULL_PAUSE = 0.1
# A handshake keeps the loop busy for some milliseconds. Past a burst, those that queue are spaced out.
# The gap is counted in loop iterations too, since on a busy machine a handshake outlasts any fixed time.
_BURST, _GAP_SECONDS, _GAP_STEPS = 50, 0.02, 20


def bind(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        listening = socket.create_server((host.strip("[]"), int(port)), family=family, backlog=1024)
    except OSError as error:
        raise Invalid(f"cannot listen at {address}: it is taken, or is not this machine's") from error
    listening.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BUFFER_BYTES)
    listening.setblocking(False)
    return listening


async def accept(listening: socket.socket, server: web.Server, identity: Connection) -> None:
    """Run until cancelled. It follows the renewals of the server's certificate."""
    loop, free = asyncio.get_running_loop(), asyncio.Semaphore(_HANDSHAKES_AT_ONCE)
    context, renewals = tls.https_context(identity), ConnectionWatcher(identity)
    # Leave half of the file descriptors for gRPC and etcd.
    most = min(MAX_CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2)

    async def handshake(link: socket.socket, context: ssl.SSLContext) -> None:
        with contextlib.suppress(OSError):
            transport, _ = await loop.connect_accepted_socket(
                server, link, ssl=context, ssl_handshake_timeout=_HANDSHAKE_SECONDS
            )
            transport.set_read_buffer_limits(BUFFER_BYTES)  # type: ignore[attr-defined]
        free.release()

    in_a_row = 0
    async with asyncio.TaskGroup() as handshakes:
        while await free.acquire():
            while len(server.connections) >= most or not (link := await _next(listening)):
                await asyncio.sleep(_FULL_PAUSE)
            if renewals.has_new():
                with contextlib.suppress(BerthError):
                    context = tls.https_context(identity)
            handshakes.create_task(handshake(link, context))
            in_a_row = in_a_row + 1 if _has_waiting(listening) else 0
            await (
                fairness.wait_in_steps(_GAP_SECONDS, _GAP_STEPS) if in_a_row > _BURST else asyncio.sleep(0)
            )


def _has_waiting(listening: socket.socket) -> bool:
    poll = select.poll()
    poll.register(listening, select.POLLIN)
    return bool(poll.poll(0))


async def _next(listening: socket.socket) -> socket.socket | None:
    """The next connection, or None if accepting fails, as when file descriptors run out."""
    with contextlib.suppress(OSError):
        return (await asyncio.get_running_loop().sock_accept(listening))[0]
    return None
