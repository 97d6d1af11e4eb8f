"""Sets of an Indexed Job's indexes, which are written like `0,2-5`."""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Iterator


class Indexes:
    """Kept as ranges, so that its cost doesn't grow with how many indexes they hold."""

    def __init__(self, ranges: Iterable[range] = ()) -> None:
        self._ranges: list[range] = []
        for each in sorted(filter(None, ranges), key=lambda each: each.start):
            if self._ranges and each.start <= (last := self._ranges[-1]).stop:
                self._ranges[-1] = range(last.start, max(last.stop, each.stop))
            else:
                self._ranges.append(each)

    @classmethod
    def parse(cls, text: str, below: int) -> Indexes:
        """The indexes of a valid text that are under a limit."""
        bounds = (part.split("-") for part in text.split(",") if part)
        return cls(range(int(ends[0]), min(int(ends[-1]) + 1, below)) for ends in bounds)

    def __str__(self) -> str:
        """As in Kubernetes, a range has at least three members."""
        return ",".join(
            f"{each[0]}-{each[-1]}" if len(each) > 2 else ",".join(map(str, each)) for each in self._ranges
        )

    def __len__(self) -> int:
        return sum(map(len, self._ranges))

    def __contains__(self, index: int) -> bool:
        after = bisect.bisect(self._ranges, index, key=lambda each: each.start)
        return after > 0 and index in self._ranges[after - 1]

    def __or__(self, other: Indexes) -> Indexes:
        return Indexes(self._ranges + other._ranges)

    def plus(self, indexes: Iterable[int]) -> Indexes:
        return Indexes(self._ranges + [range(index, index + 1) for index in indexes])

    def shared(self, other: Indexes) -> int:
        """How many indexes are in both."""
        return len(self) + len(other) - len(self | other)

    def missing(self, below: int) -> Iterator[int]:
        start = 0
        for each in self._ranges:
            yield from range(start, min(each.start, below))
            start = each.stop
        yield from range(start, below)
