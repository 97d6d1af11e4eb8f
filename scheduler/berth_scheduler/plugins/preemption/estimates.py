"""What evicting would cost on each node if resources were all that mattered, for all nodes at once."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from berth_scheduler.framework import Rows
from berth_scheduler.plugins.preemption.roster import MAX_SLOTS, Matrix, Roster
from berth_scheduler.plugins.preemption.victims import OFFSET, Cost

# Up to here, floats count whole numbers exactly.
_EXACT = 2.0**52
_FIELDS = (
    ("cost", np.float64, len(Cost._fields)),
    ("least", np.float64, 3),
    ("top", np.intp),
    ("victims", np.uint8, MAX_SLOTS // 8),
    *((flag, bool) for flag in ("unknown", "outranks", "promised", "lacking")),
)

# Resources, and how much of each the preemptor needs.
Wants = tuple[tuple[str, int], ...]


def estimate(roster: Roster, wants: Wants, priority: int, rows: Rows) -> Any:
    """A record for each of the rows, with these fields:

    unknown     The node has too many pods, or amounts too large, for the rest to be trusted.
    outranks    It has a pod of lower priority.
    promised    A pod that must keep its room is nominated to it.
    lacking     There is too little of something as it is.
    short       For each want, whether there is too little even with all lower pods gone.
    cost        The `Cost` of making room.
    victims     Their slots, as packed bits.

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

    scarce = []
    for index, (resource, amount) in enumerate(wants):
        columns, requests = roster.nodes.resource(resource), roster.requests(resource, codes)
        allocatable = columns.divisor[rows] * columns.offered[rows]
        found["unknown"] |= np.maximum(allocatable, columns.requested[rows]) > _EXACT
        left = allocatable - _sums(requests, staying) - float(amount)
        found["short"][:, index] = left < 0
        if (left < _sums(requests, lower)).any():
            scarce.append((left, requests * lower))
    # By resource, then by row, and for `sizes` then by slot.
    room = np.reshape([left for left, _ in scarce], (len(scarce), len(codes)))
    sizes = np.reshape([size for _, size in scarce], (len(scarce), *codes.shape))

    victims = _not_spared(sizes, room.copy(), guarded, lower)
    bits = np.packbits(victims, axis=1)
    found["victims"][:, : bits.shape[1]] = bits
    lines, weights = np.arange(len(codes)), np.where(lower, priorities + OFFSET, 0)
    first, last = victims.argmax(axis=1), codes.shape[1] - 1 - lower[:, ::-1].argmax(axis=1)
    broken, evictions = (victims & guarded).sum(axis=1), victims.sum(axis=1)
    total, start = _sums(weights, victims), roster.start[rows][lines, first]
    found["cost"].T[:] = broken, priorities[lines, first], total, evictions, -start
    found["lacking"] = evictions > 0

    # A guarded victim could stand in for a more important one that is not.
    found["top"] = np.where(found["lacking"] & (broken == 0), first, last)
    missing = _sums(sizes, lower) - room
    fewest = _fewest(missing, sizes).clip(1)
    fewest_guarded = _fewest(missing - _sums(sizes, ~guarded), sizes * guarded)
    found["least"].T[:] = fewest_guarded, fewest, OFFSET + (fewest - 1) * weights[lines, last]
    return found


def _sums(values: Matrix, slots: NDArray[np.bool_]) -> Any:
    """For each row, the sum of the values in these slots."""
    return np.einsum("...rs,rs->...r", values, slots)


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
