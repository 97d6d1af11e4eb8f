"""Keep the nodes that can attach a pod's cloud disks. These limits hold even without a CSINode."""

import re
from typing import NamedTuple

import numpy as np

from berth import api
from berth_scheduler.framework import ClusterEvent, Filter, Mask, NodeTable, Rows, Scores, Shape
from berth_scheduler.plugins.volumes.attach_limits import Attached
from berth_scheduler.plugins.volumes.attachments import (
    AZURE_DISK,
    CINDER,
    EBS,
    GCE_PD,
    Attachment,
    attachments,
    sources,
)

_INSTANCE_TYPES = ("node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")
_NITRO = re.compile(r"^[cmr]5|t3|z1d")


class _Limit(NamedTuple):
    resource: str
    usual: int
    on_nitro: int


_LIMITS = {
    EBS: _Limit("attachable-volumes-aws-ebs", 39, 25),
    GCE_PD: _Limit("attachable-volumes-gce-pd", 16, 16),
    AZURE_DISK: _Limit("attachable-volumes-azure-disk", 16, 16),
    CINDER: _Limit("attachable-volumes-cinder", 256, 256),
}


def _is_nitro(node: api.Node) -> bool:
    return any(_NITRO.search(node.metadata.labels.get(key, "")) for key in _INSTANCE_TYPES)


def _resources(node: api.Node) -> frozenset[str]:
    return frozenset(node.status.allocatable)


class _Disks(Attached):
    def limit(self, driver: str, rows: Rows) -> Scores:
        """What the node has allocatable, else what its CSINode says, else the cloud's usual limit."""
        nodes, (resource, usual, on_nitro) = self.nodes, _LIMITS[driver]
        columns, of_csi_node = nodes.resource(resource), super().limit(driver, rows)
        presumed = np.where(nodes.trait(_is_nitro).among([True], rows), on_nitro, usual)
        return np.where(
            nodes.trait(_resources).where(lambda names: resource in names, rows),
            columns.divisor[rows] * columns.offered[rows],
            np.where(of_csi_node < np.inf, of_csi_node, presumed),
        )


class DiskCount(Filter[frozenset[Attachment]]):
    wakes_on = (
        ClusterEvent.POD_LEFT
        | ClusterEvent.POD_ARRIVED
        | ClusterEvent.STORAGE
        | ClusterEvent.NODE_ALLOCATABLE
        | ClusterEvent.NODE_LABELS
    )

    def __init__(self, name: str, driver: str) -> None:
        self.name = name
        self._driver = driver

    def prepare(self, pod: Shape, nodes: NodeTable) -> frozenset[Attachment] | None:
        if not pod.spec.volumes:
            return None
        disks = attachments(sources(pod), nodes)
        return frozenset(disk for disk in disks if disk.driver == self._driver) or None

    def filter(self, need: frozenset[Attachment], nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        return {"node(s) exceed max volume count": nodes.index(_Disks).excess(self._driver, need, rows) > 0}

    def particulars(self, need: frozenset[Attachment], reason: str, nodes: NodeTable, row: int) -> str:
        disks = nodes.index(_Disks)
        excess, limit = disks.excess(self._driver, need, row), disks.limit(self._driver, row)
        return f"{excess:.0f} over the limit of {limit:.0f} for {_LIMITS[self._driver].resource}"
