"""The cluster's Services and slices as routes, worked out again only for those that change. No I/O."""

from collections.abc import Collection, Iterable
from typing import NamedTuple, TypeAlias

from berth import api
from berth.client.watching import Change
from berth.conventions import services
from berth.conventions.services import Address
from berth_agent.network.routes import LocalNode, Route, routes, slices_by_port, source_ranges

_Name: TypeAlias = tuple[str, str]


class _Entry(NamedTuple):
    routes: dict[Address, Route]
    # The ports of its endpoints that use this machine's own network.
    host_ports: set[int]


class Table:
    def __init__(self, node: LocalNode) -> None:
        self._node = node
        self._services: dict[str, dict[str, api.Service]] = {}
        self._slices: dict[_Name, dict[str, api.EndpointSlice]] = {}
        self._entries: dict[_Name, _Entry] = {}
        self._stale: set[_Name] = set()
        self._bridges: Collection[str] = frozenset()

    def apply(self, change: Change) -> None:
        obj, meta = change.object, change.object.metadata
        if isinstance(obj, api.Service):
            self._stale.add((meta.namespace, meta.name))
            neighbours = self._services.setdefault(meta.namespace, {})
            neighbours[meta.name] = obj
            if change.type == "DELETED":
                del neighbours[meta.name]
                if not neighbours:
                    del self._services[meta.namespace]
            return
        if change.previous:
            self._stale.add(name := _service_of(change.previous))
            del self._slices[name][meta.uid]
            if not self._slices[name]:
                del self._slices[name]
        if change.type != "DELETED":
            self._stale.add(name := _service_of(obj))
            self._slices.setdefault(name, {})[meta.uid] = obj

    def in_namespace(self, namespace: str) -> Iterable[api.Service]:
        return self._services.get(namespace, {}).values()

    def routes(self, bridges: frozenset[str]) -> dict[Address, Route]:
        if bridges != self._bridges:
            self._bridges = bridges
            self._stale.update(self._entries)
        while self._stale:
            name = self._stale.pop()
            self._entries.pop(name, None)
            if service := self._services.get(name[0], {}).get(name[1]):
                self._entries[name] = self._entry(service, self._slices.get(name, {}).values())
        # A pod can't listen on all addresses with a port that we hold on any one of them.
        needed = set().union(*(entry.host_ports for entry in self._entries.values()))
        return {
            address: route
            for entry in self._entries.values()
            for address, route in entry.routes.items()
            if not (route.optional and address.port in needed)
        }

    def _entry(self, service: api.Service, named: Iterable[api.EndpointSlice]) -> _Entry:
        entry, node, sources = _Entry({}, set()), self._node, source_ranges(service)
        by_port = slices_by_port(services.own_slices(service, named), node)
        for port, address in services.addresses(service):
            found = by_port.get(port.name, [])
            entry.host_ports.update(number for number, each in found if node.ip in each.ips)
            for listen_at, route in routes(service, port, address, found, self._bridges, node, sources):
                if not (route.optional and listen_at in entry.routes):
                    entry.routes[listen_at] = route
        return entry


def _service_of(endpoints: api.EndpointSlice) -> _Name:
    return endpoints.metadata.namespace, endpoints.metadata.labels.get(services.SERVICE_NAME, "")
