"""Describes the workloads."""

from berth import api
from berth.columns.table import duration, int_or_string, joined, pairs, selector
from berth.conventions import revisions
from berth_cli.output.descriptions import common, pod
from berth_cli.output.descriptions.layout import Section


def deployment(obj: api.Deployment, replica_sets: list[api.ReplicaSet]) -> Section:
    spec, status = obj.spec, obj.status
    new = [
        each for each in replica_sets if revisions.template(each) == revisions.without_hash(spec.template)
    ][:1]
    return {
        "Selector": selector(spec.selector),
        "Replicas": (
            f"{spec.replicas} desired | {status.updated_replicas} updated | {status.replicas} total | "
            f"{status.available_replicas} available | {status.unavailable_replicas} unavailable"
        ),
        "StrategyType": spec.strategy.type,
        "MinReadySeconds": spec.min_ready_seconds,
        "RollingUpdateStrategy": _pace(spec.strategy),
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


def daemon_set(obj: api.DaemonSet, pods: list[api.Pod]) -> Section:
    spec, status = obj.spec, obj.status
    return {
        "Selector": selector(spec.selector),
        "Node-Selector": joined(pairs(spec.template.spec.node_selector)),
        "Update Strategy": spec.update_strategy.type,
        "RollingUpdateStrategy": _pace(spec.update_strategy),
        "Desired Number of Nodes Scheduled": status.desired_number_scheduled,
        "Current Number of Nodes Scheduled": status.current_number_scheduled,
        "Number of Nodes Scheduled with Up-to-date Pods": status.updated_number_scheduled,
        "Number of Nodes Scheduled with Available Pods": status.number_available,
        "Number of Nodes Misscheduled": status.number_misscheduled,
        "Pods Status": common.phases(pods),
        "Pod Template": pod.template(spec.template),
    }


def stateful_set(obj: api.StatefulSet, pods: list[api.Pod]) -> Section:
    spec, status, strategy = obj.spec, obj.status, obj.spec.update_strategy
    retention = spec.persistent_volume_claim_retention_policy
    return {
        "Selector": selector(spec.selector),
        "Replicas": f"{spec.replicas} desired | {status.replicas} total",
        "Pod Management": spec.pod_management_policy,
        "Update Strategy": strategy.type,
        "Partition": strategy.rolling_update.partition if strategy.HasField("rolling_update") else None,
        "Pods Status": common.phases(pods),
        "Pod Template": pod.template(spec.template),
        "Volume Claims": {each.metadata.name: _claim(each) for each in spec.volume_claim_templates},
        "Claim Retention": f"{retention.when_deleted} when deleted, {retention.when_scaled} when scaled",
        "Conditions": common.conditions(obj) if status.conditions else None,
    }


def job(obj: api.Job, now: float) -> Section:
    spec, status = obj.spec, obj.status
    began, ended = status.start_time.seconds, status.completion_time.seconds
    return {
        "Selector": selector(spec.selector),
        "Parallelism": spec.parallelism,
        "Completions": spec.completions if spec.HasField("completions") else "<unset>",
        "Completion Mode": spec.completion_mode,
        "Suspend": spec.suspend,
        "Backoff Limit": spec.backoff_limit,
        "Active Deadline Seconds": spec.active_deadline_seconds or None,
        "Duration": duration((ended or now) - began) if began and (ended or status.active) else None,
        "Pods Statuses": (
            f"{status.active} Active ({status.ready} Ready) / "
            f"{status.succeeded} Succeeded / {status.failed} Failed"
        ),
        "Completed Indexes": status.completed_indexes or None,
        "Failed Indexes": status.failed_indexes or None,
        "Pod Template": pod.template(spec.template),
        "Conditions": common.conditions(obj) if status.conditions else None,
    }


def _pace(strategy: api.DeploymentStrategy | api.DaemonSetUpdateStrategy) -> str | None:
    if strategy.type != "RollingUpdate":
        return None
    unavailable, surge = strategy.rolling_update.max_unavailable, strategy.rolling_update.max_surge
    return f"{int_or_string(unavailable)} max unavailable, {int_or_string(surge)} max surge"


def _claim(claim: api.PersistentVolumeClaim) -> Section:
    return {
        "StorageClass": claim.spec.storage_class_name,
        "Requests": common.quantities(claim.spec.resources.requests),
        "Access Modes": joined(claim.spec.access_modes),
    }


def _progress(replicas: api.ReplicaSet) -> str:
    return f"{replicas.metadata.name} ({replicas.status.replicas}/{replicas.spec.replicas} replicas created)"
