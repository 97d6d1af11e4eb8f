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
_FIELDS = (
    ("cost", np.float64, len(Cost._fields)),
    ("least", np.float64, 3),
    ("top", np.intp),
    *((flag, bool) for flag in ("unknown", "outranks", "promised")),
)

# Resources, and how much of each the preemptor needs.
Wants = tuple[tuple[str, int], ...]


def estimate(roster: Roster, wants: Wants, priority: int, rows: Rows) -> Any:
    """A record for each of the rows, with these fields:

    unknown     The node has too many pods, or amounts too large, for the rest to be trusted.
    outranks    It has a pod of lower priority.
    promised    A pod that must keep its room is nominated to it.
    short       For each want, whether there is too little even with all lower pods gone.
    cost        The `Cost` of making room.

    And these hold even if other filters want pods gone too:

    least       The fewest budgets broken, the fewest victims, and the least sum beyond the top priority.
    top         The slot of a pod that the top victim is at least as important as, if no more are broken.
    """
    if isinstance(rows, int):
        return estimate(roster, wants, priority, slice(rows, rows + 1))[0]
    priorities, codes = roster.priority[rows], roster.shape[rows]
    resident = np.arange(codes.shape[1]) < roster.residents[rows, None]
    staying = priorities >= priority
    lower = resident & ~staying
    guarded = roster.guard[rows] < priority

    found = np.zeros(len(codes), np.dtype([*_FIELDS, ("short", bool, (len(wants),))], align=True))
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
    lines, weights = np.arange(len(codes)), np.where(lower, priorities + OFFSET, 0)
    first, last = victims.argmax(axis=1), codes.shape[1] - 1 - lower[:, ::-1].argmax(axis=1)
    broken, evictions = (victims & guarded).sum(axis=1), victims.sum(axis=1)
    total, start = (weights * victims).sum(axis=1), roster.start[rows][lines, first]
    found["cost"].T[:] = broken, priorities[lines, first], total, evictions, -start

    # A guarded victim could stand in for a more important one that is not.
    found["top"] = np.where((evictions > 0) & (broken == 0), first, last)
    missing = sizes.sum(axis=2) - room
    fewest = _fewest(missing, sizes).clip(1)
    fewest_guarded = _fewest(missing - (sizes * ~guarded).sum(axis=2), sizes * guarded)
    found["least"].T[:] = fewest_guarded, fewest, OFFSET + (fewest - 1) * weights[lines, last]
    return found


def _fewest(missing: Matrix, sizes: Matrix) -> Any:
    """No fewer of the pods than this can free what is missing."""
    return np.ceil(missing / sizes.max(axis=2, initial=1)).max(axis=0, initial=0)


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
