"""What the scorers that look at allocated resources have in common."""

from collections.abc import Mapping

import numpy as np

from berth_scheduler.framework import NodeTable, Reads, Scorer, Scores, Shape

# A resource, the pod's amount of it and its weight each.
Asks = tuple[tuple[str, float, float], ...]

_ALWAYS_SCORED = ("cpu", "memory", "ephemeral-storage")


def is_scored(resource: str, requests: Mapping[str, int]) -> bool:
    """GPUs and the like count only for the pods that request them, and the number of pods never does."""
    return resource in _ALWAYS_SCORED or (resource != "pods" and bool(requests.get(resource)))


def floor(values: Scores) -> Scores:
    """`np.floor`, in place, and without its cost on a lone row."""
    return np.floor(values, out=values) if isinstance(values, np.ndarray) else values // 1.0


class Strategy(Scorer[Asks]):
    """A weighted mean over resources, which leaves out those that a node lacks.

    Shares are worked out in floats, which equals integer division up to 2**53 / 100 units, or 90 TB.
    """

    name = "NodeResourcesFit"
    reads = Reads.USAGE

    def __init__(self, resources: Mapping[str, int] | None = None) -> None:
        self.resources = dict(resources or {"cpu": 1, "memory": 1})

    def prepare(self, pod: Shape, nodes: NodeTable) -> Asks | None:
        presumed = pod.presumed
        asks = tuple(
            (resource, float(presumed.get(resource, 0)), float(weight))
            for resource, weight in self.resources.items()
            if is_scored(resource, presumed)
        )
        return asks or None
