"""The pod state machine: from a pod's spec and its containers' runs to what should happen next. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from berth import api
from berth.conventions import placement
from berth_agent.runtime import Attempt, Exit, Run

# The kubelet's: the first restart is immediate, then the pause doubles, and a long run resets it.
FIRST_BACKOFF = 10
LONGEST_BACKOFF = 300
HEALTHY_RUN = 600
DEFAULT_GRACE = 30
# The kubelet's minimum grace: for a force-deleted or evicted pod, and after a preStop hook.
SHORTEST_GRACE = 2
# Causes for `Health.failed`, besides probes.
POST_START, NEW_IMAGE = "postStart", "image"


@dataclass(slots=True)
class Plan:
    phase: str = "Pending"
    # The init containers that the pod still waits for.
    initializing: list[str] = field(default_factory=list)
    start: list[tuple[api.Container, Attempt]] = field(default_factory=list)
    # Containers that wait to be restarted, and the length of each one's pause.
    backoff: dict[str, int] = field(default_factory=dict)
    # Containers to stop, and for each whether by force.
    stop: dict[str, bool] = field(default_factory=dict)
    # Whether the pod is terminating or has finished.
    ending: bool = False
    # Whether it has outlasted its activeDeadlineSeconds.
    expired: bool = False
    # Whether the node's shutdown interrupted it, and its restartPolicy forbids running it again.
    disrupted: bool = False
    # When to decide again if nothing else happens.
    wake: float | None = None

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")


def decide(
    spec: api.PodSpec,
    runs: Mapping[str, Run],
    now: float,
    stop_by: float | None = None,
    deadline: float | None = None,
) -> Plan:
    """The next steps. `stop_by` is set once the pod has to go, to the end of its grace period.

    That includes a pod past its `deadline`, which fails unless its work had ended by then.
    """
    plan = Plan()
    wanted: list[api.Container] = []
    main, policy = spec.containers[:], spec.restart_policy
    unfinished = [each for each in main if _should_run(runs.get(each.name), policy)]
    if spec.init_containers:
        wanted, plan.initializing = _initialize(spec, runs, anew=bool(unfinished))
    plan.disrupted = policy == "Never" and _is_disrupted(spec, runs, bool(unfinished))
    if plan.disrupted:
        over = True
    elif plan.initializing:
        # An init container that is neither passed nor wanted has failed for good.
        over = plan.initializing[0] not in (container.name for container in wanted)
    else:
        wanted += unfinished
        over = not unfinished
        if runs and all(_has_started(runs.get(each.name)) for each in main):
            plan.phase = "Running"

    worked_until = now
    if over:
        # Only sidecars can be left. Their grace period began when the pod's work ended.
        sidecars = _sidecars(spec)
        ends = [run.exit.at for name, run in runs.items() if run.exit and name not in sidecars]
        worked_until = max(ends, default=now)
        stop_by = earliest(stop_by, worked_until + grace_period(spec))
    plan.expired = deadline is not None and worked_until >= deadline
    if stop_by is None:
        plan.wake = deadline
        held = False
        for container in wanted:
            run = runs.get(container.name)
            if run or not held:
                _keep_running(plan, container, run, now)
            # As under the kubelet, a container's first start waits for the postStart hooks before it.
            held = held or (not _has_started(run) and container.lifecycle.HasField("post_start"))
    else:
        _terminate(plan, spec, runs, now, stop_by)
    _apply_health(plan, runs, now)
    return plan


def containers(spec: api.PodSpec) -> list[api.Container]:
    return spec.init_containers[:] + spec.containers[:]


def outdated(spec: api.PodSpec, runs: Mapping[str, Run]) -> list[Run]:
    """The runs that must restart for a new image. An init container is left to finish."""
    lasting = (*filter(placement.is_sidecar, spec.init_containers), *spec.containers)
    found = ((runs.get(each.name), each) for each in lasting)
    return [run for run, container in found if run and run.id and not run.exit and _differs(run, container)]


def active_deadline(pod: api.Pod, now: float) -> float | None:
    seconds = pod.spec.active_deadline_seconds
    return (pod.status.start_time.seconds or int(now)) + seconds if seconds else None


def grace_period(spec: api.PodSpec) -> int:
    given = spec.HasField("termination_grace_period_seconds")
    return spec.termination_grace_period_seconds if given else DEFAULT_GRACE


def earliest(time: float | None, other: float) -> float:
    return other if time is None else min(time, other)


def succeeded(run: Run | None) -> bool:
    return bool(run and run.exit and run.exit.code == 0 and not run.exit.interrupted)


def is_up(run: Run | None) -> bool:
    """Whether it runs, and has passed its startup probe."""
    return run is not None and run.running and run.health.started


def _differs(run: Run, container: api.Container) -> bool:
    return run.image not in ("", container.image)


def _has_started(run: Run | None) -> bool:
    return run is not None and (run.started is not None or run.attempt.number > 0)


def _should_run(run: Run | None, policy: str) -> bool:
    if run is None or run.exit is None or run.health.failed == NEW_IMAGE:
        return True
    # A run that was stopped for a failed probe has failed, even if it exited with 0.
    return policy != "Never" and (policy != "OnFailure" or not succeeded(run) or bool(run.health.failed))


def _is_disrupted(spec: api.PodSpec, runs: Mapping[str, Run], unfinished: bool) -> bool:
    """Whether a pod could go on only by running a container again, through no fault of its own."""
    sidecars = _sidecars(spec)
    return any(
        run.exit.interrupted or (unfinished and run.stale and succeeded(run))
        for name, run in runs.items()
        if run.exit and name not in sidecars
    )


def _sidecars(spec: api.PodSpec) -> dict[str, None]:
    """Their names, in order."""
    return {container.name: None for container in spec.init_containers if placement.is_sidecar(container)}


def _initialize(
    spec: api.PodSpec, runs: Mapping[str, Run], *, anew: bool
) -> tuple[list[api.Container], list[str]]:
    """The init containers that should be running, and the names of those not yet passed.

    With `anew`, stale runs don't count: as in a kubelet's new sandbox, init containers run again in order.
    """
    names = [container.name for container in containers(spec)]
    current = {name: run for name, run in runs.items() if not (anew and run.stale)}
    # A sidecar that crashes later does not put the pod back into initialization.
    reached = max((index for index, name in enumerate(names) if name in current), default=0)
    policy = "Never" if spec.restart_policy == "Never" else "OnFailure"
    wanted = []
    for index, container in enumerate(spec.init_containers):
        run, sidecar = current.get(container.name), placement.is_sidecar(container)
        passed = index < reached or (is_up(run) if sidecar else succeeded(run))
        last = runs.get(container.name) if policy == "Never" else run
        if sidecar or (not passed and _should_run(last, policy)):
            wanted.append(container)
        if not passed:
            return wanted, names[index : len(spec.init_containers)]
    return wanted, []


def _keep_running(plan: Plan, container: api.Container, run: Run | None, now: float) -> None:
    if run is None:
        plan.start.append((container, Attempt()))
    elif run.exit:
        # A new image resets the backoff.
        streak = 0 if _differs(run, container) else _streak(run, run.exit)
        pause = min(FIRST_BACKOFF << min(streak - 2, 10), LONGEST_BACKOFF) if streak > 1 else 0
        if pause and now < run.exit.at + pause:
            plan.backoff[container.name] = pause
            plan.wake = earliest(plan.wake, run.exit.at + pause)
        else:
            plan.start.append((container, Attempt(run.attempt.number + 1, streak)))


def _streak(run: Run, exit: Exit) -> int:
    """How many times in a row the container has now ended."""
    if exit.interrupted or (run.stale and exit.code == 0):
        return 0
    healthy = run.started is not None and exit.at - run.started >= HEALTHY_RUN
    return 1 if healthy else run.attempt.streak + 1


def _terminate(plan: Plan, spec: api.PodSpec, runs: Mapping[str, Run], now: float, stop_by: float) -> None:
    plan.ending = True
    alive = [name for name, run in runs.items() if run.exit is None]
    if not alive:
        done = not plan.expired and all(succeeded(runs.get(each.name)) for each in spec.containers)
        plan.phase = "Succeeded" if done else "Failed"
    elif now >= stop_by:
        plan.stop = dict.fromkeys(alive, True)
    else:
        # Sidecars stop after the main containers, in reverse order.
        sidecars = _sidecars(spec)
        last = [name for name in sidecars if name in runs and runs[name].exit is None][-1:]
        plan.stop = dict.fromkeys([name for name in alive if name not in sidecars] or last, False)
        plan.wake = stop_by


def _apply_health(plan: Plan, runs: Mapping[str, Run], now: float) -> None:
    for name, run in runs.items():
        until = run.health.until
        if until is None or run.exit:
            continue
        if run.health.failed:
            plan.stop[name] = plan.stop.get(name) or now >= until
        if now < until or not run.health.failed:
            plan.wake = earliest(plan.wake, until)
