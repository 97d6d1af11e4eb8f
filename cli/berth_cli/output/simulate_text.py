"""The answer of `berth simulate`, as text."""

from collections.abc import Iterator

from berth.util.wording import counted
from berth_cli import terminal
from berth_sim.replay import tables
from berth_sim.replay.statistics import Figures


def lines(summary: Figures, most: int | None) -> Iterator[str]:
    trace, runs = summary["trace"], len(summary["runs"])
    left_out = f", and left out {counted(trace['rowsLeftOut'], 'row')}" * bool(trace["rowsLeftOut"])
    yield f"Replayed {counted(trace['jobs'], 'job')} of {trace['source']}{left_out}."
    yield from tables.shortfalls(summary)
    overall, *details = tables.tables(summary)
    for table in (overall, *(each for each in details if len(each.rows) > runs)):
        yield from ("", f"{table.title}:")
        # Truncate at a multiple of the number of runs, so that rows to be compared stay together.
        shown = most and max(most // runs, 1) * runs
        yield from terminal.table([each.upper() for each in table.heading], table.rows, shown)
