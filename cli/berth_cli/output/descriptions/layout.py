"""A description as nested data, and its layout as lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from berth.columns.table import NONE
from berth_cli.output import formats
from berth_cli.terminal import WIDEST_COLUMN, TabWriter


@dataclass
class Block:
    """Lines that stand below their label."""

    lines: list[str]


# A list stands beside its label, one item a line. None leaves the label out, and empty shows as <none>.
Value: TypeAlias = "str | int | list[str] | Block | Section | None"
Section: TypeAlias = dict[str, Value]


def grid(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> Block:
    rule = ["-" * len(heading) for heading in headings]
    return Block(TabWriter().lines([headings, rule, *rows]) if rows else [])


def as_yaml(data: Any) -> Block:
    return Block(formats.as_yaml(data).splitlines() if data else [])


def render(section: Section) -> list[str]:
    shown = {label: _nested(value) for label, value in section.items() if value is not None}
    widths = (len(label) for label, value in shown.items() if not isinstance(value, Block))
    width = max((each for each in widths if each <= WIDEST_COLUMN), default=0) + 3
    lines = []
    for label, value in shown.items():
        if isinstance(value, Block):
            lines += [f"{label}:", *(f"  {line}" for line in value.lines)]
        else:
            lines += [f"{label}:  ".ljust(width) + value[0], *(" " * width + line for line in value[1:])]
    return lines


def _nested(value: str | int | list[str] | Block | Section) -> Block | list[str]:
    """A block to put below the label, or at least one line to put beside it."""
    if isinstance(value, dict):
        value = Block(render(value))
    if isinstance(value, Block):
        return value if value.lines else [NONE]
    items = value if isinstance(value, list) else [str(value)] if value != "" else []
    return [line for item in items for line in item.removesuffix("\n").split("\n")] or [NONE]
