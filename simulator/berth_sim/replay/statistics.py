"""What the replays of a trace come to: the JSON of `berth simulate`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from berth_sim.replay.trace import CPU, GPU, MEMORY, Job, Outcome, Run, Trace

# Bounded slowdown counts a shorter run as this long, or jobs of a second would decide the mean.
SHORTEST_RUN = 10

Figures = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Measured:
    outcome: Outcome
    # None if it finished in no run.
    wait: float | None

    @property
    def ran(self) -> float:
        start, end = self.outcome.start, self.outcome.end
        return 0 if start is None or end is None else end - start

    def slowdown(self, wait: float) -> float:
        job = self.outcome.job
        run = min(job.run, job.limit or math.inf) if self.outcome.end is None else self.ran
        return max(1, (wait + run) / max(run, SHORTEST_RUN))


def measure(runs: Sequence[Run]) -> list[list[Measured]]:
    """Each run's jobs with their waits.

    Leaving a job unfinished must not improve a policy's figures. So if another run finished it, it counts as
    waiting until the last run ended. A job that no run finished has no wait, and weighs on none of them.
    """
    horizon = last_end(runs)
    finished = {each.job.name for run in runs for each in run.outcomes if each.end is not None}

    def wait(outcome: Outcome) -> float | None:
        if outcome.job.name not in finished:
            return None
        return (
            horizon if outcome.start is None or outcome.end is None else outcome.start
        ) - outcome.job.submit

    return [[Measured(each, wait(each)) for each in run.outcomes] for run in runs]


def last_end(runs: Sequence[Run]) -> float:
    return max((each.end for run in runs for each in run.outcomes if each.end is not None), default=0)


def main_resource(trace: Trace, runs: Sequence[Run]) -> str:
    """What utilisation and size are of: GPUs if jobs ask for them and nodes have them, or else CPUs."""
    asked = {resource for job in trace.jobs for resource in job.requests}
    return next((each for each in (GPU, CPU, MEMORY) if each in asked and runs[0].capacity.get(each)), CPU)


def held(job: Job, resource: str) -> float:
    return job.pods * job.requests.get(resource, 0)


def summary(trace: Trace, runs: Sequence[Run]) -> Figures:
    resource, horizon = main_resource(trace, runs), last_end(runs)
    return {
        "trace": {
            "source": trace.source,
            "format": trace.format,
            "jobs": len(trace.jobs),
            "rowsLeftOut": sum(each.count for each in trace.left_out),
            "leftOut": [asdict(each) for each in trace.left_out],
            "notes": list(trace.notes),
        },
        "resource": resource,
        "runs": [_of_run(*each, resource, horizon) for each in zip(runs, measure(runs), strict=True)],
    }


def _of_run(run: Run, jobs: list[Measured], resource: str, horizon: float) -> Figures:
    counted = [each.outcome for each in jobs if each.wait is not None]
    first = min((each.job.submit for each in counted), default=0)
    span = max((horizon if each.end is None else each.end for each in counted), default=0) - first

    def utilisation(some: list[Measured], of: str = resource) -> float:
        room = run.capacity.get(of, 0) * span
        return (
            round(math.fsum(held(each.outcome.job, of) * each.ran for each in some) / room, 6)
            if room
            else 0.0
        )

    def figures(some: list[Measured]) -> Figures:
        return _waits(some) | {"utilisation": utilisation(some)}

    asked = sorted({name for each in jobs for name in each.outcome.job.requests} & {*run.capacity})
    users = _grouped(jobs, lambda job: job.user)
    unit = 2**30 if resource == MEMORY else 1
    sizes = _grouped(jobs, lambda job: _size_class(held(job, resource) / unit))
    by_user = [{"user": user} | figures(some) for user, some in users]
    return {
        "config": run.config,
        **figures(jobs),
        "makespanSeconds": span,
        "utilisationByResource": {name: utilisation(jobs, name) for name in asked},
        "unfinished": _unfinished(run),
        "byUser": sorted(by_user, key=lambda each: -each["utilisation"]),
        "bySize": [{"size": _size_name(most)} | figures(some) for most, some in sizes],
    }


def _waits(jobs: list[Measured]) -> Figures:
    waits = [each.wait for each in jobs if each.wait is not None]
    slowdowns = [each.slowdown(each.wait) for each in jobs if each.wait is not None]

    def of(values: list[float], statistic: Callable[[list[float]], Any]) -> float | None:
        return round(float(statistic(values)), 6) if values else None

    return {
        "jobs": len(jobs),
        "finished": sum(each.outcome.end is not None for each in jobs),
        "cutAtLimit": sum(each.outcome.cut_at_limit for each in jobs),
        "meanWaitSeconds": of(waits, np.mean),
        "p95WaitSeconds": of(waits, lambda values: np.percentile(values, 95, method="inverted_cdf")),
        "maxWaitSeconds": of(waits, max),
        "meanBoundedSlowdown": of(slowdowns, np.mean),
        "preemptions": sum(len(each.outcome.preempted) for each in jobs),
    }


def _unfinished(run: Run) -> list[Figures]:
    return [{"name": each.job.name, "reason": each.reason} for each in run.outcomes if each.end is None]


def _grouped(jobs: list[Measured], key: Callable[[Job], Any]) -> list[tuple[Any, list[Measured]]]:
    groups: dict[Any, list[Measured]] = {}
    for each in jobs:
        groups.setdefault(key(each.outcome.job), []).append(each)
    return sorted(groups.items())


def _size_class(amount: float) -> int:
    """The power of two that it does not exceed."""
    return 1 << (math.ceil(amount) - 1).bit_length() if amount else 0


def _size_name(most: int) -> str:
    return str(most) if most <= 2 else f"{most // 2 + 1}-{most}"
