"""A Deployment's counts and conditions, from those of its ReplicaSets."""

from berth import api
from berth.machinery import objects
from berth_controller.plan import Plan
from berth_controller.reconcilers.workloads.rollout import Limits

_COMPLETE = "NewReplicaSetAvailable"
_TIMED_OUT = "ProgressDeadlineExceeded"


def report(
    plan: Plan,
    deployment: api.Deployment,
    owned: list[api.ReplicaSet],
    current: api.ReplicaSet | None,
    now: float,
) -> bool:
    """Add the status to the plan if it has changed, and say whether the rollout is complete."""
    reported = api.Deployment(metadata=deployment.metadata, status=deployment.status)
    status, wanted = reported.status, deployment.spec.replicas
    status.observed_generation = deployment.metadata.generation
    status.replicas = sum(each.status.replicas for each in owned)
    status.updated_replicas = current.status.replicas if current else 0
    status.ready_replicas = sum(each.status.ready_replicas for each in owned)
    status.available_replicas = sum(each.status.available_replicas for each in owned)
    asked = max(wanted, sum(each.spec.replicas for each in owned))
    status.unavailable_replicas = min(max(asked - status.available_replicas, 0), 2**31 - 1)
    complete = status.replicas == status.updated_replicas == status.available_replicas == wanted

    if status.available_replicas >= Limits.of(deployment.spec).floor:
        verdict, reason, verb = "True", "MinimumReplicasAvailable", "has"
    else:
        verdict, reason, verb = "False", "MinimumReplicasUnavailable", "does not have"
    _set(reported, "Available", verdict, now, reason, f"Deployment {verb} minimum availability.")
    if deployment.spec.paused:
        if _progressing(deployment).reason != _TIMED_OUT:
            _set(reported, "Progressing", "Unknown", now, "DeploymentPaused", "Deployment is paused")
    elif current:
        _track_progress(reported, deployment, current, complete, now)
        _watch_deadline(plan, reported, deployment.spec.progress_deadline_seconds, current, now)
    _pass_on_failure(reported, owned, now)

    if status != deployment.status:
        plan.update_status.append(reported)
    return complete


def _track_progress(
    reported: api.Deployment, deployment: api.Deployment, current: api.ReplicaSet, complete: bool, now: float
) -> None:
    """Restart the deadline's clock, which is the condition's `lastUpdateTime`, if the rollout has moved."""
    before, status, was = deployment.status, reported.status, _progressing(deployment)
    name = f'"{current.metadata.name}"'
    if complete:
        _set(
            reported, "Progressing", "True", now, _COMPLETE, f"ReplicaSet {name} has successfully progressed."
        )
    elif name not in was.message:
        # The condition is about another rollout, or about a pause.
        untouched = current.metadata.generation <= 1
        reason, verb = ("NewReplicaSetCreated", "Created") if untouched else ("FoundNewReplicaSet", "Found")
        _set(reported, "Progressing", "True", now, reason, f"{verb} new replica set {name}")
    elif was.reason == _COMPLETE and status.replicas == status.updated_replicas:
        return  # Scaling, or losing a pod, is no new rollout.
    elif (
        was.reason == _COMPLETE
        or status.updated_replicas > before.updated_replicas
        or status.replicas - status.updated_replicas < before.replicas - before.updated_replicas
        or status.ready_replicas > before.ready_replicas
        or status.available_replicas > before.available_replicas
    ):
        _set(reported, "Progressing", "True", now, "ReplicaSetUpdated", f"ReplicaSet {name} is progressing.")
        _progressing(reported).last_update_time.seconds = int(now)


def _watch_deadline(
    plan: Plan, reported: api.Deployment, seconds: int, current: api.ReplicaSet, now: float
) -> None:
    progressing = _progressing(reported)
    if progressing.reason in (_COMPLETE, _TIMED_OUT):
        return
    # The stored time was rounded down, and a rollout must not fail early.
    deadline = progressing.last_update_time.seconds + 1 + seconds
    if now < deadline:
        plan.look_again(deadline)
    else:
        message = f'ReplicaSet "{current.metadata.name}" has timed out progressing.'
        _set(reported, "Progressing", "False", now, _TIMED_OUT, message)


def _pass_on_failure(reported: api.Deployment, owned: list[api.ReplicaSet], now: float) -> None:
    failures = (objects.condition(each, "ReplicaFailure") for each in reversed(owned))
    if failure := next(filter(None, failures), None):
        _set(reported, "ReplicaFailure", failure.status, now, failure.reason, failure.message)
    elif stale := objects.condition(reported, "ReplicaFailure"):
        reported.status.conditions.remove(stale)


def _progressing(deployment: api.Deployment) -> api.DeploymentCondition:
    return objects.condition(deployment, "Progressing") or api.DeploymentCondition()


def _set(reported: api.Deployment, type: str, status: str, now: float, reason: str, message: str) -> None:
    was = objects.condition(reported, type)
    if not was or (was.status, was.reason, was.message) != (status, reason, message):
        objects.set_condition(reported, type, status, now, reason, message)
        objects.condition(reported, type).last_update_time.seconds = int(now)
