"""Levels over time, in a fixed number of steps, so that a plot's size does not grow with the trace."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from berth_sim.replay.statistics import Measured, held

Array = NDArray[np.float64]
# From when, until when, and how much.
Interval = tuple[float, float, float]


def means(intervals: Iterable[Interval], edges: Array) -> Array:
    """The mean, between each two edges, of what the intervals add up to."""
    starts, ends, amounts = np.array([*intervals, (edges[0], edges[-1], 0)], dtype=float).T
    times = np.concatenate((starts, ends))
    order = np.argsort(times, kind="stable")
    levels = np.cumsum(np.concatenate((amounts, -amounts))[order])
    areas = np.concatenate(([0], np.cumsum(levels[:-1] * np.diff(times[order]))))
    return np.maximum(0, np.diff(np.interp(edges, times[order], areas)) / np.diff(edges))


def running(jobs: Iterable[Measured], resource: str) -> Iterator[Interval]:
    for outcome in (each.outcome for each in jobs):
        amount = held(outcome.job, resource)
        yield from ((start, end, amount) for start, end in outcome.preempted)
        if outcome.start is not None and outcome.end is not None:
            yield outcome.start, outcome.end, amount


def waiting(jobs: Iterable[Measured]) -> Iterator[Interval]:
    for each in jobs:
        if each.wait is not None:
            submit = each.outcome.job.submit
            yield submit, submit + each.wait, 1
            yield from ((start, end, -1) for start, end in each.outcome.preempted)
