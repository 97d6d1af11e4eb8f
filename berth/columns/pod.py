"""A pod's row, including kubectl's STATUS column."""

from typing import NamedTuple

from berth import api
from berth.columns.table import NONE, Row, since, table
from berth.conventions import node_health, placement
from berth.machinery import objects


class Summary(NamedTuple):
    status: str
    ready: int
    # The containers whose restarts count: the init containers until they are through.
    counted: list[api.ContainerStatus]


def is_simulated(pod: api.Pod) -> bool:
    statuses = (*pod.status.container_statuses, *pod.status.init_container_statuses)
    return any(status.container_id.startswith("simulated://") for status in statuses)


def summarize(pod: api.Pod) -> Summary:
    sidecar_names = _sidecar_names(pod)
    status = pod.status.reason or pod.status.phase
    if (scheduled := objects.condition(pod, "PodScheduled")) and scheduled.reason == "SchedulingGated":
        status = "SchedulingGated"

    reached, blocker = _init_progress(pod, sidecar_names)
    status = blocker or status
    if blocker and not _holds(pod, "Initialized"):
        counted = reached
    else:
        counted = [each for each in reached if each.name in sidecar_names] + [*pod.status.container_statuses]
        status = _containers_status(pod) or status
    ready = sum(each.ready and each.state.HasField("running") for each in counted)

    if pod.status.reason == node_health.NODE_LOST and not objects.is_finished(pod):
        status = "Unknown"
    elif objects.is_deleting(pod) and not objects.is_finished(pod):
        status = "Terminating"
    return Summary(status, ready, counted)


def _sidecar_names(pod: api.Pod) -> set[str]:
    return {each.name for each in pod.spec.init_containers if placement.is_sidecar(each)}


def _holds(pod: api.Pod, condition: str) -> bool:
    return any(each.type == condition and each.status == "True" for each in pod.status.conditions)


def _init_progress(pod: api.Pod, sidecar_names: set[str]) -> tuple[list[api.ContainerStatus], str]:
    """The init containers started so far, and the status to show if the last of them blocks the pod."""
    statuses = [*pod.status.init_container_statuses]
    for index, each in enumerate(statuses):
        succeeded = each.state.HasField("terminated") and not each.state.terminated.exit_code
        if succeeded or (each.name in sidecar_names and each.started):
            continue
        reason = _not_running(each.state)
        if reason in ("", "PodInitializing"):
            reason = f"{index}/{len(pod.spec.init_containers)}"
        return statuses[: index + 1], f"Init:{reason}"
    return statuses, ""


def _containers_status(pod: api.Pod) -> str:
    """The reason of the first container that is not running. `Completed` gives way to any other state."""
    statuses = pod.status.container_statuses
    reason = next(filter(None, (_not_running(each.state) for each in statuses)), "")
    if reason != "Completed":
        return reason
    running = any(each.ready and each.state.HasField("running") for each in statuses)
    if running and _holds(pod, "Ready"):
        return "Running"
    failures = (_not_running(each.state) for each in statuses if each.state.terminated.exit_code)
    return next(failures, "NotReady" if running else reason)


def _not_running(state: api.ContainerState) -> str:
    if not state.HasField("terminated"):
        return state.waiting.reason
    end = state.terminated
    return end.reason or (f"Signal:{end.signal}" if end.signal else f"ExitCode:{end.exit_code}")


def _restarts(statuses: list[api.ContainerStatus], now: float) -> str:
    count = sum(each.restart_count for each in statuses)
    last = count and max(each.last_state.terminated.finished_at.seconds for each in statuses)
    return f"{count} ({since(last, now)} ago)" if last else str(count)


@table("Name, Ready, Status, Restarts, Age, IP*, Node*, Nominated Node*, Readiness Gates*", api.Pod)
def _pod(pod: api.Pod, now: float) -> Row:
    meta, spec, status = pod.metadata, pod.spec, pod.status
    gates = spec.readiness_gates
    return (
        meta.name,
        *(_status_cells_if_running(meta, spec, status) or _status_cells(pod, now)),
        since(meta.creation_timestamp.seconds, now),
        status.pod_ip or NONE,
        spec.node_name or NONE,
        status.nominated_node_name or NONE,
        f"{_passed_readiness_gates(pod)}/{len(gates)}" if gates else NONE,
    )


def _status_cells(pod: api.Pod, now: float) -> Row:
    summary = summarize(pod)
    return (
        f"{summary.ready}/{len(pod.spec.containers) + len(_sidecar_names(pod))}",
        f"{summary.status} (simulated)" if is_simulated(pod) else summary.status,
        _restarts(summary.counted, now),
    )


def _status_cells_if_running(meta: api.ObjectMeta, spec: api.PodSpec, status: api.PodStatus) -> Row | None:
    """A fast path for the common case of a healthy running pod, five times as quick as `_status_cells`."""
    if (
        status.phase != "Running"
        or status.reason
        or spec.init_containers
        or meta.HasField("deletion_timestamp")
    ):
        return None
    statuses, word = status.container_statuses[:], "Running"
    for each in statuses:
        if each.restart_count or not (each.ready and each.state.HasField("running")):
            return None
        if each.container_id.startswith("simulated://"):
            word = "Running (simulated)"
    return f"{len(statuses)}/{len(spec.containers)}", word, "0"


def _passed_readiness_gates(pod: api.Pod) -> int:
    # Of two conditions of one type, the first counts.
    statuses = {each.type: each.status for each in reversed(pod.status.conditions)}
    return sum(statuses.get(gate.condition_type) == "True" for gate in pod.spec.readiness_gates)
