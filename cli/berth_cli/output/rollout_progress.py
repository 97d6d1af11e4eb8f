"""How far a workload's rollout has come, in the words that scripts written for kubectl look for. No I/O."""

from typing import NamedTuple, TypeAlias

from berth import api
from berth.errors import BerthError, Invalid
from berth.machinery import objects

Workload: TypeAlias = api.Deployment | api.DaemonSet | api.StatefulSet


class Progress(NamedTuple):
    line: str
    done: bool = False


def is_observed(obj: Workload) -> bool:
    return obj.status.observed_generation >= obj.metadata.generation


def of(obj: Workload) -> Progress:
    """Raises for a rollout that has failed, or that has no end to wait for."""
    if not isinstance(obj, api.Deployment) and obj.spec.update_strategy.type != "RollingUpdate":
        raise Invalid("rollout status is only available for RollingUpdate strategy type")
    if not is_observed(obj):
        noun = "daemon set" if isinstance(obj, api.DaemonSet) else type(obj).__name__.lower()
        return Progress(f"Waiting for {noun} spec update to be observed...")
    if isinstance(obj, api.Deployment):
        return _deployment(obj)
    return _daemon_set(obj) if isinstance(obj, api.DaemonSet) else _stateful_set(obj)


def _deployment(obj: api.Deployment) -> Progress:
    status, name = obj.status, f'deployment "{obj.metadata.name}"'
    updated, progressing = status.updated_replicas, objects.condition(obj, "Progressing")
    if progressing and progressing.reason == "ProgressDeadlineExceeded":
        raise BerthError(f"{name} exceeded its progress deadline")
    if updated < obj.spec.replicas:
        return _waiting(name, f"{updated} out of {obj.spec.replicas} new replicas have been updated")
    if status.replicas > updated:
        return _waiting(name, f"{status.replicas - updated} old replicas are pending termination")
    if status.available_replicas < updated:
        return _waiting(name, f"{status.available_replicas} of {updated} updated replicas are available")
    return Progress(f"{name} successfully rolled out", done=True)


def _daemon_set(obj: api.DaemonSet) -> Progress:
    status, name = obj.status, f'daemon set "{obj.metadata.name}"'
    desired = status.desired_number_scheduled
    if status.updated_number_scheduled < desired:
        return _waiting(
            name, f"{status.updated_number_scheduled} out of {desired} new pods have been updated"
        )
    if status.number_available < desired:
        return _waiting(name, f"{status.number_available} of {desired} updated pods are available")
    return Progress(f"{name} successfully rolled out", done=True)


def _stateful_set(obj: api.StatefulSet) -> Progress:
    status, replicas, strategy = obj.status, obj.spec.replicas, obj.spec.update_strategy
    updated, to_update = status.updated_replicas, replicas - strategy.rolling_update.partition
    if status.ready_replicas < replicas:
        return Progress(f"Waiting for {replicas - status.ready_replicas} pods to be ready...")
    if status.replicas > replicas:
        return Progress(f"Waiting for {status.replicas - replicas} pods to be deleted...")
    if updated < to_update:
        why = f"{updated} out of {to_update} new pods have been updated"
        return Progress(f"Waiting for partitioned roll out to finish: {why}...")
    return Progress(f"partitioned roll out complete: {updated} new pods have been updated...", done=True)


def _waiting(name: str, why: str) -> Progress:
    return Progress(f"Waiting for {name} rollout to finish: {why}...")
