"""What a provisioner is, and what all their volumes have in common."""

from contextlib import AbstractContextManager
from typing import Protocol

from berth import api
from berth.conventions import volumes
from berth.conventions.volumes import Claim, Volume
from berth.machinery import objects
from berth_agent.host.folders import OPEN_TO_ALL, Place, Refused


class Provisioner(Protocol):
    """Both methods may raise Refused."""

    def describe(self, volume: Volume, storage_class: api.StorageClass, node: str) -> None:
        """Fill in where a new volume's data is to be. No I/O."""

    def reach(self, volume: Volume) -> AbstractContextManager[Place]:
        """The volume's folder, which need not exist, for as long as the block lasts. It may block."""


def volume_name(claim: Claim) -> str:
    """Derived from the claim's UID, so that a retry finds the first attempt's volume."""
    return f"pvc-{claim.metadata.uid}"


def new_volume(claim: Claim, storage_class: api.StorageClass, provisioner: Provisioner, node: str) -> Volume:
    """Raises Refused."""
    spec = claim.spec
    unsupported = {
        "volumeMode Block": spec.volume_mode == "Block",
        "selector": spec.selector.match_labels or spec.selector.match_expressions,
        "data source": spec.HasField("data_source") or spec.HasField("data_source_ref"),
        "volumeAttributesClassName": spec.volume_attributes_class_name,
    }
    if asked := [what for what, is_asked in unsupported.items() if is_asked]:
        raise Refused(f"it makes only empty folders, so the claim can have no {' or '.join(asked)}")
    volume = api.PersistentVolume(
        metadata=api.ObjectMeta(
            name=volume_name(claim), annotations={volumes.PROVISIONED_BY: storage_class.provisioner}
        ),
        spec=api.PersistentVolumeSpec(
            capacity={"storage": spec.resources.requests["storage"]},
            access_modes=spec.access_modes,
            claim_ref=objects.reference(claim),
            storage_class_name=storage_class.metadata.name,
            persistent_volume_reclaim_policy=storage_class.reclaim_policy or "Delete",
            mount_options=storage_class.mount_options,
        ),
    )
    provisioner.describe(volume, storage_class, node)
    return volume


def folder_mode(volume: Volume) -> int:
    """0 leaves the folder as it was made."""
    attributes = volume.spec.persistent_volume_source.csi.volume_attributes
    text = attributes.get("mountPermissions", f"{OPEN_TO_ALL:o}")
    if not (0 < len(text) <= 4 and set(text) <= set("01234567")):
        raise Refused(f'mountPermissions must be an octal mode such as 0770, not "{text}"')
    return int(text, 8)
