"""Numbers, dates and durations as people and spreadsheets write them.

A cell alone may not tell what `1,500` or `03/04/2025` is. Its file has to, or is refused.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from dateutil import parser

from berth.machinery import durations
from berth_sim.replay.readers.rows import Unusable

_LARGEST = 1e19
# By decimal mark. The other mark, a space or an apostrophe may stand between thousands.
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(\d+|[1-9]\d{{0,2}}([{other}\s'\u2019]\d{{3}})+|(?=[{mark}]\d))([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_DAY_AND_MONTH = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2(\d{4}|\d{2})(?!\d)")
_CLOCK = re.compile(r"(?:(\d+)(?:-| days?,? ))?(?:(\d+):)?(\d+):(\d\d(?:\.\d+)?)")
_NO_DATE = datetime(1, 1, 1)


class Ambiguous(Exception):
    """A value with two readings. Leaving out just its row would skew the trace, so the file is refused."""


@dataclass(frozen=True)
class Spelling:
    """One file's number and date formats. None means that its values do not tell."""

    decimal_mark: str | None
    day_first: bool | None

    @classmethod
    def of(cls, cells: Iterable[str], separator: str) -> "Spelling":
        marks: Counter[str] = Counter()
        orders = set()
        for cell in cells:
            if cell.isdigit():
                continue
            if len(fitting := [mark for mark, form in _NUMBER.items() if form.fullmatch(cell)]) == 1:
                marks[fitting[0]] += 1
            elif date := _DAY_AND_MONTH.match(cell):
                first, second = int(date[1]), int(date[3])
                if (first > 12) != (second > 12) or date[2] == ".":
                    orders.add(second <= 12)
        mark = marks.most_common(1)[0][0] if marks else None
        # Spreadsheets separate with semicolons where the comma is the decimal mark.
        return cls(mark or (None if separator == ";" else ""), orders.pop() if len(orders) == 1 else None)

    def number(self, cell: str) -> float | None:
        mark = self.decimal_mark or "."
        if not cell.isdecimal() and not _NUMBER[mark].fullmatch(cell):
            return None
        is_unsure = not self.decimal_mark and ("," in cell or (self.decimal_mark is None and "." in cell))
        if is_unsure:
            raise Ambiguous(
                "may have decimals or thousands: save the file with commas between fields, "
                "a decimal point, and nothing between thousands"
            )
        value = float(cell if cell.isdecimal() else re.sub(rf"[^\d{mark}eE+-]", "", cell).replace(mark, "."))
        if abs(value) > _LARGEST:
            raise Unusable("out of range")
        return value

    def date(self, cell: str) -> float:
        """In seconds since 1970. A time without a zone is in UTC."""
        try:
            try:
                moment = datetime.fromisoformat(cell)
            except ValueError:
                moment = self._spelled_date(cell)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (ValueError, ArithmeticError):
            raise Unusable("neither a number nor a date") from None

    def _spelled_date(self, cell: str) -> datetime:
        parts = _DAY_AND_MONTH.match(cell)
        if parts and self.day_first is None and int(parts[1]) != int(parts[3]):
            raise Ambiguous("may have the day or the month first: write dates as 2025-01-31 14:00:00")
        # The parser would make a date of any few numbers.
        if not parts and not (
            re.search(r"\b\d{4}\b", cell) and re.search(r"[A-Za-z]{3}|^\d{4}[/.-]\d+[/.-]", cell)
        ):
            raise ValueError(cell)
        moment = parser.parse(
            cell, default=_NO_DATE, dayfirst=bool(parts and self.day_first), tzinfos=_offset
        )
        if moment.year < 1970:
            raise ValueError(cell)
        return moment


def _offset(name: str | None, offset: int | None) -> int:
    if name and offset is None:
        raise Ambiguous("has a zone's abbreviation, which can mean several: write an offset such as +01:00")
    return offset or 0


def duration(cell: str, *, is_slurm: bool) -> float:
    """The seconds in `1-02:03:04`, `02:03:04` or `1h30m`. To Slurm, `03:04` is minutes and seconds."""
    if clock := _CLOCK.fullmatch(cell):
        if clock[2] is None and (clock[1] or not is_slurm):
            raise Ambiguous("may be hours and minutes, or minutes and seconds: write it as 01:30:00")
        days, hours, minutes, seconds = map(float, clock.groups("0"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    if (length := durations.seconds(cell.replace(" ", ""))) is None:
        raise Unusable("not a length of time")
    return length
