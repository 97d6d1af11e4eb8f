"""A pod's status, from what its containers did, and back. No I/O."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from berth import api
from berth.conventions import node_health, placement
from berth.machinery import objects
from berth_agent.pod.admit import Rejection
from berth_agent.pod.lifecycle import NEW_IMAGE, POST_START, Plan, is_up, succeeded
from berth_agent.runtime import SIMULATED_RUNTIME, Attempt, CannotStart, Exit, Run, lost

# An Event's type, reason and message.
EventArgs: TypeAlias = tuple[str, str, str]
NODE_IS_LOW = "The node was low on resource: "
_EVICTION_REASON = "TerminationByKubelet"
_SHUTDOWN = "Pod was terminated in response to imminent node shutdown."
_CREATING = "ContainerCreating"
# Errors of the whole pod. As in the kubelet, they go into Events, and containers show ContainerCreating.
_POD_ERRORS = ("FailedMount", "FailedCreatePodSandBox")


def report(
    pod: api.Pod,
    runs: Mapping[str, Run],
    plan: Plan,
    errors: Mapping[str, CannotStart],
    ip: str,
    now: float,
    address: str | None = None,
) -> api.Pod:
    """The status update for a pod. What others put into its status stays.

    `ip` is the node's, and `address` is what `Runtime.address` says.
    """
    update = _update(pod)
    status, spec = update.status, pod.spec
    status.phase = plan.phase
    if status.reason == node_health.NODE_LOST:
        status.reason = status.message = ""
    if plan.expired and plan.finished:
        status.reason = "DeadlineExceeded"
        status.message = "Pod was active on the node longer than the specified deadline"
    if not status.HasField("start_time"):
        status.start_time.seconds = int(now)
    if status.host_ip != ip:
        status.host_ip = ip
        del status.host_ips[:]
        status.host_ips.add(ip=ip)
    # A pod that has lost its address still shows the last one.
    if (pod_ip := ip if address is None else address) and status.pod_ip != pod_ip:
        status.pod_ip = pod_ip
        del status.pod_ips[:]
        status.pod_ips.add(ip=pod_ip)

    if plan.disrupted and plan.finished:
        status.reason, status.message = "Terminated", _SHUTDOWN
        objects.set_condition(update, "DisruptionTarget", "True", now, _EVICTION_REASON, _SHUTDOWN)

    del status.init_container_statuses[:], status.container_statuses[:]
    # Services can tell that a pod is being deleted, and may still use it while they have no other.
    withdrawn = plan.ending and not objects.is_deleting(pod)
    unready, earlier = [], dict[str, api.ContainerStatus]()
    for containers, statuses, init in (
        (spec.init_containers, status.init_container_statuses, True),
        (spec.containers, status.container_statuses, False),
    ):
        for container in containers:
            name = container.name
            run, entry = runs.get(name), statuses.add(name=name, image=container.image)
            _describe(entry, run, plan, errors.get(name))
            if run and run.attempt.number:
                earlier = earlier or {each.name: each for each in entries(pod.status)}
                before = earlier.get(name) or api.ContainerStatus()
                entry.shutdown_restart_count = _shutdown_restarts(before, run)
            if init and not placement.is_sidecar(container):
                entry.ready = succeeded(run)
            elif run and entry.started and run.health.ready and not (run.health.failed or withdrawn):
                entry.ready = True
            else:
                unready.append(name)
    _set_conditions(status, spec, plan, unready, int(now))
    return update


def rejected(pod: api.Pod, rejection: Rejection, now: float) -> api.Pod:
    """The status update for a pod that Admit rejected."""
    update = _update(pod)
    status = update.status
    status.phase, status.reason = "Failed", rejection.reason
    status.message = f"Pod was rejected: {rejection.message}"
    status.start_time.seconds = int(now)
    return update


def mark_evicted(update: api.Pod, message: str, now: float) -> None:
    """Add to a report that the node is evicting the pod, or has."""
    # A pod that is evicted for its own limits has failed by itself, and its Job must count that.
    if is_disruption := message.startswith(NODE_IS_LOW):
        objects.set_condition(update, "DisruptionTarget", "True", now, _EVICTION_REASON, message)
    if objects.is_finished(update) or not is_disruption:
        update.status.reason, update.status.message = "Evicted", message


def eviction_of(pod: api.Pod) -> str:
    """The message with which an agent has begun to evict the pod, if one has."""
    if pod.status.reason == "Evicted":
        return pod.status.message
    mark = None if objects.is_finished(pod) else objects.condition(pod, "DisruptionTarget")
    return mark.message if mark and (mark.status, mark.reason) == ("True", _EVICTION_REASON) else ""


def entries(status: api.PodStatus) -> list[api.ContainerStatus]:
    return status.init_container_statuses[:] + status.container_statuses[:]


def entry_of(status: api.PodStatus, container: str) -> api.ContainerStatus:
    return next((entry for entry in entries(status) if entry.name == container), api.ContainerStatus())


def killing_event(name: str, run: Run) -> EventArgs:
    cause = run.health.failed
    causes = {"": "", NEW_IMAGE: ": its image has changed", POST_START: ": its postStart hook failed"}
    why = causes.get(cause, f": it failed its {cause} probe")
    return "Normal", "Killing", f"Stopping container {name}{why}"


def recorded_runs(status: api.PodStatus) -> dict[str, Run]:
    """The runs that a pod's status records."""
    runs = {}
    for entry in entries(status):
        attempt = Attempt(entry.restart_count)
        if entry.state.HasField("running"):
            runs[entry.name] = Run(entry.container_id, attempt, entry.state.running.started_at.seconds)
        elif entry.container_id:
            end = (entry.state if entry.state.HasField("terminated") else entry.last_state).terminated
            exit = Exit(end.exit_code, end.finished_at.seconds, end.reason, end.message)
            runs[entry.name] = Run(entry.container_id, attempt, end.started_at.seconds, exit)
    return runs


