"""Manifests (Kubernetes-shaped JSON values) to messages and back.

Each message type gets its converters once, as closures built from its descriptor. Reading makes plain
constructor arguments, so that protobuf builds the whole object in one call, and works out a path only
for a fault, as that travels up.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextvars import Context, ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeAlias, TypeVar

from google.protobuf.message import Message

from berth import api
from berth.errors import FieldError, Invalid
from berth.machinery import kinds, scalars, schema
from berth.machinery.catalog import Catalog
from berth.machinery.kinds import Kind, Object
from berth.machinery.schema import Descriptor, Member

M = TypeVar("M", bound=Message)
Json: TypeAlias = dict[str, Any]
MAX_ERRORS = 20
_SHARED_ITEMS = 256

_Convert: TypeAlias = Callable[[Any], Any]
# Objects declare these at the top, and also when nested, as a StatefulSet's claim templates are.
_HEADERS = {
    kind.message.DESCRIPTOR: {"apiVersion": kind.api_version, "kind": kind.name} for kind in kinds.KINDS
}
# `dict` is a Mapping, but naming it first skips the slow abstract check.
_MAPPINGS = (dict, Mapping)
# Set while unknown fields are ignored, to collect them. The readers look here only on meeting one.
_ignored: ContextVar[set[str] | None] = ContextVar("ignored", default=None)


def from_manifest(manifest: Mapping[str, Any], kind: Kind | None = None) -> Object:
    """The object that a manifest describes. Raises Invalid, with every fault's path, or UnknownKind.

    As with `kubectl apply`, a key whose value is null is absent, even an unknown one, and a null in a
    list is the zero of its type. A custom resource needs its `kind`, and only its metadata is checked here.
    """
    kind = kind or kind_of(manifest)
    if not kind.is_custom:
        return _read(kind.message, manifest)
    content = {key: value for key, value in manifest.items() if key not in (*schema.HEADER, "metadata")}
    header = {"apiVersion": kind.api_version, "kind": kind.name, "plural": kind.plural}
    return _read(api.CustomResource, header | {"metadata": manifest.get("metadata"), "content": content})


def kind_of(manifest: Mapping[str, Any], catalog: Catalog | None = None) -> Kind:
    """Raises Invalid or UnknownKind."""
    if not isinstance(manifest, _MAPPINGS):
        raise Invalid(f"a manifest must be a mapping, not {scalars.noun(manifest)}")
    return (catalog or kinds).of_manifest(_declared(manifest, "apiVersion"), _declared(manifest, "kind"))


def from_manifest_leniently(
    manifest: Mapping[str, Any], ignored: set[str], kind: Kind | None = None
) -> Object:
    """Like `from_manifest`, but an unknown field is only added to `ignored`, as `PodSpec.name`."""
    return _ignoring_unknown(ignored).run(from_manifest, manifest, kind)


def from_json(of: type[M], value: Any) -> M:
    """A message that is no object, from its JSON. Unknown fields are ignored. Raises Invalid."""
    return _ignoring_unknown(set()).run(_read, of, value)


def _ignoring_unknown(found: set[str]) -> Context:
    context = Context()
    context.run(_ignored.set, found)
    return context


def _read(of: type[M], value: Any) -> M:
    try:
        return of(**_message_reader(of.DESCRIPTOR)(value))
    except _Errors as error:
        errors = [each.explained() for each in error.errors]
        raise Invalid("; ".join(map(str, errors)), errors) from None


def to_manifest(obj: Object, kind: Kind | None = None, *, shared: bool = False) -> dict[str, Any]:
    """The object as `kubectl get -o json` prints one: keys sorted, and most zero values left out.

    `kind` is the version to show a custom resource in. With `shared`, equal items of lists, such as the
    containers of one template's pods, are converted once and are one dict: change nothing of the result.
    """
    if isinstance(obj, api.CustomResource):
        header = {
            "apiVersion": (kind or obj).api_version,
            "kind": obj.kind,
            "metadata": to_json(obj.metadata),
        }
        return dict(sorted((to_json(obj.content) | header).items()))
    manifest: dict[str, Any] = _message_writer(kinds.of(obj).message.DESCRIPTOR, shared)(obj)
    return manifest


def to_json(message: Message) -> Any:
    """Any part of an object as it looks in a manifest: a dict, or a scalar for a Time or a Quantity."""
    form = scalars.FORMS.get(message.DESCRIPTOR.name)
    return form.write(message) if form else _message_writer(message.DESCRIPTOR, False)(message)


def _declared(manifest: Mapping[str, Any], name: str) -> str:
    value = manifest.get(name)
    if value is None or value == "":
        misspelt = [key for key in manifest if key != name and str(key).lower() == name.lower()]
        hint = f' (found "{misspelt[0]}": mind the case)' if misspelt else ""
        raise Invalid.at(name, f"is required{hint}")
    try:
        return scalars.read_string(value)
    except Invalid as error:
        raise Invalid.at(name, str(error)) from None


@dataclass
class _Error:
    message: str
    path: str = ""
    # For an unknown field: its name, and the messages around it from the inside out.
    unknown: str = ""
    owners: list[Descriptor] = field(default_factory=list)

    def explained(self) -> FieldError:
        owner, parent, *_ = (*self.owners, None)
        hint = self.unknown and schema.advice(self.unknown, owner, parent)
        return FieldError(self.path.removeprefix("."), f"{self.message} ({hint})" if hint else self.message)


class _Errors(Exception):
    """The faults found so far in one value, with paths relative to it."""

    def __init__(self, *errors: _Error) -> None:
        self.errors = list(errors)


def _note(known: _Errors | None, error: Invalid | _Errors, step: str, owner: Descriptor = None) -> _Errors:
    """Add the errors of the child at `step`. Raises once there are enough errors to show."""
    known = known or _Errors()
    for each in error.errors if isinstance(error, _Errors) else [_Error(str(error))]:
        each.path = step + each.path
        each.owners += [owner] if owner else []
        known.errors.append(each)
    if len(known.errors) >= MAX_ERRORS:
        raise _Errors(*known.errors[:MAX_ERRORS])
    return known


def _shown(key: object) -> str:
    """A user's key, fit for a path: printable, and no longer than the longest valid label key."""
    if (text := str(key)[:317]).isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


