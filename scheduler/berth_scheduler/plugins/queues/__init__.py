"""Kueue's quota, flavors and preemption. They act on every pod that is in a queue, whatever its profile."""

from collections.abc import Sequence
from typing import Any

from berth import api
from berth_scheduler.framework import Filter, NodeTable, Shape
from berth_scheduler.plugins.queues.asks import OVER_QUOTA, is_governed, local_name
from berth_scheduler.plugins.queues.flavors import FlavorOrder, FlavorRecord, Flavors
from berth_scheduler.plugins.queues.gangs import for_gang
from berth_scheduler.plugins.queues.ledger import ledger_of
from berth_scheduler.plugins.queues.preemption import QueuePreemption, may_preempt
from berth_scheduler.plugins.queues.quota import Quota, holding

__all__ = [
    "FLAVORS",
    "FLAVOR_ORDER",
    "FLAVOR_RECORD",
    "OVER_QUOTA",
    "PREEMPTION",
    "QUOTA",
    "Flavors",
    "Quota",
    "cluster_queue",
    "filters_for",
    "for_gang",
    "holding",
    "is_governed",
    "is_strict",
    "ledger_of",
    "may_preempt",
    "queue_of",
    "share",
    "version",
]

FLAVORS, FLAVOR_ORDER, FLAVOR_RECORD = Flavors(), FlavorOrder(), FlavorRecord()
QUOTA, PREEMPTION = Quota(), QueuePreemption()


def filters_for(pod: Shape, nodes: NodeTable, filters: Sequence[Filter[Any]]) -> Sequence[Filter[Any]]:
    """A profile's filters, after those of the pod's queue. For a pod outside queues, the same object."""
    if not is_governed(pod, nodes):
        return filters
    version(nodes)
    ledger = ledger_of(nodes)
    queue = ledger.queue_of(pod)
    names = [name for group in queue.groups for name in group.flavors] if queue else []
    has_labels = any(ledger.tree.flavors[name].node_labels for name in names if name in ledger.tree.flavors)
    return (FLAVORS, QUOTA, *filters) if has_labels else (QUOTA, *filters)


def queue_of(pod: Shape, nodes: NodeTable) -> tuple[str, str]:
    """The names of its LocalQueue and ClusterQueue, or empty ones."""
    name = local_name(pod)
    return (name, cluster) if (cluster := cluster_queue(pod.namespace, name, nodes)) else ("", "")


def cluster_queue(namespace: str, local_queue: str, nodes: NodeTable) -> str:
    found = nodes.objects.get(api.LocalQueue, local_queue, namespace)
    return found.spec.cluster_queue if found else ""


def version(nodes: NodeTable) -> int:
    """Grows with any change to the spec of a queue, a cohort or a flavor."""
    return nodes.objects.version(api.ClusterQueue, api.LocalQueue)


def is_strict(name: str, nodes: NodeTable) -> bool:
    found = nodes.objects.get(api.ClusterQueue, name)
    return found is not None and found.spec.queueing_strategy == "StrictFIFO"


def share(name: str, nodes: NodeTable) -> tuple[int, ...]:
    """The weighted shares of what a ClusterQueue's cohorts borrow, and then it. () if none of them does."""
    ledger = ledger_of(nodes)
    queue = ledger.tree.queues.get(name)
    return ledger.share(queue) if queue else ()
