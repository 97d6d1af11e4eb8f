"""The scheduler's cache: the nodes, and the pods that are bound or assumed on each."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from berth import api
from berth.conventions import pod_network
from berth.machinery.kinds import Object
from berth_scheduler.framework import Clock, ClusterEvent, NodeTable, PodInfo, Shape
from berth_scheduler.framework.objects import KINDS
from berth_scheduler.framework.steps import Steps, StepTimer, batches

_NODE_ASPECTS: dict[ClusterEvent, Callable[[api.Node], object]] = {
    ClusterEvent.NODE_LABELS: lambda node: node.metadata.labels,
    ClusterEvent.NODE_TAINTS: lambda node: (node.spec.taints, node.spec.unschedulable),
    ClusterEvent.NODE_ALLOCATABLE: lambda node: node.status.allocatable,
    ClusterEvent.NODE_RUNTIMES: lambda node: (node.status.runtime_handlers, pod_network.is_down(node)),
}
# Any other kind raises ClusterEvent.GROUPS.
_OBJECT_EVENTS: dict[object, ClusterEvent] = {
    api.PodDisruptionBudget: ClusterEvent.NONE,
    **dict.fromkeys(
        (api.PersistentVolume, api.PersistentVolumeClaim, api.StorageClass, api.CSINode), ClusterEvent.STORAGE
    ),
}


class Cache:
    """Keeps the node table, and tells `notify` of each change that a waiting pod might care about."""

    def __init__(self, notify: Callable[[ClusterEvent], None], timer: StepTimer | None = None) -> None:
        self.nodes = NodeTable(timer)
        # Unlike the table's own clock, this is not moved by trials.
        self.changes = Clock()
        # How many pods have left their nodes, not counting trials.
        self.departures = 0
        # The net change in placed pods, by shape. `Accounts` reads and clears it.
        self.unaccounted: dict[Shape, int] = {}
        self._on_event = notify
        self._is_quiet = False
        self._placed: dict[str, tuple[str, PodInfo]] = {}

    def copy(self, terminating: bool = True) -> Steps[Cache]:
        """A copy for simulations, as of the first step. It leaves out pods whose node is gone."""
        source, copy = self.nodes, Cache(lambda _: None, self.nodes.timer)
        copy.nodes.groupings, copy.nodes.now = source.groupings, source.now
        copy.nodes.victims = {**source.victims}
        rows = [(source.infos[row].node, {**source.infos[row].pods}) for row in source.by_name()]
        nominated = {node: {**pods} for node, pods in source.nominations.by_node.items()}
        others = [obj for kind in KINDS for obj in source.objects.everywhere(kind)]
        # Create the indexes before adding the pods, so that they too are filled across the steps.
        for kind in source.counting_indexes():
            copy.nodes.index(kind)
        for batch in batches(others):
            for obj in batch:
                copy.set_object(obj)
            yield
        for node, _ in rows:
            copy.set_node(node)
            yield
        for node, pods in rows:
            name = node.metadata.name
            for uid, pod in pods.items():
                if terminating or not pod.shape.terminating:
                    copy.place(uid, pod, name)
                    yield
            for uid, pod in nominated.get(name, {}).items():
                copy.nominate(uid, pod, name)
        return copy

    def set_node(self, node: api.Node) -> None:
        before = self.nodes.node(node.metadata.name)
        self.nodes.set_node(node)
        if before is None:
            self.notify(ClusterEvent.NODE_ADDED)
            return
        self.notify(ClusterEvent.NODE_CHANGED)
        for event, aspect in _NODE_ASPECTS.items():
            if aspect(before) != aspect(node):
                self.notify(event)

    def remove_node(self, node: api.Node) -> None:
        """Does nothing if another node has since taken the name."""
        known = self.nodes.node(node.metadata.name)
        if known is not None and known.metadata.uid == node.metadata.uid:
            self.nodes.remove_node(node.metadata.name)
            self.notify(ClusterEvent.NODE_REMOVED)

    def set_object(self, obj: Object, deleted: bool = False) -> None:
        changed = (self.nodes.objects.remove if deleted else self.nodes.objects.set)(obj)
        if changed:
            self.changes.tick()
            if event := _OBJECT_EVENTS.get(type(obj), ClusterEvent.GROUPS):
                self.notify(event)

    def placed(self, uid: str) -> tuple[str, PodInfo] | None:
        """The node where a pod holds room, and the pod."""
        return self._placed.get(uid)

    def place(self, uid: str, pod: PodInfo, node: str) -> None:
        """Have the pod hold room on this node and no other. Confirming what was assumed changes no column."""
        if placed := self._placed.get(uid):
            where, known = placed
            if where == node and known.shape is pod.shape:
                if known is not pod:
                    self.nodes.update_pod(node, uid, pod.pod)
                return
            self.release(uid)
        self.nodes.add_pod(node, uid, pod)
        self._placed[uid] = (node, pod)
        self.unaccounted[pod.shape] = self.unaccounted.get(pod.shape, 0) + 1
        self.notify(ClusterEvent.POD_ARRIVED)

    def release(self, uid: str) -> None:
        """Free whatever room the pod holds."""
        if placed := self._placed.pop(uid, None):
            self.nodes.remove_pod(placed[0], uid)
            self.unaccounted[placed[1].shape] = self.unaccounted.get(placed[1].shape, 0) - 1
            self.departures += not self._is_quiet
            self.notify(ClusterEvent.POD_LEFT)

    def nominate(self, uid: str, pod: PodInfo, node: str) -> None:
        """Hold room for the pod on this node and no other."""
        if self.nodes.nominations.by_node.get(node, {}).get(uid) is not pod:
            self.drop_nomination(uid)
            self.nodes.nominations.set(uid, pod, node)

    def drop_nomination(self, uid: str) -> None:
        if self.nodes.nominations.drop(uid):
            self.notify(ClusterEvent.POD_LEFT)

    @contextlib.contextmanager
    def quiet(self) -> Iterator[None]:
        """Changes made inside send no event to the queue. It is for trials that may be undone."""
        self._is_quiet = True
        try:
            yield
        finally:
            self._is_quiet = False

    def notify(self, event: ClusterEvent) -> None:
        if not self._is_quiet:
            self.changes.tick()
            self._on_event(event)
