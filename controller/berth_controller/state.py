"""The cluster as reconcilers see it: every object, indexed. No I/O."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TypeVar

from berth import api
from berth.client.watching import Change
from berth.conventions import budgets
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_controller import storage_keys

T = TypeVar("T")
_Key = tuple[object, ...]


class State:
    """Changes arrive in commit order across kinds, so an owner that isn't here is really gone.

    Objects are shared: copy one before changing it.
    """

    def __init__(self, existing: Iterable[Object] = ()) -> None:
        self.by_uid: dict[str, Object] = {}
        self._index: dict[_Key, dict[str, Object]] = {}
        for obj in existing:
            self.apply(Change("ADDED", obj))

    def apply(self, change: Change) -> None:
        uid = change.object.metadata.uid
        if (previous := self.by_uid.pop(uid, None)) is not None:
            for key in set(_keys(previous)):
                del self._index[key][uid]
                if not self._index[key]:
                    del self._index[key]
        if change.type != "DELETED":
            self.by_uid[uid] = change.object
            for key in _keys(change.object):
                self._index.setdefault(key, {})[uid] = change.object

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

    def budgets_near(self, pod: api.Pod) -> Iterator[api.PodDisruptionBudget]:
        """The budgets that cover the pod, and perhaps a few that don't."""
        for label in ((), *pod.metadata.labels.items()):
            yield from self._find(("budget", pod.metadata.namespace, *label))

    def services_near(self, pod: api.Pod) -> Iterator[api.Service]:
        """The Services that select the pod, and perhaps a few that don't."""
        for label in pod.metadata.labels.items():
            yield from self._find(("service", pod.metadata.namespace, *label))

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
    elif kind is api.PodDisruptionBudget:
        clue = next((each for each in budgets.selector(obj) or () if each.operator == "In"), None)
        for needed in [(clue.key, value) for value in clue.values] if clue else [()]:
            yield "budget", namespace, *needed
    elif kind is api.Service and obj.spec.selector:
        yield "service", namespace, *min(obj.spec.selector.items())
    elif kind in storage_keys.KINDS:
        yield from (("storage", *key) for key in storage_keys.keys(obj))
    for owner in meta.owner_references:
        yield "owner", owner.uid
