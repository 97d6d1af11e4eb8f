"""Keep the nodes that are in the zone and region that a pod's bound volumes are labelled with."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from berth import api
from berth.conventions.volumes import class_name, waits_for_pod
from berth_scheduler.framework import ClusterEvent, Filter, Mask, NodeTable, Reads, Rows, Shape, Unplaceable
from berth_scheduler.plugins.volumes.claims import existing_claim, named_claims

ZONE, OLD_ZONE = "topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"
_REGION, _OLD_REGION = "topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"
# Each label of a volume, and the one that stands in for it on a node that lacks it.
_STAND_INS = {OLD_ZONE: ZONE, _OLD_REGION: _REGION, ZONE: ZONE, _REGION: _REGION}


class Place(NamedTuple):
    volume: str
    key: str
    values: tuple[str, ...]

    def reached(self, nodes: NodeTable, rows: Rows) -> Mask:
        own, stand_in = nodes.label(self.key), nodes.label(_STAND_INS[self.key])
        return own.among(self.values, rows) | own.among([None], rows) & stand_in.among(self.values, rows)


Places = tuple[Place, ...]


class VolumeZone(Filter[Places]):
    name = "VolumeZone"
    sees_requests = False
    reads = Reads.NODE
    wakes_on = ClusterEvent.STORAGE | ClusterEvent.NODE_LABELS

    def prepare(self, pod: Shape, nodes: NodeTable) -> Places | None:
        if not pod.spec.volumes:
            return None
        volumes = [_volume_of(existing_claim(name, nodes), nodes) for name in named_claims(pod)]
        return tuple(place for volume in volumes if volume is not None for place in _places(volume)) or None

    def filter(self, need: Places, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        reached: Mask = np.True_
        for place in need:
            reached &= place.reached(nodes, rows)
        # A node with none of the labels passes, as in a cluster of one zone.
        return {
            "node(s) had no available volume zone": ~reached & nodes.trait(_is_placed).among([True], rows)
        }

    def particulars(self, need: Places, reason: str, nodes: NodeTable, row: int) -> str:
        place = next(place for place in need if not place.reached(nodes, row))
        return f"volume {place.volume} needs {place.key}={' or '.join(place.values)}"


def _is_placed(node: api.Node) -> bool:
    return any(key in node.metadata.labels for key in _STAND_INS)


def _volume_of(claim: api.PersistentVolumeClaim, nodes: NodeTable) -> api.PersistentVolume | None:
    """None if the claim is to be bound once the pod has a node. Raises Unplaceable."""
    if name := claim.spec.volume_name:
        volume = nodes.objects.get(api.PersistentVolume, name)
        if volume is None:
            raise Unplaceable(f'persistentvolume "{name}" not found')
        return volume
    if not (name := class_name(claim)):
        raise Unplaceable("PersistentVolumeClaim had no pv name and storageClass name")
    storage_class = nodes.objects.get(api.StorageClass, name)
    if storage_class is None:
        raise Unplaceable(f'storageclass.storage.k8s.io "{name}" not found')
    if not waits_for_pod(storage_class):
        raise Unplaceable("PersistentVolume had no name")
    return None


def _places(volume: api.PersistentVolume) -> Iterator[Place]:
    for key in _STAND_INS:
        values = tuple(volume.metadata.labels.get(key, "").split("__"))
        # A list with an empty entry is passed over, like no label at all.
        if all(values):
            yield Place(volume.metadata.name, key, values)
