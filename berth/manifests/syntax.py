"""What the YAML and JSON readers share."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, Protocol

# The deepest real manifests, with managedFields, have about 20 levels.
MAX_DEPTH = 100
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"


class Place(Protocol):
    """Where a value was written, and the same for its members (by key) or its items (by index)."""

    @property
    def line(self) -> int: ...

    @property
    def children(self) -> Mapping[str | int, Place]: ...


class Unreadable(Exception):
    """A fault in a file's text. Whoever knows the file's name turns it into Invalid."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


def quoted(text: str) -> str:
    """A user's text, fit for a message: short, and with no control characters."""
    return json.dumps(text[:80], ensure_ascii=not text.isprintable())


def duplicate(key: str, line: int, first: int) -> Unreadable:
    """A repeat with the same value is let through: nothing is lost, and published manifests have some."""
    return Unreadable(line, f"duplicate key {quoted(key)}: line {first} gives it another value")


def is_too_deep(document: Any) -> bool:
    level = [document] if isinstance(document, (dict, list)) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for holder in level
            for child in (holder.values() if isinstance(holder, dict) else holder)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return False
    return True
