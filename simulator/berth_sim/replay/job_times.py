"""`--jobs`: each job's times, as CSV."""

import csv
import io
from collections.abc import Sequence

from berth_sim.replay.trace import Run

_COLUMNS = ("name", "submit", "start", "end", "user", "pods", "preemptions", "outcome", "config")


def render(runs: Sequence[Run]) -> str:
    """A row for each job of each run. One that never finished has no start and no end."""
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(_COLUMNS)
    for run in runs:
        for each in run.outcomes:
            job = each.job
            outcome = (
                "unfinished" if each.end is None else "cut at limit" if each.cut_at_limit else "finished"
            )
            times = map(_seconds, (job.submit, each.start, each.end))
            rest = (_text(job.user), job.pods, len(each.preempted), outcome, _text(run.config))
            writer.writerow((_text(job.name), *times, *rest))
    return text.getvalue()


def _seconds(time: float | None) -> str:
    return "" if time is None else f"{time:.6f}".rstrip("0").rstrip(".")


def _text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    cell = cell.replace("\r", " ")
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
