"""`berth explain`."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Option

from berth import kinds, schema
from berth.errors import Invalid, UnknownKind
from berth.kinds import Kind
from berth.schema import Descriptor, Member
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
    terminal.say(explanation(path, recursive))


def explanation(path: str, recursive: bool) -> list[str]:
    kind, steps = _split(path)
    group, _, version = kind.api_version.rpartition("/")
    lines = [f"GROUP:      {group}"] if group else []
    lines += [f"KIND:       {kind.name}", f"VERSION:    {version}", ""]
    message = kind.message.DESCRIPTOR
    texts = [schema.description(message)]
    if steps and steps[0] in schema.HEADER:
        if steps[1:]:
            raise Invalid(f"{kind.name.lower()}.{steps[0]} has no fields")
        lines += [f"FIELD: {steps[0]} <string>", ""]
        message, texts = None, [schema.HEADER[steps[0]]]
    elif steps:
        member = _follow(kind, steps)
        lines += [f"FIELD: {steps[-1]} <{_type(member)}>", ""]
        message, named = member.message, member.item.message_type
        texts = [member.description, schema.description(named) if named else ""]
    lines += ["DESCRIPTION:", *_paragraphs(*dict.fromkeys(texts))]
    if message:
        lines += ["", "FIELDS:", *_fields(message, recursive, top=not steps)]
    return lines if lines[-1] else lines[:-1]


def _split(path: str) -> tuple[Kind, list[str]]:
    """The kind and the steps after it. Its name may have dots too, as in `deploy.apps.spec`."""
    words = path.strip(".").split(".")
    kind = kinds.find(words[0])
    for length in (kind.group.count(".") + 2, kind.group.count(".") + 3):
        try:
            return kinds.find(".".join(words[:length])), words[length:]
        except UnknownKind:
            continue
    return kind, words[1:]


def _follow(kind: Kind, steps: list[str]) -> Member:
    parent, owner = None, kind.message.DESCRIPTOR
    for depth, step in enumerate(steps):
        where = ".".join([kind.name.lower(), *steps[:depth]])
        if owner is None:
            raise Invalid(f"{where} has no fields")
        name = step.partition("[")[0]  # Errors give paths with indexes, which may be pasted here.
        member = schema.members(owner).get(name)
        if member is None:
            hint = schema.advice(name[:100], owner, parent) or f'"berth explain {where}" lists them'
            raise Invalid(f'{where} has no field "{name}": {hint}')
        parent, owner = owner, member.message
    assert member
    return member


def _fields(message: Descriptor, recursive: bool, top: bool = False, indent: str = "  ") -> Iterator[str]:
    members = schema.members(message)
    for name in sorted([*members, *(schema.HEADER if top else ())]):
        member = members.get(name)
        yield f"{indent}{name} <{_type(member) if member else 'string'}>"
        if not recursive:
            yield from _paragraphs(member.description if member else schema.HEADER[name])
            yield ""
        elif member and member.message:
            yield from _fields(member.message, recursive, indent=indent + "  ")


def _type(member: Member) -> str:
    scalar = member.scalar
    plain = scalar and len(scalar.types) == 1 and scalar.types[0] != "object"
    name = scalar.types[0] if scalar and plain else member.item.message_type.name
    return f"map[string]{name}" if member.is_map else f"[]{name}" if member.is_list else name


def _paragraphs(*texts: str) -> list[str]:
    wrapper = textwrap.TextWrapper(_WIDTH, "    ", "    ", break_long_words=False, break_on_hyphens=False)
    return [line for text in texts for line in wrapper.wrap(text)]


ALL = (explain,)
