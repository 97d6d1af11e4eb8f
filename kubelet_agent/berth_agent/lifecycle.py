"""The pod state machine: from a pod's spec and its containers' runs to what should happen next. No I/O."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from berth import api, placement
from berth_agent.runtime import Attempt, Exit, Run

# The kubelet's: the first restart is immediate, then the pause doubles, and a long run resets it.
FIRST_BACKOFF = 10
LONGEST_BACKOFF = 300
HEALTHY_RUN = 600
DEFAULT_GRACE = 30


@dataclass(slots=True)
class Plan:
    phase: str = "Pending"
    # The init containers that the pod still waits for.
    initializing: list[str] = field(default_factory=list)
    start: list[tuple[api.Container, Attempt]] = field(default_factory=list)
    # Containers that wait to be restarted, and the length of each one's pause.
    backoff: dict[str, int] = field(default_factory=dict)
    stop: list[str] = field(default_factory=list)
    force: bool = False
    # Whether the pod is on its way out, or over.
    ending: bool = False
    # When to decide again if nothing else happens.
    wake: float | None = None

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")


def decide(spec: api.PodSpec, runs: Mapping[str, Run], now: float, stop_by: float | None = None) -> Plan:
    """The next steps. `stop_by` is set once the pod has to go, to the end of its grace period."""
    plan = Plan()
    wanted: list[api.Container] = []
    if spec.init_containers:
        wanted, plan.initializing = _initialize(spec, runs)
    if plan.initializing:
        # An init container that is neither passed nor wanted has failed for good.
        over = plan.initializing[0] not in (container.name for container in wanted)
    else:
        containers, policy = spec.containers[:], spec.restart_policy
        unfinished = [each for each in containers if _should_run(runs.get(each.name), policy)]
        wanted += unfinished
        over = not unfinished
        if runs and all(_has_started(runs.get(each.name)) for each in containers):
            plan.phase = "Running"

    if over:
        # Only sidecars can be left. Their grace period began when the pod's work ended.
        sidecars = _sidecars(spec)
        ends = [run.exit.at for name, run in runs.items() if run.exit and name not in sidecars]
        stop_by = earliest(stop_by, max(ends, default=now) + grace_period(spec))
    if stop_by is None:
        for container in wanted:
            _keep_running(plan, container, runs.get(container.name), now)
    else:
        _wind_down(plan, spec, runs, now, stop_by)
    return plan


def grace_period(spec: api.PodSpec) -> int:
    given = spec.HasField("termination_grace_period_seconds")
    return spec.termination_grace_period_seconds if given else DEFAULT_GRACE


def earliest(time: float | None, other: float) -> float:
    return other if time is None else min(time, other)


def succeeded(run: Run | None) -> bool:
    return bool(run and run.exit and run.exit.code == 0 and not run.exit.interrupted)


def _has_started(run: Run | None) -> bool:
    return run is not None and (run.started is not None or run.attempt.number > 0)


def _should_run(run: Run | None, policy: str) -> bool:
    if run is None or run.exit is None or run.exit.interrupted:
        return True
    return policy != "Never" and (policy != "OnFailure" or run.exit.code != 0)


def _sidecars(spec: api.PodSpec) -> list[str]:
    return [container.name for container in spec.init_containers if placement.is_sidecar(container)]


def _initialize(spec: api.PodSpec, runs: Mapping[str, Run]) -> tuple[list[api.Container], list[str]]:
    """The init containers that should be running, and the names of those not yet passed."""
    names = [container.name for container in (*spec.init_containers, *spec.containers)]
    # A sidecar that crashes later on does not send the pod back.
    reached = max((index for index, name in enumerate(names) if name in runs), default=0)
    policy = "Never" if spec.restart_policy == "Never" else "OnFailure"
    wanted = []
    for index, container in enumerate(spec.init_containers):
        run, sidecar = runs.get(container.name), placement.is_sidecar(container)
        passed = index < reached or (bool(run and run.running) if sidecar else succeeded(run))
        if sidecar or (not passed and _should_run(run, policy)):
            wanted.append(container)
        if not passed:
            return wanted, names[index : len(spec.init_containers)]
    return wanted, []


def _keep_running(plan: Plan, container: api.Container, run: Run | None, now: float) -> None:
    if run is None:
        plan.start.append((container, Attempt()))
    elif run.exit:
        streak = _streak(run, run.exit)
        pause = min(FIRST_BACKOFF << min(streak - 2, 10), LONGEST_BACKOFF) if streak > 1 else 0
        if pause and now < run.exit.at + pause:
            plan.backoff[container.name] = pause
            plan.wake = earliest(plan.wake, run.exit.at + pause)
        else:
            plan.start.append((container, Attempt(run.attempt.number + 1, streak)))


def _streak(run: Run, exit: Exit) -> int:
    """How many times in a row the container has now ended."""
    if exit.interrupted:
        return 0
    healthy = run.started is not None and exit.at - run.started >= HEALTHY_RUN
    return 1 if healthy else run.attempt.streak + 1


def _wind_down(plan: Plan, spec: api.PodSpec, runs: Mapping[str, Run], now: float, stop_by: float) -> None:
    plan.ending = True
    alive = [name for name, run in runs.items() if run.exit is None]
    if not alive:
        plan.phase = "Succeeded" if all(succeeded(runs.get(c.name)) for c in spec.containers) else "Failed"
    elif now >= stop_by:
        plan.stop, plan.force = alive, True
    else:
        # Sidecars outlast what they serve, and go in the reverse of their order.
        sidecars = [name for name in _sidecars(spec) if name in alive]
        plan.stop = [name for name in alive if name not in sidecars] or sidecars[-1:]
        plan.wake = stop_by
