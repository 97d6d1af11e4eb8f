"""A client's channels, one to each API server, and which of them to use."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import grpc

from berth.client import wire
from berth.client.connection import Connection, ConnectionWatcher, channel_options, target
from berth.errors import Unavailable


@dataclass
class _Server:
    address: str
    stubs: dict[str, Any]
    # Set if it answered its latest call with Unavailable.
    last_error: Unavailable | None = None


class Servers:
    """Stays with one server until that is unavailable, then moves to the next.

    gRPC's own failover would stay with a server that is connected but has lost etcd.
    """

    def __init__(self, connection: Connection, open_channel: Callable[..., Any]) -> None:
        self._changes = ConnectionWatcher(connection)
        self.connection, self._open_channel = connection.current(), open_channel
        # Includes channels made before the connection's files changed, whose streams may still run.
        self.channels: list[Any] = []
        self._queue = self._connect()

    def _connect(self) -> list[_Server]:
        credentials = grpc.ssl_channel_credentials(*self.connection.pems())
        servers = []
        for address in self.connection.servers:
            self.channels.append(self._open_channel(target(address), credentials, channel_options()))
            stubs = wire.stubs(self.channels[-1])
            if token := self.connection.token:
                metadata = (("authorization", f"Bearer {token}"),)
                stubs = {name: partial(stub, metadata=metadata) for name, stub in stubs.items()}
            servers.append(_Server(address, stubs))
        return servers

    @property
    def best_first(self) -> Connection:
        """The connection, starting with the server now in use."""
        return replace(self.connection, servers=tuple(server.address for server in self._queue))

    @contextlib.contextmanager
    def stub(self, method: str) -> Iterator[Any]:
        """Make one call in this block. Its failure comes out as one of Berth's errors."""
        if self._changes.has_new():
            self.connection = self.best_first.current()
            self._queue = self._connect()
        servers = self._queue
        server = servers[0]
        try:
            yield server.stubs[method]
        except grpc.RpcError as error:
            answer = wire.answer_in(error)
            failure = answer or wire.from_transport(error, self.connection)
            server.last_error = answer if isinstance(answer, Unavailable) else None
            if isinstance(failure, Unavailable):
                if self._queue[0] is server:
                    self._queue = [*servers[1:], server]
                # An error from a server that is up explains more than a failed connection.
                if not answer and (
                    said := next((each.last_error for each in servers if each.last_error), None)
                ):
                    failure = type(said)(str(said))
            raise failure from error
        server.last_error = None
