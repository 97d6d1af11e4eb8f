"""Prefer the nodes whose CPU and memory would be used in equal shares."""

import numpy as np

from berth_scheduler.framework import NodeTable, Reads, Rows, Scorer, Scores, Shape, clamp

CpuAndMemory = tuple[float, float]


class BalancedAllocation(Scorer[CpuAndMemory]):
    name = "NodeResourcesBalancedAllocation"
    reads = Reads.USAGE

    def prepare(self, pod: Shape, nodes: NodeTable) -> CpuAndMemory | None:
        need = float(pod.requests.get("cpu", 0)), float(pod.requests.get("memory", 0))
        return need if any(need) else None

    def score(self, need: CpuAndMemory, nodes: NodeTable, rows: Rows) -> Scores:
        cpu, memory = nodes.resource("cpu"), nodes.resource("memory")
        cpu_share = clamp((cpu.requested[rows] + need[0]) / cpu.divisor[rows], 0.0, 1.0)
        memory_share = clamp((memory.requested[rows] + need[1]) / memory.divisor[rows], 0.0, 1.0)
        # A node that lacks one of the two has nothing to balance.
        gap = abs(cpu_share - memory_share) * cpu.offered[rows] * memory.offered[rows]
        return np.floor((1 - gap * 0.5) * 100)
