"""Describes volumes, claims and their classes."""

from collections.abc import Iterable

from berth import api
from berth.columns.storage import access_modes
from berth.columns.table import UNSET, pairs, since
from berth.conventions import volumes
from berth.machinery import codec, objects, selectors
from berth.machinery.kinds import Object
from berth_cli.output.descriptions import common
from berth_cli.output.descriptions.layout import Section

_SOURCES = {
    "hostPath": "HostPath (bare host directory volume)",
    "local": "LocalVolume (a persistent volume backed by local storage on a node)",
    "nfs": "NFS (an NFS mount that lasts the lifetime of a pod)",
    "csi": "CSI (a Container Storage Interface (CSI) volume source)",
}


def volume(obj: api.PersistentVolume, now: float) -> Section:
    spec, ref = obj.spec, obj.spec.claim_ref
    terms = {
        f"Term {number}": [
            _test(each.key, each.operator, each.values)
            for each in (*term.match_expressions, *term.match_fields)
        ]
        for number, term in enumerate(spec.node_affinity.required.node_selector_terms)
    }
    return {
        "StorageClass": volumes.class_name(obj),
        "Status": _status(obj, now),
        "Claim": f"{ref.namespace}/{ref.name}" if spec.HasField("claim_ref") else "",
        "Reclaim Policy": spec.persistent_volume_reclaim_policy,
        "Access Modes": access_modes(spec.access_modes),
        "VolumeMode": spec.volume_mode,
        "Capacity": common.quantities(spec.capacity).get("storage", ""),
        "Node Affinity": {"Required Terms": {**terms}} if terms else "",
        "Message": obj.status.message,
        "Source": _source(obj),
        "Mount Options": [*spec.mount_options] or None,
    }


def claim(obj: api.PersistentVolumeClaim, used_by: Iterable[str], now: float) -> Section:
    spec, source = obj.spec, obj.spec.data_source
    origin: Section = {"APIGroup": source.api_group or None, "Kind": source.kind, "Name": source.name}
    return {
        "StorageClass": volumes.class_name(obj),
        "Status": _status(obj, now),
        "Volume": spec.volume_name,
        "Capacity": common.quantities(obj.status.capacity).get("storage", ""),
        "Access Modes": access_modes(obj.status.access_modes),
        "VolumeMode": spec.volume_mode,
        "Selector": selectors.show(selectors.from_message(spec.selector)) or None,
        "DataSource": origin if spec.HasField("data_source") else None,
        "Used By": sorted(used_by),
        "Conditions": common.conditions(obj) if obj.status.conditions else None,
    }


def storage_class(obj: api.StorageClass) -> Section:
    terms: Section = {
        f"Term {number}": [_test(each.key, "In", each.values) for each in term.match_label_expressions]
        for number, term in enumerate(obj.allowed_topologies)
    }
    return {
        "IsDefaultClass": "Yes" if volumes.is_default(obj) else "No",
        "Provisioner": obj.provisioner,
        "Parameters": ",".join(pairs(obj.parameters)),
        "AllowVolumeExpansion": str(obj.allow_volume_expansion)
        if obj.HasField("allow_volume_expansion")
        else UNSET,
        "MountOptions": [*obj.mount_options],
        "ReclaimPolicy": obj.reclaim_policy,
        "VolumeBindingMode": obj.volume_binding_mode,
        "AllowedTopologies": terms or None,
    }


def _status(obj: Object, now: float) -> str:
    if objects.is_deleting(obj):
        return f"Terminating (lasts {since(obj.metadata.deletion_timestamp.seconds, now)})"
    return str(obj.status.phase)


def _test(key: str, operator: str, values: Iterable[str]) -> str:
    listed = ", ".join(values)
    return f"{key} {operator.lower()}" + (f" [{listed}]" if listed else "")


def _source(obj: api.PersistentVolume) -> Section:
    section: Section = {}
    for member, source in obj.spec.persistent_volume_source.ListFields():
        name = member.json_name
        section["Type"] = _SOURCES.get(name, name)
        fields = codec.to_manifest(obj)["spec"][name]
        if name in ("nfs", "csi"):
            fields.setdefault("readOnly", False)
        for key in (each.json_name for each in source.DESCRIPTOR.fields if each.json_name in fields):
            value = fields[key]
            label = "HostPathType" if key == "type" else key[0].upper() + key[1:]
            if isinstance(value, dict):
                section[label] = pairs(value)
            else:
                section[label] = str(value).lower() if isinstance(value, bool) else value
    return section
