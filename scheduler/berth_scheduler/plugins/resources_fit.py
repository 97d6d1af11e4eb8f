"""Keep the nodes that have room for everything a pod requests."""

from collections.abc import Iterable
from functools import lru_cache

from berth.machinery import quantity
from berth_scheduler.framework import ClusterEvent, Mask, NodeTable, Reads, Rows, Shape
from berth_scheduler.framework.plugin import ResourceFilter

# Tuples of (reason, resource, amount).
Asks = tuple[tuple[str, str, int], ...]

# A node's reasons come in this order, as in kube-scheduler, and then by name.
_FIRST = {"pods": 0, "cpu": 1, "memory": 2, "ephemeral-storage": 3}


class ResourcesFit(ResourceFilter[Asks]):
    """Only extended resources can be ignored: by name, or by group, which is the part before the slash."""

    name = "NodeResourcesFit"
    reads = Reads.USAGE
    wakes_on = ClusterEvent.POD_LEFT | ClusterEvent.NODE_ALLOCATABLE

    def __init__(self, ignored_resources: Iterable[str] = (), ignored_groups: Iterable[str] = ()) -> None:
        self.ignored_resources = frozenset(ignored_resources)
        self.ignored_groups = frozenset(ignored_groups)
        self._counted = lru_cache(256)(self._reasons_and_names)

    def prepare(self, pod: Shape, nodes: NodeTable) -> Asks:
        # Only what is requested counts: a node that is overbooked on GPUs can still take a CPU-only pod.
        requests = pod.requests
        counted = self._counted(*requests)
        return tuple([(reason, name, requests[name]) for reason, name in counted if requests[name]])

    def filter(self, need: Asks, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        return {reason: nodes.resource(resource).free[rows] < amount for reason, resource, amount in need}

    def evicting_may_help(self, need: Asks, reason: str, nodes: NodeTable, rows: Rows) -> Mask:
        resource, amount = _ask(need, reason)
        columns = nodes.resource(resource)
        return resource == "pods" or columns.divisor[rows] * columns.offered[rows] >= float(amount)

    def least_free(self, need: Asks) -> dict[str, int]:
        return {resource: amount for _, resource, amount in need}

    def particulars(self, need: Asks, reason: str, nodes: NodeTable, row: int) -> str:
        resource, amount = _ask(need, reason)
        allocatable = nodes.infos[row].allocatable.get(resource, 0)
        if resource == "pods":
            return f"holds {len(nodes.infos[row].pods)} of at most {allocatable} pods"
        needs = f"needs {quantity.show(resource, amount)} {'CPU' if resource == 'cpu' else resource}"
        if not allocatable:
            return f"{needs}, has none"
        free = int(nodes.resource(resource).free[row])
        return (
            f"{needs}, {quantity.show(resource, free)} free: {quantity.show(resource, amount - free)} short"
        )

    def _reasons_and_names(self, *resources: str) -> list[tuple[str, str]]:
        return [
            ("Too many pods" if name == "pods" else f"Insufficient {name}", name)
            for name in sorted(resources, key=lambda name: (_FIRST.get(name, len(_FIRST)), name))
            if not ("/" in name and self._ignores(name))
        ]

    def _ignores(self, resource: str) -> bool:
        listed = resource in self.ignored_resources or resource.partition("/")[0] in self.ignored_groups
        return listed and "kubernetes.io/" not in resource


def _ask(need: Asks, reason: str) -> tuple[str, int]:
    return next((resource, amount) for each, resource, amount in need if each == reason)
