"""Keep the nodes that can attach a pod's volumes within the counts that their CSINodes allow."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import lru_cache

import numpy as np

from berth import api
from berth_scheduler.framework import ClusterEvent, Filter, Index, Mask, NodeTable, Rows, Scores, Shape, Trait
from berth_scheduler.plugins.volumes.attachments import (
    Attachment,
    Source,
    attached,
    attached_names,
    attachments,
    sources,
)

_KEPT_LIMITS = 16
_STORAGE = (api.PersistentVolumeClaim, api.PersistentVolume, api.StorageClass, api.CSINode)

# Pairs of a CSI driver and the pod's volumes that it serves.
Wanted = tuple[tuple[str, frozenset[Attachment]], ...]


class Attached(Index):
    """What is attached to each node.

    A change to storage can alter that on any node. So a row's claims are followed to their volumes only
    when it is asked about, and only if it has enough of them to come near its limit.
    """

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self._sources: defaultdict[int, Counter[Source]] = defaultdict(Counter)
        self._limits = lru_cache(_KEPT_LIMITS)(self._new_limits)
        self._attached_counts = lru_cache(1)(self._new_attached_counts)
        self._at_most = np.zeros(0, np.intp)
        self._forget()

    def count(self, row: int, pod: Shape, change: int) -> None:
        if pod.spec.volumes and (given := sources(pod)):
            self._follow_table()
            self._sources[row] += Counter(dict.fromkeys(given, change))
            self._at_most[row] = len(self._sources[row])
            self._fresh[row] = False

    def limit(self, driver: str, rows: Rows) -> Scores:
        """Infinite where none is set."""
        return self._limits(driver, self.nodes.objects.version(api.CSINode)).numbers(float, rows)

    def excess(self, driver: str, wanted: frozenset[Attachment], rows: Rows) -> Scores:
        """By how many the limit would be passed. A node that has all these volumes already takes no more."""
        over, new = self.overrun(driver, wanted, rows)
        return over * (new > 0)

    def overrun(self, driver: str, wanted: frozenset[Attachment], rows: Rows) -> tuple[Scores, Scores]:
        """How far over its limit each row would be with these volumes, and how many of them it lacks."""
        self._follow_table()
        if self._version != self.nodes.objects.version(*_STORAGE):
            self._forget()
        limit = self.limit(driver, rows)
        maybe_idle = self._attached_counts(self.nodes.objects.version(api.CSINode)).numbers(float, rows)
        near = self._at_most[rows] + maybe_idle + len(wanted) > limit
        for row in np.extract(near & ~self._fresh[rows], np.arange(len(self._fresh))[rows]).tolist():
            self._resolve(row)
        new = np.full(len(self._fresh), len(wanted))
        for attachment in wanted:
            new[list(self._holders.get(attachment, ()))] -= 1
        return np.maximum(self._counts[driver][rows] + new[rows] - limit, 0) * near, new[rows]

    def _follow_table(self) -> None:
        if more := len(self.nodes.infos) - len(self._at_most):
            self._at_most = np.pad(self._at_most, (0, more))
            self._forget()

    def _forget(self) -> None:
        size = len(self._at_most)
        self._version = self.nodes.objects.version(*_STORAGE)
        # The three fields after this one are valid only for the rows that are fresh.
        self._fresh = np.zeros(size, bool)
        self._attached: dict[int, set[Attachment]] = {}
        self._holders: dict[Attachment, set[int]] = {}
        self._counts: defaultdict[str, Scores] = defaultdict(lambda: np.zeros(size))

    def _resolve(self, row: int) -> None:
        for counts in self._counts.values():
            counts[row] = 0
        for attachment in self._attached.get(row, ()):
            self._holders[attachment].remove(row)
            if not self._holders[attachment]:
                del self._holders[attachment]
        self._attached[row] = attachments(self._sources[row], self.nodes)
        for attachment in self._attached[row]:
            self._holders.setdefault(attachment, set()).add(row)
        for attachment in self._attached[row] | attached(self.nodes.infos[row].name, self.nodes):
            self._counts[attachment.driver][row] += 1
        self._fresh[row] = True

    def _new_attached_counts(self, _version: int) -> Trait[float]:
        nodes = self.nodes
        return Trait(nodes.node_changes, lambda row: len(attached_names(nodes.infos[row].name, nodes)))

    def _new_limits(self, driver: str, _version: int) -> Trait[float]:
        def limit_at(row: int) -> float:
            csi_node = self.nodes.objects.get(api.CSINode, self.nodes.infos[row].name)
            for each in () if csi_node is None else csi_node.spec.drivers:
                if each.name == driver and each.allocatable.HasField("count"):
                    return each.allocatable.count
            return np.inf

        return Trait(self.nodes.node_changes, limit_at)


class AttachLimits(Filter[Wanted]):
    name = "NodeVolumeLimits"
    sees_requests = False
    wakes_on = ClusterEvent.POD_LEFT | ClusterEvent.POD_ARRIVED | ClusterEvent.STORAGE

    def prepare(self, pod: Shape, nodes: NodeTable) -> Wanted | None:
        if not pod.spec.volumes or not (wanted := attachments(sources(pod), nodes)):
            return None
        if not nodes.objects.list(api.CSINode):
            return None
        drivers = sorted({each.driver for each in wanted})
        return tuple((name, frozenset(each for each in wanted if each.driver == name)) for name in drivers)

    def filter(self, need: Wanted, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        excess = sum(nodes.index(Attached).excess(driver, wanted, rows) for driver, wanted in need)
        return {"node(s) exceed max volume count": excess > 0}

    def overfull(self, need: Wanted, nodes: NodeTable, rows: Rows) -> Mask:
        """Where a limit would be passed, even if the node has the pod's volumes already and so takes it."""
        return sum(nodes.index(Attached).overrun(driver, wanted, rows)[0] for driver, wanted in need) > 0

    def particulars(self, need: Wanted, reason: str, nodes: NodeTable, row: int) -> str:
        attached = nodes.index(Attached)
        return ", ".join(
            f"{excess:.0f} over the limit of {attached.limit(driver, row):.0f} for {driver}"
            for driver, wanted in need
            if (excess := attached.excess(driver, wanted, row))
        )
