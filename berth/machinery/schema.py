"""The schema of manifests: each message's fields and descriptions, and hints for a misspelt field."""

import difflib
import json
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, TypeAlias

from berth.machinery import scalars
from berth.v1 import options_pb2

# Protobuf's descriptor classes differ between its C and Python builds, and share no base.
Descriptor: TypeAlias = Any

# What a manifest has besides its message's members.
HEADER = {
    "apiVersion": "The group and version of the object's kind, such as `v1` or `apps/v1`.",
    "kind": "What sort of object this is, such as `Pod`.",
}


@dataclass(frozen=True)
class Member:
    """A field as a manifest sees it. `via` names the inline field that holds it, if one does."""

    field: Any
    via: str = ""

    @cached_property
    def is_map(self) -> bool:
        return bool(self.field.message_type and self.field.message_type.GetOptions().map_entry)

    @cached_property
    def is_list(self) -> bool:
        return bool(self.field.is_repeated) and not self.is_map

    @cached_property
    def merges_items(self) -> bool:
        """Whether this is a list that a merge combines item by item, and does not replace."""
        return bool(self.option("merge_key") or self.option("merge_as_set"))

    @cached_property
    def item(self) -> Any:
        """The field that types one value: the field itself, or a map's value."""
        return self.field.message_type.fields_by_name["value"] if self.is_map else self.field

    @cached_property
    def message(self) -> Descriptor | None:
        """The type of one value, unless that is written as a scalar (as a Quantity or a Time is)."""
        return None if self.scalar else self.item.message_type

    @cached_property
    def scalar(self) -> scalars.Form | None:
        """How one value is written, unless it is a `message`."""
        return scalars.FORMS.get(self.item.message_type.name if self.item.message_type else self.item.type)

    @cached_property
    def description(self) -> str:
        """The field's comment in protos/, or else that of its type."""
        own = _comments().get(f"{self.field.containing_type.name}.{self.field.name}")
        return own or (description(self.message) if self.message else "")

    def option(self, name: str) -> Any:
        """The value of one of the options in options.proto."""
        return _option(self.field, name)


@cache
def _option(field: Any, name: str) -> Any:
    return field.GetOptions().Extensions[getattr(options_pb2, name)]


def description(descriptor: Descriptor) -> str:
    """A message's comment in protos/."""
    return _comments().get(descriptor.name, "")


@cache
def _comments() -> dict[str, str]:
    return dict(json.loads(Path(options_pb2.__file__).with_name("comments.json").read_bytes()))


@cache
def members(descriptor: Descriptor) -> dict[str, Member]:
    """A message's members by their names in a manifest, with inline fields flattened."""
    found: dict[str, Member] = {}
    for field in descriptor.fields:
        if Member(field).option("inline"):
            found |= {inner.json_name: Member(inner, field.name) for inner in field.message_type.fields}
        else:
            found[field.json_name] = Member(field)
    return found


@lru_cache(maxsize=1024)
def advice(name: str, owner: Descriptor, parent: Descriptor | None) -> str:
    """A hint for a name that `owner` lacks, or the empty string. `parent` is the message around `owner`."""
    known = {member.lower(): member for member in members(owner)}
    folded = name.lower().replace("_", "").replace("-", "")
    if folded in known:
        return f'did you mean "{known[folded]}"?'
    if parent and name in members(parent):
        return "it belongs one level up: check the indentation"
    if holder := _holder_of(name, owner):
        return f'it belongs under "{holder}"'
    close = difflib.get_close_matches(folded, known, n=1, cutoff=0.75)
    return f'did you mean "{known[close[0]]}"?' if close else ""


def _holder_of(name: str, descriptor: Descriptor) -> str:
    """The path to the nearest message below that has this member."""
    level = {"": descriptor}
    # Two levels reach from a workload's spec to its pod's.
    for _ in range(2):
        level = {
            f"{path}.{step}".lstrip("."): member.message
            for path, holder in level.items()
            for step, member in members(holder).items()
            if member.message and step != "status"
        }
        if paths := [path for path, holder in level.items() if name in members(holder)]:
            return min(paths)
    return ""
