"""The commonly used part of kubectl's JSONPath. Standard JSONPath has no `{range}` templates."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

from berth.errors import Invalid

Step: TypeAlias = Callable[[Any], list[Any]]

_SUPPORTED = """.field, ['field'], [0], [1:3], [*], [?(@.field=="value")], {"text"} and {range ...}{end}"""
_DEEPEST_RANGE = 20
_QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"|'[^']*+')"""
_NAME = r"(?:[\w/-]|\\.)++"
_INDEX = r"-?[0-9]{1,18}"
_STEP = re.compile(
    rf"\.(?P<name>{_NAME})|\.?\[(?P<key>{_QUOTED})\]|(?P<all>\.\*|\[\*\])|\[(?P<index>{_INDEX})\]|"
    rf"\[(?P<slice>(?:{_INDEX})?:(?:{_INDEX})?)\]|"
    rf"\[\?\(\s*@(?P<test>(?:\.{_NAME})*+)\s*(?:(?P<sign>[=!]=)\s*(?P<value>{_QUOTED}|[\w.-]+)\s*)?\)\]"
)
ACTION = re.compile(rf"""\{{((?:{_QUOTED}|[^{{}}"'])*+)\}}""")


class Path:
    """A path such as `.status.conditions[0].type`, with or without its braces."""

    def __init__(self, text: str) -> None:
        braced = ACTION.fullmatch(text)
        rest = (braced[1] if braced else text).strip()
        rest = rest[1:] if rest.startswith(("$", "@")) else rest
        rest = f".{rest}" if rest[:1].isalpha() else "" if rest == "." else rest
        self._steps: list[Step] = []
        while rest:
            match = _STEP.match(rest)
            if not match:
                raise Invalid(f'cannot read the JSONPath "{text}" at "{rest}": Berth takes {_SUPPORTED}')
            self._steps.append(_step(match))
            rest = rest[match.end() :]

    def find(self, data: Any) -> list[Any]:
        """Every value at the path. What is missing gives none."""
        values = [data]
        for step in self._steps:
            values = [found for value in values for found in step(value)]
        return values


class _Range(NamedTuple):
    path: Path
    body: list[str | Path | _Range]


class Template:
    """Text with paths in braces, as `-o jsonpath=` takes it."""

    def __init__(self, text: str) -> None:
        if not text:
            raise Invalid("-o jsonpath needs a template, as in -o jsonpath='{.metadata.name}'")
        self._parts: list[str | Path | _Range] = []
        nested = [self._parts]
        for position, piece in enumerate(ACTION.split(text)):
            action = piece.strip()
            if position % 2 == 0:
                if "{" in piece:
                    raise Invalid(f'the JSONPath "{text}" has an unclosed brace or quote')
                nested[-1].append(piece)
            elif action.startswith("range "):
                loop = _Range(Path(action.removeprefix("range ")), [])
                nested[-1].append(loop)
                nested.append(loop.body)
            elif action == "end":
                nested.pop()
            else:
                nested[-1].append(_unquote(action) if re.fullmatch(_QUOTED, action) else Path(action))
            if not 0 < len(nested) <= _DEEPEST_RANGE:
                break
        if len(nested) != 1:
            raise Invalid(
                f'in the JSONPath "{text}", each {{range}} needs one {{end}}, at most {_DEEPEST_RANGE} deep'
            )

    def render(self, data: Any) -> str:
        return "".join(_render(self._parts, data))


def show(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), sort_keys=True)


def _render(parts: list[str | Path | _Range], data: Any) -> Iterator[str]:
    for part in parts:
        if isinstance(part, str):
            yield part
        elif isinstance(part, Path):
            yield " ".join(map(show, part.find(data)))
        else:
            for item in part.path.find(data):
                yield from _render(part.body, item)


def _step(match: re.Match[str]) -> Step:
    if match["name"] or match["key"]:
        key = re.sub(r"\\(.)", r"\1", match["name"] or match["key"][1:-1])
        return lambda value: [value[key]] if isinstance(value, dict) and key in value else []
    if match["all"]:
        return lambda value: [*value.values()] if isinstance(value, dict) else _items(value)
    if match["index"]:
        index = int(match["index"])
        return lambda value: [_element(_items(value), index)] if isinstance(value, list) else []
    if match["slice"]:
        start, stop = (int(bound) if bound else None for bound in match["slice"].split(":"))
        return lambda value: _items(value)[start:stop]
    test, wanted = Path(match["test"]), _unquote(match["value"] or "")

    def passes(item: Any) -> bool:
        found = test.find(item)
        return bool(found) and (not match["sign"] or (show(found[0]) == wanted) == (match["sign"] == "=="))

    return lambda value: [*filter(passes, _items(value))]


class OutOfBounds(Invalid):
    """A path asks for an element that the list does not have."""


def _element(items: list[Any], index: int) -> Any:
    if not -len(items) <= index < len(items):
        raise OutOfBounds(f"array index out of bounds: index {index}, length {len(items)}")
    return items[index]


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _unquote(text: str) -> str:
    escapes = {"n": "\n", "t": "\t", "r": "\r"}
    inner = text[1:-1] if text.startswith(('"', "'")) else text
    return re.sub(r"\\(.)", lambda match: escapes.get(match[1], match[1]), inner)
