"""Matches a selector against many objects at once, in a time that follows the selector's size."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from berth.machinery import selectors
from berth.machinery.selectors import Requirement, Selector

# One entry for each object, in the order given.
Mask: TypeAlias = NDArray[np.bool_]


class _Column:
    """The objects that have one label, by its value."""

    def __init__(self, rows: Mapping[str, list[int]]) -> None:
        self.by_value = {value: np.array(found) for value, found in rows.items()}
        self.rows = np.array([row for found in rows.values() for row in found], dtype=np.intp)
        numbers = [(selectors.integer(value), found) for value, found in rows.items()]
        pairs = [(row, number) for number, found in numbers if number is not None for row in found]
        self.numbered_rows, self.numbers = np.array(pairs, dtype=np.int64).reshape(-1, 2).T


class LabelIndex:
    def __init__(self, labels: Sequence[Mapping[str, str]]) -> None:
        self._count = len(labels)
        self._rows: defaultdict[str, defaultdict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for row, each in enumerate(labels):
            for key in each:
                self._rows[key][each[key]].append(row)
        self._columns: dict[str, _Column] = {}

    def matching(self, selector: Selector) -> Mask:
        mask = np.ones(self._count, np.bool_)
        for requirement in selector:
            mask &= self._passing(requirement)
        return mask

    def _passing(self, requirement: Requirement) -> Mask:
        key, operator, values = requirement
        if key not in self._rows:
            return np.full(self._count, requirement.accepts(None))
        if key not in self._columns:
            self._columns[key] = _Column(self._rows[key])
        column, mask = self._columns[key], np.zeros(self._count, np.bool_)
        if operator in ("In", "NotIn"):
            for value in column.by_value.keys() & values:
                mask[column.by_value[value]] = True
        elif operator in ("Exists", "DoesNotExist"):
            mask[column.rows] = True
        elif len(values) == 1 and (limit := selectors.integer(values[0])) is not None:
            mask[column.numbered_rows] = (
                column.numbers > limit if operator == "Gt" else column.numbers < limit
            )
        return ~mask if operator in ("NotIn", "DoesNotExist") else mask
