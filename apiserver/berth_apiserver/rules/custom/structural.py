"""A CRD's structural schema as a tree, and the pruning and defaulting of values by it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from berth.errors import Invalid
from berth.machinery import scalars
from berth.machinery.codec import Json
from berth.machinery.kinds import CustomKind
from berth_apiserver.rules.errors import entry, join

MAX_DEPTH = 64
# In one object, defaults included.
MAX_VALUES = 50_000
_RESOURCE_FIELDS = ("apiVersion", "kind", "metadata")


class Node:
    """One schema, whose keywords have the right types."""

    def __init__(self, schema: Json, is_root: bool = False) -> None:
        self.schema = schema
        self.properties = {name: Node(each) for name, each in schema.get("properties", {}).items()}
        self.items = Node(schema["items"]) if "items" in schema else None
        rest = schema.get("additionalProperties")
        self.rest = Node(rest) if isinstance(rest, dict) else None
        self.keeps_unknown = bool(schema.get("x-kubernetes-preserve-unknown-fields") or rest is True)
        self.is_resource = is_root or bool(schema.get("x-kubernetes-embedded-resource"))
        self.list_type: str = schema.get("x-kubernetes-list-type", "atomic")
        self.keys: list[str] = schema.get("x-kubernetes-list-map-keys", [])
        self.rules: list[Json] = schema.get("x-kubernetes-validations", [])
        self.defaults = {
            name: each.schema["default"]
            for name, each in self.properties.items()
            if each.schema.get("default") is not None
        }
        # Whether there is anything here or below that JSON Schema cannot check.
        self.has_extension_checks: bool = bool(self.rules or self.list_type != "atomic") or any(
            child.has_extension_checks for _, child in self.children()
        )

    def children(self) -> Iterator[tuple[str, Node]]:
        """Each with its path in the schema."""
        for name, child in self.properties.items():
            yield f"properties{entry(name)}", child
        for name, other in (("items", self.items), ("additionalProperties", self.rest)):
            if other:
                yield name, other

    def member(self, name: str) -> Node | None:
        return self.properties.get(name) or self.rest

    def identity(self, item: Any) -> str:
        """What tells an item of this list from the others, if the list is a set or a map."""
        is_keyed = self.list_type == "map" and isinstance(item, dict)
        return json.dumps([item.get(key) for key in self.keys] if is_keyed else item, sort_keys=True)


_ANYTHING = Node({"x-kubernetes-preserve-unknown-fields": True, "nullable": True})


def of(kind: CustomKind) -> Node:
    return _parsed(kind.version.schema.open_api_v3_schema.raw)


@lru_cache(maxsize=256)
def _parsed(schema: bytes) -> Node:
    return Node(json.loads(schema), is_root=True) if schema else _ANYTHING


class Pruner:
    """Prunes and defaults one object. `unknown` gathers the paths of what was pruned."""

    def __init__(self) -> None:
        self.unknown: list[str] = []
        self._count = 0

    def value(self, value: Any, node: Node, path: str = "", depth: int = 0) -> Any:
        """A copy, pruned and with defaults. Raises Invalid past a limit."""
        self._count += 1
        if self._count > MAX_VALUES:
            raise Invalid.at(
                path[:200], f"is too much: an object may have at most {MAX_VALUES} values in all"
            )
        if depth > MAX_DEPTH:
            raise Invalid.at(entry(path)[1:-1], f"is nested more than {MAX_DEPTH} levels deep")
        try:
            # Refuses a lone surrogate in a key or a string.
            for text in value if isinstance(value, dict) else [value] if isinstance(value, str) else ():
                scalars.read_string(text)
        except Invalid as error:
            raise Invalid.at(entry(path)[1:-1], str(error)) from None
        if isinstance(value, dict):
            return self._members(value, node, path, depth + 1)
        if isinstance(value, list):
            inner = node.items or _ANYTHING
            return [self.value(item, inner, f"{path}[{at}]", depth + 1) for at, item in enumerate(value)]
        if value is None and not node.schema.get("nullable"):
            default = node.schema.get("default")
            return None if default is None else self.value(default, node, path, depth)
        # JSON has one type of number, and some clients write 3 as 3.0.
        return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value

    def _members(self, given: Json, node: Node, path: str, depth: int) -> Json:
        kept = {}
        for name, item in (node.defaults | given).items():
            inner = _ANYTHING if node.is_resource and name in _RESOURCE_FIELDS else node.member(name)
            # A path is kept short, since each member below would copy it.
            at = join(path[:500], name[:100])
            if inner is None and not node.keeps_unknown:
                self.unknown.append(at)
                continue
            inner = inner or _ANYTHING
            if (item := self.value(item, inner, at, depth)) is not None or inner.schema.get("nullable"):
                kept[name] = item
        return kept


def unknown_fields(kind: CustomKind, manifest: Json) -> list[str]:
    """The paths in a manifest that would be pruned. Raises Invalid past a limit."""
    pruner = Pruner()
    pruner.value(manifest | {"metadata": {}}, of(kind))
    return [entry(path)[1:-1] for path in pruner.unknown]
