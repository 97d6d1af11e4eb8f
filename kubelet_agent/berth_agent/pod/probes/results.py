"""Turns probe results into a container's health. No I/O."""

from __future__ import annotations

from typing import NamedTuple

from berth import api
from berth_agent.pod import lifecycle
from berth_agent.runtime import Health, Run

KINDS = ("startup", "liveness", "readiness")


class Result(NamedTuple):
    # None if the probe could not be made, which says nothing about the container.
    passed: bool | None
    message: str = ""
    # Whether it failed only by its HTTP status.
    answered: bool = False


class Streak(NamedTuple):
    """The latest result of a probe, and how often in a row it has come."""

    passed: bool = False
    length: int = 0

    def after(self, passed: bool) -> Streak:
        return Streak(passed, self.length + 1 if passed == self.passed else 1)


def probes_of(container: api.Container) -> dict[str, api.Probe]:
    return {
        kind: getattr(container, f"{kind}_probe") for kind in KINDS if container.HasField(f"{kind}_probe")
    }


def last_reported(status: api.PodStatus, run: Run) -> Health | None:
    """The health that the pod's status shows for this run, if it shows the run as running."""
    for entry in (*status.init_container_statuses, *status.container_statuses):
        if entry.container_id == run.id and entry.state.HasField("running"):
            return Health(entry.started, entry.ready)
    return None


def initial(container: api.Container, known: Health | None) -> Health:
    """A run's health before this agent has probed it."""
    known = known or Health(started=False, ready=False)
    return Health(
        known.started or not container.HasField("startup_probe"),
        known.ready or not container.HasField("readiness_probe"),
    )


def next_health(
    health: Health, kind: str, probe: api.Probe, streak: Streak, spec: api.PodSpec, now: float
) -> Health:
    if streak.length < (probe.success_threshold if streak.passed else probe.failure_threshold):
        return health
    if kind == "readiness":
        return health._replace(ready=streak.passed)
    if streak.passed:
        return health._replace(started=True)
    grace = probe.termination_grace_period_seconds or lifecycle.grace_period(spec)
    return health._replace(failed=kind, until=now + grace)


def simulated_health(container: api.Container, since: float, now: float, *, may_be_ready: bool) -> Health:
    """A simulated run passes each probe as soon as its initial delay is over."""
    started = since + container.startup_probe.initial_delay_seconds
    ready = since + container.readiness_probe.initial_delay_seconds
    # So that a clock that is set back cannot make a container with no delay unready.
    now = max(now, since)
    until = min((moment for moment in (started, ready) if moment > now), default=None)
    return Health(now >= started, may_be_ready and now >= ready, until=until)
