"""A question about one pod. It is answered in steps, between which the cluster may change."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from berth_scheduler.core.algorithm.runtime import ExtenderResult, Framework
from berth_scheduler.framework import Filter, NodeTable, PodInfo, steps
from berth_scheduler.plugins import queues

T = TypeVar("T")

# The budget of one step: its number of nodes times the size of the pod's spec.
_BYTES_PER_STEP = 100_000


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

    @property
    def filters(self) -> Sequence[Filter[Any]]:
        return queues.filters_for(self.pod.shape, self.nodes, self.framework.profile.filters)

    def batches(self, per_node: Sequence[T]) -> Iterator[Sequence[T]]:
        """Small enough for one step: the larger the pod, the fewer nodes."""
        return steps.batches(per_node, max(1, _BYTES_PER_STEP // max(self.pod.shape.spec.ByteSize(), 1000)))

    def unplaced(self) -> contextlib.AbstractContextManager[None]:
        """Suppose that the pod holds no room, so that it doesn't stand in its own way. Never pause inside."""
        row = self.nodes.row_of(self.node)
        if row is None or self.uid not in self.nodes.infos[row].pods:
            return contextlib.nullcontext()
        return self.nodes.trial(row, without=[self.uid])
