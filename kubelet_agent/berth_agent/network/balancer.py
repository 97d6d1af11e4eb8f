"""Chooses the backends to try for a connection. No I/O."""

from collections import OrderedDict
from collections.abc import Iterator

from berth.conventions.services import Address
from berth_agent.network.routes import Route

# Past this many clients of one address, those heard from longest ago lose their affinity.
MAX_CLIENTS = 10_000


class Balancer:
    """Round robin for one listening address, whose `route` is replaced as the Service changes."""

    def __init__(self, route: Route) -> None:
        self.route = route
        self._turn = 0
        # Each client's backend, and when it last connected.
        self._clients: OrderedDict[str, tuple[Address, float]] = OrderedDict()

    def candidates(self, client: str, now: float) -> Iterator[Address]:
        """Backends in the order to try them. Session affinity sticks to the last one that was taken."""
        route = self.route
        affinity = route.service.spec.session_affinity_config.client_ip.timeout_seconds
        for backend in self._in_order(route, client, now - affinity if affinity else None):
            if affinity:
                self._clients[client] = backend, now
                self._clients.move_to_end(client)
                if len(self._clients) > MAX_CLIENTS:
                    self._clients.popitem(last=False)
            yield backend

    def _in_order(self, route: Route, client: str, since: float | None) -> Iterator[Address]:
        former, last_seen = self._clients.get(client, (None, 0))
        if former and since is not None and last_seen > since and former in (route.ready or route.draining):
            yield former
        else:
            former = None
        turn, self._turn = self._turn, self._turn + 1
        for group in (route.ready, route.draining):
            for step in range(len(group)):
                if (backend := group[(turn + step) % len(group)]) != former:
                    yield backend
