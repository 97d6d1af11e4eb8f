"""Rows for queues, their flavors and their cohorts."""

from berth import api
from berth.columns.table import Row, age, table


@table("Name, Cohort, Strategy*, Pending Workloads, Admitted Workloads*", api.ClusterQueue)
def _cluster_queue(queue: api.ClusterQueue, now: float) -> Row:
    spec, status = queue.spec, queue.status
    counts = status.pending_workloads, status.admitted_workloads
    return queue.metadata.name, spec.cohort_name, spec.queueing_strategy, *counts


@table("Name, ClusterQueue, Pending Workloads, Admitted Workloads", api.LocalQueue)
def _local_queue(queue: api.LocalQueue, now: float) -> Row:
    counts = queue.status.pending_workloads, queue.status.admitted_workloads
    return queue.metadata.name, queue.spec.cluster_queue, *counts


@table("Name, Age", api.ResourceFlavor, api.Cohort)
def _named(obj: api.ResourceFlavor | api.Cohort, now: float) -> Row:
    return obj.metadata.name, age(obj, now)
