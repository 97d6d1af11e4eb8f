"""How server-side apply divides a value among its managers: by a message's options, or by a JSON schema."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

from berth import api
from berth.errors import Invalid
from berth.machinery import limits, schema
from berth.machinery.codec import Json
from berth.machinery.kinds import CustomKind, Kind
from berth.machinery.schema import Descriptor, Member

# Messages and maps that one manager owns whole, as in Kubernetes.
_ATOMIC = {
    *("LabelSelector", "NodeSelector", "NodeSelectorTerm", "ScopeSelector", "TopologySelectorTerm"),
    *("OwnerReference", "ObjectReference", "LocalObjectReference", "TypedLocalObjectReference"),
    *("ConfigMapKeySelector", "SecretKeySelector", "FileKeySelector", "SecretReference"),
    *("ObjectFieldSelector", "ResourceFieldSelector", "RoleRef", "Subject", "ServiceBackendPort"),
    *("PodSpec.nodeSelector", "ServiceSpec.selector", "Scheduling.nodeSelector"),
}
# Lists whose server-side apply keys differ from their strategic merge key. Each key has its default.
_KEYS: dict[str, Json] = {
    "Container.ports": {"containerPort": None, "protocol": "TCP"},
    "ServiceSpec.ports": {"port": None, "protocol": "TCP"},
    "PodSpec.topologySpreadConstraints": {"topologyKey": None, "whenUnsatisfiable": None},
    "ResourceRequirements.claims": {"name": None},
}
# The one spelling of an item's key or value in a step, by which steps are compared.
canonical = json.JSONEncoder(separators=(",", ":"), sort_keys=True, ensure_ascii=False).encode


@dataclass(eq=False)
class Shape:
    """With nothing set, a value that is owned whole. It stands in for a `Member` in a merge."""

    # Of an object or map that is owned member by member: its declared members, and any other's shape.
    named: dict[str, Shape] | None = None
    rest: Shape | None = None
    # Of a list that is owned item by item. Without keys it is a set.
    item: Shape | None = None
    keys: Json = field(default_factory=dict)
    is_map = False

    @property
    def is_list(self) -> bool:
        return self.item is not None

    merges_items = is_list

    @property
    def message(self) -> Shape | None:
        """The shape of one value, if that has members."""
        inner = self.item or self
        return None if inner.named is None else inner

    def option(self, name: str) -> bool:
        return False

    def get(self, name: str) -> Shape | None:
        """None for a member that the schema does not know."""
        return (self.named or {}).get(name, self.rest)

    def parts(self, value: Any) -> dict[str, tuple[Shape, Any]] | None:
        """A value's members or items by their steps in a field set. None if it is owned whole."""
        if self.named is not None and isinstance(value, dict):
            return {f"f:{name}": (inner, item) for name, item in value.items() if (inner := self.get(name))}
        if self.item and isinstance(value, list):
            # Of stored items with the same key, the first stands for all.
            return dict(reversed([(self.step(item), (self.item, item)) for item in value]))
        return None

    def step(self, item: Any) -> str:
        if not self.keys:
            return f"v:{canonical(item)}"
        given = item if isinstance(item, dict) else {}
        key = {
            name: default if given.get(name) is None else given[name] for name, default in self.keys.items()
        }
        return f"k:{canonical({name: value for name, value in key.items() if value is not None})}"

    def check_keys(self, items: list[Any], path: str) -> None:
        seen = set()
        for index, step in enumerate(map(self.step, items)):
            if step == "k:{}" or (self.keys and not isinstance(items[index], dict)):
                raise Invalid.at(
                    f"{path}[{index}]", f"needs {' and '.join(self.keys)}, which tell it from others"
                )
            if step in seen:
                raise Invalid.at(f"{path}[{index}]", "has the same key as an earlier item: keep one of them")
            seen.add(step)


WHOLE = Shape()
# Where a schema keeps unknown fields, objects are owned member by member, and lists whole.
_ANY = Shape({})
_ANY.rest = _ANY


def of(kind: Kind) -> Shape:
    if isinstance(kind, CustomKind):
        return _of_definition(kind.version.schema.open_api_v3_schema.raw)
    return _of_message(kind.message.DESCRIPTOR)


@cache
def _of_message(descriptor: Descriptor) -> Shape:
    if descriptor is None or descriptor.name in _ATOMIC:
        return WHOLE
    return Shape({name: _of_member(member) for name, member in schema.members(descriptor).items()})


def _of_member(member: Member) -> Shape:
    name, inner = limits.name_of(member.field), _of_message(member.message)
    if member.is_map:
        return WHOLE if name in _ATOMIC else Shape({}, inner)
    if not member.is_list:
        return inner
    if name in _KEYS or member.option("merge_key"):
        return Shape(item=inner, keys=_KEYS.get(name) or {member.option("merge_key"): None})
    return Shape(item=WHOLE) if member.merges_items else WHOLE


@lru_cache(maxsize=256)
def _of_definition(raw: bytes) -> Shape:
    root = _of_schema(json.loads(raw or b"{}"))
    return Shape((root.named or {}) | {"metadata": _of_message(api.ObjectMeta.DESCRIPTOR)}, root.rest)


def _of_schema(given: Json) -> Shape:
    option: Callable[[str], Any] = lambda name: given.get(f"x-kubernetes-{name}")  # noqa: E731
    if option("list-type") in ("set", "map") and "items" in given:
        members = given["items"].get("properties", {})
        keys = {name: members.get(name, {}).get("default") for name in option("list-map-keys") or ()}
        return Shape(item=_of_schema(given["items"]) if keys else WHOLE, keys=keys)
    rest = given.get("additionalProperties")
    is_open = option("preserve-unknown-fields") or option("embedded-resource") or rest is True
    if option("map-type") == "atomic" or not (given.get("type") == "object" or is_open):
        return WHOLE
    named = {name: _of_schema(each) for name, each in given.get("properties", {}).items()}
    return Shape(named, _of_schema(rest) if isinstance(rest, dict) else _ANY if is_open else None)
