"""PersistentVolumes and their claims, StorageClasses and CSINodes."""

import posixpath
from collections.abc import Sequence

from berth import api
from berth.conventions import volumes
from berth.machinery import objects
from berth_apiserver.rules import formats
from berth_apiserver.rules.errors import Errors, at, quote, under
from berth_apiserver.rules.formats import dns_subdomain, one_of, or_empty, qualified_name
from berth_apiserver.rules.immutability import immutable, immutable_except, immutable_fields
from berth_apiserver.rules.resources import amounts
from berth_apiserver.rules.schema import (
    ALWAYS,
    REQUIRED,
    Default,
    Required,
    Whole,
    checks,
    defaults,
    fields,
    kind_rules,
    unique,
    validate,
)

_SOURCES = (("", "PersistentVolumeClaim"), ("snapshot.storage.k8s.io", "VolumeSnapshot"))
_access_mode = one_of(*volumes.ACCESS_MODES.values())


def _access_modes(modes: Sequence[str]) -> Errors:
    for mode in modes:
        if mode in volumes.ACCESS_MODES:
            yield "", f'{quote(mode)} is only an abbreviation (did you mean "{volumes.ACCESS_MODES[mode]}"?)'
        else:
            yield from at("", _access_mode(mode))
    if "ReadWriteOncePod" in modes and len(set(modes)) > 1:
        yield "", "ReadWriteOncePod cannot be combined with other modes"


fields(api.PersistentVolume, api.PersistentVolumeClaim, spec=ALWAYS)
# Even as a template in a StatefulSet, a claim has a phase.
fields(api.PersistentVolumeClaim, status=ALWAYS)
fields(
    api.PersistentVolumeSpec,
    api.PersistentVolumeClaimSpec,
    access_modes=(Required("give at least one, such as ReadWriteOnce"), Whole(_access_modes)),
    volume_mode=(Default("Filesystem"), one_of("Filesystem", "Block")),
    storage_class_name=or_empty(dns_subdomain),
    volume_attributes_class_name=or_empty(dns_subdomain),
)
fields(
    api.PersistentVolumeSpec,
    persistent_volume_reclaim_policy=(Default("Retain"), one_of("Retain", "Delete", "Recycle")),
)
fields(api.VolumeNodeAffinity, required=REQUIRED)
fields(api.PersistentVolumeStatus, api.PersistentVolumeClaimStatus, phase=Default("Pending"))
fields(api.TypedObjectReference, kind=REQUIRED, name=REQUIRED)


@checks(api.PersistentVolumeSpec)
def _volume(spec: api.PersistentVolumeSpec) -> Errors:
    if list(spec.capacity) != ["storage"]:
        yield "capacity", "must have storage and nothing else, as in storage: 5Gi"
    elif amounts(spec.capacity).get("storage") == 0:
        yield "capacity[storage]", "must be more than 0"
    source = spec.persistent_volume_source
    if source.HasField("local") and not spec.HasField("node_affinity"):
        yield "nodeAffinity", "is required for a local volume: say which node has it"
    is_root = not posixpath.normpath(source.host_path.path).strip("/")
    if is_root and spec.persistent_volume_reclaim_policy == "Recycle":
        yield "persistentVolumeReclaimPolicy", "may not be Recycle for the hostPath /"


def _protect(obj: api.PersistentVolume | api.PersistentVolumeClaim, finalizer: str) -> None:
    """Add the protection finalizer. It can be removed only once the object is being deleted."""
    if not objects.is_deleting(obj) and finalizer not in obj.metadata.finalizers:
        obj.metadata.finalizers.append(finalizer)


def _create_volume(volume: api.PersistentVolume) -> Errors:
    _protect(volume, volumes.VOLUME_PROTECTION)
    volume.status.last_phase_transition_time.CopyFrom(volume.metadata.creation_timestamp)
    return validate(volume)


def _update_volume(volume: api.PersistentVolume, old: api.PersistentVolume) -> Errors:
    _protect(volume, volumes.VOLUME_PROTECTION)
    yield from validate(volume)
    yield from under("spec", immutable(volume.spec, old.spec, "persistent_volume_source", "volume_mode"))
    if old.spec.HasField("node_affinity"):
        yield from under("spec", immutable(volume.spec, old.spec, "node_affinity"))


