"""The objects other than nodes and pods that placement depends on."""

from collections.abc import Callable, Collection
from typing import TypeVar

from berth import api
from berth.machinery.kinds import Object
from berth_scheduler.framework.columns import Clock

T = TypeVar("T")

# These make up the tree of quotas, and share a clock.
_QUOTAS = (api.ResourceFlavor, api.Cohort, api.ClusterQueue)
_QUEUES = (*_QUOTAS, api.LocalQueue)
KINDS = (
    *(api.Namespace, api.Service, api.ReplicaSet, api.StatefulSet, api.PodDisruptionBudget, api.PodGroup),
    *(api.PersistentVolume, api.PersistentVolumeClaim, api.StorageClass, api.CSINode),
    *_QUEUES,
)
# A workload's status changes with each of its pods, so only changes to its `_selection` are taken in.
_BY_SELECTOR = (api.Service, api.ReplicaSet, api.StatefulSet)


class Objects:
    """Objects of the `KINDS`, by namespace ("" for a kind that has none). They are shared: never change one.

    Of a Service, a ReplicaSet and a StatefulSet, only the identity, the selector and any template's
    `nodeName` are kept up to date; of a PodGroup the spec and the annotations; and of Kueue's kinds the spec
    and the deletion time.
    """

    def __init__(self, on_read: Callable[[Clock], None]) -> None:
        self.changes = Clock()
        # It stays at 0 in a cluster that has never had a quota.
        self.quota_changes = Clock()
        # By kind, the callbacks for each object that changes. The second argument says if it is deleted.
        self.followers: dict[object, list[Callable[[Object, bool], None]]] = {kind: [] for kind in KINDS}
        self._on_read = on_read
        self._clocks: dict[object, Clock] = {kind: Clock() for kind in KINDS}
        self._clocks |= dict.fromkeys(_QUOTAS, self.quota_changes)
        self._held: dict[tuple[object, str], dict[str, Object]] = {}

    def get(self, kind: type[T], name: str, namespace: str = "") -> T | None:
        return self._read(kind, namespace).get(name)

    def list(self, kind: type[T], namespace: str = "") -> Collection[T]:
        """In no set order."""
        return self._read(kind, namespace).values()

    def everywhere(self, kind: type[T]) -> Collection[T]:
        """Those of all namespaces, in no set order."""
        self._on_read(self._clocks[kind])
        return [obj for (each, _), held in self._held.items() if each is kind for obj in held.values()]

    def version(self, *kinds: Object) -> int:
        """Grows with any change to an object of these kinds. This too counts as reading them."""
        for kind in kinds:
            self._on_read(self._clocks[kind])
        return sum(self._clocks[kind].clock for kind in kinds)

    def set(self, obj: Object) -> bool:
        """Returns whether anything that is kept has changed."""
        meta = obj.metadata
        held = self._held.setdefault((type(obj), meta.namespace), {})
        before = held.get(meta.name)
        same = before is not None and before.metadata.uid == meta.uid
        if same and isinstance(obj, _BY_SELECTOR) and _selection(held[meta.name]) == _selection(obj):
            return False
        if same and isinstance(obj, api.PodGroup) and _terms(held[meta.name]) == _terms(obj):
            return False
        if same and isinstance(obj, _QUEUES) and _rules(held[meta.name]) == _rules(obj):
            return False
        held[meta.name] = obj
        return self._changed(obj, gone=False)

    def remove(self, obj: Object) -> bool:
        """Does nothing if another object has since taken the name."""
        meta = obj.metadata
        held = self._held.get((type(obj), meta.namespace), {})
        if meta.name not in held or held[meta.name].metadata.uid != meta.uid:
            return False
        del held[meta.name]
        if not held:
            del self._held[type(obj), meta.namespace]
        return self._changed(obj, gone=True)

    def touch(self, kind: Object) -> None:
        """Invalidate everything that was computed from objects of this kind."""
        self._clocks[kind].tick()
        self.changes.tick()

    def _read(self, kind: Object, namespace: str) -> dict[str, Object]:
        self._on_read(self._clocks[kind])
        return self._held.get((kind, namespace), {})

    def _changed(self, obj: Object, gone: bool) -> bool:
        self.touch(type(obj))
        for follower in self.followers[type(obj)]:
            follower(obj, gone)
        return True


def _selection(obj: Object) -> tuple[object, str]:
    """Which pods it selects, and the node that its template pins them to, if any."""
    return obj.spec.selector, "" if isinstance(obj, api.Service) else obj.spec.template.spec.node_name


def _terms(group: api.PodGroup) -> tuple[api.PodGroupSpec, dict[str, str]]:
    return group.spec, dict(group.metadata.annotations)


def _rules(queue: Object) -> tuple[object, bool]:
    return queue.spec, queue.metadata.HasField("deletion_timestamp")
