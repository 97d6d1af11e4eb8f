"""Refuse changes to what is immutable, naming the very field that differs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from berth import api
from berth_apiserver.rules.errors import Errors, entry, join, step
from berth_apiserver.rules.resources import millis
from berth_apiserver.rules.schema import validate

IMMUTABLE = "is immutable: delete the object and create it again to change this"


def immutable(new: Any, old: Any, *names: str, why: str = IMMUTABLE) -> Errors:
    """These members must be as they were."""
    for name in names:
        for path in _member_changes(new, old, new.DESCRIPTOR.fields_by_name[name]):
            yield path, why


def immutable_except(new: Any, old: Any, *mutable: str, why: str = IMMUTABLE) -> Errors:
    """All other members must be as they were."""
    if new != old:
        names = (name for name in new.DESCRIPTOR.fields_by_name if name not in mutable)
        yield from immutable(new, old, *names, why=why)


def immutable_fields(*names: str) -> Callable[[Any, Any], Errors]:
    """The update rule of a kind in which just these top-level fields are immutable."""

    def update(obj: Any, old: Any) -> Errors:
        yield from validate(obj)
        yield from immutable(obj, old, *names)

    return update


def _member_changes(new: Any, old: Any, member: Any) -> Iterator[str]:
    if member.has_presence and new.HasField(member.name) != old.HasField(member.name):
        yield step(member)
    else:
        for path in _changes(getattr(new, member.name), getattr(old, member.name)):
            yield join(step(member), path)


def _changes(new: Any, old: Any) -> Iterator[str]:
    if new == old:
        return
    if isinstance(new, api.Quantity | api.IntOrString | str | bytes | int):
        if not isinstance(new, api.Quantity) or millis(new.string) != millis(old.string):
            yield ""
    elif hasattr(new, "DESCRIPTOR"):
        for member in new.DESCRIPTOR.fields:
            yield from _member_changes(new, old, member)
    elif hasattr(new, "keys"):
        for key in sorted({*new, *old}):
            if key not in new or key not in old or "" in _changes(new[key], old[key]):
                yield entry(key)
    elif len(new) != len(old):
        yield ""
    else:
        for index, pair in enumerate(zip(new, old, strict=True)):
            yield from (join(f"[{index}]", path) for path in _changes(*pair))
