"""Topology domains, such as zones, and running totals of pods in each."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from berth_scheduler.framework import ALL, Filter, Index, Mask, NodeTable, Rows, Shape

# The domain of the nodes that lack the label, whose total is always 0, and that of the empty value.
NOWHERE, BLANK = 0, 1
FIRST_NAMED = 2

_KEPT_DIVISIONS = 256
# The largest are those by host: 20 kB each at 5,000 nodes.
_KEPT_TOTALS = 4096

Counts = NDArray[np.int32]


class Division(NamedTuple):
    """A way to divide the nodes: by a label's value or, without a key, each on its own."""

    key: str | None
    # Pods count only on nodes that have these labels too, and that pass these filters with these needs.
    other_keys: tuple[str, ...] = ()
    gates: tuple[tuple[Filter[Any], Hashable], ...] = ()
    # Whether pods on nodes that lack the label count as in the domain of the empty value.
    lenient: bool = False


_BY_NODE = Division(None)


class Domains:
    """A division of the nodes as they were at one time."""

    def __init__(self, of_row: NDArray[np.intp], counted_in: NDArray[np.intp]) -> None:
        self.of_row = of_row
        # The domain that each row's pods add to: NOWHERE if they don't count.
        self.counted_in = counted_in
        self.labelled: Mask = of_row != NOWHERE
        self.size = int(of_row.max(initial=BLANK)) + 1
        # The domains with a node that counts.
        self.eligible = np.bincount(counted_in)[BLANK:].nonzero()[0] + BLANK


@dataclass(slots=True)
class Totals:
    """How many of some pods each domain has. Read it at once, and don't change it."""

    domains: Domains
    by_domain: Counts

    def around(self, rows: Rows) -> Any:
        """The total of each row's domain."""
        return self.by_domain[self.domains.of_row[rows]]

    def occupied(self, rows: Rows) -> Mask:
        return self.around(rows) > 0


class Tally:
    """Where some pods are. It keeps the totals that `Topology` has made of it up to date."""

    __slots__ = ("rows", "totals")

    def __init__(self) -> None:
        self.rows: dict[int, int] = {}
        self.totals: dict[Division, Totals] = {}

    def add(self, row: int, change: int) -> None:
        if count := self.rows.get(row, 0) + change:
            self.rows[row] = count
        else:
            del self.rows[row]
        for totals in self.totals.values():
            counted_in = totals.domains.counted_in
            # A row past the end means that the table has grown, and these totals will be made anew.
            if row < len(counted_in) and (domain := counted_in[row]):
                totals.by_domain[domain] += change


class Topology(Index):
    """Adds tallies up by domain, from scratch only when some node's domain has changed."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self._domains: OrderedDict[Division, tuple[int, Domains]] = OrderedDict()
        self._totalled: OrderedDict[tuple[Tally, Division], None] = OrderedDict()

    def count(self, row: int, pod: Shape, change: int) -> None:
        """The tallies hear of pods from the indexes that own them."""

    def domains(self, division: Division) -> Domains:
        clock, known = self._domains.get(division, (-1, None))
        now = self.nodes.node_changes.clock
        # A pod on an unknown node can grow the table without any node having changed.
        if known and clock == now and len(known.of_row) == len(self.nodes.infos):
            return known
        of_row, counted_in = _divide(self.nodes, division)
        if not (
            known and np.array_equal(of_row, known.of_row) and np.array_equal(counted_in, known.counted_in)
        ):
            known = Domains(of_row, counted_in)
        self._domains[division] = now, known
        if len(self._domains) > _KEPT_DIVISIONS:
            self._domains.popitem(last=False)
        return known

    def totals(self, tally: Tally, division: Division) -> Totals:
        domains, totals = self.domains(division), tally.totals.get(division)
        if totals is None or totals.domains is not domains:
            totals = tally.totals[division] = _add_up(tally, domains)
            self._totalled[tally, division] = None
            if len(self._totalled) > _KEPT_TOTALS:
                (oldest, its_division), _ = self._totalled.popitem(last=False)
                del oldest.totals[its_division]
        return totals

    def per_row(self, tally: Tally) -> Counts:
        """The tally as a column, with 0 where a row has no node. Read it at once, and don't change it."""
        return self.totals(tally, _BY_NODE).by_domain[FIRST_NAMED:]


def _divide(nodes: NodeTable, division: Division) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    if division.key is None:
        of_row = np.arange(len(nodes.infos)) + FIRST_NAMED
    else:
        values = nodes.label(division.key)
        of_row = values.codes(ALL) + FIRST_NAMED
        of_row[values.among([""], ALL)] = BLANK
        of_row[values.among([None], ALL)] = NOWHERE
    counts = nodes.present.copy()
    for key in division.other_keys:
        counts &= ~nodes.label(key).among([None], ALL)
    for gate, need in division.gates:
        for ruled_out in gate.filter(need, nodes, ALL).values():
            counts &= ~ruled_out
    return of_row, (np.maximum(of_row, BLANK) if division.lenient else of_row) * counts


def _add_up(tally: Tally, domains: Domains) -> Totals:
    rows, counts = np.fromiter(tally.rows, np.intp), np.fromiter(tally.rows.values(), float)
    by_domain = np.bincount(domains.counted_in[rows], counts, domains.size).astype(np.int32)
    by_domain[NOWHERE] = 0
    return Totals(domains, by_domain)
