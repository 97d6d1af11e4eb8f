"""The sources of volumes, in pods and in PersistentVolumes."""

from collections.abc import Sequence

from berth import api
from berth_apiserver.rules import formats
from berth_apiserver.rules.containers import default_pull_policy
from berth_apiserver.rules.environment import field_reference
from berth_apiserver.rules.errors import Errors, quote
from berth_apiserver.rules.formats import between, no_backsteps, one_of, relative_path
from berth_apiserver.rules.schema import (
    ALWAYS,
    REQUIRED,
    Default,
    Whole,
    checks,
    defaults,
    exactly_one,
    fields,
)


def _mode(mode: int) -> str | None:
    if 0 <= mode <= 0o777:
        return None
    return f"must be 0 to 0777 in octal, not {mode}: write it with a leading zero, as in 0644"


def _file_path(path: str) -> str | None:
    return "must not start with '..'" if path.startswith("..") else relative_path(path)


def _named(reference: api.LocalObjectReference) -> Errors:
    if not reference.name:
        yield "name", "is required"


def _distinct_files(sources: Sequence[api.VolumeProjection]) -> Errors:
    seen = set()
    for index, source in enumerate(sources):
        for items in (source.secret.items, source.config_map.items, source.downward_api.items):
            for path in (item.path for item in items):
                if path in seen:
                    yield f"[{index}]", f"two files have the path {quote(path)}"
                seen.add(path)


fields(api.Volume, name=(REQUIRED, formats.dns_label))
checks(api.VolumeSource, api.PersistentVolumeSource)(exactly_one)

# Files made from the cluster's own objects.
fields(
    api.SecretVolumeSource,
    api.ConfigMapVolumeSource,
    api.DownwardAPIVolumeSource,
    api.ProjectedVolumeSource,
    default_mode=(Default(0o644), _mode),
)
fields(api.KeyToPath, api.DownwardAPIVolumeFile, path=(REQUIRED, _file_path), mode=_mode)
fields(api.KeyToPath, key=REQUIRED)
fields(api.DownwardAPIVolumeFile, field_ref=field_reference("metadata.labels", "metadata.annotations"))
fields(api.SecretVolumeSource, secret_name=REQUIRED)
fields(
    api.ConfigMapVolumeSource,
    api.ConfigMapProjection,
    api.SecretProjection,
    local_object_reference=Whole(_named),
)
fields(api.ProjectedVolumeSource, sources=Whole(_distinct_files))
fields(
    api.ServiceAccountTokenProjection,
    path=(REQUIRED, _file_path),
    expiration_seconds=(Default(3600), between(600, 2**32)),
)

# Storage.
_host_path_type = one_of(
    "", "DirectoryOrCreate", "Directory", "FileOrCreate", "File", "Socket", "CharDevice", "BlockDevice"
)
fields(api.HostPathVolumeSource, path=(REQUIRED, no_backsteps), type=(Default(""), _host_path_type))
fields(api.LocalVolumeSource, path=(REQUIRED, no_backsteps))
fields(api.NFSVolumeSource, server=REQUIRED, path=(REQUIRED, formats.absolute_path))
fields(api.PersistentVolumeClaimVolumeSource, claim_name=REQUIRED)
fields(api.EphemeralVolumeSource, volume_claim_template=REQUIRED)
fields(api.PersistentVolumeClaimTemplate, metadata=ALWAYS, spec=ALWAYS)
fields(api.CSIVolumeSource, api.CSIPersistentVolumeSource, driver=(REQUIRED, formats.driver_name))
fields(api.CSIPersistentVolumeSource, volume_handle=REQUIRED)
fields(api.ImageVolumeSource, pull_policy=formats.pull_policy)

# The drivers that were once built into Kubernetes.
_iscsi_name = formats.pattern(r"(?:iqn|eui|naa).*", 223, "an iSCSI name", "start it with iqn, eui or naa")
fields(api.GCEPersistentDiskVolumeSource, pd_name=REQUIRED, partition=between(0, 255))
fields(api.AWSElasticBlockStoreVolumeSource, volume_id=REQUIRED, partition=between(0, 255))
fields(
    api.AzureDiskVolumeSource,
    disk_name=REQUIRED,
    disk_uri=REQUIRED,
    caching_mode=(Default("ReadWrite"), one_of("None", "ReadOnly", "ReadWrite")),
    kind=(Default("Shared"), one_of("Shared", "Dedicated", "Managed")),
    fs_type=Default("ext4"),
    read_only=Default(False),
)
fields(
    api.AzureFileVolumeSource, api.AzureFilePersistentVolumeSource, secret_name=REQUIRED, share_name=REQUIRED
)
fields(api.CephFSVolumeSource, api.CephFSPersistentVolumeSource, monitors=REQUIRED)
fields(api.CinderVolumeSource, api.CinderPersistentVolumeSource, api.PortworxVolumeSource, volume_id=REQUIRED)
fields(api.FCVolumeSource, lun=between(0, 255))
fields(api.FlexVolumeSource, api.FlexPersistentVolumeSource, driver=REQUIRED)
fields(api.GitRepoVolumeSource, repository=REQUIRED, directory=relative_path)
fields(api.GlusterfsVolumeSource, api.GlusterfsPersistentVolumeSource, endpoints=REQUIRED, path=REQUIRED)
fields(
    api.ISCSIVolumeSource,
    api.ISCSIPersistentVolumeSource,
    target_portal=REQUIRED,
    iqn=(REQUIRED, _iscsi_name),
    lun=between(0, 255),
    iscsi_interface=Default("default"),
)
fields(api.PhotonPersistentDiskVolumeSource, pd_id=REQUIRED)
fields(api.QuobyteVolumeSource, registry=REQUIRED, volume=REQUIRED)
fields(
    api.RBDVolumeSource,
    api.RBDPersistentVolumeSource,
    monitors=REQUIRED,
    image=REQUIRED,
    pool=Default("rbd"),
    user=Default("admin"),
    keyring=Default("/etc/ceph/keyring"),
)
fields(
    api.ScaleIOVolumeSource,
    api.ScaleIOPersistentVolumeSource,
    gateway=REQUIRED,
    system=REQUIRED,
    volume_name=REQUIRED,
    storage_mode=Default("ThinProvisioned"),
    fs_type=Default("xfs"),
)
fields(api.StorageOSVolumeSource, api.StorageOSPersistentVolumeSource, volume_name=REQUIRED)
fields(api.VsphereVirtualDiskVolumeSource, volume_path=REQUIRED)
checks(api.FlockerVolumeSource)(exactly_one)


@defaults(api.VolumeSource)
def _source(source: api.VolumeSource) -> None:
    if not source.ListFields():
        source.empty_dir.SetInParent()
    elif source.HasField("image") and not source.image.pull_policy:
        source.image.pull_policy = default_pull_policy(source.image.reference)


@checks(api.VolumeProjection)
def _projection(projection: api.VolumeProjection) -> Errors:
    if projection.ListFields():
        yield from exactly_one(projection)


@checks(api.DownwardAPIVolumeFile)
def _downward_file(file: api.DownwardAPIVolumeFile) -> Errors:
    yield from exactly_one(file, "field_ref", "resource_field_ref")
    if file.HasField("resource_field_ref") and not file.resource_field_ref.container_name:
        yield "resourceFieldRef.containerName", "is required"


@checks(api.FCVolumeSource)
def _fibre_channel(source: api.FCVolumeSource) -> Errors:
    yield from exactly_one(source, "target_wwns", "wwids")
    if source.target_wwns and not source.HasField("lun"):
        yield "lun", "is required with targetWWNs"
