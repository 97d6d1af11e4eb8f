"""Describes nodes, with what their pods have taken."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from berth import api
from berth.columns.cluster import node_roles
from berth.columns.table import age, flag
from berth.conventions import placement
from berth.machinery import quantity
from berth_cli.output.descriptions import common
from berth_cli.output.descriptions.layout import Section, grid

_USUAL = ("cpu", "memory", "ephemeral-storage")


def details(node: api.Node, pods: list[api.Pod], live: bool, now: float) -> Section:
    """`pods` are the node's unfinished pods, and `live` is whether it holds its lease."""
    status, info = node.status, node.status.node_info
    conditions = [
        (each.type, each.status, common.moment(each.last_transition_time) or "", each.reason, each.message)
        for each in status.conditions
    ]
    return {
        "Roles": node_roles(node),
        "Taints": [f"{each.key}{each.value and '=' + each.value}:{each.effect}" for each in node.spec.taints],
        "Unschedulable": flag(node.spec.unschedulable),
        "Lease": "live" if live else "not held (no agent is renewing it)",
        "Runtimes": ", ".join(sorted(placement.runtimes(node))),
        "Conditions": grid(("Type", "Status", "LastTransitionTime", "Reason", "Message"), conditions),
        "Addresses": {each.type: each.address for each in status.addresses},
        "Capacity": common.quantities(status.capacity),
        "Allocatable": common.quantities(status.allocatable),
        "System Info": {
            "Kernel Version": info.kernel_version or None,
            "OS Image": info.os_image or None,
            "Operating System": info.operating_system or None,
            "Architecture": info.architecture or None,
            "Container Runtime Version": info.container_runtime_version or None,
            "Kubelet Version": info.kubelet_version or None,
        },
        **_usage(placement.amounts(status.allocatable or status.capacity), pods, now),
    }


def _usage(room: Mapping[str, int], pods: list[api.Pod], now: float) -> Section:
    def shares(resource: str, *sides: Mapping[str, int]) -> list[str]:
        whole = room.get(resource, 0)
        counts = [side.get(resource, 0) for side in sides]
        return [f"{quantity.show(resource, n)} ({n * 100 // whole if whole else 0}%)" for n in counts]

    rows = []
    requested, limited = Counter[str](), Counter[str]()
    for pod in pods:
        requests, limits = placement.requests(pod.spec), placement.limits(pod.spec)
        requested.update(requests)
        limited.update(limits)
        cpu, memory = shares("cpu", requests, limits), shares("memory", requests, limits)
        rows.append((pod.metadata.namespace, pod.metadata.name, *cpu, *memory, age(pod, now)))
    resources = [*_USUAL, *sorted({*room, *requested, *limited} - {*_USUAL, "pods"})]
    headings = ("Namespace", "Name", "CPU Requests", "CPU Limits", "Memory Requests", "Memory Limits", "Age")
    return {
        "Non-terminated Pods": [f"({len(pods)} in total)"],
        "Pods": grid(headings, rows) if rows else None,
        "Allocated resources": grid(
            ("Resource", "Requests", "Limits"),
            [(name, *shares(name, requested, limited)) for name in resources],
        ),
    }
