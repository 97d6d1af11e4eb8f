"""For all nodes at once, a `GangCost` that evicting there costs at least, going by resources alone.

Each slot of the `PodTable` is given what evicting its pod costs: the whole gang's cost, if it can't go alone.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from berth_scheduler.framework import Index, Mask, NodeTable, Shape
from berth_scheduler.framework.steps import Steps
from berth_scheduler.plugins.preemption.budgets import Key
from berth_scheduler.plugins.preemption.estimates import EXACT, Wants
from berth_scheduler.plugins.preemption.gangs import GangIndex, GangKey, Losses
from berth_scheduler.plugins.preemption.pod_table import Matrix, PodTable, PreemptionCache
from berth_scheduler.plugins.preemption.victims import OFFSET, importance

Codes = NDArray[np.intp]

_SHAPES_PER_STEP = 2000
_SLOTS_PER_STEP = 30_000
# Covers the rounding of a sum of floats.
_SLACK = 1 - 1e-13


class ShapeFacts(Index):
    """The gang and the first budget of each of the `PodTable`'s shapes, by its code. 0 stands for none."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.pod_table, self._index = nodes.index(PreemptionCache).pod_table, nodes.index(GangIndex)
        self._forget()

    def _forget(self) -> None:
        self._shapes, self._selectors = self.pod_table.shapes, self.pod_table.budgets.selectors.clock
        self.gangs: dict[GangKey | None, int] = {None: 0}
        self.budgets: dict[Key | None, int] = {None: 0}
        self.resources: set[str] = set()
        self.gang, self.budget = np.zeros(1, np.intp), np.zeros(1, np.intp)
        self.terminating = np.zeros(1, bool)
        self._minimums, self._minimums_at = np.zeros(1, np.intp), (-1, -1)

    def catch_up(self) -> Steps[None]:
        """What changes between the steps is left for `learn`."""
        for _ in range(len(self.pod_table.shapes) // _SHAPES_PER_STEP):
            if self.learn(_SHAPES_PER_STEP) < _SHAPES_PER_STEP:
                break
            yield

    def learn(self, most: int | None = None) -> int:
        """Returns how many shapes were new."""
        table = self.pod_table
        if self._shapes is not table.shapes or self._selectors != table.budgets.selectors.clock:
            self._forget()
        if new := table.shapes[len(self.gang) - 1 :][:most]:
            budgets = (next(iter(table.budgets.covering(shape)), None) for shape in new)
            self.budget = np.append(self.budget, [_code(self.budgets, key) for key in budgets])
            self.gang = np.append(self.gang, [_code(self.gangs, self._index.key_of(each)) for each in new])
            self.terminating = np.append(self.terminating, [shape.terminating for shape in new])
            self.resources.update(*(shape.requests for shape in new))
        return len(new)

    def minimums(self, asked: Codes) -> Codes:
        """By gang, right at least for those asked about."""
        clock = self.nodes.objects.changes.clock, self.nodes.node_changes.clock
        known = self._minimums if self._minimums_at == clock else np.zeros(1, np.intp)
        known = np.pad(known, (0, len(self.gangs) - len(known)), constant_values=-1)
        if len(unknown := np.unique(asked[known[asked] < 0])):
            keys: list[Any] = [*self.gangs]
            known[unknown] = [max(self._index.minimum(keys[code]), 0) for code in unknown]
        self._minimums, self._minimums_at = known, clock
        return known


def _code(codes: dict[Any, int], key: object) -> int:
    return codes.setdefault(key, len(codes))


class _Slots(NamedTuple):
    """`costs` and `shares` are (field of `GangCost`, row, slot), and `sizes` is (resource, row, slot)."""

    # Infinite where the pod can't be evicted.
    costs: Matrix
    # Like `costs`, with a gang's shared out among its pods on the node, so that they can be added up.
    shares: Matrix
    sizes: Matrix
    # How much must be freed: (resource, row).
    missing: Matrix


def gang_floors(losses: Losses, pod: Shape, wants: Wants, possible: Mask) -> Steps[Matrix | None]:
    """A line for each row, infinite where no victims suffice. None if no `possible` row has a gang's pod.

    It reads the table only in its first step. Refresh the `PodTable` just before.
    """
    facts = losses.nodes.index(ShapeFacts)
    facts.learn()
    table, index, priority = facts.pod_table, losses.index, pod.spec.priority
    resident = np.arange(table.shape.shape[1]) < table.residents[:, None]
    gang = facts.gang[table.shape] * resident
    minimums = facts.minimums(gang[gang > 0])
    gang *= minimums[gang] > 1
    lower = resident & (table.priority < priority) & possible[:, None]
    # The gangs that have pods without a slot, and whether any of those could be a victim.
    crowded = {
        (key, possible[row] and each.shape.spec.priority < priority)
        for row in np.flatnonzero(table.overflows)
        for each in losses.nodes.infos[row].pods.values()
        if (key := index.key_of(each.shape)) and index.minimum(key) > 1
    }
    if not gang[lower].any() and not any(is_victim for _, is_victim in crowded):
        return None
    minimums = minimums.copy()
    minimums[[facts.gangs.get(key, 0) for key, _ in crowded]] = 0

    slots, unknown = yield from _price(facts, losses, pod, wants, resident, lower, gang, minimums)
    floors = np.full((len(gang), 4), -np.inf)
    rows = np.flatnonzero(possible & ~unknown)
    for start in range(0, len(rows), step := _SLOTS_PER_STEP // gang.shape[1]):
        yield
        some = rows[start : start + step]
        floors[some] = np.column_stack([*_least(_Slots(*(each[:, some] for each in slots)))])
    return floors


def _price(
    facts: ShapeFacts,
    losses: Losses,
    pod: Shape,
    wants: Wants,
    resident: Mask,
    lower: Mask,
    gang: Codes,
    minimums: Codes,
) -> Steps[tuple[_Slots, Mask]]:
    """What each slot's pod costs and frees, and the rows whose pods are too many or too large to tell."""
    table, priority = facts.pod_table, pod.spec.priority
    lost = resident & ~facts.terminating[table.shape] & ~_chosen(table, losses)
    allowed = np.array([table.budgets.most_allowed(key) if key else np.inf for key in facts.budgets])
    budget, every = facts.budget[table.shape], np.arange(len(facts.gang))
    size = np.zeros(len(every))
    for resource in filter(losses.rate, facts.resources):
        size = np.maximum(size, np.ceil(table.requests(resource, every) * losses.rate(resource)))
    own = np.array(
        [
            lost & (allowed[budget] <= 0),
            np.where(lost, table.priority, -np.inf),
            lost * size[table.shape] * np.maximum(losses.now - table.start, 1),
            np.where(lost, table.priority + (OFFSET + 1), 0),
        ]
    )

    unknown, sizes, missing = table.overflows.copy(), [], []
    for resource, amount in wants:
        columns, requests = table.nodes.resource(resource), table.requests(resource, table.shape)
        allocatable = columns.divisor * columns.offered
        unknown |= np.maximum(allocatable, columns.requested) > EXACT
        used = (requests * (resident | (table.priority >= priority))).sum(axis=1)
        if ((short := used + float(amount) - allocatable) > 0).any():
            sizes.append(requests)
            missing.append(short)
    slots = _Slots(
        np.where(lower, own, np.inf),
        own,
        np.reshape(sizes, (len(sizes), *gang.shape)),
        np.reshape(missing, (len(sizes), len(gang))),
    )

    members = lost & (gang > 0)
    codes = gang[members]
    whole = _whole_costs(own[:, members], codes, budget[members], allowed, len(minimums))
    whole[:, whole[1] >= priority] = np.inf
    whole[:, facts.gangs.get(losses.index.key_of(pod), 0)] = np.inf
    surplus = np.where(minimums > 0, np.bincount(codes, minlength=len(minimums)) - minimums, np.inf)
    yield
    _tie_to_gangs(slots, members & lower, gang, whole, surplus, budget)
    return slots, unknown


def _chosen(table: PodTable, losses: Losses) -> NDArray[np.bool_]:
    found, nodes = np.zeros(table.shape.shape, bool), table.nodes
    for row in map(nodes.row_of, {*losses.chosen.values()}):
        if row is not None and not table.overflows[row]:
            ranked = sorted((importance(pod), uid) for uid, pod in nodes.infos[row].pods.items())
            found[row, : len(ranked)] = [uid in losses.chosen for _, uid in ranked]
    return found


def _whole_costs(own: Matrix, gang: Codes, budget: Codes, allowed: Matrix, gangs: int) -> Matrix:
    """Each gang's, from its pods'."""
    whole = np.full((4, gangs), -np.inf)
    pairs, counts = np.unique((gang * len(allowed) + budget)[budget > 0], return_counts=True)
    over = np.maximum(counts - allowed[pairs % len(allowed)], 0)
    whole[0] = np.bincount(pairs // len(allowed), over, gangs)
    np.maximum.at(whole[1], gang, own[1])
    whole[2], whole[3] = np.bincount(gang, own[2], gangs), np.bincount(gang, own[3], gangs)
    return whole


def _tie_to_gangs(
    slots: _Slots, members: Mask, gang: Codes, whole: Matrix, surplus: Matrix, budget: Codes
) -> None:
    """Of a gang's pods on a node, the last `surplus` can go alone. The others cost the whole gang."""
    rows, places = members.nonzero()
    if not len(rows):
        return
    groups = rows * len(surplus) + gang[rows, places]
    order = groups.argsort(kind="stable")
    rows, places = rows[order], places[order]
    starts = np.flatnonzero(is_first := np.diff(groups[order], prepend=-1) > 0)
    counts, codes = np.diff(starts, append=len(rows)), gang[rows, places]
    own, spare = slots.shares[:, rows, places], np.maximum(surplus[codes[starts]], 0)
    # Where the pods differ, the last are not sure to be the best to go, so each is priced alone.
    traits = np.array([*slots.sizes[:, rows, places], own[1], budget[rows, places]])
    differ = (np.minimum.reduceat(traits, starts, 1) != np.maximum.reduceat(traits, starts, 1)).any(axis=0)
    differ |= np.logical_or.reduceat((np.diff(own[2], prepend=np.inf) > 0) & ~is_first, starts)
    tied = np.where(differ & (spare > 0), 0, counts - spare)
    is_tied = np.arange(len(rows)) < np.repeat(starts + tied, counts)
    rows, places = rows[is_tied], places[is_tied]
    slots.costs[:, rows, places] = whole[:, codes[is_tied]]
    for field in 0, 2, 3:
        rest = (whole[field, codes[starts]] - np.add.reduceat(own[field], starts)) / np.maximum(tied, 1)
        slots.shares[field, rows, places] += np.repeat(rest, counts)[is_tied]


def _least(slots: _Slots) -> Iterator[Matrix]:
    """For each field in turn, the least that it can be if those before it are at their least."""
    usable = slots.costs[0] < np.inf
    lines, missing = np.arange(len(usable)), slots.missing[:, :, None]
    is_possible = usable.any(axis=1) & ((slots.sizes * usable).sum(axis=2) >= slots.missing).all(axis=0)
    for field, (costs, shares) in enumerate(zip(slots.costs, slots.shares, strict=True)):
        costs, sizes = np.where(usable, costs, np.inf), slots.sizes * usable
        least = costs.min(axis=1)
        if (usable & (costs != least[:, None])).any():
            # The cheapest pods free enough only once they include this one.
            order = costs.argsort(axis=1)
            enough = (sizes[:, lines[:, None], order].cumsum(axis=2) >= missing).all(axis=0)
            least = costs[lines, order[lines, enough.argmax(axis=1)]]
        if field != 1 and least.any():
            fewest = np.ceil(slots.missing / sizes.max(axis=2, initial=1)).max(axis=0, initial=1)
            sums = np.sort(np.where(usable, shares, np.inf), axis=1).cumsum(axis=1)
            total = sums[lines, np.minimum(fewest, sums.shape[1]).astype(np.intp) - 1]
            least = np.maximum(least, np.ceil(total * _SLACK))
        yield np.where(is_possible, least, np.inf)
        usable = usable & (costs <= least[:, None])
