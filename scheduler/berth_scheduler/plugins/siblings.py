"""Which pods belong with a pod: those of the same Services and the same controller."""

from dataclasses import dataclass, field
from functools import lru_cache

from berth import api
from berth.machinery import selectors
from berth.machinery.selectors import Selector
from berth_scheduler.framework import Index, NodeTable, Shape
from berth_scheduler.plugins.label_index import PodSelector, TagIndex, tags_of

_CONTROLLERS: dict[tuple[str, str], type[api.ReplicaSet | api.StatefulSet]] = {
    ("apps/v1", "ReplicaSet"): api.ReplicaSet,
    ("apps/v1", "StatefulSet"): api.StatefulSet,
}
_KEPT_NAMESPACES = 1024


def selector_of_siblings(pod: Shape, nodes: NodeTable) -> Selector:
    """All that the pod's Services and its controller ask of a pod in its namespace. Empty if it has none."""
    required = {each for service in nodes.index(_Services).selecting(pod) for each in service}
    owner = pod.controller
    if owner and (kind := _CONTROLLERS.get((owner.api_version, owner.kind))):
        controller = nodes.objects.get(kind, owner.name, pod.namespace)
        if isinstance(controller, kind):
            required.update(selectors.from_message(controller.spec.selector))
    return tuple(sorted(required))


@dataclass(slots=True)
class _Parsed:
    services: list[api.Service] = field(default_factory=list)
    by_tag: TagIndex[Selector] = field(default_factory=TagIndex)


class _Services(Index):
    """The Services' selectors by label, for each namespace, parsed again when its Services change."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self._parsed = lru_cache(_KEPT_NAMESPACES)(lambda _namespace: _Parsed())

    def selecting(self, pod: Shape) -> list[Selector]:
        services = list(self.nodes.objects.list(api.Service, pod.namespace)) if pod.labels else []
        if not services:
            return []
        parsed = self._parsed(pod.namespace)
        # Quick, since lists compare their items by identity first.
        if services != parsed.services:
            parsed.services, parsed.by_tag = services, TagIndex()
            for selector in {selectors.from_labels(service.spec.selector) for service in services}:
                parsed.by_tag.add(selector, parsed.by_tag.rarest(PodSelector(None, selector)))
        candidates = parsed.by_tag.under(tags_of(pod.namespace, pod.labels))
        return [selector for selector in candidates if selectors.matches(selector, pod.labels)]
