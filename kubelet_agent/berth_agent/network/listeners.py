"""The sockets that take Services' connections.

The agents of one cluster on one machine all want the same addresses. For each group of them, the agent
that holds the group's claim listens, and the others stand by. Ports are never shared, so another
cluster's connections can't come to us, and one process sees all of a Service's clients.
"""

import asyncio
import contextlib
import errno
import os
import resource
import socket
import time
from collections import Counter
from collections.abc import Mapping

from berth.conventions.services import Address
from berth_agent.network import relay
from berth_agent.network.balancer import Balancer
from berth_agent.network.routes import Route

_WANTED_FILES = 65_536
_ACCEPT_PAUSE = 0.1
# Only the second failure to bind is reported: a dying agent may free its claim before its ports.
_RETRY_SECONDS = 0.5


def _claim(cluster: str, what: object) -> socket.socket | None:
    """Take a lock as an abstract Unix socket, or return None if it is held.

    Like the ports, it is scoped to the network namespace. It needs no file, and ends with its process.
    """
    with contextlib.suppress(OSError), contextlib.ExitStack() as cleanup:
        lock = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        lock.bind(f"\0berth/{cluster}/{what}")
        cleanup.pop_all()
        return lock
    return None


class _Listener:
    def __init__(self, cluster: str, address: Address, route: Route) -> None:
        """Raises OSError."""
        with contextlib.ExitStack() as sockets:
            # Tells the cluster's other agents that one of them, and no other program, has this address.
            sockets.enter_context(_claim(cluster, address) or contextlib.nullcontext())
            server = socket.create_server(address, family=relay.family(address), backlog=socket.SOMAXCONN)
            self.socket = sockets.enter_context(server)
            self._sockets = sockets.pop_all()
        self.socket.setblocking(False)
        self.balancer = Balancer(route)
        self.is_open = True

    def set_open(self, is_open: bool) -> None:
        """While it is not open, the kernel refuses connections, and still keeps the port for us."""
        if is_open != self.is_open:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, is_open)
            if is_open:
                self.socket.listen(socket.SOMAXCONN)
            else:
                self.socket.shutdown(socket.SHUT_RD)
            self.is_open = is_open

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self.socket)
        self._sockets.close()


class Listeners:
    def __init__(self, cluster: str, tasks: asyncio.TaskGroup) -> None:
        self._cluster, self._tasks = cluster, tasks
        self._routes: dict[Address, Route] = {}
        self._group_sizes = Counter[str]()
        self._claims: dict[str, socket.socket] = {}
        self._unclaimed: set[str] = set()
        self._listeners: dict[Address, _Listener] = {}
        # The addresses that we could not have: how often, and when to try again.
        self._failures: dict[Address, tuple[int, float]] = {}
        self._connections = 0
        # Connections have two files each, and listeners too. The last quarter is left to the agent's work.
        self._most = _raise_file_limit() * 3 // 8

    @property
    def is_waiting(self) -> bool:
        """Whether `bind_pending` has anything to try again."""
        return bool(self._unclaimed or self._failures)

    def update(self, changes: Mapping[Address, Route | None]) -> None:
        """Switch these addresses to new routes, or to none. Connections that are under way stay."""
        groups = set[str]()
        for address, route in changes.items():
            for each, step in (self._routes.pop(address, None), -1), (route, 1):
                if each:
                    self._group_sizes[each.group] += step
                    groups.add(each.group)
            if not route:
                self._failures.pop(address, None)
                if listener := self._listeners.pop(address, None):
                    listener.close()
                continue
            self._routes[address] = route
            if address in self._listeners:
                self._update(address, route)
            elif route.group in self._claims:
                self._failures.setdefault(address, (0, 0))
        self._unclaimed |= groups - self._claims.keys()
        for group in (each for each in groups if not self._group_sizes[each]):
            del self._group_sizes[group]
            self._unclaimed.discard(group)
            if claim := self._claims.pop(group, None):
                claim.close()

    def close(self) -> None:
        self.update(dict.fromkeys(self._routes))

    def bind_pending(self) -> list[tuple[Route, str]]:
        """Listen wherever we now can. Returns the routes that have just turned out to be blocked, and why."""
        for group in [*self._unclaimed]:
            if claim := _claim(self._cluster, group):
                self._claims[group] = claim
                self._unclaimed.remove(group)
                self._failures |= {key: (0, 0) for key, route in self._routes.items() if route.group == group}
        blocked, now = [], time.monotonic()
        for address, (count, due) in [*self._failures.items()]:
            if now < due:
                continue
            route = self._routes[address]
            try:
                if len(self._listeners) >= self._most // 2:
                    raise OSError(errno.EMFILE, "")
                self._listeners[address] = _Listener(self._cluster, address, route)
            except OSError as error:
                if error.errno == errno.EACCES and route.optional:
                    # Ports below 1024 are for root, and the proxy port serves just as well.
                    del self._failures[address]
                    continue
                self._failures[address] = count + 1, now + _RETRY_SECONDS
                if count == 1:
                    blocked.append((route, f"cannot listen on {address}: {os.strerror(error.errno or 0)}"))
            else:
                del self._failures[address]
                self._update(address, route)
        return blocked

    def is_foreign(self, address: Address) -> bool:
        """Whether a program that is none of this cluster's agents has the address."""
        if address in self._listeners:
            return False
        try:
            with socket.socket(relay.family(address)) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind(address)
        except OSError:
            return not self.is_claimed(address)
        return False

    def is_claimed(self, what: str | Address) -> bool:
        """Whether one of the cluster's agents on this machine has a group or an address."""
        if claim := _claim(self._cluster, what):
            claim.close()
        return not claim

    def _update(self, address: Address, route: Route) -> None:
        listener, loop = self._listeners[address], asyncio.get_running_loop()
        listener.balancer.route = route
        try:
            listener.set_open(bool(route.ready or route.draining))
        except OSError:
            self._listeners.pop(address).close()
            self._failures[address] = 0, 0
            return
        if listener.is_open:
            loop.add_reader(listener.socket, self._accept, address)
        else:
            loop.remove_reader(listener.socket)

    def _accept(self, address: Address) -> None:
        listener = self._listeners[address]
        try:
            client, peer = listener.socket.accept()
        except (BlockingIOError, ConnectionAbortedError):
            return
        except OSError:
            # Out of files or memory. The connection is still waiting, and would wake us at once.
            loop = asyncio.get_running_loop()
            loop.remove_reader(listener.socket)
            loop.call_later(_ACCEPT_PAUSE, self._resume, address)
            return
        is_full = self._connections + len(self._listeners) >= self._most
        if is_full or not listener.balancer.route.admits(peer[0]):
            relay.abort_on_close(client)
            client.close()
            return
        client.setblocking(False)
        self._connections += 1
        candidates = listener.balancer.candidates(peer[0], time.monotonic())
        task = self._tasks.create_task(relay.relay(client, filter(self._is_not_ours, candidates)))
        task.add_done_callback(lambda _: self._finish(client))

    def _resume(self, address: Address) -> None:
        if address in self._listeners:
            self._update(address, self._routes[address])

    def _finish(self, client: socket.socket) -> None:
        client.close()
        self._connections -= 1

    def _is_not_ours(self, backend: Address) -> bool:
        """An endpoint that is one of our own addresses could send a connection round for ever."""
        return backend not in self._routes and Address("0.0.0.0", backend.port) not in self._routes


def _raise_file_limit() -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_FILES if hard == resource.RLIM_INFINITY else min(hard, _WANTED_FILES)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return wanted
