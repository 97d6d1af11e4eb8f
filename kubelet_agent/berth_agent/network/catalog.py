"""The cluster's Services, each with its EndpointSlices. No I/O."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from berth import api
from berth.client.watching import Change
from berth.conventions import accounts, services

# A Service's namespace and name.
Name: TypeAlias = tuple[str, str]


class Catalog:
    def __init__(self) -> None:
        self._services: dict[str, dict[str, api.Service]] = {}
        self._slices: dict[Name, dict[str, api.EndpointSlice]] = {}

    def apply(self, change: Change) -> set[Name]:
        """Returns the Services that it changes."""
        obj, meta = change.object, change.object.metadata
        if isinstance(obj, api.Service):
            neighbours = self._services.setdefault(meta.namespace, {})
            neighbours[meta.name] = obj
            if change.type == "DELETED":
                del neighbours[meta.name]
                if not neighbours:
                    del self._services[meta.namespace]
            return {(meta.namespace, meta.name)}
        changed = set()
        if change.previous:
            changed.add(name := _service_of(change.previous))
            del self._slices[name][meta.uid]
            if not self._slices[name]:
                del self._slices[name]
        if change.type != "DELETED":
            changed.add(name := _service_of(obj))
            self._slices.setdefault(name, {})[meta.uid] = obj
        return changed

    def get(self, name: Name) -> tuple[api.Service | None, list[api.EndpointSlice]]:
        service = self._services.get(name[0], {}).get(name[1])
        slices = services.own_slices(service, self._slices.get(name, {}).values()) if service else []
        return service, sorted(slices, key=lambda each: each.metadata.name)

    def linked_to(self, pod: api.Pod) -> Iterable[api.Service]:
        """The Services that it gets variables for. Every pod gets the API's."""
        own = self._services.get(pod.metadata.namespace, {}) if pod.spec.enable_service_links else {}
        api_service = self._services.get("default", {}).get(accounts.API_SERVICE)
        return [*filter(None, [api_service]), *own.values()]

    def __iter__(self) -> Iterator[Name]:
        return ((namespace, name) for namespace, names in self._services.items() for name in names)


def _service_of(endpoints: api.EndpointSlice) -> Name:
    return endpoints.metadata.namespace, endpoints.metadata.labels.get(services.SERVICE_NAME, "")
