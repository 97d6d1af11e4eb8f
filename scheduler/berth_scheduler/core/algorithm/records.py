"""How the best nodes scored when each recent pod was placed, for `berth why`."""

import contextlib
from collections import OrderedDict
from collections.abc import Mapping, Sized
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from berth_scheduler.core.algorithm.runtime import ExtenderResult, Framework
from berth_scheduler.framework import Shape

# The name under which the extenders' points are listed beside the plugins' scores.
EXTENDERS = "Extenders"
_TOP = 5
# About 1 kB each.
_KEPT = 10_000
# A record costs more than the decision did, so records are rate-limited by a token bucket.
_BURST, _PER_SECOND, _BEHIND_PER_SECOND = 500, 100, 10


class Record(NamedTuple):
    # The chosen node, then the best of the others.
    nodes: tuple[str, ...]
    plugins: tuple[str, ...]
    # Weighted: (plugins, nodes).
    scores: NDArray[np.float64]
    # How many nodes the pod fitted, and how many there were.
    feasible: int
    considered: int

    def scores_by_node(self) -> Mapping[str, Mapping[str, float]]:
        columns = zip(self.nodes, self.scores.T.tolist(), strict=True)
        return {node: dict(zip(self.plugins, column, strict=True)) for node, column in columns}


class Records:
    """The latest placements, by pod UID. They live in this process only."""

    def __init__(self, is_on: bool = True, backlog: Sized = ()) -> None:
        self._is_on, self._backlog = is_on, backlog
        self._records: OrderedDict[str, Record] = OrderedDict()
        self._tokens = float(_BURST)
        self._filled_at = -np.inf

    def note(
        self, framework: Framework, uid: str, pod: Shape, node: str, now: float, external: ExtenderResult
    ) -> None:
        """Call it after the choice, before the pod holds its room. Never raises."""
        if not self._is_on:
            return
        self.forget(uid)
        # Record less under a large backlog: records would cover few of its pods, and slow it down.
        is_behind = len(self._backlog) > _BURST
        burst, rate = (_BEHIND_PER_SECOND, _BEHIND_PER_SECOND) if is_behind else (_BURST, _PER_SECOND)
        tokens = min(burst, self._tokens + (now - self._filled_at) * rate)
        if tokens < 1:
            return
        # A pod that went to its nominated node was not scored, so its record takes twice the work.
        self._tokens, self._filled_at = tokens - (2 if framework.chosen_by is None else 1), now
        # Recording runs the plugins again. If one fails, drop the record and keep the placement.
        with contextlib.suppress(Exception):
            self._records[uid] = _record(framework, uid, pod, node, external)
        if len(self._records) > _KEPT:
            self._records.popitem(last=False)

    def forget(self, uid: str) -> None:
        self._records.pop(uid, None)

    def get(self, uid: str) -> Record | None:
        return self._records.get(uid)


def _record(framework: Framework, uid: str, pod: Shape, node: str, external: ExtenderResult) -> Record:
    nodes = framework.nodes
    totals = framework.chosen_by
    totals = np.array(framework.totals(pod, uid, external) if totals is None else totals)
    feasible = (totals > -np.inf).nonzero()[0]
    rows = [nodes.row_of(node)]
    for _ in range(min(_TOP, len(feasible)) - 1):
        totals[rows[-1]] = -np.inf
        rows.append(int(totals.argmax()))
    top = np.array(rows, np.intp)
    names = tuple([nodes.infos[row].name for row in top])
    scores = framework.scores(pod, feasible, top)
    if external.scores:
        scores[EXTENDERS] = [external.scores.get(name, 0) for name in names]
    table = np.array([*scores.values()], float).reshape(len(scores), len(names))
    return Record(names, tuple(scores), table, len(feasible), len(nodes.by_name()))