def lost_runs(status: api.PodStatus, message: str) -> dict[str, Run]:
    """The real runs in a pod's status, as ended. For a node that has lost its own records of them."""
    return {
        name: run._replace(exit=run.exit or lost(message), old_sandbox=True)
        for name, run in recorded_runs(status).items()
        if not run.id.startswith(f"{SIMULATED_RUNTIME}://")
    }


def transition_events(before: api.PodStatus, after: api.PodStatus) -> Iterator[EventArgs]:
    """An Event for each thing that happened to a container in between."""
    if after.reason == "DeadlineExceeded" != before.reason:
        yield "Normal", after.reason, after.message
    known = {entry.name: entry for entry in entries(before)}
    for entry in entries(after):
        old = known.get(entry.name, api.ContainerStatus())
        waiting = entry.state.waiting
        if entry.container_id != old.container_id:
            end = (entry.last_state if waiting.reason else entry.state).terminated
            if end.reason == "StartError":
                yield "Warning", "Failed", f"Error: {end.message}"
            else:
                yield "Normal", "Started", f"Started container {entry.name}"
        if waiting.reason == "CrashLoopBackOff" and waiting != old.state.waiting:
            yield "Warning", "BackOff", f"Back-off restarting failed container {entry.name}"


def start_error_events(spec: api.PodSpec, errors: Mapping[str, CannotStart]) -> tuple[EventArgs, ...]:
    """The kubelet's Events for containers that cannot start."""
    stuck = [each for each in (*spec.init_containers, *spec.containers) if each.name in errors]
    events = (event for each in stuck for event in _start_error_events(each.image, errors[each.name]))
    return tuple(dict.fromkeys(events))


