"""The cluster as reconcilers see it: every object, indexed. No I/O."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Literal, TypeVar, cast

from berth import api
from berth.client.watching import Change, held_form, plain_binding
from berth.conventions import services
from berth.machinery import kinds, objects
from berth.machinery.compact import CompactObjects, unpack
from berth.machinery.kinds import Object
from berth_controller import storage_keys

T = TypeVar("T")
# A pod is over once it has finished or is being deleted.
Stage = Literal["ready", "unready", "over"]
_Key = tuple[object, ...]
_EMPTY: Mapping[str, str] = {}
# An owner's pods are read again at each of its reconciles. Parsed, this many take about 25 MB.
_parse_pod = lru_cache(5000)(api.Pod.FromString)
_SELECTING = (
    api.PodDisruptionBudget,
    api.Deployment,
    api.ReplicaSet,
    api.StatefulSet,
    api.DaemonSet,
    api.Job,
)


class _Found(Collection[Object]):
    """The objects with some UIDs."""

    def __init__(self, uids: Collection[str], by_uid: Mapping[str, Object]) -> None:
        self._uids, self._by_uid = uids, by_uid

    def __len__(self) -> int:
        return len(self._uids)

    def __iter__(self) -> Iterator[Object]:
        return map(self._by_uid.__getitem__, self._uids)

    def __contains__(self, obj: Object) -> bool:
        return obj.metadata.uid in self._uids


class State:
    """Changes arrive in commit order across kinds, so an owner that isn't here is really gone.

    Objects are shared: copy one before changing it. The index holds only UIDs, so a change that moves an
    object in no bucket leaves it alone, and a pod can be kept as its bytes.
    """

    def __init__(self, existing: Iterable[Object] = ()) -> None:
        self.by_uid = CompactObjects({}, _parse_pod)
        # Each bucket maps a UID to itself, except a "names" bucket, which maps a name to a UID.
        self._index: dict[_Key, dict[str, str]] = {}
        # The index of the latest frozen views. Its buckets are copied before they change.
        self._frozen: dict[_Key, dict[str, str]] = {}
        for obj in existing:
            self.apply(Change("ADDED", obj))

    def apply(self, change: Change) -> None:
        held = self.by_uid.held
        if binding := plain_binding(change):
            uid = self._interned_uid(api.Pod, binding[0])
            self._remove(("node", ""), uid, uid)
            self._bucket(("node", binding[1]))[uid], held[uid] = uid, held_form(change)
            return
        obj, is_gone = change.object, change.type == "DELETED"
        meta = obj.metadata
        uid = self._interned_uid(type(obj), meta.uid)
        previous = unpack(held.pop(uid, None))
        before, after = _keys(previous) if previous else set(), set() if is_gone else _keys(obj)
        for key in before - after:
            self._remove(key, uid, uid)
        for key in after - before:
            self._bucket(key)[uid] = uid
        if previous and is_gone:
            self._remove(("names", type(obj), meta.namespace), meta.name, uid)
        elif not is_gone:
            held[uid] = held_form(change)
            if not previous:
                self._bucket(("names", type(obj), meta.namespace))[meta.name] = uid

    def _interned_uid(self, kind: type[Object], uid: str) -> str:
        """The index's copy of a UID, so that each is in memory once."""
        return self._index.get(("everywhere", kind), _EMPTY).get(uid, uid)

    def _bucket(self, key: _Key) -> dict[str, str]:
        """The key's bucket, ready to be written to: it is copied first if a frozen view shares it."""
        bucket = self._index.get(key)
        if bucket is None or (self._frozen and self._frozen.get(key) is bucket):
            bucket = self._index[key] = {**bucket} if bucket else {}
        return bucket

    def _remove(self, key: _Key, entry: str, uid: str) -> None:
        # Objects of two custom kinds can have one name.
        if (bucket := self._bucket(key)).get(entry) == uid:
            del bucket[entry]
        if not bucket:
            del self._index[key]

    def view(self) -> State:
        """A copy to read from. It costs nothing, and follows the changes until `freeze_views`."""
        view = State.__new__(State)
        view.by_uid, view._index = self.by_uid, self._index
        return view

    def freeze_views(self) -> None:
        """From now on, the views made so far don't change."""
        self._frozen = self._index
        self.by_uid, self._index = CompactObjects(self.by_uid.held.copy(), _parse_pod), self._index.copy()

    def release_views(self) -> None:
        """No frozen view is in use any more."""
        self._frozen = {}

    def named(self, kind: type[T], namespace: str, name: str) -> T | None:
        uid = self._index.get(("names", kind, namespace), _EMPTY).get(name)
        return None if uid is None else cast(T, self.by_uid[uid])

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

    def pods_of(self, owner: Object, stage: Stage) -> Collection[api.Pod]:
        """The pods at this stage that the owner controls. `len` of the result parses no pod."""
        return self._find(("stage", owner.metadata.namespace, owner.metadata.uid, stage))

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
        return _Found(uids, self.by_uid) if (uids := self._index.get(key)) else ()


def _keys(obj: Object) -> set[_Key]:
    kind, meta = type(obj), obj.metadata
    namespace, controller = meta.namespace, None
    keys: set[_Key] = {("namespace", namespace), ("kind", kind, namespace), ("everywhere", kind)}
    for owner in meta.owner_references[:]:
        keys.add(("owner", uid := owner.uid))
        if "." in (api_version := owner.api_version):
            keys.add(("owner kind", api_version.rpartition("/")[0], owner.kind))
        if controller is None and owner.controller:
            controller = uid
    keys.add(("controller", kind, namespace, controller))
    if kind is not api.Pod:
        keys.update(_keys_of_kind(obj, namespace))
        return keys
    spec, labels = obj.spec, meta.labels
    keys.add(("node", spec.node_name))
    keys.update([("label", namespace, key, labels[key]) for key in labels])
    if spec.volumes:
        keys.update(("claim", namespace, claim) for claim in objects.claim_names(obj))
    if controller:
        keys.add(("stage", namespace, controller, _stage(obj)))
    return keys


def _stage(pod: api.Pod) -> Stage:
    if objects.is_deleting(pod) or objects.is_finished(pod):
        return "over"
    return "unready" if objects.ready_since(pod) is None else "ready"


def _keys_of_kind(obj: Object, namespace: str) -> Iterator[_Key]:
    kind = type(obj)
    if kind in _SELECTING:
        yield from (("selector", kind, namespace, *label) for label in _index_labels(obj.spec.selector))
    elif kind is api.Service and obj.spec.selector:
        yield "selector", kind, namespace, *min(obj.spec.selector.items())
    elif kind is api.LocalQueue:
        yield "queue", obj.spec.cluster_queue
    elif kind is api.EndpointSlice:
        yield "slices", namespace, obj.metadata.labels.get(services.SERVICE_NAME)
    elif kind is api.CustomResource:
        yield "instances", kinds.of(obj).resource
    elif kind is api.CustomResourceDefinition:
        yield "definition", obj.spec.group, obj.spec.names.kind
    elif kind in storage_keys.KINDS:
        yield from (("storage", *key) for key in storage_keys.keys(obj))


def _index_labels(selector: api.LabelSelector) -> list[tuple[str, ...]]:
    """The labels to index a selector under: every object that it matches has at least one of them.

    A selector with no such label is indexed under the empty tuple.
    """
    if selector.match_labels:
        return [min(selector.match_labels.items())]
    expression = next((each for each in selector.match_expressions if each.operator == "In"), None)
    return [(expression.key, value) for value in expression.values] if expression else [()]
