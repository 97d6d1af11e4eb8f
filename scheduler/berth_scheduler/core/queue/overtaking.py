"""Stops a pod that overtook more important ones in the queue from taking the room that they wait for."""

import contextlib
import itertools
import math
from collections.abc import Mapping

import numpy as np

from berth_scheduler.core.algorithm.runtime import ExtenderResult, Framework
from berth_scheduler.core.queue.entries import QueuedPod
from berth_scheduler.core.queue.scheduling_queue import MANY_FAILURES, Queue
from berth_scheduler.core.queue.unschedulable import EquivalenceClass
from berth_scheduler.framework import Filter, Mask, NodeTable, Rows, Shape
from berth_scheduler.framework.plugin import PluginError

# A limit, because the overtaken pods may fail anyway and be woken again, for ever.
_MAX_DEFERRALS = 3


class _Unchanged(Filter[int]):
    """Keeps the nodes that have not changed since a reading of `lasting_changes`. It is in no profile."""

    name = "Queue"

    def prepare(self, pod: Shape, nodes: NodeTable) -> None:
        return None

    def filter(self, need: int, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        return {"node(s) were kept for more important pods": nodes.lasting_changes.changed_since(need, rows)}


_UNCHANGED = _Unchanged()


class Overtaking:
    def __init__(self, queue: Queue, nodes: NodeTable, frameworks: Mapping[str, Framework]) -> None:
        self._queue, self._nodes, self._frameworks = queue, nodes, frameworks

    def settle(
        self, entry: QueuedPod, framework: Framework, node: str, external: ExtenderResult
    ) -> str | None:
        """The node that a pod may take, having chosen this one. With None, it is back in the queue."""
        row = self._nodes.row_of(node)
        if row is None or node == entry.nomination or entry.deferrals >= _MAX_DEFERRALS:
            return node
        # A rival may add to the free room by preempting.
        priority, pods = entry.info.shape.spec.priority, self._nodes.infos[row].pods
        lower = {uid: pod.shape for uid, pod in pods.items() if pod.shape.spec.priority < priority}
        room = {
            name: float(self._nodes.resource(name).free[row])
            + sum(pod.requests.get(name, 0) for pod in lower.values())
            for name in self._queue.requests.resources
        }
        rivals = self._rivals(entry, room)
        if len(rivals) > MANY_FAILURES:
            rivals = self._rivals(entry, room, failed_before=self._nodes.lasting_changes.stamp(row))
        if len(rivals) > MANY_FAILURES:
            # Too many to ask, so the pod goes where all of them have already failed, or else after them.
            kept = (_UNCHANGED, self._queue.requests.oldest_failure())
            other = framework.choose(
                entry.info.shape,
                entry.uid,
                external._replace(filters=[*external.filters, kept]),
            )
            if isinstance(other, str):
                return other
        elif rivals:
            fitting = {group for group in rivals if self._fits(group.head, row)}
            with self._nodes.trial(row, without=lower) if lower else contextlib.nullcontext():
                rivals = [
                    each for each in rivals if each in fitting or (lower and self._fits(each.head, row))
                ]
        return None if self._give_way(entry, rivals) else node

    def holds_back_gang(self, entry: QueuedPod) -> bool:
        """Whether a pod is back in the queue, because its gang may take room on any node."""
        if entry.nomination or entry.deferrals:
            return False
        nodes, resources = self._nodes, self._queue.requests.resources
        room = {
            name: float(np.max(nodes.resource(name).free[nodes.present], initial=0)) for name in resources
        }
        return self._give_way(entry, self._rivals(entry, room))

    def _rivals(
        self, entry: QueuedPod, room: Mapping[str, float], failed_before: float = math.inf
    ) -> list[EquivalenceClass]:
        """The overtaken classes that this room is enough for. The list stops once they are many."""
        order, groups = entry.order, self._queue.requests.within(room, failed_before)
        return [*itertools.islice((each for each in groups if each.head.order < order), MANY_FAILURES + 1)]

    def _fits(self, rival: QueuedPod, row: int) -> bool:
        shape = rival.info.shape
        try:
            return self._frameworks[shape.spec.scheduler_name].fits(shape, rival.uid, row)
        except (PluginError, SystemExit):
            # That is the rival's fault, and is reported when its turn comes.
            return False

    def _give_way(self, entry: QueuedPod, rivals: list[EquivalenceClass]) -> bool:
        if len(rivals) > MANY_FAILURES:
            entry.deferrals = _MAX_DEFERRALS
            self._queue.defer(entry)
        elif rivals:
            entry.deferrals += 1
            self._queue.promote(rivals)
            self._queue.retry(entry)
        return bool(rivals)
