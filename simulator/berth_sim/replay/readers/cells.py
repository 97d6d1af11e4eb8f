"""From the cells of one row of CSV or of sacct's output to a job."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from berth.errors import Invalid
from berth.machinery import quantity
from berth_sim.replay.readers import slurm, values
from berth_sim.replay.readers.columns import Column
from berth_sim.replay.readers.rows import MAX_PODS, MAX_SECONDS, NEVER_STARTED, NOT_FINISHED, Unusable
from berth_sim.replay.trace import CPU, GPU, MEMORY, Job

T = TypeVar("T")

RESOURCES = {"cpu": CPU, "memory": MEMORY, "gpu": GPU}
LONGEST_VALUE = 100

_BLANK = {"", "-", "none", "unknown", "null", "n/a", "na", "nan"}
_NO_LIMIT = {"unlimited", "partition_limit", "invalid", "infinite", "infinity", "inf"}


@dataclass(frozen=True)
class RowReader:
    columns: Mapping[str, Column]
    spelling: values.Spelling
    time_unit: float
    is_slurm: bool

    def job(self, cells: Sequence[str], line: int) -> Job:
        """Raises Unusable, or Ambiguous."""
        slurm.check_state(state := self.text(cells, slurm.STATE))
        submit = self._required(cells, "submit", self._instant, "no submit time")
        run = self._run(cells)
        slurm.check_state(state, run)
        pods, requests, divisible = self._size(cells)
        return Job(
            self.text(cells, "name") or f"line-{line}",
            submit,
            run,
            requests,
            pods,
            limit=self._value(cells, "limit", self._limit),
            user=self.text(cells, "user"),
            priority=self._value(cells, "priority", self._priority),
            priority_class=self.text(cells, "class"),
            divisible=divisible,
        )

    def text(self, cells: Sequence[str], field: str) -> str:
        return cells[self.columns[field].position] if field in self.columns else ""

    def _unusable(self, cells: Sequence[str], field: str, reason: str) -> Unusable:
        return Unusable(reason, self.columns[field].title, self.text(cells, field))

    def _value(self, cells: Sequence[str], field: str, read: Callable[[str, Column], T]) -> T | None:
        if (cell := self.text(cells, field)).lower() in _BLANK:
            return None
        try:
            if len(cell) > LONGEST_VALUE and field not in slurm.RESOURCE_COLUMNS:
                raise Unusable("too long")
            return read(cell, self.columns[field])
        except Unusable as why:
            raise self._unusable(cells, field, why.reason) from None
        except values.Ambiguous as doubt:
            raise values.Ambiguous(f'{self.columns[field].title} "{cell}" {doubt}') from None

    def _required(self, cells: Sequence[str], field: str, read: Callable[[str, Column], T], lack: str) -> T:
        if (value := self._value(cells, field, read)) is None:
            raise self._unusable(cells, field, lack)
        return value

    def _run(self, cells: Sequence[str]) -> float:
        if self.is_slurm:
            # sacct fills in Elapsed even for jobs that never started or have not finished.
            for field, reason in (("start", NEVER_STARTED), ("end", NOT_FINISHED)):
                if field in self.columns and self.text(cells, field).lower() in _BLANK:
                    raise self._unusable(cells, field, reason)
        if "run" in self.columns:
            return self._required(cells, "run", self._duration, "no run time")
        start = self._required(cells, "start", self._instant, NEVER_STARTED)
        end = self._required(cells, "end", self._instant, NOT_FINISHED)
        if end < start:
            raise self._unusable(cells, "end", "the job ends before it starts")
        return end - start

    def _size(self, cells: Sequence[str]) -> tuple[int, dict[str, float], bool]:
        """The number of pods, what each asks for, and whether the job may be divided."""
        totals: dict[str, float] = {}
        for field in reversed(slurm.RESOURCE_COLUMNS):
            totals |= self._value(cells, field, lambda cell, _: slurm.trackable(cell)) or {}
        nodes = int(min(totals.pop("node", 0), MAX_PODS))
        given = self._value(cells, "pods", self._count) or nodes
        pods, each = given or 1, {}

        def memory(cell: str, column: Column) -> float:
            if self.is_slurm and not column.unit:
                return slurm.requested_memory(cell, totals, pods)
            return self._memory(cell, column)

        for field, resource in RESOURCES.items():
            read = memory if resource == MEMORY else self._amount
            if (own := self._value(cells, field, read)) is not None:
                each[resource] = own
            elif resource not in totals and (whole := self._value(cells, f"total-{field}", read)) is not None:
                totals[resource] = whole
        asked = {resource: total / pods for resource, total in totals.items()} | each
        requests = {resource: _rounded(resource, amount) for resource, amount in asked.items() if amount}
        if not asked and (named := [field for field in self.columns if is_resource(field)]):
            raise self._unusable(cells, named[0], "no requests")
        return pods, requests if asked else {CPU: 1}, bool(requests and not given and not each)

    def _number(self, cell: str) -> float:
        if (value := self.spelling.number(cell)) is None:
            raise Unusable("not a number")
        return value

    def _instant(self, cell: str, column: Column) -> float:
        number = self.spelling.number(cell)
        return _seconds(
            self.spelling.date(cell) if number is None else number * (column.unit or self.time_unit)
        )

    def _duration(self, cell: str, column: Column) -> float:
        if (number := self.spelling.number(cell)) is None:
            return _seconds(values.duration(cell, is_slurm=self.is_slurm))
        return _seconds(number * (column.unit or self.time_unit))

    def _limit(self, cell: str, column: Column) -> float | None:
        if cell.lower() in _NO_LIMIT or self.spelling.number(cell) == -1:
            return None
        return self._duration(cell, column) or None

    def _priority(self, cell: str, _: Column) -> int:
        if not (value := self._number(cell)).is_integer() or abs(value) > 10**9:
            raise Unusable("not a whole number up to a billion")
        return int(value)

    def _count(self, cell: str, _: Column) -> int:
        value = round(slurm.amount(cell)) if self.is_slurm and cell.endswith("K") else self._number(cell)
        if value % 1 or not 1 <= value <= MAX_PODS:
            raise Unusable(f"not a whole number from 1 to {MAX_PODS:,}")
        return int(value)

    def _amount(self, cell: str, column: Column) -> float:
        if (number := self.spelling.number(cell)) is None:
            return slurm.amount(cell) if self.is_slurm else _quantity(cell)
        if number < 0:
            raise Unusable("out of range")
        return number * (column.unit or 1)

    def _memory(self, cell: str, column: Column) -> float:
        # As in titles, "4 GB" is 4Gi.
        amount = self._amount(re.sub(r"(?i) ?([kmgt])i?b$", lambda unit: f"{unit[1].upper()}i", cell), column)
        if not column.unit and 0 < amount < 2**20 and cell[-1].isdigit():
            raise values.Ambiguous(f"has no unit: give one, as in --column 'memory={column.title}:MiB'")
        return amount


def is_resource(field: str) -> bool:
    return field.removeprefix("total-") in RESOURCES or field in slurm.RESOURCE_COLUMNS


def _seconds(value: float) -> float:
    if not 0 <= value <= MAX_SECONDS:
        raise Unusable("out of range")
    return round(value, 6)


def _quantity(cell: str) -> float:
    try:
        value = float(quantity.parse(cell))
    except Invalid:
        raise Unusable("not an amount") from None
    if value < 0:
        raise Unusable("out of range")
    return value


def _rounded(resource: str, amount: float) -> float:
    """Round to a valid request: GPUs up, as they are not shared, and the rest down, to still fit a node."""
    if resource == GPU:
        return math.ceil(amount)
    return max(1, math.floor(amount * 1000 + 1e-6)) / 1000 if resource == CPU else max(1, int(amount))
