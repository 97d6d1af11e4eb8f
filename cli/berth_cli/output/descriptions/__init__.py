"""What `berth describe` says. This module fetches related objects; the others only format them."""

from __future__ import annotations

from functools import lru_cache

import berth
from berth import api
from berth.conventions import services
from berth.conventions.node_health import LEASES_NAMESPACE
from berth.machinery import objects, selectors
from berth.machinery.kinds import Object
from berth_cli.output.descriptions import (
    common,
    node,
    other,
    pod,
    queues,
    quotas,
    service,
    storage,
    workloads,
)
from berth_cli.output.descriptions.layout import Section, render
from berth_cli.resources.pods import controlled

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


def describe(obj: Object, client: berth.Client, now: float) -> list[str]:
    meta = obj.metadata
    about = client.list("events", meta.namespace, field_selector=f"involvedObject.uid={meta.uid}")
    events = [event for event in about if event.involved_object.name == meta.name]
    if isinstance(obj, api.Pod):
        events = objects.scheduled_events(obj) + events
    return render(common.heading(obj) | _details(obj, client, now) | {"Events": common.events(events, now)})


@lru_cache(maxsize=1)
def _claim_users(client: berth.Client, namespace: str) -> dict[str, list[str]]:
    """Pod names by claim. Cached, so that describing many claims lists the pods only once."""
    users: dict[str, list[str]] = {}
    for each in client.list("pods", namespace):
        for claim in set(objects.claim_names(each)):
            users.setdefault(claim, []).append(each.metadata.name)
    return users


def _details(obj: Object, client: berth.Client, now: float) -> Section:
    name = obj.metadata.name
    match obj:
        case api.Pod():
            return pod.details(obj)
        case api.Node():
            pods = client.list("pods", field_selector=f"spec.nodeName={name},{_UNFINISHED}")
            leases = client.list("leases", LEASES_NAMESPACE, field_selector=f"metadata.name={name}")
            return node.details(obj, pods, bool(leases), now)
        case api.Deployment():
            return workloads.deployment(obj, controlled(obj, "replicasets", client))
        case api.ReplicaSet():
            return workloads.replica_set(obj, controlled(obj, "pods", client))
        case api.DaemonSet():
            return workloads.daemon_set(obj, controlled(obj, "pods", client))
        case api.StatefulSet():
            return workloads.stateful_set(obj, controlled(obj, "pods", client))
        case api.Job():
            return workloads.job(obj, now)
        case api.Service():
            namespace, selector = obj.metadata.namespace, selectors.from_labels(obj.spec.selector)
            slices = client.list(
                "endpointslices", namespace, label_selector=f"{services.SERVICE_NAME}={name}"
            )
            picked = (
                client.list("pods", namespace, label_selector=selectors.show(selector)) if selector else []
            )
            return service.details(obj, slices, picked)
        case api.PersistentVolume():
            return storage.volume(obj, now)
        case api.PersistentVolumeClaim():
            return storage.claim(obj, _claim_users(client, obj.metadata.namespace).get(name, []), now)
        case api.StorageClass():
            return storage.storage_class(obj)
        case api.Namespace():
            held = {each.metadata.name: quotas.quota(each) for each in client.list("quota", name)}
            ranges = {each.metadata.name: quotas.limits(each) for each in client.list("limits", name)}
            policies: Section = {"Resource Quotas": {**held}, "Resource Limits": {**ranges}}
            return other.namespace(obj, client.list("pods", name)) | policies
        case api.ResourceQuota():
            return quotas.quota(obj)
        case api.LimitRange():
            return {"Limits": quotas.limits(obj)}
        case api.ClusterQueue():
            return queues.cluster_queue(obj)
        case api.LocalQueue():
            return queues.local_queue(obj)
        case api.Cohort():
            return queues.cohort(obj)
        case api.Secret():
            return other.secret(obj)
        case api.ConfigMap():
            return other.config_map(obj)
    return other.generic(obj, now)
