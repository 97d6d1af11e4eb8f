"""The nodes as a table: one row per node name, and NumPy columns that plugins read."""

from __future__ import annotations

import contextlib
import logging
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from berth import api
from berth.conventions import placement
from berth_scheduler.framework.columns import ChangeLog, Clock, Rows, Scores, T, Trait
from berth_scheduler.framework.nominations import Nominations
from berth_scheduler.framework.objects import Objects
from berth_scheduler.framework.pods import PodInfo, Shape
from berth_scheduler.framework.steps import StepTimer

if TYPE_CHECKING:
    from berth_scheduler.framework.hooks import Grouping

log = logging.getLogger(__name__)

# How many traits of each kind are cached. One that was dropped is rebuilt on its next use.
_KEPT_TRAITS = 128
_NO_NODE = api.Node()
# The capacity of an unused row. If it looked full, `clamp` could never take its quick path.
_SPARE_ROW_CAPACITY = 2.0**63


@dataclass(slots=True)
class NodeInfo:
    """One row. Its amounts are Python integers, so sums are exact however large they get."""

    name: str = ""
    node: api.Node = field(default_factory=lambda: _NO_NODE)
    pods: dict[str, PodInfo] = field(default_factory=dict)
    allocatable: dict[str, int] = field(default_factory=dict)
    requested: dict[str, int] = field(default_factory=dict)
    presumed: dict[str, int] = field(default_factory=dict)


class Resource:
    """One resource's columns, in millicores or whole units."""

    def __init__(self, size: int) -> None:
        # Exact, for deciding what fits: 0 where the node is overbooked.
        self.free = np.zeros(size, np.int64)
        # Floats, for scores: they can't overflow, and they divide much faster than integers.
        self.requested = np.zeros(size)
        self.presumed_free = np.zeros(size)
        # 1 where the node has any of it, else 0; and what is allocatable, with 1 in place of 0.
        self.offered = np.zeros(size)
        self.divisor = np.ones(size)

    def clear(self, rows: Any, spare: bool) -> None:
        self.presumed_free[rows], self.divisor[rows] = (
            (_SPARE_ROW_CAPACITY, _SPARE_ROW_CAPACITY) if spare else (0, 1)
        )


class Index:
    """A plugin's own index of the placed pods. The table keeps it up to date, through trials too.

    It starts empty. Its arrays must follow `len(nodes.infos)`, which grows.
    """

    def __init__(self, nodes: NodeTable) -> None:
        self.nodes = nodes

    def count(self, row: int, pod: Shape, change: int) -> None:
        """A pod of this shape has come to the row (+1) or left it (-1). Overriding it is optional."""


AnIndex = TypeVar("AnIndex", bound=Index)


