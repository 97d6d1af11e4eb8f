"""Volumes that can't be shared: a disk between the pods of one node, or a claim between any two pods."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple

import numpy as np

from berth_scheduler.framework import ClusterEvent, Filter, Index, Mask, NodeTable, Reads, Rows, Shape
from berth_scheduler.plugins.volumes.claims import ClaimName, existing_claim, named_claims

_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
    "already in-use by another pod"
)


class Mount(NamedTuple):
    disk: str
    # Two mounts of one disk can share a node only if both have this.
    shareable: bool


def _mounts(pod: Shape) -> Iterator[Mount]:
    for volume in pod.spec.volumes:
        source = volume.volume_source
        if source.HasField("gce_persistent_disk"):
            yield Mount(
                f"GCE disk {source.gce_persistent_disk.pd_name}", source.gce_persistent_disk.read_only
            )
        elif source.HasField("aws_elastic_block_store"):
            yield Mount(f"EBS volume {source.aws_elastic_block_store.volume_id}", False)
        elif source.HasField("iscsi"):
            yield Mount(f"iSCSI target {source.iscsi.iqn}", source.iscsi.read_only)
        elif source.HasField("rbd"):
            # One monitor in common makes it the same Ceph cluster.
            rbd = source.rbd
            for monitor in rbd.monitors:
                yield Mount(f"RBD image {rbd.pool or 'rbd'}/{rbd.image} at {monitor}", rbd.read_only)


def _uses(pod: Shape) -> list[Hashable]:
    return [*_mounts(pod), *named_claims(pod)]


class Users(Index):
    """The rows where each mount and each claim is in use."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self._rows: dict[Hashable, Counter[int]] = {}

    def count(self, row: int, pod: Shape, change: int) -> None:
        for used in _uses(pod) if pod.spec.volumes else ():
            rows = self._rows.setdefault(used, Counter())
            rows[row] += change
            if not rows[row]:
                del rows[row]
            if not rows:
                del self._rows[used]

    def of(self, used: Collection[Hashable]) -> Mask:
        """Which of all the rows have a node on which any of these is in use."""
        found = np.zeros_like(self.nodes.present)
        for each in used:
            found[list(self._rows.get(each, ()))] = True
        return found & self.nodes.present


def _using(used: Hashable, nodes: NodeTable, row: int) -> list[str]:
    pods = nodes.infos[row].pods.values()
    return [f"{each.shape.namespace}/{each.pod.metadata.name}" for each in pods if used in _uses(each.shape)]


class DiskConflicts(Filter[frozenset[Mount]]):
    """The need is the mounts that would clash with the pod's."""

    name = "VolumeRestrictions"
    sees_requests = False
    reads = Reads.USAGE
    wakes_on = ClusterEvent.POD_LEFT

    def prepare(self, pod: Shape, nodes: NodeTable) -> frozenset[Mount] | None:
        if not pod.spec.volumes:
            return None
        clashing = frozenset(
            Mount(own.disk, shareable)
            for own in _mounts(pod)
            for shareable in (False, True)
            if not (own.shareable and shareable)
        )
        return clashing or None

    def filter(self, need: frozenset[Mount], nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        return {"node(s) had no available disk": nodes.index(Users).of(need)[rows]}

    def particulars(self, need: frozenset[Mount], reason: str, nodes: NodeTable, row: int) -> str:
        texts = {f"{mount.disk} is mounted by {pod}" for mount in need for pod in _using(mount, nodes, row)}
        return ", ".join(sorted(texts))


class SoleUse(Filter[frozenset[ClaimName]]):
    """While one pod has a ReadWriteOncePod claim, another that wants it can go nowhere."""

    name = "VolumeRestrictions"
    sees_requests = False
    wakes_on = ClusterEvent.POD_LEFT | ClusterEvent.NODE_REMOVED | ClusterEvent.STORAGE

    def prepare(self, pod: Shape, nodes: NodeTable) -> frozenset[ClaimName] | None:
        if not pod.spec.volumes:
            return None
        sole = frozenset(
            name
            for name in named_claims(pod)
            if "ReadWriteOncePod" in existing_claim(name, nodes).spec.access_modes
        )
        return sole or None

    def filter(self, need: frozenset[ClaimName], nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        return {_IN_USE: nodes.present[rows] & nodes.index(Users).of(need).any()}

    def particulars(self, need: frozenset[ClaimName], reason: str, nodes: NodeTable, row: int) -> str:
        texts = {
            f"claim {claim.name} is used by {pod}"
            for claim in need
            for holder in np.flatnonzero(nodes.index(Users).of([claim]))
            for pod in _using(claim, nodes, int(holder))
        }
        return ", ".join(sorted(texts))
