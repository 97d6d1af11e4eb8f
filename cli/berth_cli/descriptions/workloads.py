"""Describes Deployments and ReplicaSets."""

from __future__ import annotations

from berth import api, objects
from berth.columns.table import int_or_string, selector
from berth_cli.descriptions import common, pod
from berth_cli.descriptions.layout import Section


def deployment(obj: api.Deployment, replica_sets: list[api.ReplicaSet]) -> Section:
    spec, status, rolling = obj.spec, obj.status, obj.spec.strategy.rolling_update
    new = [each for each in replica_sets if _unhashed(each.spec.template) == _unhashed(spec.template)][:1]
    return {
        "Selector": selector(spec.selector),
        "Replicas": (
            f"{spec.replicas} desired | {status.updated_replicas} updated | {status.replicas} total | "
            f"{status.available_replicas} available | {status.unavailable_replicas} unavailable"
        ),
        "StrategyType": spec.strategy.type,
        "MinReadySeconds": spec.min_ready_seconds,
        "RollingUpdateStrategy": (
            f"{int_or_string(rolling.max_unavailable)} max unavailable, "
            f"{int_or_string(rolling.max_surge)} max surge"
            if spec.strategy.HasField("rolling_update")
            else None
        ),
        "Pod Template": pod.template(spec.template),
        "Conditions": common.conditions(obj),
        "OldReplicaSets": [_progress(each) for each in replica_sets if each not in new],
        "NewReplicaSet": [_progress(each) for each in new],
    }


def replica_set(obj: api.ReplicaSet, pods: list[api.Pod]) -> Section:
    return {
        "Selector": selector(obj.spec.selector),
        "Replicas": f"{obj.status.replicas} current / {obj.spec.replicas} desired",
        "Pods Status": common.phases(pods),
        "Pod Template": pod.template(obj.spec.template),
        "Conditions": common.conditions(obj) if obj.status.conditions else None,
    }


def _unhashed(template: api.PodTemplateSpec) -> object:
    plain = objects.copy(template)
    plain.metadata.labels.pop("pod-template-hash", None)
    return plain


def _progress(replicas: api.ReplicaSet) -> str:
    return f"{replicas.metadata.name} ({replicas.status.replicas}/{replicas.spec.replicas} replicas created)"
