"""When, as pods end, the nodes will have room for more pods of one size."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from berth_scheduler.core.sharing.ends import Ends, Floats
from berth_scheduler.framework import Mask


class Openings(NamedTuple):
    """Parallel arrays. Room that is free now has the time 0."""

    rows: NDArray[np.intp]
    times: Floats
    # How many more pods fit from then on.
    pods: Floats
    # How many pods on the row must have ended by then.
    awaited: NDArray[np.intp]

    def pick(self, which: NDArray[np.intp] | Mask) -> "Openings":
        return Openings(self.rows[which], self.times[which], self.pods[which], self.awaited[which])

    def first(self, order: NDArray[np.intp], count: int) -> "Openings | None":
        """The first in this order that hold exactly so many pods, if there are enough."""
        totals = self.pods[order].cumsum()
        if (last := int(totals.searchsorted(count))) == len(order):
            return None
        taken = self.pick(order[: last + 1])
        taken.pods[-1] -= totals[last] - count
        return taken


def slots(size: Mapping[str, int], free: Mapping[str, Floats]) -> Floats:
    """How many pods of a size each amount of free room holds."""
    fewest: Floats = np.minimum.reduce([free[name] // amount for name, amount in size.items()])
    return np.maximum(fewest, 0)


def find(
    size: Mapping[str, int], free: Mapping[str, Floats], suits: Mask, ends: Ends, times: Floats
) -> Openings:
    """`free` and `suits` are by row, and `times` by the slots of `ends`."""
    now, all_rows = slots(size, free) * suits, ends.rows
    going = ((times < np.inf) & suits[all_rows]).nonzero()[0]
    going = going[np.lexsort((times[going], all_rows[going]))]
    rows = all_rows[going]
    # Where the pods of each one's row begin.
    firsts, places = rows.searchsorted(rows), np.arange(len(rows))
    then = {}
    for name in size:
        requests = ends.requests(name)[going]
        freed = requests.cumsum()
        then[name] = free[name][rows] + freed - (freed - requests)[firsts]
    after = slots(size, then)
    gained = after - np.where(firsts == places, now[rows], after[places - 1])
    open_rows = now.nonzero()[0]
    nothing = np.zeros(len(open_rows), np.intp)
    return Openings(
        np.concatenate([open_rows, rows]),
        np.concatenate([nothing, times[going]]),
        np.concatenate([now[open_rows], gained]),
        np.concatenate([nothing, places - firsts + 1]),
    ).pick(np.concatenate([nothing == 0, gained > 0]))
