"""Stops a pod that overtook more important ones in the queue from taking the room that they wait for."""

import contextlib
import itertools
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from berth_scheduler.core.algorithm.runtime import NO_EXTENDERS, ExtenderResult, Framework
from berth_scheduler.core.queue.entries import QueuedPod
from berth_scheduler.core.queue.lines import MANY_FAILURES
from berth_scheduler.core.queue.scheduling_queue import Queue
from berth_scheduler.core.queue.unschedulable import least_free
from berth_scheduler.framework import Filter, Mask, NodeTable, Rows, Shape
from berth_scheduler.framework.steps import SLICE_SECONDS

# For this long, a namespace's pods give way to any rival. After it, only to one that is short of room.
PATIENCE_SECONDS = 0.25


class _Unchanged(Filter[int]):
    """Keeps the nodes that have not changed since a reading of `lasting_changes`. It is in no profile."""

    name = "Queue"

    def prepare(self, pod: Shape, nodes: NodeTable) -> None:
        return None

    def filter(self, need: int, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        return {"node(s) were kept for more important pods": nodes.lasting_changes.changed_since(need, rows)}


_UNCHANGED = _Unchanged()


class _Rival(NamedTuple):
    """A pod that would have been tried earlier, if namespaces did not take turns.

    It is the first of a woken equivalence class or of a `Line`.
    """

    first: QueuedPod
    # How many pods it stands for.
    pods: int


class Overtaking:
    def __init__(self, queue: Queue, nodes: NodeTable, frameworks: Mapping[str, Framework]) -> None:
        self._queue, self._nodes, self._frameworks = queue, nodes, frameworks
        self._order = queue.turns.order
        # By namespace: since when its pods have had to give way.
        self.since: dict[str, float] = {}

    def may_have_rivals(self, entry: QueuedPod, external: ExtenderResult) -> bool:
        queue = self._queue
        return bool(queue.requests.awake or queue.turns.may_outrank(entry) or external is not NO_EXTENDERS)

    def settle(
        self, entry: QueuedPod, framework: Framework, node: str, external: ExtenderResult, now: float
    ) -> str | None:
        """The node that a pod may take, given that it chose `node`. None if it was requeued for a rival."""
        row = self._nodes.row_of(node)
        if row is None or node == entry.nomination:
            return node
        woken = self._woken(entry, row)
        if len(woken) > MANY_FAILURES:
            # Too many to ask, so the pod goes where all of them have already failed, if it can.
            kept = (_UNCHANGED, self._queue.requests.oldest_failure())
            other = framework.choose(
                entry.info.shape, entry.uid, external._replace(filters=[*external.filters, kept])
            )
            if isinstance(other, str):
                node, row, woken = other, self._nodes.row_of(other), []
        return None if self._gives_way(entry, woken, row, external, now) else node

    def holds_back_gang(self, entry: QueuedPod, external: ExtenderResult, now: float) -> bool:
        """Whether a gang's pod was requeued for a rival. A gang may take any node, so all nodes count."""
        return not entry.nomination and self._gives_way(entry, self._woken(entry, None), None, external, now)

    def _woken(self, entry: QueuedPod, row: int | None) -> list[_Rival]:
        """The overtaken classes that the row, or any, has enough room for. It stops once they are many."""
        nodes, table, order = self._nodes, self._queue.requests, self._order(entry)
        if not table.awake:
            return []
        if row is None:
            room = {
                name: float(np.max(nodes.resource(name).free[nodes.present], initial=0))
                for name in table.resources
            }
        else:
            # A rival may add to the free room by preempting.
            lower = self._lower_priority_pods(entry, row).values()
            room = {
                name: float(nodes.resource(name).free[row]) + sum(pod.requests.get(name, 0) for pod in lower)
                for name in table.resources
            }

        def find(failed_before: float) -> list[_Rival]:
            rivals = (_Rival(each.head, len(each.members)) for each in table.within(room, failed_before))
            return [
                *itertools.islice(
                    (each for each in rivals if self._order(each.first) < order), MANY_FAILURES + 1
                )
            ]

        found = find(math.inf)
        if row is not None and (len(found) > MANY_FAILURES or any(map(_is_slow, found))):
            return find(nodes.lasting_changes.stamp(row))
        return found

    def _gives_way(
        self, entry: QueuedPod, woken: list[_Rival], row: int | None, external: ExtenderResult, now: float
    ) -> bool:
        """Whether the pod must yield to a rival. If so, the rival goes next and the pod is requeued."""
        # Among equals, a pod that has never been tried has no claim: the turns decide.
        passed = [
            _Rival(first, len(line))
            for first, line in self._queue.overtaken_by(entry, is_parked=external is not NO_EXTENDERS)
            if first.rank < entry.rank or first.failure
        ]
        namespace = entry.info.shape.namespace
        if not passed and not woken:
            self.since.pop(namespace, None)
            return False
        if now - self.since.get(namespace, now) >= PATIENCE_SECONDS:
            rival = self._short_of_room(entry, passed + woken, row)
        elif row is None or len(woken) > MANY_FAILURES:
            rival = min((each.first for each in passed + woken), key=self._order)
        else:
            rival = self._fitting(entry, passed + woken, row)
        if rival:
            self.since.setdefault(namespace, now)
            self._queue.promote(rival)
            self._queue.retry(entry)
        return rival is not None

    def _fitting(self, entry: QueuedPod, rivals: list[_Rival], row: int) -> QueuedPod | None:
        """The most important rival that fits the row, possibly by preempting.

        A rival that is too slow to check in the time left counts as fitting.
        """
        nodes, lower = self._nodes, self._lower_priority_pods(entry, row)

        def fits(first: QueuedPod, framework: Framework) -> bool:
            return framework.fits(first.info.shape, first.uid, row)

        rivals = sorted(rivals, key=lambda each: self._order(each.first))
        until = nodes.timer.clock() + SLICE_SECONDS
        for without in ({}, lower) if lower else ({},):
            with nodes.trial(row, without=without) if without else contextlib.nullcontext():
                for each in rivals:
                    if _is_slow(each) or nodes.timer.clock() > until or self._check_rival(each.first, fits):
                        return each.first
        return None

    def _short_of_room(self, entry: QueuedPod, rivals: list[_Rival], row: int | None) -> QueuedPod | None:
        """A rival that fits the row, and whose pods would not all fit on the other nodes."""
        nodes = self._nodes

        def lacks_room(first: QueuedPod, framework: Framework) -> bool:
            shape = first.info.shape
            if row is not None and not framework.fits(shape, first.uid, row):
                return False
            feasible = framework.totals(shape, first.uid) > -np.inf
            slots = np.where(feasible, pods[first], 0)
            for name, amount in least_free(framework.plan(shape), nodes).items():
                slots = np.minimum(slots, nodes.resource(name).free // amount)
            # A gang may take any of the room.
            return bool(
                feasible.any() and (slots.max() if row is None else slots[row]) + pods[first] > slots.sum()
            )

        pods = dict(rivals)
        until = nodes.timer.clock() + SLICE_SECONDS
        for each in rivals:
            if nodes.timer.clock() > until:
                break
            if not _is_slow(each) and not each.first.work and self._check_rival(each.first, lacks_room):
                return each.first
        return None

    def _check_rival(self, rival: QueuedPod, question: Callable[[QueuedPod, Framework], bool]) -> bool:
        """Run a check on a rival, and charge the time to the rival instead of the current pod."""
        timer = self._nodes.timer
        spent, timer.started = timer.elapsed(), timer.clock()
        try:
            return question(rival, self._frameworks[rival.info.shape.spec.scheduler_name])
        except (Exception, SystemExit):
            # That is the rival's fault, and is reported when its turn comes.
            return False
        finally:
            rival.cost = timer.elapsed()
            self._queue.charge(rival.cost, rival)
            timer.started = timer.clock() - spent

    def _lower_priority_pods(self, entry: QueuedPod, row: int) -> dict[str, Shape]:
        priority, pods = entry.info.shape.spec.priority, self._nodes.infos[row].pods
        return {uid: pod.shape for uid, pod in pods.items() if pod.shape.spec.priority < priority}


def _is_slow(rival: _Rival) -> bool:
    return rival.first.cost > SLICE_SECONDS
