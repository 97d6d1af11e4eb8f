"""A value in a Policy document, which knows its path, so that a complaint can name it."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from berth import Invalid
from berth.machinery import scalars
from berth.util.wording import did_you_mean

_MAX_SHOWN = 100
_MAX_ITEMS = 1000


@dataclass(frozen=True)
class Value:
    """Null is the same as absent. Every method that reads the value may raise Invalid."""

    raw: Any
    path: str = ""

    def __bool__(self) -> bool:
        return self.raw is not None

    def __getitem__(self, key: str) -> Value:
        """A member of a mapping that `only` has checked."""
        return Value(self.raw.get(key) if self else None, f"{self.path}.{key}".removeprefix("."))

    def fault(self, message: str) -> Invalid:
        return Invalid.at(self.path, message)

    def only(self, *keys: str) -> Value:
        """Checks that this is absent, or a mapping with no other keys."""
        if self and not isinstance(self.raw, Mapping):
            raise self._not("a mapping")
        for key in self.raw or ():
            if key not in keys:
                shown = _quoted(str(key))[1:-1]
                raise self[shown].fault(f"unknown field{did_you_mean(shown, keys)}")
        return self

    def items(self) -> list[Value]:
        if self and not isinstance(self.raw, list):
            raise self._not("a list")
        if len(self.raw or ()) > _MAX_ITEMS:
            raise self.fault(f"may have at most {_MAX_ITEMS} entries")
        return [Value(item, f"{self.path}[{index}]") for index, item in enumerate(self.raw or ())]

    def text(self) -> str:
        if self.raw is None or self.raw == "":
            raise self.fault("is required")
        if not isinstance(self.raw, str):
            raise self._not("a string")
        if not self.raw.isprintable():
            raise self.fault("must be printable text")
        return self.raw

    def choice(self, noun: str, choices: Collection[str]) -> str:
        if (text := self.text()) not in choices:
            raise self.fault(f"unknown {noun} {_quoted(text)}{did_you_mean(text, choices)}")
        return text

    def flag(self) -> bool:
        if self and not isinstance(self.raw, bool):
            raise self._not("true or false")
        return bool(self.raw)

    def integer(self, least: int, most: int, default: int) -> int:
        if not self:
            return default
        if type(self.raw) not in (int, float):
            raise self._not("an integer")
        if not least <= self.raw <= most or self.raw % 1:
            raise self.fault(f"must be a whole number from {least} to {most}")
        return int(self.raw)

    def _not(self, wanted: str) -> Invalid:
        return self.fault(str(scalars.wrong_type(wanted, self.raw)))


def _quoted(text: str) -> str:
    return json.dumps(text[:_MAX_SHOWN])
