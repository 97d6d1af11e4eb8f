"""Apply: create from a manifest, or merge it with the one applied before and the live object."""

import json
from collections.abc import Callable
from typing import Any, TypeAlias

from berth.errors import FieldError, Invalid
from berth.machinery import codec
from berth.machinery.catalog import Catalog
from berth.machinery.kinds import CustomKind, Kind, Object
from berth.machinery.objects import LAST_APPLIED
from berth_apiserver import rules
from berth_apiserver.merge.three_way import three_way
from berth_apiserver.rules import sizes
from berth_apiserver.rules.custom import structural
from berth_apiserver.rules.errors import invalid
from berth_apiserver.store import naming
from berth_apiserver.writes.save import MAX_OBJECT_BYTES, Create
from berth_apiserver.writes.step import Decision, View

# Finds an object by kind, namespace and name, or gives None.
Stored: TypeAlias = Callable[[Kind, str, str], Object]
# JSON's escapes and base64 make a manifest longer than its object.
_MAX_MANIFEST_CHARACTERS = 4 * MAX_OBJECT_BYTES
# An object's annotations may hold 256 KiB in all. Past this, the record leaves long values out.
_MAX_FULL_RECORD = 64 << 10
_LONG_VALUE = 1024
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode


class Apply(Create):
    """A manifest with only a generateName names no stored object, so it makes a new one each time."""

    verbs = ("create", "patch")

    def __init__(
        self,
        text: str,
        namespace: str,
        seed: str,
        stored: Stored = lambda *_: None,
        catalog: Catalog | None = None,
    ) -> None:
        self._text, manifest = text, parse(text)
        kind = codec.kind_of(manifest, catalog)
        sizes.screen(kind, [manifest], len(text), lambda own, name: stored(kind, own or namespace, name))
        obj = codec.from_manifest(manifest, kind)
        if isinstance(kind, CustomKind) and (unknown := structural.unknown_fields(kind, manifest)):
            raise invalid(
                kind.name, obj.metadata.name, [FieldError(path, "unknown field") for path in unknown]
            )
        if not (obj.metadata.name or obj.metadata.generate_name):
            raise Invalid.at("metadata.name", "a name is required")
        obj.metadata.namespace = obj.metadata.namespace or namespace
        self._own_namespace = naming.name(kind, obj.metadata.namespace, "")[0]
        if obj.metadata.name:
            obj.metadata.annotations[LAST_APPLIED] = self._add_record(manifest)
        else:
            self.verbs = Create.verbs
        super().__init__(obj, seed, kind)
        self.inert_fields = rules.inert_fields(obj)

    def decide(self, old: Object, view: View) -> Decision:
        if old is None or self.generate_name:
            return super().decide(old, view)
        try:
            before = parse(old.metadata.annotations.get(LAST_APPLIED, "{}"))
        except Invalid:
            before = {}
        # Parsed again, for the reason that `Save` keeps bytes.
        self._add_record(manifest := parse(self._text))
        merged = three_way(old.DESCRIPTOR, before, manifest, codec.to_manifest(old, self.kind))
        return self.replace(codec.from_manifest(merged, self.kind), old, view)

    def _add_record(self, manifest: dict[str, Any]) -> str:
        metadata = manifest["metadata"]
        annotations = metadata["annotations"] = metadata.get("annotations") or {}
        annotations.pop(LAST_APPLIED, None)
        if self._own_namespace:
            metadata["namespace"] = self._own_namespace
        record = annotations[LAST_APPLIED] = _record(manifest)
        return record


def parse(text: str) -> dict[str, Any]:
    if len(text) > _MAX_MANIFEST_CHARACTERS:
        raise Invalid(f"the object is too large: the limit is {MAX_OBJECT_BYTES:,} bytes")
    try:
        manifest = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"the manifest is not JSON: {error}") from error
    if not isinstance(manifest, dict):
        raise Invalid("a manifest must be a mapping, with apiVersion, kind and metadata")
    return manifest


def record_of(manifest: dict[str, Any]) -> dict[str, str]:
    """The annotation that client-side apply would leave."""
    return {LAST_APPLIED: _record(manifest)}


def _record(manifest: dict[str, Any]) -> str:
    """What to remember of a manifest. A later apply needs only to know which fields it set."""
    if manifest["kind"] == "Secret":
        secret = {
            part: _without_values(manifest[part], 0) for part in ("data", "stringData") if part in manifest
        }
        manifest = manifest | secret
    text = _encode(manifest)
    if len(text) > _MAX_FULL_RECORD:
        if manifest["kind"] == "CustomResourceDefinition" and isinstance(manifest.get("spec"), dict):
            # Its schemas alone can be too large for an annotation, and are in a list that is replaced whole.
            manifest = manifest | {"spec": manifest["spec"] | {"versions": []}}
        text = _encode(_without_values(manifest, _LONG_VALUE))
    # Nothing has looked at an unknown key whose value is null, and JSON can hold half of a surrogate pair.
    return text.encode(errors="backslashreplace").decode() + "\n"


def _without_values(value: Any, longer_than: int) -> Any:
    if isinstance(value, dict):
        return {key: _without_values(item, longer_than) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_values(item, longer_than) for item in value]
    return "" if isinstance(value, str) and len(value) > longer_than else value
