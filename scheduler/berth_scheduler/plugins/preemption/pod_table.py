"""The pods of every node in order of importance, as matrices with one line for each row of the table."""

import math
from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from berth_scheduler.framework import ChangeLog, Column, Index, NodeTable, Shape
from berth_scheduler.framework.steps import Steps, batches
from berth_scheduler.plugins.preemption.budgets import Budgets, Changed
from berth_scheduler.plugins.preemption.victims import Outcome, importance

# One crowded node must not make every line huge.
MAX_SLOTS = 256
_ROWS_PER_STEP = 20

Matrix = NDArray[np.float64]


class PodTable:
    """Each line has a node's pods, most important first, then those nominated to it, then empty slots."""

    def __init__(self, nodes: NodeTable) -> None:
        self.nodes = nodes
        self.budgets = Budgets(nodes)
        self.changes = ChangeLog()
        self._clock = -1
        # An empty slot has infinite priority, and a shape that requests nothing.
        self.priority: Matrix = np.zeros((0, 1))
        self.start: Matrix = np.zeros((0, 1))
        # See `Budgets.violation_thresholds`.
        self.violates_above: Matrix = np.zeros((0, 1))
        self.shape = np.zeros((0, 1), np.intp)
        # For each line: how many slots hold the node's own pods, and whether any pod got no slot.
        self.residents = np.zeros(0, np.intp)
        self.overflows = np.zeros(0, bool)
        self._stale = np.zeros(0, bool)
        self._forget_shapes()

    def refresh(self) -> Steps[None]:
        """Rewrite the stale rows. The last step also covers changes made between steps, except to budgets."""
        self._note_stale(self.budgets.refresh())
        if np.count_nonzero(self._stale) > _ROWS_PER_STEP:
            for rows in batches(self._stale.nonzero()[0].tolist(), _ROWS_PER_STEP):
                self._write([row for row in rows if self._stale[row]])
                yield
            self._note_stale(Changed(set(), set()))
        self._write(self._stale.nonzero()[0].tolist())

    def _note_stale(self, budgets: Changed) -> None:
        log = self.nodes.lasting_changes
        if self._clock == log.clock and not any(budgets):
            return
        self._grow(log.size, self.shape.shape[1])
        if len(self.shapes) > 2 * self.shape.size:
            self._forget_shapes()
            self.shape[:], self._stale[:] = 0, True
        self._stale[log.since(self._clock)] = True
        if any(budgets):
            self._stale |= self._covered_by(budgets)
        self._clock = log.clock

    def requests(self, resource: str, codes: NDArray[np.intp]) -> Matrix:
        """What the shapes with these codes request."""
        known = self._requests.get(resource, np.zeros(1))
        if len(known) <= len(self.shapes):
            added = [float(shape.requests.get(resource, 0)) for shape in self.shapes[len(known) - 1 :]]
            known = self._requests[resource] = np.append(known, added)
        return known[codes]

    def _write(self, rows: list[int]) -> None:
        is_firm = self.nodes.nominations.is_firm
        for row in rows:
            info = self.nodes.infos[row]
            ranked = sorted([(importance(pod), uid, pod) for uid, pod in info.pods.items()])
            pods = [pod for _, _, pod in ranked]
            nominated = [pod.shape for pod in self.nodes.nominations.by_node.get(info.name, {}).values()]
            shapes = [pod.shape for pod in pods] + nominated
            self.changes.touch(row)
            self._stale[row] = False
            self.priority[row], self.violates_above[row], self.shape[row] = math.inf, math.inf, 0
            self.residents[row], self.overflows[row] = len(pods), len(shapes) > MAX_SLOTS
            if self.overflows[row]:
                continue
            self._grow(len(self.shape), len(shapes))
            self.shape[row, : len(shapes)] = [self._codes.get(shape) or self._add(shape) for shape in shapes]
            priorities: list[float] = [-each[0] for each, _, _ in ranked]
            priorities += [math.inf if is_firm(shape) else shape.spec.priority for shape in nominated]
            self.priority[row, : len(shapes)] = priorities
            self.start[row, : len(pods)] = [each[1] for each, _, _ in ranked]
            self.violates_above[row, : len(pods)] = self.budgets.violation_thresholds(pods)

    def _covered_by(self, changed: Changed) -> NDArray[np.bool_]:
        namespaces, covering = {namespace for namespace, _ in changed.allowances}, self.budgets.covering
        covered = [False] + [
            shape.namespace in changed.namespaces
            or (shape.namespace in namespaces and not changed.allowances.isdisjoint(covering(shape)))
            for shape in self.shapes
        ]
        found: NDArray[np.bool_] = np.array(covered)[self.shape].any(axis=1) | self.overflows
        return found

    def _add(self, shape: Shape) -> int:
        self.shapes.append(shape)
        self._codes[shape] = len(self.shapes)
        return len(self.shapes)

    def _forget_shapes(self) -> None:
        # The shape with code n is `shapes[n - 1]`. Code 0 is for empty slots.
        self.shapes: list[Shape] = []
        self._codes: dict[Shape, int] = {}
        self._requests: dict[str, Matrix] = {}

    def _grow(self, rows: int, slots: int) -> None:
        lines, width = self.shape.shape
        if rows <= lines and slots <= width:
            return
        more = (0, rows - lines), (0, max(slots - width, 0))
        self.priority = np.pad(self.priority, more, constant_values=math.inf)
        self.violates_above = np.pad(self.violates_above, more, constant_values=math.inf)
        self.start, self.shape = np.pad(self.start, more), np.pad(self.shape, more)
        self.residents, self.overflows = np.pad(self.residents, more[0]), np.pad(self.overflows, more[0])
        self._stale = np.pad(self._stale, more[0], constant_values=True)
        self.changes.grow(rows)


# At 5,000 nodes, a column takes up to 0.6 MB and one preemptor's outcomes up to 2 MB.
_KEPT_COLUMNS = 32
_KEPT_PREEMPTORS = 8


class PreemptionCache(Index):
    """What preemption keeps about one table from one attempt to the next."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.pod_table = PodTable(nodes)
        self.column = lru_cache(_KEPT_COLUMNS)(self._new_column)
        self.outcomes = lru_cache(_KEPT_PREEMPTORS)(self._new_outcomes)
        self._priorities: dict[int, int] = {}

    def count(self, row: int, pod: Shape, change: int) -> None:
        priority = pod.spec.priority
        if pods := self._priorities.pop(priority, 0) + change:
            self._priorities[priority] = pods

    def has_lower(self, priority: int) -> bool:
        """Whether any placed pod has a lower priority."""
        return min(self._priorities, default=priority) < priority

    def _new_column(self, compute: Callable[..., Any], *arguments: Hashable) -> Column:
        """A column of `compute(pod_table, *arguments, rows)`."""
        return Column(self.pod_table.changes, partial(compute, self.pod_table, *arguments))

    def _new_outcomes(self, preemptor: Hashable) -> dict[int, tuple[Hashable, Outcome]]:
        """By row: a stamp of the state that was tried, and what came of it."""
        return {}
