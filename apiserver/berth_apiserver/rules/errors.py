"""Field errors: what a check yields, and how they become one exception.

A check yields paths relative to the message that it was given, and each caller adds its own step. So a
valid object costs no path building at all.
"""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any, TypeAlias

from berth.errors import FieldError, Invalid
from berth.machinery import kinds
from berth.machinery.kinds import Object
from berth.v1 import options_pb2

Errors: TypeAlias = Iterator[tuple[str, str]]

MAX_ERRORS = 20
MAX_QUOTED = 80


def quote(text: str) -> str:
    """A user's text, cut short and with control characters escaped."""
    return json.dumps(text if len(text) <= MAX_QUOTED else f"{text[:MAX_QUOTED]}...")


def entry(key: str) -> str:
    """The step to a map's entry."""
    return f"[{quote(key)[1:-1]}]"


@cache
def step(field: Any) -> str:
    """The field's name in a manifest. An inline member has none."""
    return "" if field.GetOptions().Extensions[options_pb2.inline] else str(field.json_name)


def join(parent: str, path: str) -> str:
    return f"{parent}.{path}" if parent and path and path[0] != "[" else parent + path


def under(parent: str, errors: Errors) -> Errors:
    for path, why in errors:
        yield join(parent, path), why


def at(path: str, why: str | None) -> Errors:
    """Yield a format's result as an error at this path, if it is one."""
    if why:
        yield path, why


def either(words: Iterable[str]) -> str:
    *most, last = words
    return f"{', '.join(most)} or {last}" if most else last


def refuse(obj: Object, errors: Errors) -> None:
    """Raise Invalid if there is any fault. Checking stops once there are too many to show."""
    found = [FieldError(*error) for error in islice(errors, MAX_ERRORS + 1)]
    if found:
        raise invalid(kinds.of(obj).name, obj.metadata.name, found)


def invalid(kind: str, name: str, found: list[FieldError]) -> Invalid:
    shown = list(dict.fromkeys(found[:MAX_ERRORS]))
    text = "; ".join(map(str, shown)) + ("; and more" if len(found) > MAX_ERRORS else "")
    return Invalid(f"{kind} {quote(name)} is invalid: {text}", shown)
