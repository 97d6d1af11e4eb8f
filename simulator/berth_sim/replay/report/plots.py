"""The report's plots, as SVG."""

import io
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from berth_sim.replay import statistics
from berth_sim.replay.report import series
from berth_sim.replay.statistics import Figures, Measured
from berth_sim.replay.tables import NOUNS, duration
from berth_sim.replay.trace import Run

_STEPS, _MOST_BARS, _MOST_BANDS = 120, 10, 7
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
# Paul Tol's muted colours, so that no user is taken for a configuration. The grey is for all other users.
_USER_COLOURS = ("#332288", "#88ccee", "#44aa99", "#ddcc77", "#882255", "#999933", "#cc6677", "#cccccc")
_DASHES = ("-", "--", ":")
_STYLE = {
    # Text stays text, which the browser draws in any script, and "$" starts no formula.
    "svg.fonttype": "none",
    "text.parse_math": False,
    # Or each page would get random ids.
    "svg.hashsalt": "berth",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e4e7eb",
}


def draw(runs: Sequence[Run], summary: Figures) -> list[tuple[str, str]]:
    """Each plot, with its title."""
    measured, resource = statistics.measure(runs), summary["resource"]
    first = min(each.job.submit for each in runs[0].outcomes)
    edges = np.linspace(first, max(statistics.last_end(runs), first + 1), _STEPS + 1)
    users = [each["user"] for each in summary["runs"][0]["byUser"]]
    in_use = f"Share of {NOUNS[resource].removeprefix('GiB of ')} in use"

    def share(run: Run, jobs: list[Measured]) -> series.Array:
        return series.means(series.running(jobs, resource), edges) / (run.capacity.get(resource) or 1)

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        used = [share(run, jobs) for run, jobs in zip(runs, measured, strict=True)]
        queued = [series.means(series.waiting(jobs), edges) for jobs in measured]
        compared = {
            "Utilisation over time": _as_share(_levels(edges, used, in_use)),
            "Queue length over time": _levels(edges, queued, "Jobs waiting"),
            "Distribution of waits": _waits(measured),
            "Mean wait of the largest users": _waits_by_user(summary, users[:_MOST_BARS]),
        }
        lines = [Line2D([], [], **_line(index)) for index in range(len(runs))]
        plots = [(title, _svg(axes, lines, [run.config for run in runs])) for title, axes in compared.items()]
        for run, jobs in zip(runs, measured, strict=True):
            names, groups = _by_user(jobs, users)
            axes, times = _over_time(edges, in_use)
            levels = [np.append(level := share(run, some), level[-1]) for some in groups]
            bands = axes.stackplot(times, levels, step="post", colors=_USER_COLOURS, linewidth=0)
            plots.append((f"Shares by user: {run.config}", _svg(_as_share(axes), bands, names)))
    return plots


def _by_user(jobs: list[Measured], users: list[str]) -> tuple[list[str], list[list[Measured]]]:
    """The names and jobs of the first users, and then of all others together."""
    shown = users[:_MOST_BANDS]
    names = [_user(each) for each in shown]
    groups = [[each for each in jobs if each.outcome.job.user == user] for user in shown]
    if others := len(users) - len(shown):
        names.append(f"{others:,} more")
        groups.append([each for each in jobs if each.outcome.job.user not in shown])
    return names, groups


def _axes() -> Axes:
    # Narrow enough for its text to be read on a phone.
    return Figure(figsize=(4.6, 3.3), layout="constrained").add_subplot()


def _line(index: int) -> dict[str, Any]:
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "linestyle": _DASHES[index // len(_COLOURS) % len(_DASHES)],
    }


def _unit_for(seconds: float) -> tuple[int, str]:
    units = ((86400, "Days"), (3600, "Hours"), (60, "Minutes"))
    return next((each for each in units if seconds >= 3 * each[0]), (1, "Seconds"))


def _over_time(edges: series.Array, label: str) -> tuple[Axes, series.Array]:
    """Empty axes, and the edges in their unit."""
    unit, name = _unit_for(edges[-1] - edges[0])
    axes, times = _axes(), (edges - edges[0]) / unit
    axes.set(xlabel=f"{name} since the first job", ylabel=label, xlim=(0, times[-1]))
    return axes, times


def _levels(edges: series.Array, levels: list[series.Array], label: str) -> Axes:
    axes, times = _over_time(edges, label)
    for index, level in enumerate(levels):
        axes.stairs(level, times, baseline=None, linewidth=1.2, **_line(index))
    axes.set_ylim(0, 1.05 * max(1, *map(max, levels)))
    return axes


def _as_share(axes: Axes) -> Axes:
    axes.set_ylim(0, 1.03)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return axes


def _waits(measured: list[list[Measured]]) -> Axes:
    axes = _axes()
    waits = [np.sort([each.wait for each in jobs if each.wait is not None]) for jobs in measured]
    longest = max(60, *(1.2 * each.max(initial=0) for each in waits))
    bounds = np.geomspace(1, longest, 3 * _STEPS)
    for index, some in enumerate(waits):
        axes.plot(bounds, np.searchsorted(some, bounds, side="right") / max(1, len(some)), **_line(index))
    axes.set(xscale="log", xlabel="Wait", ylabel="Jobs that waited no longer", xlim=(1, longest))
    ticks = [
        each for each in (1, 10, 60, 600, 3600, 6 * 3600, 86400, 7 * 86400, 60 * 86400) if each <= longest
    ]
    axes.set_xticks(ticks, map(duration, ticks))
    axes.minorticks_off()
    return _as_share(axes)


def _waits_by_user(summary: Figures, users: list[str]) -> Axes:
    found = [{each["user"]: each["meanWaitSeconds"] for each in run["byUser"]} for run in summary["runs"]]
    waits = np.array([[each[user] or 0 for user in users] for each in found])
    axes, height, (unit, name) = _axes(), 0.8 / len(waits), _unit_for(waits.max())
    for index, some in enumerate(waits):
        places = np.arange(len(users)) - 0.4 + (index + 0.5) * height
        axes.barh(places, some / unit, height, color=_line(index)["color"])
    axes.set_yticks(range(len(users)), map(_user, users))
    axes.set(xlabel=name, ylim=(len(users) - 0.5, -0.5), xlim=(0, None))
    axes.grid(False, axis="y")
    return axes


def _user(name: str) -> str:
    return _label(name or "<none>", 16)


def _label(text: str, most: int) -> str:
    """Cut in the middle, since names and paths often differ only at one end."""
    text = "".join(char if char.isprintable() else " " for char in text)
    return text if len(text) <= most else f"{text[: most // 3]}…{text[most // 3 + 1 - most :]}"


def _svg(axes: Axes, handles: Sequence[Artist], names: list[str]) -> str:
    figure = axes.figure
    assert isinstance(figure, Figure)
    labels = [_label(each, 44) for each in names]
    across = max(1, 52 // (8 + max(map(len, labels))))
    figure.set_figheight(3.1 + 0.2 * -(-len(labels) // across))
    figure.legend(handles, labels, loc="outside upper left", ncols=across, frameon=False)
    figure.savefig(
        file := io.StringIO(), format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    # Inside HTML it needs no prologue or namespaces, and its groups' ids would repeat those of other plots.
    svg = re.sub(r"\A.*?<svg [^>]*(viewBox=\"[^\"]*\")[^>]*>", r"<svg \1>", file.getvalue(), flags=re.DOTALL)
    return re.sub(r'<g id="[^"]*"', "<g", svg)
