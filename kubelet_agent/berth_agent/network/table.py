"""The userspace proxy's routes, worked out again only for the Services that change. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from berth import api
from berth.conventions import services
from berth.conventions.services import Address
from berth_agent.network.catalog import Catalog, Name
from berth_agent.network.routes import LocalNode, Route, routes, slices_by_port, source_ranges


class _Entry(NamedTuple):
    routes: dict[Address, Route]
    # The ports of its endpoints that use this machine's own network.
    host_ports: set[int]


class Table:
    def __init__(self, node: LocalNode, catalog: Catalog) -> None:
        self._node, self._catalog = node, catalog
        # The Services to look at again.
        self.stale: set[Name] = set()
        self._entries: dict[Name, _Entry] = {}
        self._routes: dict[Address, Route] = {}
        self._bridges: Collection[str] = frozenset()
        # By port number: the optional routes' addresses, and how many Services' pods listen there.
        self._optional = defaultdict[int, set[Address]](set)
        self._host_ports = Counter[int]()
        self._shared: Collection[int] = frozenset()

    @property
    def is_contested(self) -> bool:
        """Whether a pod on the machine's network uses the number of some Service's own port."""
        return not self._optional.keys().isdisjoint(self._host_ports.keys())

    def changes(
        self, bridges: frozenset[str], shared: frozenset[int] = frozenset()
    ) -> dict[Address, Route | None]:
        """The routes that changed since the last call. `shared` are ports that a pod binds on just one IP."""
        if bridges != self._bridges:
            self._bridges = bridges
            self.stale.update(self._entries)
        ports, touched = set(shared.symmetric_difference(self._shared)), set[Address]()
        self._shared = shared
        old = [self._entries.pop(name) for name in self.stale if name in self._entries]
        new = {name: self._entry(*found) for name in self.stale if (found := self._catalog.get(name))[0]}
        self.stale.clear()
        self._entries |= new
        used_before = {port: port in self._host_ports for each in (*old, *new.values()) for port in each[1]}
        for entry in old:
            self._forget(entry)
            touched.update(entry.routes)
        for entry in new.values():
            self._add(entry)
            touched.update(entry.routes)
        ports.update(port for port, was in used_before.items() if was != (port in self._host_ports))
        touched.update(*(self._optional.get(port, ()) for port in ports))
        return {address: self._served(address) for address in touched}

    def _served(self, address: Address) -> Route | None:
        route = self._routes.get(address)
        # A pod can't listen on all addresses with a port that we hold on any one of them.
        is_needed = address.port in self._host_ports and address.port not in self._shared
        return None if route and route.optional and is_needed else route

    def _add(self, entry: _Entry) -> None:
        self._host_ports.update(entry.host_ports)
        self._routes |= entry.routes
        for address in (address for address, route in entry.routes.items() if route.optional):
            self._optional[address.port].add(address)

    def _forget(self, entry: _Entry) -> None:
        for port in entry.host_ports:
            self._host_ports[port] -= 1
            if not self._host_ports[port]:
                del self._host_ports[port]
        for address, route in entry.routes.items():
            self._routes.pop(address, None)
            if route.optional:
                self._optional[address.port].discard(address)
                if not self._optional[address.port]:
                    del self._optional[address.port]

    def _entry(self, service: api.Service | None, slices: Iterable[api.EndpointSlice]) -> _Entry:
        assert service
        entry, node, sources = _Entry({}, set()), self._node, source_ranges(service)
        by_port = slices_by_port(slices, node)
        for port, address in services.addresses(service):
            found = by_port.get((port.name, "TCP"), [])
            entry.host_ports.update(number for number, each in found if node.ip in each.ips)
            for listen_at, route in routes(service, port, address, found, self._bridges, node, sources):
                if not (route.optional and listen_at in entry.routes):
                    entry.routes[listen_at] = route
        return entry