class NodeTable:
    """Every node, and what the pods on it use.

    A row is made for a node, and lasts while its name has a node or a pod. So usage outlives the node
    object, and events may come in any order. Rows without a node are not `present`; what plugins say of them
    is ignored.

    Users can make up node names, label keys and resource names, so only those that nodes have get a row or a
    column that lasts.
    """

    def __init__(self, timer: StepTimer | None = None) -> None:
        self.timer = timer or StepTimer()
        self.infos: list[NodeInfo] = []
        self.present = np.zeros(0, bool)
        # The rows that a pod is nominated to.
        self.has_nominated = np.zeros(0, bool)
        self.open_trials = 0
        self.pod_count = 0
        # `node_changes` follows the Node objects, and `usage_changes` also the pods on them.
        self.node_changes = ChangeLog()
        self.usage_changes = ChangeLog()
        # Follows the nodes, their pods, the pods' start times and nominations, but not `trial`.
        self.lasting_changes = ChangeLog()
        self.names: Trait[str | None] = self._new_trait(lambda node: node.metadata.name)
        self.objects = Objects(self.depend_on)
        self.nominations = Nominations(self._note_nomination)
        # The core sets the next three. The Grouping plugins by `schedulerName`, set before any pod is added.
        self.groupings: Mapping[str, Sequence[Grouping]] = {}
        # By preemptor: the UIDs and nodes of its victims, until they are seen to terminate.
        self.victims: dict[str, Mapping[str, str]] = {}
        # The time, on the clock of the pods' `startTime`.
        self.now = 0.0
        self._dependencies: dict[Clock, int] | None = None
        self._indexes: dict[Any, Any] = {}
        self._counting: list[Index] = []
        self._rows: dict[str, int] = {}
        self._spare: list[int] = []
        # The pods that are bound to a name that has no row, by that name.
        self._rowless: dict[str, dict[str, PodInfo]] = {}
        self._by_name: NDArray[np.intp] | None = None
        self._resources: dict[str, Resource] = {}
        self._unknown_resource = Resource(0)
        self._offered_by_all = lru_cache(_KEPT_TRAITS)(self._is_offered_by_all)
        # How many nodes have each label key.
        self._label_keys: Counter[str] = Counter()
        self._labels: dict[str, Trait[str | None]] = {}
        self._unknown_labels = lru_cache(_KEPT_TRAITS)(self._new_label)
        self._traits = lru_cache(_KEPT_TRAITS)(self._new_trait)
        self._pod_traits = lru_cache(_KEPT_TRAITS)(self._new_pod_trait)

    def resource(self, name: str) -> Resource:
        """A resource's columns: zeros, if no node has it."""
        return self._resources.get(name, self._unknown_resource)

    def offering(self, name: str, rows: Rows) -> Scores:
        """A resource's `offered` on these rows. Where every node has some it is just 1, which is quicker."""
        if self._offered_by_all(name, self.node_changes.clock):
            return 1.0
        return self.resource(name).offered[rows]

    def label(self, key: str) -> Trait[str | None]:
        """A label's values, with None where a node lacks it."""
        if key not in self._label_keys:
            return self._unknown_labels(key)
        return self._labels.get(key) or self._labels.setdefault(key, self._new_label(key))

    def has_label(self, key: str) -> bool:
        """Whether any node has it."""
        return key in self._label_keys

    def has_resource(self, name: str) -> bool:
        """Whether any node has lately listed it."""
        return name in self._resources

    def trait(self, read: Callable[[api.Node], T]) -> Trait[T]:
        """A column of what `read` finds in each node. Pass the same function each time: it is the key."""
        return self._traits(read)

    def pod_trait(self, read: Callable[[Iterable[Shape]], T]) -> Trait[T]:
        """Like `trait`, for what `read` finds in the pods on each node."""
        return self._pod_traits(read)

    def index(self, kind: type[AnIndex]) -> AnIndex:
        """The table's one index of this class, made from the pods that are there on first use."""
        index: AnIndex | None = self._indexes.get(kind)
        if index is None:
            began, index = self.timer.clock(), kind(self)
            if kind.count is not Index.count:
                for row, info in enumerate(self.infos):
                    for pod in info.pods.values():
                        _count((index,), row, pod.shape, 1)
                self._counting.append(index)
            self._indexes[kind] = index
            # All pods share the index, so don't charge the time to build it to the current pod's step.
            self.timer.started += self.timer.clock() - began
        return index

    def counting_indexes(self) -> list[type[Index]]:
        """The classes of the indexes that have been made, and that follow the pods."""
        return [type(index) for index in self._counting]

    def depend_on(self, changes: Clock) -> None:
        """In `prepare`: say that the need holds only until this clock ticks, such as `node_changes`."""
        if self._dependencies is not None:
            self._dependencies[changes] = changes.clock

    @contextlib.contextmanager
    def noting_dependencies(self) -> Iterator[dict[Clock, int]]:
        self._dependencies = {}
        try:
            yield self._dependencies
        finally:
            self._dependencies = None

    @contextlib.contextmanager
    def trial(
        self, row: int, *, without: Iterable[str] = (), adding: Mapping[str, PodInfo] = {}
    ) -> Iterator[None]:
        """Suppose for a while that some of a row's pods, by UID, are gone and that others have come."""
        pods = self.infos[row].pods
        removed = {uid: pods[uid] for uid in without}
        self._exchange(row, removed, adding)
        self.open_trials += 1
        try:
            yield
        finally:
            self.open_trials -= 1
            self._exchange(row, adding, removed)

    @property
    def clock(self) -> int:
        """Grows with any change to anything here."""
        return self.usage_changes.clock + self.objects.changes.clock + self.nominations.changes.clock

    def row_of(self, name: str) -> int | None:
        """The row of a node that exists."""
        row = self._rows.get(name)
        return row if row is not None and self.present[row] else None

    def by_name(self) -> NDArray[np.intp]:
        """The rows that have a node, by node name. Unlike row order, this is the same on every replica."""
        if self._by_name is None:
            rows = np.array([self._rows[name] for name in sorted(self._rows)], np.intp)
            self._by_name = rows[self.present[rows]]
        return self._by_name

    def node(self, name: str) -> api.Node | None:
        row = self.row_of(name)
        return None if row is None else self.infos[row].node

    def set_node(self, node: api.Node) -> None:
        name = node.metadata.name
        self._put_node(self._claim(name), node)
        for uid, pod in self._rowless.pop(name, {}).items():
            self.pod_count -= 1
            self.add_pod(name, uid, pod)

    def remove_node(self, name: str) -> None:
        row = self._rows[name]
        self._put_node(row, _NO_NODE)
        self._release_if_unused(row)

    def add_pod(self, node: str, uid: str, pod: PodInfo) -> None:
        row = self._rows.get(node)
        if row is None:
            self._rowless.setdefault(node, {})[uid] = pod
            self.pod_count += 1
            return
        self._book(row, pod.shape, 1)
        self.infos[row].pods[uid] = pod
        self.lasting_changes.touch(row)

    def update_pod(self, node: str, uid: str, pod: api.Pod) -> None:
        """Note the latest state of a pod whose shape is as it was."""
        row = self._rows.get(node)
        if row is None:
            self._rowless[node][uid].pod = pod
            return
        known = self.infos[row].pods[uid]
        if pod.status.start_time.seconds != known.started:
            self.lasting_changes.touch(row)
        known.pod = pod

    def remove_pod(self, node: str, uid: str) -> None:
        row = self._rows.get(node)
        if row is None:
            del self._rowless[node][uid]
            if not self._rowless[node]:
                del self._rowless[node]
            self.pod_count -= 1
            return
        self._book(row, self.infos[row].pods.pop(uid).shape, -1)
        self.lasting_changes.touch(row)
        self._release_if_unused(row)

    def _note_nomination(self, name: str) -> None:
        if (row := self._rows.get(name)) is not None:
            self.has_nominated[row] = name in self.nominations.by_node
            self.lasting_changes.touch(row)

    def _exchange(self, row: int, leaving: Mapping[str, PodInfo], coming: Mapping[str, PodInfo]) -> None:
        pods = self.infos[row].pods
        for uid in leaving:
            self._book(row, pods.pop(uid).shape, -1)
        for uid, pod in coming.items():
            self._book(row, pod.shape, 1)
            pods[uid] = pod

    def _put_node(self, row: int, node: api.Node) -> None:
        info, present = self.infos[row], node is not _NO_NODE
        before, info.allocatable = info.allocatable, placement.amounts(node.status.allocatable)
        self._count_label_keys(info.node, node)
        info.node = node
        if self.present[row] != present:
            self.present[row] = present
            self._by_name = None
        for name in before | info.allocatable:
            allocatable = info.allocatable.get(name, 0)
            columns = self._resources.get(name) or self._add_resource(name, keeping=before | info.allocatable)
            _write_usage(columns, name, info, row)
            columns.offered[row] = allocatable > 0
            columns.divisor[row] = allocatable or 1
        self.node_changes.touch(row)
        self.lasting_changes.touch(row)
        self.usage_changes.touch(row)

    def _count_label_keys(self, before: api.Node, after: api.Node) -> None:
        self._label_keys.update(iter(after.metadata.labels))
        for key in before.metadata.labels:
            self._label_keys[key] -= 1
            if not self._label_keys[key]:
                del self._label_keys[key]
                self._labels.pop(key, None)

    def _book(self, row: int, shape: Shape, sign: int) -> None:
        info, requests = self.infos[row], shape.requests
        for name, presumed in shape.presumed_once_placed.items():
            info.presumed[name] = info.presumed.get(name, 0) + sign * presumed
            info.requested[name] = info.requested.get(name, 0) + sign * requests.get(name, 0)
            if columns := self._resources.get(name):
                _write_usage(columns, name, info, row)
            elif not info.presumed[name]:
                del info.presumed[name], info.requested[name]
        self.pod_count += sign
        self.usage_changes.touch(row)
        _count(self._counting, row, shape, sign)

    def _add_resource(self, name: str, keeping: Container[str]) -> Resource:
        """Make a resource's columns, and drop those of resources that no node offers any more."""
        self._resources = {
            other: columns
            for other, columns in self._resources.items()
            if other in keeping or columns.offered.any()
        }
        added = self._resources[name] = Resource(len(self.infos))
        added.clear(self._spare, spare=True)
        for row, info in enumerate(self.infos):
            if name in info.presumed:
                _write_usage(added, name, info, row)
        return added

    def _claim(self, name: str) -> int:
        row = self._rows.get(name)
        if row is None:
            if not self._spare:
                self._grow()
            row = self._rows[name] = self._spare.pop()
            self.infos[row].name = name
            for columns in self._resources.values():
                columns.clear(row, spare=False)
            self.has_nominated[row] = name in self.nominations.by_node
        return row

    def _release_if_unused(self, row: int) -> None:
        info = self.infos[row]
        if not info.pods and not self.present[row]:
            del self._rows[info.name]
            self.infos[row] = NodeInfo()
            self._spare.append(row)
            for columns in self._resources.values():
                columns.clear(row, spare=True)

    def _grow(self) -> None:
        # In small steps, since every decision pays for the spare rows too.
        old = len(self.infos)
        size = old + max(8, old // 16)
        self.infos += [NodeInfo() for _ in range(old, size)]
        self._spare += reversed(range(old, size))
        self.present = np.pad(self.present, (0, size - old))
        self.has_nominated = np.pad(self.has_nominated, (0, size - old))
        self.node_changes.grow(size)
        self.usage_changes.grow(size)
        self.lasting_changes.grow(size)
        self._unknown_resource = Resource(size)
        for name, columns in self._resources.items():
            self._resources[name] = Resource(size)
            self._resources[name].clear(slice(old, None), spare=True)
            for column, values in vars(self._resources[name]).items():
                values[:old] = getattr(columns, column)

    def _is_offered_by_all(self, name: str, _clock: int) -> bool:
        return bool(self.resource(name).offered[self.present].all())

    def _new_label(self, key: str) -> Trait[str | None]:
        return Trait(
            self.node_changes,
            lambda row: self.infos[row].node.metadata.labels.get(key),
            lambda: key not in self._label_keys,
        )

    def _new_trait(self, read: Callable[[api.Node], Any]) -> Trait[Any]:
        return Trait(self.node_changes, lambda row: read(self.infos[row].node))

    def _new_pod_trait(self, read: Callable[[Iterable[Shape]], Any]) -> Trait[Any]:
        return Trait(self.usage_changes, lambda row: read(pod.shape for pod in self.infos[row].pods.values()))


def _write_usage(columns: Resource, name: str, info: NodeInfo, row: int) -> None:
    allocatable, requested = info.allocatable.get(name, 0), info.requested.get(name, 0)
    columns.free[row] = allocatable - requested if allocatable > requested else 0
    columns.requested[row] = requested
    columns.presumed_free[row] = allocatable - info.presumed.get(name, 0)


def _count(indexes: Iterable[Index], row: int, pod: Shape, change: int) -> None:
    """A pod that an index can't count still holds its room, and must not stop the scheduler."""
    for index in indexes:
        try:
            index.count(row, pod, change)
        except Exception:
            log.exception("index %s cannot count a pod of namespace %s", type(index).__name__, pod.namespace)
