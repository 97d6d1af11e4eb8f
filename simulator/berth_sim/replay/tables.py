"""A summary's figures as rows of text, for the terminal and for the report."""

from collections.abc import Iterator
from typing import NamedTuple

from berth.util.wording import counted
from berth_sim.replay.statistics import Figures
from berth_sim.replay.trace import CPU, GPU, MEMORY, Trace

NOUNS = {CPU: "CPUs", GPU: "GPUs", MEMORY: "GiB of memory"}
_HEADING = ("Finished", "Mean wait", "p95 wait", "Longest wait", "Slowdown", "Utilisation", "Preemptions")


class Table(NamedTuple):
    title: str
    heading: tuple[str, ...]
    rows: list[tuple[str, ...]]


def tables(summary: Figures) -> tuple[Table, Table, Table]:
    """Overall, by size and by user. A size's or a user's rows stand together, one for each configuration."""
    runs = summary["runs"]
    overall = Table("Overall", ("Config", *_HEADING), [(run["config"], *_cells(run)) for run in runs])

    def by(key: str, listing: str, title: str) -> Table:
        rows: dict[str, list[tuple[str, ...]]] = {}
        for run in runs:
            for each in run[listing]:
                config = (run["config"],) if len(runs) > 1 else ()
                rows.setdefault(each[key], []).append((each[key] or "<none>", *config, *_cells(each)))
        heading = (key.title(), *(("Config",) if len(runs) > 1 else ()), *_HEADING)
        return Table(title, heading, [row for some in rows.values() for row in some])

    return (
        overall,
        by("size", "bySize", f"By size, in {NOUNS[summary['resource']]}"),
        by("user", "byUser", "By user"),
    )


def remarks(trace: Trace) -> list[str]:
    """What the reader left out or assumed."""
    return [f"{trace.source}: {each}" for each in (*trace.left_out, *trace.notes)]


def shortfalls(summary: Figures) -> Iterator[str]:
    """The jobs that did not run to their own end."""
    for run in summary["runs"]:
        if left := run["unfinished"]:
            first = f"{left[0]['name']}: {left[0]['reason']}".removesuffix(": ")
            yield f"{run['config']}: {counted(len(left), 'job')} never finished. The first is {first}"
        if cut := run["cutAtLimit"]:
            yield f"{run['config']}: {counted(cut, 'job')} ended at the time limit"


def duration(seconds: float | None) -> str:
    """In its two largest units: `45s`, `12m5s`, `3h20m`, `2d4h`."""
    if seconds is None:
        return "-"
    for unit, name, part, part_name in ((86400, "d", 3600, "h"), (3600, "h", 60, "m"), (60, "m", 1, "s")):
        if round(seconds) >= unit:
            whole, rest = divmod(round(seconds / part), unit // part)
            return f"{whole}{name}{rest}{part_name}" if rest else f"{whole}{name}"
    return f"{seconds:.0f}s"


def _cells(figures: Figures) -> tuple[str, ...]:
    finished, jobs, slowdown = figures["finished"], figures["jobs"], figures["meanBoundedSlowdown"]
    return (
        f"{jobs:,}" if finished == jobs else f"{finished:,} of {jobs:,}",
        *(duration(figures[f"{each}WaitSeconds"]) for each in ("mean", "p95", "max")),
        "-" if slowdown is None else f"{slowdown:,.1f}",
        f"{figures['utilisation']:.1%}",
        f"{figures['preemptions']:,}",
    )
