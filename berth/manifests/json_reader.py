"""JSON by the standard decoder, over 3 times as fast as by the YAML reader. Lines are found on demand."""

from __future__ import annotations

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from berth.manifests.syntax import TOO_DEEP, Place, Unreadable, duplicate, is_too_deep

_TOKEN = re.compile(r"[^ \t\r\n]")
# Inside a value that is known to be valid, separators need no checking.
_NEXT_PART = re.compile(r"[^ \t\r\n,:]")
_decode_leniently = json.JSONDecoder().raw_decode


def read(text: str, unique_keys: bool) -> Iterator[tuple[Any, Place]]:
    """Raises JSONDecodeError if the text isn't JSON, and Unreadable if it is JSON that Berth refuses."""
    newlines = cache(lambda: [found.start() for found in re.finditer("\n", text)])
    repeats = False

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal repeats
        members = dict(pairs)
        repeats |= len(members) < len(pairs)
        return members

    decode = json.JSONDecoder(object_pairs_hook=mapping if unique_keys else None).raw_decode
    end = 0
    while token := _TOKEN.search(text, end):
        place = _Place(text, newlines, token.start(), token.start(), unique_keys)
        try:
            value, end = decode(text, token.start())
            if is_too_deep(value):
                raise Unreadable(place.line, TOO_DEEP)
            if repeats:
                _refuse_duplicates(place)
        except json.JSONDecodeError:
            raise
        except ValueError:
            raise Unreadable(place.line, "a number in this object has too many digits") from None
        except RecursionError:
            raise Unreadable(place.line, TOO_DEEP) from None
        yield value, place


def _refuse_duplicates(place: Place) -> None:
    for child in place.children.values():
        _refuse_duplicates(child)


@dataclass
class _Place:
    text: str
    newlines: Callable[[], list[int]]
    key_offset: int
    offset: int
    unique_keys: bool

    @property
    def line(self) -> int:
        return bisect_left(self.newlines(), self.key_offset) + 1

    @cached_property
    def children(self) -> dict[str | int, _Place]:
        found: dict[str | int, _Place] = {}
        opener = self.text[self.offset]
        if opener not in "[{":
            return found
        offset = self._next_part(self.offset + 1)
        while self.text[offset] not in "]}":
            key_offset = offset
            key, offset = self._step(offset) if opener == "{" else (len(found), offset)
            child = _Place(self.text, self.newlines, key_offset, offset, self.unique_keys)
            value, offset = self._step(offset)
            if self.unique_keys and key in found and self._step(found[key].offset)[0] != value:
                raise duplicate(str(key), child.line, found[key].line)
            found[key] = child
        return found

    def _step(self, offset: int) -> tuple[Any, int]:
        """The key or value at this offset, and the offset of what follows it."""
        value, end = _decode_leniently(self.text, offset)
        return value, self._next_part(end)

    def _next_part(self, offset: int) -> int:
        return next(_NEXT_PART.finditer(self.text, offset)).start()
