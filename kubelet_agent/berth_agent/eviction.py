"""Which pod has to go when a node is short of memory, in the kubelet's order. No I/O."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from berth import api, placement, quantity
from berth_agent.admit import is_critical
from berth_agent.runtime import Usage


class Tenant(NamedTuple):
    pod: api.Pod
    # In bytes.
    used: int
    requested: int


def victim(pods: Iterable[api.Pod], usage: Mapping[str, Mapping[str, Usage]]) -> Tenant | None:
    """Those above their request go first, then those of low priority, then those furthest above it."""
    tenants = [
        Tenant(
            pod,
            sum(each.memory_bytes for each in containers.values()),
            placement.requests(pod.spec).get("memory", 0),
        )
        for pod in pods
        if (containers := usage.get(pod.metadata.uid)) and not is_critical(pod.spec)
    ]
    return min(
        tenants,
        key=lambda each: (each.used <= each.requested, each.pod.spec.priority, each.requested - each.used),
        default=None,
    )


def explain(tenant: Tenant, threshold: int, available: int) -> str:
    def show(count: int) -> str:
        return quantity.show("memory", count >> 10 << 10)

    return (
        "The node was low on resource: memory. "
        f"Threshold quantity: {show(threshold)}, available: {show(available)}. "
        f"The pod was using {show(tenant.used)}, and requests {show(tenant.requested)}."
    )
