"""Columns that are worked out from the nodes, and kept fresh by redoing only the rows that changed."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T", bound=Hashable)

# An index into any column. A lone row is an int, since NumPy's scalars are far quicker than arrays of one.
Rows: TypeAlias = int | slice | NDArray[np.intp]
# One value for each of some rows: an array, or a NumPy scalar for a lone row.
Mask: TypeAlias = Any
Scores: TypeAlias = Any

ALL = slice(None)


def clamp(values: Scores, low: float, high: float) -> Scores:
    """`np.clip`, but quicker. It may return the very array that it was given."""
    if isinstance(values, np.ndarray):
        # Seldom is any value outside, and looking costs a fraction of clipping.
        above = values.size and (low == -np.inf or values.item(values.argmin()) >= low)
        inside = above and (high == np.inf or values.item(values.argmax()) <= high)
        return values if inside else values.clip(low, high)
    return low if values < low else high if values > high else values


def as_slice(rising: NDArray[np.intp]) -> slice | NDArray[np.intp]:
    """Some rows in rising order, as a slice if they have no gap: that reads a column without copying it."""
    first, last = rising.item(0), rising.item(-1)
    return slice(first, last + 1) if last - first + 1 == len(rising) else rising


class Clock:
    """A counter that goes up with each change of something, so that a cache can tell when it is stale."""

    def __init__(self) -> None:
        self.clock = 0

    def tick(self) -> None:
        self.clock += 1


class ChangeLog(Clock):
    """When each row last changed."""

    def __init__(self) -> None:
        super().__init__()
        self.size = 0
        self._stamps = np.zeros(0, np.int64)
        self._latest = 0

    def grow(self, size: int) -> None:
        self._stamps = np.pad(self._stamps, (0, size - self.size))
        self.size = size

    def touch(self, row: int) -> None:
        self.clock += 1
        self._stamps[row] = self.clock
        self._latest = row

    def stamp(self, row: int) -> int:
        """What the clock read when the row last changed."""
        return int(self._stamps[row])

    def changed_since(self, clock: int, rows: Rows) -> Mask:
        return self._stamps[rows] > clock

    def since(self, clock: int) -> Rows:
        """At least the rows that changed after an earlier reading of the clock."""
        if clock == self.clock - 1:
            return self._latest
        rows = (self._stamps > clock).nonzero()[0]
        # Indexing scattered rows costs more than computing them, so past a third it is quicker to redo all.
        return rows if len(rows) * 3 < self.size else ALL

    def each_since(self, clock: int) -> list[int]:
        """The rows of `since`, as a list."""
        rows: list[int] = np.arange(self.size)[self.since(clock)].ravel().tolist()
        return rows


class Column:
    """A cached value for each row. `compute` may read only what `log` tracks for that row."""

    def __init__(self, log: ChangeLog, compute: Callable[[Rows], Any]) -> None:
        self._log = log
        self._compute = compute
        self._values: NDArray[Any] = np.zeros(0)
        self._clock = -1
        self._uniform_at: tuple[int, bool] = -1, False

    def read(self) -> NDArray[Any]:
        """The values as of now. The array is the column's own: don't change it."""
        log = self._log
        if self._clock < 0 or len(self._values) != log.size:
            self._values = self._compute(ALL)
        elif self._clock != log.clock:
            rows = log.since(self._clock)
            self._values[rows] = self._compute(rows)
        self._clock = log.clock
        return self._values

    def is_uniform(self, rows: Rows) -> bool:
        """Whether these rows all have one value. They may change only when the log does."""
        if self._uniform_at[0] != self._log.clock:
            values = self.read()[rows]
            self._uniform_at = self._log.clock, bool((values == values[:1]).all())
        return self._uniform_at[1]


class Trait(Generic[T]):
    """A column of any hashable fact about a node, such as one label's value.

    Rows hold small codes, so a question is put once per distinct value rather than once per node.
    """

    def __init__(
        self, log: ChangeLog, value_at: Callable[[int], T], is_uniform: Callable[[], bool] = bool
    ) -> None:
        self._log = log
        self._value_at = value_at
        # While it says True, one row's value stands for all.
        self._is_uniform = is_uniform
        self._start_over()

    def among(self, values: Iterable[T], rows: Rows) -> Mask:
        """Which rows have one of these values."""
        codes = self._read(rows)
        return self._select([self._codes[value] for value in values if value in self._codes], codes)

    def where(self, test: Callable[[T], bool], rows: Rows) -> Mask:
        """Which rows have a value that passes the test."""
        codes = self._read(rows)
        if isinstance(rows, int):
            return np.bool_(test(self._values[codes]))
        return self._select([code for code in self._distinct(codes) if test(self._values[code])], codes)

    def numbers(self, number: Callable[[T], float], rows: Rows) -> Scores:
        """`number(value)` for each row."""
        codes = self._read(rows)
        distinct = self._distinct(codes)
        by_code = np.zeros(len(self._values))
        by_code[distinct] = [number(self._values[code]) for code in distinct]
        return by_code[codes]

    def codes(self, rows: Rows) -> Any:
        """Small integers, equal where the values are, for `np.bincount`. Don't keep them."""
        return self._read(rows)

    def _distinct(self, codes: Any) -> list[int]:
        if len(self._values) == 1 and codes.size:
            return [0]
        distinct: list[int] = np.bincount(codes.ravel()).nonzero()[0].tolist()
        return distinct

    def _select(self, wanted: list[int], codes: Any) -> Mask:
        if not wanted:
            return np.zeros(codes.shape, bool)[()]
        by_code = np.zeros(len(self._values), bool)
        by_code[wanted] = True
        return by_code[codes]

    def _read(self, rows: Rows) -> Any:
        # Values that no row has any more, such as the names of nodes long gone, must not pile up.
        if len(self._values) > 2 * self._log.size:
            self._start_over()
        return self._column.read()[rows]

    def _start_over(self) -> None:
        self._values: list[T] = []
        self._codes: dict[T, int] = {}
        self._column = Column(self._log, self._encode)

    def _encode(self, rows: Rows) -> Any:
        if isinstance(rows, int):
            return self._code_at(rows)
        if self._log.size and self._is_uniform():
            return np.full(self._log.size, self._code_at(0))[rows]
        return np.fromiter(map(self._code_at, np.arange(self._log.size)[rows].tolist()), np.intp)

    def _code_at(self, row: int) -> int:
        value = self._value_at(row)
        code = self._codes.setdefault(value, len(self._values))
        if code == len(self._values):
            self._values.append(value)
        return code
