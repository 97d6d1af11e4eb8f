"""JSON patch (RFC 6902).

As in Kubernetes, a member that an object lacks can be replaced, and equals null in a test: manifests
leave out zero values, and clients count on that.
"""

import re
from collections.abc import Iterator
from typing import Any, TypeAlias

from berth.errors import Invalid
from berth.machinery.codec import Json
from berth_apiserver.merge.bounds import MAX_DEPTH, Budget, printable

MAX_OPERATIONS = 10_000  # Kubernetes' limit

_NEEDS = {
    "add": "value",
    "remove": "path",
    "replace": "value",
    "move": "from",
    "copy": "from",
    "test": "value",
}
_INDEX = re.compile(r"0|[1-9][0-9]{0,17}")
_BAD_ESCAPE = re.compile(r"~(?![01])")


# The op, path, source path and value. Paths begin with an empty step, under which the document is held,
# so that the root has a parent too.
_Operation: TypeAlias = tuple[str, list[str], list[str], Any]


def apply(live: Json, patch: Any, budget: Budget) -> Json:
    if not isinstance(patch, list):
        raise Invalid("a JSON patch must be a list of operations")
    if len(patch) > MAX_OPERATIONS:
        raise Invalid(f"a JSON patch may have at most {MAX_OPERATIONS} operations")
    operations = [_parsed(each, f"operation {number}") for number, each in enumerate(patch, start=1)]
    holder = {"": live}
    for operation in operations:
        _perform(holder, operation, budget)
    if not isinstance(holder.get(""), dict):
        raise _path_error([""], "the patch must leave an object")
    return holder[""]


def pieces(patch: list[Any]) -> Iterator[Any]:
    """A malformed operation is left for `apply` to refuse."""
    for given in patch[:MAX_OPERATIONS]:
        value = given.get("value") if isinstance(given, dict) else None
        if isinstance(value, list | dict) and isinstance(path := given.get("path"), str):
            for step in reversed(path.split("/", MAX_DEPTH)[1:]):
                value = [value] if step == "-" or _INDEX.fullmatch(step) else {step: value}
            yield value


def _parsed(given: Any, title: str) -> _Operation:
    op = given.get("op") if isinstance(given, dict) else None
    if not isinstance(op, str) or op not in _NEEDS:
        raise Invalid(f'{title} of the patch must be an object whose "op" is one of {", ".join(_NEEDS)}')
    for name in ("path", _NEEDS[op]):
        if name not in given:
            raise Invalid(f'{title} of the patch lacks "{name}"')
    path = _steps(given["path"], f'"path" in {title}')
    source = _steps(given["from"], f'"from" in {title}') if _NEEDS[op] == "from" else []
    if op == "move" and path != source and path[: len(source)] == source:
        raise Invalid(f"{title} of the patch moves a value into itself")
    return op, path, source, given.get("value")


def _steps(pointer: Any, title: str) -> list[str]:
    if not isinstance(pointer, str) or pointer[:1] not in ("", "/") or _BAD_ESCAPE.search(pointer):
        raise Invalid(f"{title} must look like /spec/replicas, with ~1 for a / in a name and ~0 for a ~")
    if pointer.count("/") > MAX_DEPTH:
        raise Invalid(f"{title} is more than {MAX_DEPTH} levels deep")
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")]


def _perform(holder: Json, operation: _Operation, budget: Budget) -> None:
    op, path, source, value = operation
    if source:
        parent, key = _place(holder, source)
        # A move is copied too, which keeps a chain of them from nesting without end.
        value = budget.copy(parent.pop(key) if op == "move" else parent[key], depth=len(path))
    parent, key = _place(holder, path, new_member=op != "remove", new_item=op in ("add", "move", "copy"))
    if op == "test":
        if not _equal(parent.get(key) if isinstance(parent, dict) else parent[key], value):
            raise _path_error(path, "the patch's test failed")
    elif op == "remove":
        del parent[key]
    elif op == "replace" or isinstance(parent, dict):
        parent[key] = value
    else:
        parent.insert(key, value)


def _place(
    holder: Json, path: list[str], new_member: bool = False, new_item: bool = False
) -> tuple[Any, Any]:
    """The object or list that a path ends in, and the name or index there."""
    parent: Any = holder
    for depth, step in enumerate(path, start=1):
        last = depth == len(path)
        key: str | int = step
        if isinstance(parent, list) and (step == "-" or _INDEX.fullmatch(step)):
            key = len(parent) if step == "-" else int(step)
            found = key < len(parent) + (last and new_item)
        else:
            found = isinstance(parent, dict) and (step in parent or (last and new_member))
        if not found:
            raise _path_error(path[:depth], "the patch needs this path, which the object does not have")
        if not last:
            parent = parent[key]
    return parent, key


def _equal(one: Any, other: Any) -> bool:
    """Like ==, except that true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_equal(item, other[key]) for key, item in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_equal, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)


def _path_error(path: list[str], message: str) -> Invalid:
    pointer = "/".join(step.replace("~", "~0").replace("/", "~1") for step in path)
    return Invalid.at(printable(pointer) or "/", message)