def _start_error_events(image: str, error: CannotStart) -> Iterator[EventArgs]:
    reason, message = error.reason, str(error)
    pulling = {
        "ErrImagePull": ("Warning", "Failed", f'Failed to pull image "{image}": {message}'),
        "ImagePullBackOff": ("Normal", "BackOff", f'Back-off pulling image "{image}"'),
        "ErrImageNeverPull": ("Warning", reason, message),
        "InvalidImageName": ("Warning", "InspectFailed", message),
    }
    if reason in pulling:
        yield pulling[reason]
        yield "Warning", "Failed", f"Error: {reason}"
    elif reason in _POD_ERRORS:
        yield "Warning", reason, message
    elif reason != _CREATING:
        yield "Warning", "Failed", f"Error: {message}"


def _update(pod: api.Pod) -> api.Pod:
    """An update with the pod's UID and resourceVersion, so that it never overwrites a newer write."""
    update, meta = api.Pod(status=pod.status), pod.metadata
    target = update.metadata
    target.name, target.namespace = meta.name, meta.namespace
    target.uid, target.resource_version = meta.uid, meta.resource_version
    return update


def _describe(entry: api.ContainerStatus, run: Run | None, plan: Plan, error: CannotStart | None) -> None:
    entry.started = is_up(run)
    entry.restart_count = run.attempt.number if run else 0
    pause = plan.backoff.get(entry.name)
    awaits_init = run and run.stale and plan.initializing and not plan.ending
    if run and run.started is not None and not (error or pause or awaits_init):
        entry.container_id, entry.image = run.id, run.image or entry.image
        _set_state(entry.state, run)
        if run.previous:
            _set_state(entry.last_state, run.previous)
        return

    if last := (run if run is None or run.exit else run.previous):
        entry.container_id = last.id
        _set_state(entry.last_state, last)
    if error:
        entry.state.waiting.reason = _CREATING if error.reason in _POD_ERRORS else error.reason
        entry.state.waiting.message = str(error)
    elif pause:
        entry.state.waiting.reason = "CrashLoopBackOff"
        entry.state.waiting.message = f"back-off {pause}s restarting failed container={entry.name}"
    else:
        entry.state.waiting.reason = "PodInitializing" if plan.initializing else _CREATING


def _shutdown_restarts(before: api.ContainerStatus, run: Run) -> int:
    is_new = run.attempt.number > before.restart_count
    return before.shutdown_restart_count + bool(is_new and run.previous and run.previous.stale)


def _set_state(state: api.ContainerState, run: Run) -> None:
    if run.exit is None:
        state.running.started_at.seconds = int(run.started or 0)
        return
    end = state.terminated
    end.exit_code, end.reason, end.message = run.exit.code, run.exit.reason, run.exit.message
    end.started_at.seconds, end.finished_at.seconds = int(run.started or 0), int(run.exit.at)
    end.container_id = run.id


def _set_conditions(
    status: api.PodStatus, spec: api.PodSpec, plan: Plan, unready: list[str], now: int
) -> None:
    present = {condition.type: condition for condition in status.conditions}
    if "PodScheduled" not in present:
        status.conditions.add(type="PodScheduled", status="True").last_transition_time.seconds = now
    # Each is the reason and message for which a condition is false, or None.
    initialized = containers = None
    if plan.initializing:
        initialized = "ContainersNotInitialized", _listing("incomplete", plan.initializing)
    if plan.finished:
        containers = "PodCompleted" if plan.phase == "Succeeded" else "PodFailed", ""
    elif unready:
        containers = "ContainersNotReady", _listing("unready", unready)
    ready = containers
    for gate in spec.readiness_gates:
        type = gate.condition_type
        if not ready and (type not in present or present[type].status != "True"):
            ready = "ReadinessGatesNotReady", f'the condition "{type}" of a readiness gate is not True'

    for type, against in (("Initialized", initialized), ("Ready", ready), ("ContainersReady", containers)):
        condition = present.get(type) or status.conditions.add(type=type)
        value = "False" if against else "True"
        if condition.status != value:
            condition.status, condition.last_transition_time.seconds = value, now
        condition.reason, condition.message = against or ("", "")


def _listing(state: str, names: list[str]) -> str:
    return f"containers with {state} status: [{' '.join(names)}]"
