"""Keep pods off nodes whose conditions are bad. Unlike a taint, a condition can't be tolerated."""

from collections.abc import Mapping
from typing import NamedTuple

from berth import api
from berth.conventions import placement
from berth_scheduler.framework import ClusterEvent, Filter, Mask, NodeTable, Reads, Rows, Shape


class Fault(NamedTuple):
    """A condition, and the statuses of it that rule a node out. A node that doesn't report it passes."""

    condition: str
    statuses: tuple[str, ...] = ("True",)

    def is_in(self, conditions: frozenset[tuple[str, str]]) -> bool:
        return any((self.condition, status) in conditions for status in self.statuses)


def _conditions(node: api.Node) -> frozenset[tuple[str, str]]:
    return frozenset((each.type, each.status) for each in node.status.conditions)


class NodeConditions(Filter[bool]):
    name = "CheckNodeCondition"
    reads = Reads.NODE
    wakes_on = ClusterEvent.NODE_CHANGED
    faults: Mapping[str, Fault] = {
        "node(s) were not ready": Fault("Ready", ("False", "Unknown")),
        "node(s) were out of disk space": Fault("OutOfDisk", ("True", "Unknown")),
        "node(s) had unavailable network": Fault("NetworkUnavailable", ("True", "Unknown")),
    }

    def prepare(self, pod: Shape, nodes: NodeTable) -> bool | None:
        return True

    def filter(self, need: bool, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        conditions = nodes.trait(_conditions)
        return {reason: conditions.where(fault.is_in, rows) for reason, fault in self.faults.items()}

    def particulars(self, need: bool, reason: str, nodes: NodeTable, row: int) -> str:
        condition = self.faults[reason].condition
        return f"{condition} is {dict(_conditions(nodes.infos[row].node))[condition]}"


class DiskPressure(NodeConditions):
    name = "CheckNodeDiskPressure"
    faults: Mapping[str, Fault] = {"node(s) had disk pressure": Fault("DiskPressure")}


class PidPressure(NodeConditions):
    name = "CheckNodePIDPressure"
    faults: Mapping[str, Fault] = {"node(s) had pid pressure": Fault("PIDPressure")}


class MemoryPressure(NodeConditions):
    """Only for BestEffort pods, which would be the first to be evicted there."""

    name = "CheckNodeMemoryPressure"
    faults: Mapping[str, Fault] = {"node(s) had memory pressure": Fault("MemoryPressure")}

    def prepare(self, pod: Shape, nodes: NodeTable) -> bool | None:
        spec = pod.spec
        holders = [spec.resources, *(each.resources for each in (*spec.init_containers, *spec.containers))]
        amounts = [placement.amounts(side) for each in holders for side in (each.requests, each.limits)]
        return None if any(each.get("cpu") or each.get("memory") for each in amounts) else True
