"""Objects as the tables of `berth get`."""

from itertools import compress

from berth import columns
from berth.columns.table import joined, pairs
from berth.machinery.kinds import Kind, Object
from berth_cli.terminal import TabWriter


class TableView:
    """One kind's table. Its heading comes with the first rows, and later rows line up with those."""

    def __init__(
        self, kind: Kind, *, wide: bool, namespaces: bool, labels: bool, heading: bool, qualified: bool
    ) -> None:
        self._table = columns.of(kind)
        self._is_shown = [wide or not column.wide for column in self._table.columns]
        self._namespaces = namespaces and kind.namespaced
        self._labels = labels
        self._heading = heading
        self._prefix = f"{kind.qualified}/" if qualified and self._table.columns[0].name == "Name" else ""
        self._writer = TabWriter()
        self._rows: list[tuple[str | int, ...]] = []

    def add(self, obj: Object, now: float) -> None:
        # Rows are tuples: the garbage collector stops tracking a tuple of strings, but never a list.
        meta = obj.metadata
        row = tuple(compress(self._table.row(obj, now), self._is_shown))
        if self._prefix:
            row = f"{self._prefix}{row[0]}", *row[1:]
        if self._namespaces:
            row = meta.namespace, *row
        if self._labels:
            row = *row, joined(pairs(meta.labels))
        self._rows.append(row)

    def take_lines(self) -> list[str]:
        """The lines for the objects added since the last call."""
        rows, self._rows = self._rows, []
        if rows and self._heading:
            self._heading = False
            names = [column.name.upper() for column in compress(self._table.columns, self._is_shown)]
            rows.insert(0, (*["NAMESPACE"] * self._namespaces, *names, *["LABELS"] * self._labels))
        return self._writer.lines(rows)