@defaults(api.PersistentVolumeClaimSpec)
def _data_source(spec: api.PersistentVolumeClaimSpec) -> None:
    """The two fields say the same, except that only dataSourceRef can name another namespace."""
    if (
        not spec.HasField("data_source_ref")
        and (spec.data_source.api_group, spec.data_source.kind) in _SOURCES
    ):
        spec.data_source_ref.MergeFromString(spec.data_source.SerializeToString())
    elif spec.HasField("data_source_ref") and not spec.HasField("data_source"):
        source = spec.data_source_ref
        if not source.namespace:
            group = source.api_group if source.HasField("api_group") else None
            spec.data_source.CopyFrom(
                api.TypedLocalObjectReference(api_group=group, kind=source.kind, name=source.name)
            )


@checks(api.PersistentVolumeClaimSpec)
def _claim(spec: api.PersistentVolumeClaimSpec) -> Errors:
    requests = spec.resources.requests
    if "storage" not in requests or amounts(requests).get("storage") == 0:
        why = "must give a size above 0, such as 1Gi (Kubernetes calls this field spec.resources[storage])"
        yield "resources.requests[storage]", why
    source, reference = spec.data_source, spec.data_source_ref
    if reference.kind not in ("", "PersistentVolumeClaim") and not reference.api_group:
        yield "dataSourceRef.apiGroup", "is required, unless kind is PersistentVolumeClaim"
    named = {(each.api_group, each.kind, each.name) for each in (source, reference)}
    if source.name and reference.name and len(named) > 1:
        yield "dataSource", "must match dataSourceRef: keep one of them"


def _create_claim(claim: api.PersistentVolumeClaim) -> Errors:
    _protect(claim, volumes.CLAIM_PROTECTION)
    return validate(claim)


def _update_claim(claim: api.PersistentVolumeClaim, old: api.PersistentVolumeClaim) -> Errors:
    _protect(claim, volumes.CLAIM_PROTECTION)
    yield from validate(claim)
    spec, was = claim.spec, old.spec
    mutable = ["resources"]
    if not was.volume_name:
        mutable.append("volume_name")
    if not was.HasField("storage_class_name"):
        mutable.append("storage_class_name")
    if old.status.phase == "Bound":
        mutable.append("volume_attributes_class_name")
        yield from under("spec.resources", immutable(spec.resources, was.resources, "limits"))
        size, before, held = (
            amounts(each).get("storage", 0)
            for each in (spec.resources.requests, was.resources.requests, old.status.capacity)
        )
        if size < before and size <= held:
            yield "spec.resources.requests[storage]", "cannot shrink to the volume's present size or below"
    else:
        yield from under(
            "spec", immutable(spec, was, "resources", why="can only change once the claim is bound")
        )
    yield from under("spec", immutable_except(spec, was, *mutable))


fields(
    api.StorageClass,
    provisioner=(Required("name what makes the volumes, such as nfs.csi.k8s.io"), formats.caseless_key),
    reclaim_policy=(Default("Delete"), or_empty(one_of("Delete", "Retain"))),
    volume_binding_mode=(Default("Immediate"), one_of("Immediate", "WaitForFirstConsumer")),
)
fields(api.TopologySelectorTerm, match_label_expressions=unique("key"))
fields(api.TopologySelectorLabelRequirement, key=(REQUIRED, qualified_name), values=REQUIRED)

fields(api.CSINodeSpec, drivers=unique("name"))
fields(
    api.CSINodeDriver, name=(REQUIRED, formats.driver_name), node_id=REQUIRED, topology_keys=qualified_name
)
fields(api.VolumeNodeResources, count=formats.non_negative)


def _update_csi_node(node: api.CSINode, old: api.CSINode) -> Errors:
    yield from validate(node)
    before = {driver.name: driver for driver in old.spec.drivers}
    for index, driver in enumerate(node.spec.drivers):
        if was := before.get(driver.name):
            yield from under(f"spec.drivers[{index}]", immutable(driver, was, "node_id", "topology_keys"))


kind_rules(api.PersistentVolume, create=_create_volume, update=_update_volume)
kind_rules(api.PersistentVolumeClaim, create=_create_claim, update=_update_claim)
kind_rules(
    api.StorageClass,
    update=immutable_fields("provisioner", "parameters", "reclaim_policy", "volume_binding_mode"),
)
kind_rules(api.CSINode, update=_update_csi_node)
