"""`berth explain`."""

import re
import textwrap
from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Option

from berth.errors import Invalid, UnknownKind
from berth.machinery import kinds, schema
from berth.machinery.kinds import Kind
from berth.machinery.schema import Descriptor, Member
from berth_cli import terminal

_WIDTH = 80


def explain(
    path: Annotated[
        str,
        Argument(metavar="TYPE[.FIELD...]", help="Such as pod, or deploy.spec.strategy.", show_default=False),
    ],
    recursive: Annotated[
        bool, Option("--recursive", help="List the fields of fields too, without descriptions.")
    ] = False,
) -> None:
    """Describe a type or one of its fields. Needs no cluster."""
    terminal.echo(explanation(path, recursive))


def explanation(path: str, recursive: bool) -> list[str]:
    kind, steps = _split(path)
    group, _, version = kind.api_version.rpartition("/")
    lines = [f"GROUP:      {group}"] if group else []
    lines += [f"KIND:       {kind.name}", f"VERSION:    {version}", ""]
    message = kind.message.DESCRIPTOR
    texts = [schema.description(message)]
    if steps and (member := _follow(kind, steps)):
        message, named = member.message, member.item.message_type
        lines += [f"FIELD: {steps[-1]} <{type_name(member)}>", ""]
        texts = [member.description, schema.description(named) if named else ""]
    elif steps:
        lines += [f"FIELD: {steps[-1]} <string>", ""]
        message, texts = None, [schema.HEADER[steps[-1]]]
    lines += ["DESCRIPTION:", *_paragraphs(*dict.fromkeys(texts))]
    if message:
        lines += ["", "FIELDS:", *_fields(message, recursive)]
    return lines if lines[-1] else lines[:-1]


def _split(path: str) -> tuple[Kind, list[str]]:
    """Split a path into its kind and field names. The kind may have dots too: `deploy.apps.spec`."""
    # Errors give paths with indexes, which may be pasted here.
    words = re.sub(r"\[\d+\]", "", path).strip(".").split(".")
    kind = kinds.find(words[0])
    for length in (kind.group.count(".") + 2, kind.group.count(".") + 3):
        try:
            return kinds.find(".".join(words[:length])), words[length:]
        except UnknownKind:
            continue
    return kind, words[1:]


def _follow(kind: Kind, steps: list[str]) -> Member | None:
    parent, owner = None, kind.message.DESCRIPTOR
    for depth, step in enumerate(steps):
        where = ".".join([kind.name.lower(), *steps[:depth]])
        if owner is None:
            raise Invalid(f"{where} has no fields")
        if step not in (members := _members(owner)):
            hint = schema.advice(step[:100], owner, parent) or f'"berth explain {where}" lists them'
            raise Invalid(f'{where} has no field "{step}": {hint}')
        member = members[step]
        parent, owner = owner, member.message if member else None
    return member


def _members(message: Descriptor) -> dict[str, Member | None]:
    """A message's fields. apiVersion and kind map to None: manifests have them, but messages do not."""
    is_object = any(kind.message.DESCRIPTOR is message for kind in kinds.KINDS)
    return {**schema.members(message), **dict.fromkeys(schema.HEADER if is_object else ())}


def _fields(message: Descriptor, recursive: bool, indent: str = "  ") -> Iterator[str]:
    for name, member in sorted(_members(message).items()):
        yield f"{indent}{name} <{type_name(member) if member else 'string'}>"
        if not recursive:
            yield from _paragraphs(member.description if member else schema.HEADER[name])
            yield ""
        elif member and member.message:
            yield from _fields(member.message, recursive, indent + "  ")


def type_name(member: Member) -> str:
    scalar = member.scalar
    plain = scalar and len(scalar.types) == 1 and scalar.types[0] != "object"
    name = scalar.types[0] if scalar and plain else member.item.message_type.name
    return f"map[string]{name}" if member.is_map else f"[]{name}" if member.is_list else name


def _paragraphs(*texts: str) -> list[str]:
    wrapper = textwrap.TextWrapper(_WIDTH, "    ", "    ", break_long_words=False, break_on_hyphens=False)
    return [line for text in texts for line in wrapper.wrap(text)]
