"""Carries one TCP connection to a backend."""

import asyncio
import contextlib
import socket
import struct
import time
from collections.abc import Iterable
from itertools import permutations

from berth.conventions.services import Address

# All that we hold for each direction: nothing more is read until it has been passed on.
BUFFER_BYTES = 64 << 10
# For one backend, which leaves time to send a lost SYN again, and for all of them.
_CONNECT_SECONDS, _SEARCH_SECONDS = 2, 10
_DRAIN_SECONDS = 2


async def relay(client: socket.socket, candidates: Iterable[Address]) -> None:
    """Returns once both sides have finished, or either has failed. The caller closes `client`."""
    backend = await _connect(candidates)
    if backend is None:
        abort_on_close(client)
        return
    with backend:
        try:
            for each in (client, backend):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                each.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                # Reset on close until both sides finish: if the agent dies, a cut stream must not look whole.
                abort_on_close(each)
            async with asyncio.timeout(None) as deadline, asyncio.TaskGroup() as tasks:
                pumps = [
                    tasks.create_task(_pump(*ends, deadline)) for ends in permutations((client, backend), 2)
                ]
            for each in (client, backend):
                abort_on_close(each, not all(pump.result() for pump in pumps))
        except* OSError:
            pass


def abort_on_close(connection: socket.socket, abort: bool = True) -> None:
    """Have the peer see a reset, and not an orderly end."""
    with contextlib.suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", abort, 0))


def family(address: Address) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address.ip else socket.AF_INET


async def _connect(candidates: Iterable[Address]) -> socket.socket | None:
    end = time.monotonic() + _SEARCH_SECONDS
    for address in candidates:
        with contextlib.suppress(OSError), contextlib.ExitStack() as cleanup:
            backend = cleanup.enter_context(socket.socket(family(address)))
            backend.setblocking(False)
            async with asyncio.timeout(_CONNECT_SECONDS):
                await asyncio.get_running_loop().sock_connect(backend, address)
            cleanup.pop_all()
            return backend
        if time.monotonic() > end:
            break
    return None


async def _pump(source: socket.socket, sink: socket.socket, deadline: asyncio.Timeout) -> bool:
    """Returns whether all was passed on. Raises OSError if the source fails."""
    loop = asyncio.get_running_loop()
    while data := await loop.sock_recv(source, BUFFER_BYTES):
        try:
            await loop.sock_sendall(sink, data)
        except OSError:
            # A peer may answer and hang up before it has read all. The other pump delivers that answer.
            if not deadline.expired():
                deadline.reschedule(loop.time() + _DRAIN_SECONDS)
            return False
        # Neither call waits while there is data and room, and the agent has leases to renew.
        await asyncio.sleep(0)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
    return True
