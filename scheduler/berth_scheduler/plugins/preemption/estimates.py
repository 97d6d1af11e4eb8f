"""What evicting would cost on each node if resources were all that mattered, for all nodes at once."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from berth_scheduler.framework import Rows
from berth_scheduler.plugins.preemption.roster import Matrix, Roster
from berth_scheduler.plugins.preemption.victims import OFFSET, Cost

# Up to here, floats count whole numbers exactly.
_EXACT = 2.0**52
_COST = (np.float64, len(Cost._fields))

# Resources, and how much of each the preemptor needs.
Wants = tuple[tuple[str, int], ...]


def estimate(roster: Roster, wants: Wants, priority: int, rows: Rows) -> Any:
    """A record for each of the rows, with these fields:

    unknown     The node has too many pods, or amounts too large, for the rest to be trusted.
    outranks    It has a pod of lower priority.
    promised    A pod that must keep its room is nominated to it.
    short       For each want, whether there is too little even with all lower pods gone.
    cost        The `Cost` of making room.
    floor       What the cost is at least, if other filters want pods gone too.
    """
    if isinstance(rows, int):
        return estimate(roster, wants, priority, slice(rows, rows + 1))[0]
    priorities, codes = roster.priority[rows], roster.shape[rows]
    resident = np.arange(codes.shape[1]) < roster.residents[rows, None]
    staying = priorities >= priority
    lower = resident & ~staying
    guarded = roster.guard[rows] < priority

    flags = [(name, bool) for name in ("unknown", "outranks", "promised")]
    found = np.zeros(
        len(codes), [*flags, ("short", bool, (len(wants),)), ("cost", *_COST), ("floor", *_COST)]
    )
    found["unknown"] = roster.overflows[rows]
    found["outranks"] = lower.any(axis=1)
    found["promised"] = (staying & ~resident & (codes > 0)).any(axis=1)

    # By want, then by row, and for `sizes` then by slot.
    room, sizes = np.zeros((len(wants), len(codes))), np.zeros((len(wants), *codes.shape))
    for index, (resource, amount) in enumerate(wants):
        columns, requests = roster.nodes.resource(resource), roster.requests(resource, codes)
        allocatable = columns.divisor[rows] * columns.offered[rows]
        found["unknown"] |= np.maximum(allocatable, columns.requested[rows]) > _EXACT
        room[index] = allocatable - (requests * staying).sum(axis=1) - float(amount)
        sizes[index] = requests * lower
    found["short"] = room.T < 0

    victims = _not_spared(sizes, room.copy(), guarded, lower)
    # With room enough as it is, the least important pod is the least that another filter could ask for.
    last = codes.shape[1] - 1 - lower[:, ::-1].argmax(axis=1)
    top = np.where(victims.any(axis=1), victims.argmax(axis=1), last)
    lines = np.arange(len(codes))
    weights = np.where(lower, priorities + OFFSET, 0)
    top_weight, negated_start = weights[lines, top], -roster.start[rows][lines, top]
    broken, total = (victims & guarded).sum(axis=1), (weights * victims).sum(axis=1)
    found["cost"].T[:] = broken, top_weight - OFFSET, total, victims.sum(axis=1), negated_start

    missing, largest = sizes.sum(axis=2) - room, sizes.max(axis=2, initial=1)
    fewest = np.ceil(missing / largest).max(axis=0, initial=1)
    least = top_weight + (fewest - 1) * weights[lines, last]
    found["floor"].T[:] = np.minimum(broken, 1), top_weight - OFFSET, least, fewest, negated_start
    # The top victim is sure to be no less important only while no guarded pod has to go.
    found["floor"][broken > 0, 1] = -np.inf
    return found


def _not_spared(
    sizes: Matrix, room: Matrix, guarded: NDArray[np.bool_], lower: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Puts pods back in the order of `victims.try_evicting`, a slot of all nodes at a time."""
    victims = lower.copy()
    for group in (guarded, lower & ~guarded):
        for slot in np.flatnonzero(group.any(axis=0)):
            size = sizes[:, :, slot]
            spared = group[:, slot] & (size <= room).all(axis=0)
            room -= size * spared
            victims[:, slot] ^= spared
    return victims
