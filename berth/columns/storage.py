"""Rows for volumes, claims and their classes."""

from collections.abc import Mapping, Sequence

from berth import api
from berth.columns.table import UNSET, Row, age, flag, joined, table
from berth.conventions import volumes
from berth.machinery import objects
from berth.machinery.kinds import Object


def access_modes(modes: Sequence[str]) -> str:
    return joined((short for short, mode in volumes.ACCESS_MODES.items() if mode in modes), "")


def _size(capacity: Mapping[str, api.Quantity]) -> str:
    return capacity["storage"].string if "storage" in capacity else "0"


def _phase(obj: Object) -> str:
    return "Terminating" if objects.is_deleting(obj) else str(obj.status.phase)


@table(
    "Name, Capacity, Access Modes, Reclaim Policy, Status, Claim, StorageClass, VolumeAttributesClass, "
    "Reason, Age, VolumeMode*",
    api.PersistentVolume,
)
def _volume(volume: api.PersistentVolume, now: float) -> Row:
    spec = volume.spec
    return (
        volume.metadata.name,
        _size(spec.capacity),
        access_modes(spec.access_modes),
        spec.persistent_volume_reclaim_policy,
        _phase(volume),
        f"{spec.claim_ref.namespace}/{spec.claim_ref.name}" if spec.HasField("claim_ref") else "",
        volumes.class_name(volume),
        spec.volume_attributes_class_name or UNSET,
        volume.status.reason,
        age(volume, now),
        spec.volume_mode or UNSET,
    )


@table(
    "Name, Status, Volume, Capacity, Access Modes, StorageClass, VolumeAttributesClass, Age, VolumeMode*",
    api.PersistentVolumeClaim,
)
def _claim(claim: api.PersistentVolumeClaim, now: float) -> Row:
    spec = claim.spec
    return (
        claim.metadata.name,
        _phase(claim),
        spec.volume_name,
        _size(claim.status.capacity) if spec.volume_name else "",
        access_modes(claim.status.access_modes),
        volumes.class_name(claim),
        spec.volume_attributes_class_name or UNSET,
        age(claim, now),
        spec.volume_mode or UNSET,
    )


@table("Name, Provisioner, ReclaimPolicy, VolumeBindingMode, AllowVolumeExpansion, Age", api.StorageClass)
def _storage_class(storage: api.StorageClass, now: float) -> Row:
    return (
        f"{storage.metadata.name} (default)" if volumes.is_default(storage) else storage.metadata.name,
        storage.provisioner,
        storage.reclaim_policy,
        storage.volume_binding_mode,
        flag(storage.allow_volume_expansion),
        age(storage, now),
    )


@table("Name, Drivers, Age", api.CSINode)
def _csi_node(node: api.CSINode, now: float) -> Row:
    return node.metadata.name, len(node.spec.drivers), age(node, now)
