"""A question about one pod. It is answered in steps, between which the cluster may change."""

import contextlib
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from berth_scheduler.core.algorithm.runtime import ExtenderResult, Framework
from berth_scheduler.framework import NodeTable, PodInfo

T = TypeVar("T")

# Work that yields now and then, so that a leader can go on scheduling. Rows may change at each yield.
Steps: TypeAlias = Generator[None, None, T]

_NODES_PER_STEP = 100


def finish(steps: Generator[object, None, T]) -> T:
    """Do all the steps at once."""
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        result: T = stop.value
        return result


def batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Split the items into batches that are small enough for one step."""
    return (items[start : start + _NODES_PER_STEP] for start in range(0, len(items), _NODES_PER_STEP))


@dataclass(frozen=True)
class Question:
    framework: Framework
    pod: PodInfo
    external: ExtenderResult
    # The node that the pod already has, if any.
    node: str

    @property
    def nodes(self) -> NodeTable:
        return self.framework.nodes

    @property
    def uid(self) -> str:
        return self.pod.pod.metadata.uid

    def unplaced(self) -> contextlib.AbstractContextManager[None]:
        """Suppose that the pod holds no room, so that it doesn't stand in its own way. Never pause inside."""
        row = self.nodes.row_of(self.node)
        if row is None or self.uid not in self.nodes.infos[row].pods:
            return contextlib.nullcontext()
        return self.nodes.trial(row, without=[self.uid])
