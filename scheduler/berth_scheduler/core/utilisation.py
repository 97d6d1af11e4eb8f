"""How full a cluster is, by what its pods request."""

from typing import TypedDict

import numpy as np

from berth_scheduler.framework import NodeTable

_FIRST = ("cpu", "memory", "pods")


class Usage(TypedDict):
    """Of one resource. Amounts are in millicores or whole units, and the nodes' figures in percent."""

    requested: int
    allocatable: int
    emptiestNode: float
    fullestNode: float


def utilisation(nodes: NodeTable) -> dict[str, Usage]:
    """Of CPU, memory, pods, and each other resource that is both offered and requested."""
    infos = [nodes.infos[row] for row in nodes.by_name()]
    asked = {name for info in infos for name, amount in info.requested.items() if amount}
    found = {}
    for name in (*_FIRST, *sorted(asked - {*_FIRST})):
        pairs = [(info.requested.get(name, 0), has) for info in infos if (has := info.allocatable.get(name))]
        if shares := [round(100 * used / has, 1) for used, has in pairs]:
            requested, allocatable = map(sum, zip(*pairs, strict=True))
            found[name] = Usage(
                requested=requested,
                allocatable=allocatable,
                emptiestNode=min(shares),
                fullestNode=max(shares),
            )
    return found


def requested_ratios(nodes: NodeTable) -> dict[tuple[str, ...], float]:
    """The requested share of the emptiest, median and fullest node, by resource and by that rank."""
    found: dict[tuple[str, ...], float] = {}
    for name in _FIRST:
        resource = nodes.resource(name)
        rows = nodes.present & (resource.offered > 0)
        if len(shares := np.sort(resource.requested[rows] / resource.divisor[rows])):
            for rank, index in (("emptiest", 0), ("median", len(shares) // 2), ("fullest", -1)):
                found[name, rank] = float(shares[index])
    return found
