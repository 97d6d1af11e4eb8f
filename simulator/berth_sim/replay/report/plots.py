"""The report's plots, as SVG. Each has one colour for each configuration."""

import io
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from berth_sim.replay import statistics
from berth_sim.replay.report import series
from berth_sim.replay.statistics import Figures, Measured
from berth_sim.replay.tables import NOUNS, duration
from berth_sim.replay.trace import Run

_STEPS, _MOST_USERS = 120, 10
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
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


def draw(runs: Sequence[Run], summary: Figures) -> dict[str, str]:
    """Each plot, by its title."""
    measured, resource = statistics.measure(runs), summary["resource"]
    first = min(each.job.submit for each in runs[0].outcomes)
    edges = np.linspace(first, max(statistics.last_end(runs), first + 1), _STEPS + 1)
    used = [
        series.means(series.running(jobs, resource), edges) / (run.capacity.get(resource) or 1)
        for run, jobs in zip(runs, measured, strict=True)
    ]
    queued = [series.means(series.waiting(jobs), edges) for jobs in measured]
    noun = NOUNS[resource].removeprefix("GiB of ")
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        plots = {
            "Utilisation over time": _over_time(edges, used, f"Share of {noun} in use", is_share=True),
            "Queue length over time": _over_time(edges, queued, "Jobs waiting", is_share=False),
            "Distribution of waits": _waits(measured),
            "Shares by user": _shares(summary, noun),
        }
        return {title: _svg(axes, [run.config for run in runs]) for title, axes in plots.items()}


def _axes() -> Axes:
    # Narrow enough for its text to be read on a phone.
    return Figure(figsize=(4.6, 3.3), layout="constrained").add_subplot()


def _line(index: int) -> dict[str, Any]:
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "linestyle": _DASHES[index // len(_COLOURS) % len(_DASHES)],
    }


def _over_time(edges: series.Array, levels: list[series.Array], label: str, *, is_share: bool) -> Axes:
    span, axes = edges[-1] - edges[0], _axes()
    units = ((86400, "Days"), (3600, "Hours"), (60, "Minutes"))
    unit, name = next((each for each in units if span >= 3 * each[0]), (1, "Seconds"))
    for index, level in enumerate(levels):
        axes.stairs(level, (edges - edges[0]) / unit, baseline=None, linewidth=1.2, **_line(index))
    top = 1.03 if is_share else 1.05 * max(1, *map(max, levels))
    axes.set(xlabel=f"{name} since the first job", ylabel=label, xlim=(0, span / unit), ylim=(0, top))
    if is_share:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return axes


def _waits(measured: list[list[Measured]]) -> Axes:
    axes = _axes()
    waits = [np.sort([each.wait for each in jobs if each.wait is not None]) for jobs in measured]
    longest = max(60, *(1.2 * each.max(initial=0) for each in waits))
    bounds = np.geomspace(1, longest, 3 * _STEPS)
    for index, some in enumerate(waits):
        axes.plot(bounds, np.searchsorted(some, bounds, side="right") / max(1, len(some)), **_line(index))
    axes.set(
        xscale="log", xlabel="Wait", ylabel="Jobs that waited no longer", xlim=(1, longest), ylim=(0, 1.03)
    )
    ticks = [
        each for each in (1, 10, 60, 600, 3600, 6 * 3600, 86400, 7 * 86400, 60 * 86400) if each <= longest
    ]
    axes.set_xticks(ticks, map(duration, ticks))
    axes.minorticks_off()
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return axes


def _shares(summary: Figures, noun: str) -> Axes:
    axes, runs = _axes(), summary["runs"]
    users = [each["user"] for each in runs[0]["byUser"]]
    shown, others = users[:_MOST_USERS], users[_MOST_USERS:]
    height = 0.8 / len(runs)
    for index, run in enumerate(runs):
        shares = {each["user"]: each["utilisation"] for each in run["byUser"]}
        widths = [shares[user] for user in shown] + [sum(shares[user] for user in others)] * bool(others)
        places = np.arange(len(widths)) - 0.4 + (index + 0.5) * height
        axes.barh(places, widths, height, color=_line(index)["color"])
    labels = [_label(user or "<none>", 16) for user in shown] + [f"{len(others):,} more"] * bool(others)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel=f"Share of {noun} over the whole run", ylim=(len(labels) - 0.5, -0.5), xlim=(0, None))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.locator_params("x", nbins=5)
    axes.grid(False, axis="y")
    return axes


def _label(text: str, most: int) -> str:
    """Cut in the middle, since names and paths often differ only at one end."""
    text = "".join(char if char.isprintable() else " " for char in text)
    return text if len(text) <= most else f"{text[: most // 3]}…{text[most // 3 + 1 - most :]}"


def _svg(axes: Axes, configs: list[str]) -> str:
    figure = axes.figure
    assert isinstance(figure, Figure)
    labels = [_label(each, 44) for each in configs]
    across = 2 if max(map(len, labels)) <= 20 else 1
    figure.set_figheight(3.1 + 0.2 * -(-len(labels) // across))
    handles = [Line2D([], [], **_line(index)) for index in range(len(labels))]
    figure.legend(handles, labels, loc="outside upper left", ncols=across, frameon=False)
    figure.savefig(
        file := io.StringIO(), format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    # Inside HTML it needs no prologue or namespaces, and its groups' ids would repeat those of other plots.
    svg = re.sub(r"\A.*?<svg [^>]*(viewBox=\"[^\"]*\")[^>]*>", r"<svg \1>", file.getvalue(), flags=re.DOTALL)
    return re.sub(r'<g id="[^"]*"', "<g", svg)
