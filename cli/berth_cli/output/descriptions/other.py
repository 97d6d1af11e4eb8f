"""Describes Namespaces, Secrets and ConfigMaps, and any kind that has no layout of its own."""

import base64
from collections.abc import Mapping

from berth import api, columns
from berth.machinery import codec, kinds
from berth.machinery.kinds import Object
from berth_cli.output.descriptions import common
from berth_cli.output.descriptions.layout import Block, Section, as_yaml

# Searching annotations for a Secret's values costs values x bytes. Above this, hide all annotations.
_MOST_SEARCHED = 1_000_000


def namespace(obj: api.Namespace, pods: list[api.Pod]) -> Section:
    return {
        "Status": obj.status.phase,
        "Pods Status": common.phases(pods),
        "Conditions": common.conditions(obj) if obj.status.conditions else None,
    }


def secret(obj: api.Secret) -> Section:
    """Hides annotations that look like a document or contain a value: tools store manifests there."""
    values = [form for value in obj.data.values() if value for form in (value, base64.b64encode(value))]
    meta, annotations = (
        api.ObjectMeta(),
        {key: text.encode() for key, text in obj.metadata.annotations.items()},
    )
    hides_all = len(values) * sum(len(text) + len(key) for key, text in annotations.items()) > _MOST_SEARCHED
    for key, text in annotations.items():
        is_document = text.lstrip().startswith(b"{") or b"\n" in text
        hidden = hides_all or is_document or any(value in text for value in values)
        meta.annotations[key] = f"<{len(text)} bytes>" if hidden else text.decode()
    return {"Annotations": common.annotation_lines(meta), "Type": obj.type, "Data": _sizes(obj.data)}


def config_map(obj: api.ConfigMap) -> Section:
    return {
        "Data": {key: Block(value.removesuffix("\n").split("\n")) for key, value in sorted(obj.data.items())},
        "BinaryData": _sizes(obj.binary_data) or None,
    }


def generic(obj: Object, now: float) -> Section:
    """The kind's row in `get -o wide`, then the rest of its manifest."""
    table = columns.of(kinds.of(obj))
    cells = zip(table.columns, table.row(obj, now), strict=True)
    section: Section = {column.name: cell for column, cell in cells if column.name not in ("Name", "Age")}
    for key, value in codec.to_manifest(obj).items():
        if key not in ("apiVersion", "kind", "metadata"):
            label = key[0].upper() + key[1:]
            if isinstance(value, dict | list):
                section[f"{label} in full" if label in section else label] = as_yaml(value)
            else:
                section.setdefault(label, value)
    return section


def _sizes(data: Mapping[str, bytes]) -> Section:
    return {key: f"{len(value)} bytes" for key, value in sorted(data.items())}
