"""The cluster as reconcilers see it: every object, indexed. No I/O."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TypeVar

from berth import api
from berth.client.watching import Change
from berth.conventions import services
from berth.machinery import kinds, objects
from berth.machinery.kinds import Object
from berth_controller import storage_keys

T = TypeVar("T")
_Key = tuple[object, ...]
_SELECTING = (
    api.PodDisruptionBudget,
    api.Deployment,
    api.ReplicaSet,
    api.StatefulSet,
    api.DaemonSet,
    api.Job,
)


class State:
    """Changes arrive in commit order across kinds, so an owner that isn't here is really gone.

    Objects are shared: copy one before changing it.
    """

    def __init__(self, existing: Iterable[Object] = ()) -> None:
        self.by_uid: dict[str, Object] = {}
        self._index: dict[_Key, dict[str, Object]] = {}
        # The index of the latest frozen views. Its buckets are copied before they change.
        self._frozen: dict[_Key, dict[str, Object]] = {}
        for obj in existing:
            self.apply(Change("ADDED", obj))

    def apply(self, change: Change) -> None:
        uid, index = change.object.metadata.uid, self._index
        previous = self.by_uid.pop(uid, None)
        before = () if previous is None else set(_keys(previous))
        after = () if change.type == "DELETED" else [*_keys(change.object)]
        if self._frozen:
            for key in (*before, *after):
                if key in self._frozen and self._frozen[key] is index.get(key):
                    index[key] = index[key].copy()
        for key in before:
            del index[key][uid]
            if not index[key]:
                del index[key]
        if after:
            self.by_uid[uid] = change.object
            for key in after:
                index.setdefault(key, {})[uid] = change.object

    def view(self) -> State:
        """A copy to read from. It costs nothing, and follows the changes until `freeze_views`."""
        view = State()
        view.by_uid, view._index = self.by_uid, self._index
        return view

    def freeze_views(self) -> None:
        """From now on, the views made so far don't change."""
        self._frozen = self._index
        self.by_uid, self._index = self.by_uid.copy(), self._index.copy()

    def release_views(self) -> None:
        """No frozen view is in use any more."""
        self._frozen = {}

    def named(self, kind: type[T], namespace: str, name: str) -> T | None:
        return next(iter(self._find(("name", kind, namespace, name))), None)

    def in_namespace(self, namespace: str) -> Collection[Object]:
        return self._find(("namespace", namespace))

    def of_kind(self, kind: type[T], namespace: str) -> Collection[T]:
        return self._find(("kind", kind, namespace))

    def everywhere(self, kind: type[T]) -> Collection[T]:
        return self._find(("everywhere", kind))

    def on_node(self, node: str) -> Collection[api.Pod]:
        return self._find(("node", node))

    def using_claim(self, namespace: str, claim: str) -> Collection[api.Pod]:
        return self._find(("claim", namespace, claim))

    def labelled(self, namespace: str, key: str, value: str) -> Collection[api.Pod]:
        return self._find(("label", namespace, key, value))

    def selecting(self, kind: type[T], namespace: str, labels: Iterable[tuple[str, str]]) -> Iterator[T]:
        """The workloads, budgets or Services whose selector picks these labels, and perhaps a few others."""
        for label in ((), *labels):
            yield from self._find(("selector", kind, namespace, *label))

    def feeding(self, cluster_queue: str) -> Collection[api.LocalQueue]:
        return self._find(("queue", cluster_queue))

    def instances(self, definition: api.CustomResourceDefinition) -> Collection[api.CustomResource]:
        return self._find(("instances", definition.metadata.name))

    def definition_of(self, group: str, kind: str) -> api.CustomResourceDefinition | None:
        return next(iter(self._find(("definition", group, kind))), None)

    def owned_by_kind(self, definition: api.CustomResourceDefinition) -> Collection[Object]:
        """What names an object of this custom kind among its owners."""
        return self._find(("owner kind", definition.spec.group, definition.spec.names.kind))

    def slices_of(self, namespace: str, service: str) -> Collection[api.EndpointSlice]:
        return self._find(("slices", namespace, service))

    def for_storage(self, *key: object) -> Collection[Object]:
        return self._find(("storage", *key))

    def dependents(self, owner_uid: str) -> Collection[Object]:
        """What names this UID among its owners."""
        return self._find(("owner", owner_uid))

    def controlled(self, kind: type[T], owner: Object) -> Collection[T]:
        return self._find(("controller", kind, owner.metadata.namespace, owner.metadata.uid))

    def all_have_labels(self, owner: Object, labels: Mapping[str, str]) -> bool:
        """Whether every pod that the owner controls has these labels. It reads only the index."""
        namespace = owner.metadata.namespace
        owned = self._index.get(("controller", api.Pod, namespace, owner.metadata.uid), {}).keys()
        return all(
            owned <= self._index.get(("label", namespace, *each), {}).keys() for each in labels.items()
        )

    def orphans(self, kind: type[T], namespace: str) -> Collection[T]:
        """What has no controller."""
        return self._find(("controller", kind, namespace, None))

    def _find(self, key: _Key) -> Collection[Object]:
        return self._index.get(key, {}).values()


def _keys(obj: Object) -> Iterator[_Key]:
    kind, meta = type(obj), obj.metadata
    namespace, controller = meta.namespace, objects.controller_of(obj)
    yield "name", kind, namespace, meta.name
    yield "namespace", namespace
    yield "kind", kind, namespace
    yield "controller", kind, namespace, controller.uid if controller else None
    yield "everywhere", kind
    if kind is api.Pod:
        yield "node", obj.spec.node_name
        for claim in objects.claim_names(obj):
            yield "claim", namespace, claim
        for label in meta.labels.items():
            yield "label", namespace, *label
    elif kind in _SELECTING:
        yield from (("selector", kind, namespace, *label) for label in _needed(obj.spec.selector))
    elif kind is api.Service and obj.spec.selector:
        yield "selector", kind, namespace, *min(obj.spec.selector.items())
    elif kind is api.LocalQueue:
        yield "queue", obj.spec.cluster_queue
    elif kind is api.EndpointSlice:
        yield "slices", namespace, meta.labels.get(services.SERVICE_NAME)
    elif kind is api.CustomResource:
        yield "instances", kinds.of(obj).resource
    elif kind is api.CustomResourceDefinition:
        yield "definition", obj.spec.group, obj.spec.names.kind
    elif kind in storage_keys.KINDS:
        yield from (("storage", *key) for key in storage_keys.keys(obj))
    for owner in meta.owner_references:
        yield "owner", owner.uid
        if "." in owner.api_version:
            yield "owner kind", owner.api_version.rpartition("/")[0], owner.kind


def _needed(selector: api.LabelSelector) -> list[tuple[str, ...]]:
    """Labels of which all that the selector picks has one, or else the empty tuple."""
    if selector.match_labels:
        return [min(selector.match_labels.items())]
    clue = next((each for each in selector.match_expressions if each.operator == "In"), None)
    return [(clue.key, value) for value in clue.values] if clue else [()]