@cache
def _message_reader(descriptor: Descriptor) -> _Convert:
    plan = {
        name: (member.field.name, _member_reader(member), member.via)
        for name, member in schema.members(descriptor).items()
    }
    header = _HEADERS.get(descriptor, {})
    # An inline message with a field that is always printed would be there after a round trip anyway.
    inline = {
        each.via for each in schema.members(descriptor).values() if each.via and each.option("always_shown")
    }

    def read(value: Any) -> dict[str, Any]:
        if not isinstance(value, _MAPPINGS):
            hint = 'remove the "-"' if isinstance(value, list) and value else ""
            raise scalars.wrong_type("a mapping", value, hint)
        arguments: dict[str, Any] = {via: {} for via in inline} if inline else {}
        errors = None
        for key, item in value.items():
            if item is None:
                continue
            try:
                if key in plan:
                    name, convert, via = plan[key]
                    (arguments.setdefault(via, {}) if via else arguments)[name] = convert(item)
                elif key in header:
                    scalars.read_string(item)
                elif (ignored := _ignored.get()) is not None:
                    ignored.add(f"{descriptor.name}.{_shown(key)}")
                else:
                    raise _Errors(_Error("unknown field", unknown=_shown(key)))
            except (Invalid, _Errors) as error:
                errors = _note(errors, error, f".{_shown(key)}", descriptor)
        if errors:
            raise errors
        return arguments

    return read


def _member_reader(member: Member) -> _Convert:
    form = member.scalar
    convert = form.read if form else _message_reader(member.message)
    zero = form.zero if form else convert({})

    def read_list(value: Any) -> list[Any]:
        if not isinstance(value, (list, tuple)):
            raise scalars.wrong_type("a list", value, 'start each item with "- "')
        items, errors = [], None
        for index, item in enumerate(value):
            try:
                items.append(zero if item is None else convert(item))
            except (Invalid, _Errors) as error:
                errors = _note(errors, error, f"[{index}]")
        if errors:
            raise errors
        return items

    def read_map(value: Any) -> dict[str, Any]:
        if not isinstance(value, _MAPPINGS):
            raise scalars.wrong_type("a mapping", value, 'write "key: value" on each line')
        entries, errors = {}, None
        for key, item in value.items():
            try:
                if item is not None:
                    entries[scalars.read_string(key)] = convert(item)
            except (Invalid, _Errors) as error:
                errors = _note(errors, error, f"[{_shown(key)}]")
        if errors:
            raise errors
        return entries

    return read_map if member.is_map else read_list if member.is_list else convert


@cache
def _message_writer(descriptor: Descriptor, shared: bool) -> _Convert:
    members = schema.members(descriptor)
    plan = {member.field: (name, _member_writer(member, shared)) for name, member in members.items()}
    always = _HEADERS.get(descriptor, {}) | {
        name: member.field.default_value for name, member in members.items() if member.option("always_shown")
    }

    def collect(message: Message, found: dict[str, Any]) -> dict[str, Any]:
        for present, value in message.ListFields():
            if present in plan:
                name, convert = plan[present]
                found[name] = convert(value)
            else:  # An inline message, whose fields the plan holds.
                collect(value, found)
        return found

    return lambda message: dict(sorted(collect(message, always.copy()).items()))


def _member_writer(member: Member, shared: bool) -> _Convert:
    form = member.scalar
    convert = form.write if form else _message_writer(member.message, shared)
    if member.is_map:
        return lambda entries: {key: convert(entries[key]) for key in sorted(entries)}
    if member.is_list:
        each = _once(convert) if shared and not form else convert
        return lambda items: [each(item) for item in items[:]]
    return convert


def _once(convert: _Convert) -> _Convert:
    known: dict[bytes, Any] = {}

    def converted(message: Message) -> Any:
        if (data := message.SerializeToString()) not in known:
            if len(known) == _SHARED_ITEMS:
                known.clear()
            known[data] = convert(message)
        return known[data]

    return converted
