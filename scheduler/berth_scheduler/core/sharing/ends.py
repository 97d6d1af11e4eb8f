"""The placed pods as columns, with when each must end. It is filled only once some job lacks room."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from berth.machinery import objects
from berth_scheduler.core.sharing.accounts import Accounts
from berth_scheduler.core.sharing.run_times import (
    LEAST_PATIENCE,
    MOST_PATIENCE,
    USER_LABEL,
    Deadlines,
    can_finish,
)
from berth_scheduler.framework import NodeTable, PodInfo, Shape
from berth_scheduler.framework.steps import SLICE_SECONDS

Floats = NDArray[np.float64]

# A pod that is this far past its limit and its grace period is stuck, and is not waited for.
OVERDUE_SECONDS = 60
_ROW, _END, _GIVEN_UP, _START, _USER, _PRIORITY = range(6)
_EMPTY = 0, math.inf, math.inf, math.inf, 0, math.inf


class Times(NamedTuple):
    """When each slot's pod is expected to end, or infinity if it is not."""

    # The end that its `activeDeadlineSeconds`, its Job's, or its deletion guarantees.
    firm: Floats
    # For a pod that will finish but has no limit: when we stop waiting for it.
    soft: Floats


class Ends:
    """A pod has a slot in each column. An empty slot requests nothing."""

    def __init__(self, nodes: NodeTable, accounts: Accounts, deadlines: Deadlines) -> None:
        self._nodes, self._accounts, self._deadlines = nodes, accounts, deadlines
        self._start_over()

    def _start_over(self) -> None:
        self._clock: int = -1
        self._edits: int = self._deadlines.edits.clock
        self._stale: set[int] = set()
        self._facts: Floats = np.zeros((0, len(_EMPTY)))
        self._requests: dict[str, Floats] = {}
        # By row and UID: the slot, and the shape and the start that it was filled from.
        self._known: dict[int, dict[str, tuple[int, Shape, int]]] = {}
        self._spare: list[int] = []
        self._users: dict[tuple[str, str], int] = {}

    @property
    def rows(self) -> NDArray[np.intp]:
        return self._facts[:, _ROW].astype(np.intp)

    def requests(self, resource: str) -> Floats:
        return self._requests.get(resource, np.zeros(len(self._facts)))

    def slots_on(self, row: int) -> dict[str, int]:
        """By UID."""
        return {uid: slot for uid, (slot, _, _) in self._known.get(row, {}).items()}

    def times(self, below_priority: float) -> Times:
        """Pods below this priority can be preempted, so they count as gone at once."""
        facts, now = self._facts, self._accounts.now
        # A pod past its deadline still holds its room, so its end is at least a second from now.
        is_awaited = (facts[:, _GIVEN_UP] > now) & (facts[:, _END] <= now + MOST_PATIENCE)
        firm = np.where(is_awaited, np.maximum(facts[:, _END], now + 1), np.inf)
        firm[facts[:, _PRIORITY] < below_priority] = 0
        soft = facts[:, _START]
        if self._users:
            patience = [self._accounts.of(name).run_times.patience(user) for name, user in self._users]
            soft = soft + np.array(patience)[facts[:, _USER].astype(np.intp)]
            soft[(soft <= now) | (firm == 0)] = np.inf
        return Times(firm, soft)

    def refresh(self) -> bool:
        """Catch up for one slice of time. Returns whether that was enough."""
        nodes, log = self._nodes, self._nodes.lasting_changes
        if self._edits != self._deadlines.edits.clock or len(self._users) > len(self._facts):
            self._start_over()
        if self._clock != log.clock:
            self._stale.update(log.each_since(self._clock))
            self._clock = log.clock
        until = nodes.timer.clock() + SLICE_SECONDS
        while self._stale and nodes.timer.clock() <= until:
            self._write(self._stale.pop())
        return not self._stale

    def _write(self, row: int) -> None:
        before, known = self._known.pop(row, {}), {}
        for uid, pod in self._nodes.infos[row].pods.items():
            old = before.get(uid)
            if old and old[1] is pod.shape and (old[2] or not pod.started):
                known[uid] = before.pop(uid)
            else:
                start = pod.started
                known[uid] = self._fill(row, pod, start or self._accounts.now), pod.shape, start
        if known:
            self._known[row] = known
        for slot, shape, _ in before.values():
            self._facts[slot] = _EMPTY
            for name in shape.requests.keys() & self._requests.keys():
                self._requests[name][slot] = 0
            self._spare.append(slot)

    def _fill(self, row: int, pod: PodInfo, start: int) -> int:
        if not self._spare:
            self._grow()
        slot, shape, spec = self._spare.pop(), pod.shape, pod.shape.spec
        end, soft_start, user = self._deadlines.end(shape, start), math.inf, 0
        if shape.terminating and objects.is_deleting(pod.pod):
            end = min(end, pod.pod.metadata.deletion_timestamp.seconds)
        elif end > start + MOST_PATIENCE and can_finish(shape):
            # A deadline that far off is treated like no deadline.
            key = shape.namespace, shape.labels.get(USER_LABEL, "")
            soft_start, user = start, self._users.setdefault(key, len(self._users))
        given_up = end + min(spec.termination_grace_period_seconds, LEAST_PATIENCE) + OVERDUE_SECONDS
        self._facts[slot] = row, end, given_up, soft_start, user, spec.priority
        for name, amount in shape.requests.items():
            if name in self._requests:
                self._requests[name][slot] = amount
            elif self._nodes.has_resource(name):
                self._requests.setdefault(name, np.zeros(len(self._facts)))[slot] = amount
        return slot

    def _grow(self) -> None:
        size = len(self._facts)
        more = max(16, size // 2)
        self._facts = np.asfortranarray(np.vstack([self._facts, np.tile(_EMPTY, (more, 1))]))
        self._requests = {name: np.pad(column, (0, more)) for name, column in self._requests.items()}
        self._spare += range(size, size + more)
