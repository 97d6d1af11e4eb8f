"""OpenAPI v3 documents, one for each group version, made from the messages or from definitions."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from functools import cache

from berth import api
from berth.machinery import kinds, schema
from berth.machinery.codec import Json
from berth.machinery.kinds import CustomKind, Kind
from berth.machinery.scalars import Form
from berth.machinery.schema import Descriptor, Member

_ROOT = "/openapi/v3"
_WRITE_OPTIONS = {
    "dryRun": "With `All`, the request is checked and answered, and nothing is stored.",
    # When this parameter is listed, kubectl skips client-side validation and leaves it to the server.
    "fieldValidation": "What to do about unknown fields: `Strict`, `Warn` or `Ignore`.",
}


def document(path: str, served: Iterable[Kind]) -> bytes | None:
    """The JSON at a path such as /openapi/v3/apis/apps/v1, or None if there is none."""
    by_prefix: dict[str, list[Kind]] = {}
    for kind in served:
        by_prefix.setdefault(f"{'apis' if kind.group else 'api'}/{kind.api_version}", []).append(kind)
    if path == _ROOT:
        urls = {
            prefix: f"{_ROOT}/{prefix}?hash={_content_hash(prefix, each)}"
            for prefix, each in by_prefix.items()
        }
        return json.dumps(
            {"paths": {prefix: {"serverRelativeURL": url} for prefix, url in urls.items()}}
        ).encode()
    prefix = path.removeprefix(f"{_ROOT}/")
    return _group_version(prefix, by_prefix[prefix]) if prefix in by_prefix else None


def _content_hash(prefix: str, served: list[Kind]) -> str:
    """Clients cache by URL, so this changes with the content."""
    defined = [kind.definition.metadata.resource_version for kind in served if isinstance(kind, CustomKind)]
    own = _built_in(prefix, tuple(kind for kind in served if not kind.is_custom))
    return hashlib.sha256(own + str(defined).encode()).hexdigest()[:16]


@cache
def _built_in(prefix: str, served: tuple[Kind, ...]) -> bytes:
    paths: Json = {}
    schemas: Json = {}
    for kind in served:
        paths |= _paths(prefix, kind, _reference(kind.message.DESCRIPTOR, schemas))
    content = {
        "openapi": "3.0.0",
        "info": {"title": "Berth", "version": prefix.partition("/")[2]},
        "paths": paths,
        "components": {"schemas": schemas},
    }
    return json.dumps(content, separators=(",", ":"), sort_keys=True).encode()


def _group_version(prefix: str, served: list[Kind]) -> bytes:
    own = _built_in(prefix, tuple(kind for kind in served if not kind.is_custom))
    if not (custom := [kind for kind in served if isinstance(kind, CustomKind)]):
        return own
    content = json.loads(own)
    schemas = content["components"]["schemas"]
    for kind in custom:
        name = ".".join((*reversed(kind.group.split(".")), _group_version_kind(kind)["version"], kind.name))
        shape = json.loads(kind.version.schema.open_api_v3_schema.raw or b'{"type": "object"}')
        header = {key: {"type": "string", "description": text} for key, text in schema.HEADER.items()}
        metadata = {"allOf": [_reference(api.ObjectMeta.DESCRIPTOR, schemas)]}
        shape["properties"] = header | shape.get("properties", {}) | {"metadata": metadata}
        schemas[name] = shape | {"x-kubernetes-group-version-kind": [_group_version_kind(kind)]}
        content["paths"] |= _paths(prefix, kind, {"$ref": f"#/components/schemas/{name}"})
    return json.dumps(content, separators=(",", ":")).encode()


def _paths(prefix: str, kind: Kind, reference: Json) -> Json:
    def operation(action: str, answer: Json, status: str = "200") -> Json:
        written = _WRITE_OPTIONS.items() if action in ("post", "put", "patch") else ()
        # No patch has a requestBody. kubectl then computes patches from its built-in types.
        body = {"requestBody": _content(reference)} if action in ("post", "put") else {}
        return body | {
            "x-kubernetes-action": action,
            "x-kubernetes-group-version-kind": _group_version_kind(kind),
            "parameters": [_parameter(name, "query", text) for name, text in written],
            "responses": {status: {"description": "Done."} | _content(answer)},
        }

    listing = {"type": "object", "properties": {"items": {"type": "array", "items": reference}}}
    scope = [_parameter("namespace", "path", "The object's namespace.")] if kind.namespaced else []
    collection = {"parameters": scope, "get": operation("list", listing)}
    single = {
        "parameters": [*scope, _parameter("name", "path", "The object's name.")],
        "get": operation("get", reference),
    }
    if not kind.read_only:
        collection["post"] = operation("post", reference, "201")
        single |= {action: operation(action, reference) for action in ("put", "patch")}
        single["delete"] = operation("delete", {"type": "object"})
    path = f"/{prefix}{'/namespaces/{namespace}' if kind.namespaced else ''}/{kind.plural}"
    everywhere = {f"/{prefix}/{kind.plural}": {"get": collection["get"]}}
    return everywhere | {path: collection, f"{path}/{{name}}": single}


def _parameter(name: str, place: str, text: str) -> Json:
    return {
        "name": name,
        "in": place,
        "description": text,
        "required": place == "path",
        "schema": {"type": "string"},
    }


def _content(shape: Json) -> Json:
    return {"content": {"application/json": {"schema": shape}}}


def _group_version_kind(kind: Kind) -> Json:
    return {"group": kind.group, "version": kind.api_version.rpartition("/")[2], "kind": kind.name}


def _reference(message: Descriptor, schemas: Json, scalar: Form | None = None) -> Json:
    """A reference to a message's schema, which is added to `schemas` with all that it needs."""
    if message.full_name not in schemas:
        shape = _scalar(scalar) if scalar else _object(message, schemas)
        schemas[message.full_name] = shape | {"description": schema.description(message)}
    return {"$ref": f"#/components/schemas/{message.full_name}"}


def _object(message: Descriptor, schemas: Json) -> Json:
    properties = {name: _property(member, schemas) for name, member in schema.members(message).items()}
    shape: Json = {"type": "object", "properties": properties}
    for kind in kinds.KINDS:
        if kind.message.DESCRIPTOR is message:
            properties |= {
                name: {"type": "string", "description": text} for name, text in schema.HEADER.items()
            }
            shape["x-kubernetes-group-version-kind"] = [_group_version_kind(kind)]
    return shape


def _property(member: Member, schemas: Json) -> Json:
    named, scalar = member.item.message_type, member.scalar
    # OpenAPI ignores the siblings of a $ref, hence the allOf.
    shape: Json = _scalar(scalar) if scalar and not named else {"allOf": [_reference(named, schemas, scalar)]}
    if member.is_map:
        shape = {"type": "object", "additionalProperties": shape}
    elif member.is_list:
        shape = {"type": "array", "items": shape}
    strategies = {
        "merge": member.merges_items,
        "retainKeys": member.option("retain_keys"),
        "replace": member.option("replace"),
    }
    notes = {
        "description": member.description,
        "x-kubernetes-patch-merge-key": member.option("merge_key"),
        "x-kubernetes-patch-strategy": ",".join(name for name, used in strategies.items() if used),
    }
    return shape | {name: note for name, note in notes.items() if note}


def _scalar(scalar: Form) -> Json:
    choices: list[Json] = [{"type": name} for name in scalar.types]
    shape = choices[0] if len(choices) == 1 else {"oneOf": choices}
    return shape | ({"format": scalar.format} if scalar.format else {})
