"""Sets of paths in a manifest. A step is `f:NAME` for a member, and `k:KEY` or `v:VALUE` for an item."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from berth.machinery.codec import Json
from berth_apiserver.merge.shapes import Shape, canonical

Path: TypeAlias = tuple[str, ...]
Fields: TypeAlias = set[Path]
_ABSENT = object()


def stated(shape: Shape, value: Any, path: Path = ()) -> Iterator[Path]:
    """The paths that applying this value claims. Raises Invalid if a list's items cannot be told apart."""
    if (parts := shape.parts(value)) is None:
        yield path
        return
    if shape.is_list:
        shape.check_keys(value, shown(path).removeprefix("."))
    for step, (inner, item) in parts.items():
        yield from stated(inner, item, (*path, step))
        # A declared member that only holds others is not owned itself.
        if item == {} or not _is_declared(shape, step):
            yield (*path, step)


def _is_declared(shape: Shape, step: str) -> bool:
    return step.startswith("f:") and step[2:] in (shape.named or ())


class Difference(NamedTuple):
    # Added or modified.
    changed: Fields
    removed: Fields


def difference(shape: Shape, old: Json, new: Json) -> Difference:
    found = Difference(set(), set())
    _compare(shape, old, new, (), found)
    return found


def _compare(shape: Shape, old: Any, new: Any, path: Path, found: Difference) -> None:
    if old == new:
        return
    before, after = shape.parts(old), shape.parts(new)
    if new is _ABSENT:
        found.removed.add(path)
    elif before is None or after is None:
        found.changed.add(path)
    before, after = before or {}, after or {}
    for step, (inner, _) in (before | after).items():
        was, now = (parts[step][1] if step in parts else _ABSENT for parts in (before, after))
        _compare(inner, was, now, (*path, step), found)


def with_ancestors(shape: Shape, fields: Fields) -> Fields:
    """`fields`, plus each of their ancestors that is a member declared in the schema."""
    return fields | {*_ancestors(shape, nested(fields), ())}


def _ancestors(shape: Shape, tree: Json, path: Path) -> Iterator[Path]:
    for step, below in tree.items():
        if below and (inner := shape.get(step[2:]) if step.startswith("f:") else shape.item):
            if _is_declared(shape, step):
                yield (*path, step)
            yield from _ancestors(inner, below, (*path, step))


def without(shape: Shape, value: Any, fields: Fields) -> Any:
    return _without(shape, value, nested(fields))


def _without(shape: Shape, value: Any, tree: Json) -> Any:
    def is_named(step: str) -> bool:
        return step in tree and (not tree[step] or "." in tree[step])

    if tree and shape.item and isinstance(value, list):
        steps = zip(map(shape.step, value), value, strict=True)
        return [_without(shape.item, item, tree.get(step, {})) for step, item in steps if not is_named(step)]
    if tree and shape.named is not None and isinstance(value, dict):
        return {
            name: _without(inner, item, tree.get(f"f:{name}", {})) if (inner := shape.get(name)) else item
            for name, item in value.items()
            if not is_named(f"f:{name}")
        }
    return value


def nested(fields: Iterable[Path]) -> Json:
    """In the form of `fieldsV1`, where "." marks a path that is in the set and has others below it."""
    tree: Json = {}
    owned = []
    for path in fields:
        node = tree
        for step in path:
            node = node.setdefault(step, {})
        owned.append(node)
    for node in owned:
        if node:
            node["."] = {}
    return tree


def flat(tree: Any, path: Path = ()) -> Iterator[Path]:
    """The reverse of `nested`. Raises ValueError."""
    if not isinstance(tree, dict) or len(path) > 100:
        raise ValueError("not a set of fields")
    if path and (not tree or "." in tree):
        yield path
    for step, below in tree.items():
        if step[:2] in ("k:", "v:"):
            # Other programs space and escape their JSON otherwise.
            key = canonical(json.loads(step[2:]))
            yield from flat(below, (*path, step[:2] + key))
        elif step != ".":
            yield from flat(below, (*path, step))


def shown(path: Path) -> str:
    """As Kubernetes writes it: `.spec.containers[name="web"].image`."""
    text = ""
    for step in path:
        if step.startswith("k:") and isinstance(key := json.loads(step[2:]), dict):
            text += f"[{','.join(f'{name}={json.dumps(value)}' for name, value in key.items())}]"
        else:
            text += f"[={step[2:]}]" if step.startswith("v:") else f".{step[2:]}"
    return text[:500].encode("unicode_escape").decode()
