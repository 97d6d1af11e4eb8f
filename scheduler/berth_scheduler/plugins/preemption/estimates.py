"""What evicting would cost on each node if resources were all that mattered, for all nodes at once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from berth_scheduler.framework import Mask, Rows
from berth_scheduler.plugins.preemption.pod_table import MAX_SLOTS, Matrix, PodTable
from berth_scheduler.plugins.preemption.victims import OFFSET

# Up to here, floats count whole numbers exactly.
EXACT = 2.0**52

# Resources, and how much of each the preemptor needs.
Wants = tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Estimates:
    """Arrays with a line for each of some rows. Each field is contiguous, so a pass over it is quick."""

    # The node has too many pods, or amounts too large, for the rest to be trusted.
    unknown: Mask
    # It has a pod of lower priority.
    outranks: Mask
    # A pod that must keep its room is nominated to it.
    has_nominated: Mask
    # There is too little of something as it is.
    lacking: Mask
    # For each want, whether there is too little even with all lower pods gone.
    short: Mask
    # The `Cost` of making room, and the victims' slots as packed bits.
    cost: Matrix
    victims: NDArray[np.uint8]
    # The last two are lower bounds, which hold even if other filters need more victims.
    # The fewest budgets broken, the fewest victims, and the least sum beyond the top priority.
    least: Matrix
    # The slot of a pod that the top victim is at least as important as, if no more are broken.
    top: NDArray[np.intp]

    # These two methods let a `Column` cache it like an array.
    def __len__(self) -> int:
        return len(self.unknown)

    def __setitem__(self, rows: Rows, fresh: Estimates) -> None:
        for name, values in vars(self).items():
            values[_lines(rows)] = getattr(fresh, name)


def _lines(rows: Rows) -> slice | NDArray[np.intp]:
    return slice(rows, rows + 1) if isinstance(rows, int) else rows


def estimate(pod_table: PodTable, wants: Wants, priority: int, rows: Rows) -> Estimates:
    rows = _lines(rows)
    priorities, codes = pod_table.priority[rows], pod_table.shape[rows]
    resident = np.arange(codes.shape[1]) < pod_table.residents[rows, None]
    staying = priorities >= priority
    lower = resident & ~staying
    violating = pod_table.violates_above[rows] < priority

    unknown, short, scarce = pod_table.overflows[rows], np.zeros((len(wants), len(codes)), bool), []
    for index, (resource, amount) in enumerate(wants):
        columns, requests = pod_table.nodes.resource(resource), pod_table.requests(resource, codes)
        allocatable = columns.divisor[rows] * columns.offered[rows]
        unknown = unknown | (np.maximum(allocatable, columns.requested[rows]) > EXACT)
        left = allocatable - _sums(requests, staying) - float(amount)
        short[index] = left < 0
        if np.count_nonzero(left < _sums(requests, lower)):
            scarce.append((left, requests * lower))
    # By resource, then by row, and for `sizes` then by slot.
    room = np.array([left for left, _ in scarce]).reshape(len(scarce), len(codes))
    sizes = np.array([size for _, size in scarce]).reshape(len(scarce), *codes.shape)

    victims = _not_spared(sizes, room.copy(), violating, lower)
    bits = np.zeros((len(codes), MAX_SLOTS // 8), np.uint8)
    bits[:, : -(-codes.shape[1] // 8)] = np.packbits(victims, axis=1)
    lines, weights = np.arange(len(codes)), np.where(lower, priorities + OFFSET, 0)
    first, last = victims.argmax(axis=1), codes.shape[1] - 1 - lower[:, ::-1].argmax(axis=1)
    broken, evictions = (victims & violating).sum(axis=1), victims.sum(axis=1)
    total, start = _sums(weights, victims), pod_table.start[rows][lines, first]

    missing = _sums(sizes, lower) - room
    fewest = np.maximum(_fewest(missing, sizes), 1)
    fewest_violating = _fewest(missing - _sums(sizes, ~violating), sizes * violating)
    return Estimates(
        unknown=unknown.copy(),
        outranks=lower.any(axis=1),
        has_nominated=(staying & ~resident & (codes > 0)).any(axis=1),
        lacking=evictions > 0,
        short=short.T,
        cost=np.array([broken, priorities[lines, first], total, evictions, -start]).T,
        victims=bits,
        least=np.array([fewest_violating, fewest, OFFSET + (fewest - 1) * weights[lines, last]]).T,
        # A victim that violates a budget could stand in for a more important one that is not.
        top=np.where((evictions > 0) & (broken == 0), first, last),
    )


def _sums(values: Matrix, slots: NDArray[np.bool_]) -> Any:
    """For each row, the sum of the values in these slots."""
    return np.einsum("...rs,rs->...r", values, slots)


def _fewest(missing: Matrix, sizes: Matrix) -> Any:
    """No fewer of the pods than this can free what is missing."""
    return np.ceil(missing / sizes.max(axis=2, initial=1)).max(axis=0, initial=0)


def _not_spared(
    sizes: Matrix, room: Matrix, violating: NDArray[np.bool_], lower: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Puts pods back in the order of `victims.try_evicting`, a slot of all nodes at a time."""
    victims = lower.copy()
    for group in (violating, lower & ~violating):
        for slot in np.flatnonzero(group.any(axis=0)):
            size = sizes[:, :, slot]
            spared = group[:, slot] & (size <= room).all(axis=0)
            room -= size * spared
            victims[:, slot] ^= spared
    return victims
