"""Label selectors, from text and from messages."""

import re
from collections.abc import Iterable, Mapping, Sized
from functools import cached_property
from typing import NamedTuple, TypeAlias

from berth import api
from berth.errors import Invalid
from berth.machinery import limits

MAX_LENGTH = 16_384
# Up to this many values, a search of a tuple is as quick as one of a set.
_FEW = 16


class _ManyValues(tuple[str, ...]):
    """A tuple that is searched and hashed in constant time."""

    @cached_property
    def _members(self) -> frozenset[str]:
        return frozenset(self)

    @cached_property
    def _hash(self) -> int:
        return super().__hash__()

    def __contains__(self, value: object) -> bool:
        return value in self._members

    def __hash__(self) -> int:
        return self._hash


def _values(given: Iterable[str]) -> tuple[str, ...]:
    values = sorted(given)
    return tuple(values) if len(values) <= _FEW else _ManyValues(values)


class Requirement(NamedTuple):
    """One test of one label. The operator is In, NotIn, Exists, DoesNotExist, Gt or Lt."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        """Whether a label with this value passes. None stands for no such label."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        have, limit = integer(value), integer(self.values[0] if len(self.values) == 1 else None)
        if have is None or limit is None:
            return False
        return have > limit if self.operator == "Gt" else self.operator == "Lt" and have < limit

    def __str__(self) -> str:
        if self.operator in ("Exists", "DoesNotExist"):
            return self.key if self.operator == "Exists" else f"!{self.key}"
        sign = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}.get(self.operator)
        if sign and len(self.values) == 1:
            return self.key + sign + self.values[0]
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


# All must hold, so the empty selector picks everything. Hashable.
Selector: TypeAlias = tuple[Requirement, ...]


def integer(text: str | None) -> int | None:
    """A label's or annotation's value as a 64-bit integer, if it is one."""
    if text and re.fullmatch(r"[+-]?[0-9]{1,19}", text) and -(2**63) <= int(text) < 2**63:
        return int(text)
    return None


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(requirement.accepts(labels.get(requirement.key)) for requirement in selector)


def show(selector: Selector) -> str:
    """The text that `parse` reads back."""
    return ",".join(map(str, selector))


def from_labels(labels: Mapping[str, str]) -> Selector:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items()))


def from_expressions(
    expressions: Iterable[api.LabelSelectorRequirement | api.NodeSelectorRequirement],
) -> Selector:
    return tuple(Requirement(each.key, each.operator, _values(each.values)) for each in expressions)


def from_message(selector: api.LabelSelector) -> Selector:
    """Mind that an absent selector, unlike an empty one, usually picks nothing: ask `HasField`."""
    return from_labels(selector.match_labels) + from_expressions(selector.match_expressions)


_KEY = r"[A-Za-z0-9][A-Za-z0-9._/-]*+"
_VALUE = r"[A-Za-z0-9._-]*+"
_TERM = re.compile(
    rf"\s*+(?:!\s*+(?P<absent>{_KEY})|(?P<key>{_KEY})(?:"
    rf"\s*+(?P<sign>==|!=|=|>|<)\s*+(?P<value>{_VALUE})|"
    rf"\s++(?P<word>in|notin)\s*+\((?P<values>\s*+{_VALUE}\s*+(?:,\s*+{_VALUE}\s*+)*+)\)"
    r")?)\s*+(?:,(?!\s*$)|$)"
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}


def check_length(text: str) -> None:
    if len(text) > MAX_LENGTH:
        raise Invalid(f"a selector may have at most {MAX_LENGTH} characters")


def check_count(requirements: Sized) -> None:
    if len(requirements) > limits.REQUIREMENTS:
        raise Invalid(f"a selector may have at most {limits.REQUIREMENTS} requirements")


def parse(text: str) -> Selector:
    """Read what `kubectl -l` takes: `app=web,tier in (a,b),!old`. Raises Invalid."""
    check_length(text)
    found, position, text = [], 0, text.strip()
    while position < len(text):
        term = _TERM.match(text, position)
        if not term or (term["sign"] in ("<", ">") and integer(term["value"]) is None):
            raise Invalid(
                f'cannot read the label selector at "{text[position:][:60]}": '
                "write key=value, key!=value, key in (a,b), key notin (a,b), key or !key"
            )
        position = term.end()
        if term["absent"]:
            found.append(Requirement(term["absent"], "DoesNotExist"))
        elif operator := term["sign"] or term["word"]:
            values = [term["value"]] if term["sign"] else map(str.strip, term["values"].split(","))
            found.append(Requirement(term["key"], _OPERATORS[operator], _values(values)))
        else:
            found.append(Requirement(term["key"], "Exists"))
    check_count(found)
    return tuple(found)
