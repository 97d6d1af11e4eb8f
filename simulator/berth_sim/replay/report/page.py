"""The report's HTML. It has no script, and all text goes through `escape`."""

from collections.abc import Sequence
from dataclasses import replace
from html import escape
from pathlib import PurePath

from berth.util.wording import counted
from berth_sim.replay import statistics, tables
from berth_sim.replay.report import plots
from berth_sim.replay.statistics import SHORTEST_RUN
from berth_sim.replay.trace import Run, Trace

# Rows past the first limit are collapsed. Rows past the second are only in the JSON output.
_OPEN_ROWS, _MOST_ROWS = 24, 2000
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2328; background: #fff; overflow-wrap: anywhere;
       max-width: 62rem; margin: 0 auto; padding: 1rem; }
h1 { font-size: 1.5rem; margin: 0; }
h2, figcaption { font-size: 1.1rem; font-weight: 600; margin: 1.5rem 0 .4rem; }
p, ul { color: #59636e; margin: .4rem 0; }
.plots { display: grid; gap: 0 2rem;
         grid-template-columns: repeat(auto-fill, minmax(min(22rem, 100%), 1fr)); }
figure { margin: 0; }
.table { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .6rem; border-bottom: 1px solid #e4e7eb; text-align: right; white-space: nowrap; }
tr > :first-child, .configs tr > :nth-child(2) { text-align: left; white-space: normal; min-width: 6.5rem; }
tr > :first-child { position: sticky; left: 0; background: #fff; padding-left: 0; }
summary { cursor: pointer; padding: .5rem 0; }
</style>"""


def render(trace: Trace, runs: Sequence[Run]) -> str:
    runs = _with_short_names(runs)
    summary = statistics.summary(trace, runs)
    title = escape(f"Replay of {PurePath(trace.source).name}")
    overall, *details = tables.tables(summary)
    users = len({job.user for job in trace.jobs})
    remarks = [*tables.shortfalls(summary), *tables.remarks(trace)]
    parts = [
        _HEAD,
        f"<title>{title}</title><h1>{title}</h1>",
        f"<p>{counted(len(trace.jobs), 'job')} of {counted(users, 'user')}, by berth simulate.</p>",
        _section(overall),
        f"<ul>{''.join(f'<li>{escape(each)}</li>' for each in remarks)}</ul>",
        '<div class="plots">',
        *(_figure(*each) for each in plots.draw(runs, summary)),
        "</div>",
        *map(_section, details),
        f"<p>Slowdown is the mean of (wait + run) / run, with runs counted as at least {SHORTEST_RUN} s. "
        "Utilisation leaves out work that a preemption threw away, which its plot includes. "
        "A job that only another configuration finished counts as waiting to the end.</p>",
    ]
    return "\n".join(parts) + "\n</html>\n"


def _with_short_names(runs: Sequence[Run]) -> Sequence[Run]:
    """Without the configurations' folders, unless only those tell them apart."""
    short = [replace(run, config=PurePath(run.config).name) for run in runs]
    return short if len({run.config for run in short}) == len(runs) else runs


def _figure(title: str, svg: str) -> str:
    name = escape(title)
    return f'<figure><figcaption>{name}</figcaption><div role="img" aria-label="{name}">{svg}</div></figure>'


def _section(table: tables.Table) -> str:
    def html(rows: list[tuple[str, ...]]) -> str:
        heading = "".join(f"<th>{escape(each)}</th>" for each in table.heading)
        body = "\n".join(f"<tr>{''.join(f'<td>{escape(each)}</td>' for each in row)}</tr>" for row in rows)
        kind = "table configs" if table.heading[1] == "Config" else "table"
        return f'<div class="{kind}" tabindex="0"><table><tr>{heading}</tr>{body}</table></div>'

    parts = [f"<h2>{escape(table.title)}</h2>", html(table.rows[:_OPEN_ROWS])]
    if folded := table.rows[_OPEN_ROWS:_MOST_ROWS]:
        parts.append(
            f"<details><summary>{counted(len(folded), 'more row')}</summary>{html(folded)}</details>"
        )
    if (left := len(table.rows) - _MOST_ROWS) > 0:
        parts.append(f"<p>And {left:,} more, which -o json lists.</p>")
    return "\n".join(parts)
