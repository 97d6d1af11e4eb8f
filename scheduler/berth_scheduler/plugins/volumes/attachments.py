"""What a volume attaches to a node, as its CSI driver counts it."""

from collections.abc import Iterable
from typing import NamedTuple

from berth import api
from berth.conventions.volumes import class_name
from berth_scheduler.framework import NodeTable, Shape
from berth_scheduler.plugins.volumes.claims import ClaimName, claim_of
from berth_scheduler.plugins.volumes.zone import OLD_ZONE, ZONE

EBS, GCE_PD, AZURE_DISK = "ebs.csi.aws.com", "pd.csi.storage.gke.io", "disk.csi.azure.com"
CINDER, _PORTWORX = "cinder.csi.openstack.org", "pxd.portworx.com"
# The in-tree provisioners whose volumes a CSI driver now serves.
MIGRATED = {
    "kubernetes.io/aws-ebs": EBS,
    "kubernetes.io/gce-pd": GCE_PD,
    "kubernetes.io/azure-disk": AZURE_DISK,
    "kubernetes.io/cinder": CINDER,
    "kubernetes.io/portworx-volume": _PORTWORX,
}
# On a CSINode: the PersistentVolumes that have a VolumeAttachment to it, with spaces between.
ATTACHED = "berth.dev/attached-volumes"


class Attachment(NamedTuple):
    driver: str
    # The claim stands for a volume that isn't there yet.
    handle: str | ClaimName


class Source(NamedTuple):
    """A volume as the pod's spec gives it, so independent of claims' state. One of the fields is set."""

    claim: ClaimName | None
    inline: Attachment | None


def sources(pod: Shape) -> set[Source]:
    found = {Source(claim_of(volume, pod), _migrated(volume.volume_source)) for volume in pod.spec.volumes}
    return found - {Source(None, None)}


def attachments(given: Iterable[Source], nodes: NodeTable) -> set[Attachment]:
    found = (_of_claim(source.claim, nodes) if source.claim else source.inline for source in given)
    return set(filter(None, found))


def attached_names(node: str, nodes: NodeTable) -> list[str]:
    csi_node = nodes.objects.get(api.CSINode, node)
    return csi_node.metadata.annotations.get(ATTACHED, "").split() if csi_node else []


def attached(node: str, nodes: NodeTable) -> set[Attachment]:
    """A volume can stay attached long after its pod has gone."""
    volumes = (nodes.objects.get(api.PersistentVolume, name) for name in attached_names(node, nodes))
    sources = (each.spec.persistent_volume_source for each in volumes if each)
    return {Attachment(each.csi.driver, each.csi.volume_handle) for each in sources if each.HasField("csi")}


def _of_claim(name: ClaimName, nodes: NodeTable) -> Attachment | None:
    claim = nodes.objects.get(api.PersistentVolumeClaim, *name)
    if claim is None:
        return None
    volume = nodes.objects.get(api.PersistentVolume, claim.spec.volume_name)
    if volume is None:
        storage_class = nodes.objects.get(api.StorageClass, class_name(claim))
        if storage_class is None:
            return None
        return Attachment(MIGRATED.get(storage_class.provisioner, storage_class.provisioner), name)
    source, labels = volume.spec.persistent_volume_source, volume.metadata.labels
    if source.HasField("csi"):
        return Attachment(source.csi.driver, source.csi.volume_handle)
    return _migrated(source, labels.get(OLD_ZONE) or labels.get(ZONE, ""))


def _migrated(source: api.VolumeSource | api.PersistentVolumeSource, zones: str = "") -> Attachment | None:
    """An in-tree volume under the handle that its driver has for it, so that it is counted only once."""
    if source.HasField("aws_elastic_block_store"):
        return Attachment(EBS, source.aws_elastic_block_store.volume_id.rpartition("/")[2])
    if source.HasField("gce_persistent_disk"):
        place = f"regions/{zones.split('__')[0].rpartition('-')[0]}" if "__" in zones else ""
        place = place or f"zones/{zones or 'UNSPECIFIED'}"
        return Attachment(GCE_PD, f"projects/UNSPECIFIED/{place}/disks/{source.gce_persistent_disk.pd_name}")
    if source.HasField("azure_disk"):
        return Attachment(AZURE_DISK, source.azure_disk.disk_uri)
    if source.HasField("cinder"):
        return Attachment(CINDER, source.cinder.volume_id)
    if source.HasField("portworx_volume"):
        return Attachment(_PORTWORX, source.portworx_volume.volume_id)
    return None
