"""YAML documents, built from libyaml's events.

PyYAML's loader is slower (220 against 170 ms for 500 manifests), gives no value its line, and recurses in C
without a bound. Here each limit stops the parser as soon as it is passed.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import yaml
from yaml.reader import ReaderError

from berth.manifests import yaml_scalars
from berth.manifests.syntax import MAX_DEPTH, TOO_DEEP, Place, Unreadable, duplicate, is_too_deep

# What all of a file's aliases may stand for. A value counts as its text plus a fixed cost.
MAX_ALIASED_MIB = 16
_VALUE_COST = 16

_COLLECTION_TAGS = (None, "!", f"{yaml_scalars.TAG}map", f"{yaml_scalars.TAG}seq")
# libyaml wants a `---` after every `...`. As empty documents are skipped, one can stand for the other.
_DOCUMENT_END = re.compile(r"^\.\.\.(?!\S)", re.MULTILINE)
_HINTS = {
    r"^[ -]*\t": "indent with spaces, not tabs",
    r"^```": "remove the Markdown fence",
    r"^[ \t]*//": 'comments start with "#", and JSON has none',
    "\N{NO-BREAK SPACE}": "replace the no-break spaces here with plain ones",
    r"\{\{": "is this an unrendered template?",
}
_NO_CHILDREN: Mapping[str | int, Place] = {}


class _Place(NamedTuple):
    line: int
    children: Mapping[str | int, Place]


def read(text: str, unique_keys: bool) -> Iterator[tuple[Any, Place]]:
    """Raises Unreadable."""
    try:
        yield from _Builder(_DOCUMENT_END.sub("---", text), unique_keys).documents()
    except ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Unreadable(line, f"not valid YAML: {error.reason}") from None
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text) from None


def _explain(error: Any, text: str) -> Unreadable:
    line = error.problem_mark.line + 1
    problem = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark.line + 1 != line:
        problem += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    # The parser may stumble only on the line after the cause.
    nearby = "\n".join(text.split("\n", line)[max(line - 2, 0) : line])
    hints = (hint for sign, hint in _HINTS.items() if re.search(sign, nearby, re.MULTILINE))
    return Unreadable(line, "; ".join((problem, *hints)))


def _line(event: Any) -> int:
    line: int = event.start_mark.line
    return line + 1


class _Builder:
    def __init__(self, text: str, unique_keys: bool) -> None:
        self._unique_keys = unique_keys
        self._next: Any = yaml.CBaseLoader(text).get_event
        # Each anchor's value, children and size. None while the value is still being read.
        self._anchors: dict[str, tuple[Any, Mapping[str | int, Place], int] | None] = {}
        self._size = 0
        self._aliased = 0

    def documents(self) -> Iterator[tuple[Any, Place]]:
        while event := self._next():
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors = {}
                first = self._next()
                value, children = self._value(first, 1)
                if self._anchors:
                    if is_too_deep(value):
                        raise Unreadable(_line(first), TOO_DEEP)
                    # Aliases shared their values until now. A caller that edits one must not edit all.
                    value = json.loads(json.dumps(value))
                yield value, _Place(_line(first), children)

    def _value(self, event: Any, depth: int) -> tuple[Any, Mapping[str | int, Place]]:
        """The value that starts with this event, and the places of its children."""
        if type(event) is yaml.AliasEvent:
            return self._alias(event)
        before = self._size
        self._size += _VALUE_COST
        if event.anchor:
            self._anchors[event.anchor] = None
        if type(event) is yaml.ScalarEvent:
            found = self._scalar(event), _NO_CHILDREN
        elif depth > MAX_DEPTH:
            raise Unreadable(_line(event), TOO_DEEP)
        elif event.tag not in _COLLECTION_TAGS:
            raise Unreadable(_line(event), yaml_scalars.UNKNOWN_TAG)
        elif type(event) is yaml.MappingStartEvent:
            found = self._mapping(depth + 1)
        else:
            found = self._sequence(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = (*found, self._size - before)
        return found

    def _scalar(self, event: Any) -> Any:
        self._size += len(event.value)
        try:
            if event.tag:
                return yaml_scalars.tagged(event.tag, event.value)
            return event.value if event.style else yaml_scalars.plain(event.value)
        except ValueError as error:
            raise Unreadable(_line(event), str(error)) from None

    def _alias(self, event: Any) -> tuple[Any, Mapping[str | int, Place]]:
        if event.anchor not in self._anchors:
            problem = 'an alias has no anchor in this document: quote a value that starts with "*"'
            raise Unreadable(_line(event), problem)
        if (anchored := self._anchors[event.anchor]) is None:
            raise Unreadable(_line(event), "an alias refers to a value that contains it")
        value, children, size = anchored
        self._size += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_MIB * 2**20:
            raise Unreadable(_line(event), f"aliases expand to more than {MAX_ALIASED_MIB} MiB")
        return value, children

    def _sequence(self, depth: int) -> tuple[Any, Mapping[str | int, Place]]:
        items: list[Any] = []
        places: dict[str | int, Place] = {}
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            item, children = self._value(event, depth)
            places[len(items)] = _Place(_line(event), children)
            items.append(item)
        return items, places

    def _mapping(self, depth: int) -> tuple[Any, Mapping[str | int, Place]]:
        members: dict[str, Any] = {}
        places: dict[str | int, Place] = {}
        bases: list[tuple[Any, Place]] = []
        repeated: set[str] = set()
        clashes: dict[str, Unreadable] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._key(event, depth)
            value, children = self._value(self._next(), depth)
            place = _Place(_line(event), children)
            if key == "<<" and not getattr(event, "style", None):
                if type(value) is list:
                    bases += zip(value, children.values(), strict=True)
                else:
                    bases.append((value, place))
                continue
            if key in members:
                repeated.add(key)
                if is_too_deep(value) or value != members[key]:
                    clashes[key] = duplicate(key, place.line, places[key].line)
            members[key], places[key] = value, place
        for key, clash in clashes.items():
            if self._unique_keys:
                raise clash
            # Two objects have run together, and the first would be lost whole.
            if depth == 2 and "kind" in repeated and key in ("kind", "metadata", "items"):
                raise Unreadable(clash.line, f'{clash}: is a "---" missing?')
        # A mapping's own keys win over merged ones, and an earlier base over a later one.
        for base, where in bases:
            if not isinstance(base, dict):
                raise Unreadable(where.line, 'the merge key "<<" takes a mapping or a list of mappings')
            for key, value in base.items():
                if key not in members:
                    members[key], places[key] = value, where.children[key]
        return members, places

    def _key(self, event: Any, depth: int) -> str:
        """JSON's keys are strings, so `80` becomes "80" and `on` becomes "true"."""
        if isinstance(key := self._value(event, depth)[0], str):
            return key
        if isinstance(key, (dict, list)):
            problem = "a key must be a string, not a mapping or list: is this an unrendered {{ template }}?"
            raise Unreadable(_line(event), problem)
        if key is None:
            raise Unreadable(_line(event), "a key must not be empty or null: quote it")
        return f"{key:.7g}" if isinstance(key, float) else json.dumps(key)
