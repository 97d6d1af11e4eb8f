"""The answer of `berth usage` as a table, and as CSV."""

from __future__ import annotations

import csv
import io
from typing import TYPE_CHECKING, Literal

from berth.columns.table import NONE
from berth_cli.terminal import TabWriter, visible

if TYPE_CHECKING:
    from berth_scheduler.core.why import Accounting, UsageRow

By = Literal["namespace", "queue"]
_Name = Literal["namespace", "localQueue", "clusterQueue"]
_NAMES: dict[By | None, tuple[_Name, ...]] = {
    None: ("namespace", "localQueue", "clusterQueue"),
    "namespace": ("namespace",),
    "queue": ("clusterQueue",),
}
_AMOUNTS: tuple[Literal["cpuHours", "gpuHours", "memoryGiBHours"], ...] = (
    "cpuHours",
    "gpuHours",
    "memoryGiBHours",
)
_HEADINGS = {
    "namespace": "NAMESPACE",
    "localQueue": "QUEUE",
    "clusterQueue": "CLUSTERQUEUE",
    "cpuHours": "CPU-HOURS",
    "gpuHours": "GPU-HOURS",
    "memoryGiBHours": "MEMORY(GiB-HOURS)",
}


def grouped(found: Accounting, by: By | None) -> Accounting:
    """Sum the rows by namespace or by ClusterQueue. The other name columns are left empty."""
    rows: dict[tuple[str, ...], UsageRow] = {}
    for row in found["rows"]:
        if (key := tuple(row[name] for name in _NAMES[by])) in rows:
            for amount in _AMOUNTS:
                rows[key][amount] = round(rows[key][amount] + row[amount], 6)
        else:
            rows[key] = row.copy()
            for name in {*_NAMES[None]} - {*_NAMES[by]}:
                rows[key][name] = ""
    return {**found, "rows": [rows[key] for key in sorted(rows)]}


def period(found: Accounting) -> str:
    return f"from {found['since']} to {found['until']}"


def lines(found: Accounting, by: By | None) -> list[str]:
    names, rows = _NAMES[by], found["rows"]
    labels = [[row[name] or NONE for name in names] for row in rows]
    amounts = [[row[amount] for amount in _AMOUNTS] for row in rows]
    if len(rows) > 1:
        labels.append(["TOTAL", *[""] * (len(names) - 1)])
        amounts.append([sum(column) for column in zip(*amounts, strict=True)])
    figures = [[_HEADINGS[amount] for amount in _AMOUNTS], *([*map(_hours, row)] for row in amounts)]
    widths = [max(map(len, column)) for column in zip(*figures, strict=True)]
    labels.insert(0, [_HEADINGS[name] for name in names])
    table = [[*left, *map(str.rjust, right, widths)] for left, right in zip(labels, figures, strict=True)]
    return [f"Requested by pods on nodes, {period(found)}:", "", *TabWriter().lines(table)]


def _hours(amount: float) -> str:
    return "<0.01" if 0 < amount < 0.005 else f"{amount:.2f}"


def as_csv(found: Accounting, by: By | None) -> str:
    """Each row has the period, so that several reports can go into one sheet."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*_NAMES[by], *_AMOUNTS, "since", "until"])
    for row in found["rows"]:
        names, amounts = (_as_text(row[name]) for name in _NAMES[by]), (row[each] for each in _AMOUNTS)
        writer.writerow([*names, *(f"{each:.6f}" for each in amounts), found["since"], found["until"]])
    return text.getvalue()


def _as_text(cell: str) -> str:
    """Escape a cell that starts like a formula, which a spreadsheet would run."""
    return "'" * cell.lstrip().startswith(("=", "+", "-", "@")) + visible(cell)
