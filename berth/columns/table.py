"""What a table is, and the cells that many kinds share."""

import time
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from berth import api
from berth.machinery import selectors
from berth.machinery.kinds import Object

NONE = "<none>"
UNKNOWN = "<unknown>"
UNSET = "<unset>"

Row: TypeAlias = tuple[str | int, ...]


class Column(NamedTuple):
    name: str
    wide: bool


class Table(NamedTuple):
    """`row(obj, now)` gives one cell for each column, the wide ones included."""

    columns: tuple[Column, ...]
    row: Callable[[Object, float], Row]


TABLES: dict[type[Object], Table] = {}


def table(names: str, *messages: type[Object]) -> Callable[[Callable[[Object, float], Row]], None]:
    """Declare these kinds' row function. A `*` marks a column that only `-o wide` shows."""
    columns = tuple(Column(name.rstrip("*"), name.endswith("*")) for name in names.split(", "))
    return lambda row: TABLES.update(dict.fromkeys(messages, Table(columns, row)))


_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "y": 365 * 86400}
# The units used below each length of time: two, while the smaller still matters.
_PRECISION = [
    (count * _UNITS[unit], units)
    for count, unit, units in (
        *((2, "m", "s"), (10, "m", "ms"), (3, "h", "m"), (8, "h", "hm")),
        *((2, "d", "h"), (8, "d", "dh"), (2, "y", "d"), (8, "y", "yd")),
    )
]


def duration(seconds: float) -> str:
    """As kubectl writes an age: `90s`, `5m30s`, `3d4h`."""
    if seconds <= -2:
        return "<invalid>"
    return _whole_seconds(max(int(seconds), 0))


@lru_cache(4096)
def _whole_seconds(left: int) -> str:
    text = ""
    for unit in next((units for limit, units in _PRECISION if left < limit), "y"):
        count, left = divmod(left, _UNITS[unit])
        text += f"{count}{unit}" if count else ""
    return text or "0s"


def since(seconds: int, now: float) -> str:
    """The age of a stored time, in which 0 means unset."""
    return duration(now - seconds) if seconds else UNKNOWN


def age(obj: Object, now: float) -> str:
    return since(obj.metadata.creation_timestamp.seconds, now)


def created_at(obj: Object) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(obj.metadata.creation_timestamp.seconds))


def joined(items: Iterable[str], empty: str = NONE) -> str:
    return ",".join(items) or empty


def pairs(mapping: Mapping[str, str]) -> list[str]:
    return [f"{key}={value}" for key, value in sorted(mapping.items())]


def selector(message: api.LabelSelector) -> str:
    return selectors.show(selectors.from_message(message)) or NONE


def int_or_string(value: api.IntOrString) -> str:
    return value.str_val if value.type else str(value.int_val)


def flag(value: bool) -> str:
    return "true" if value else "false"
