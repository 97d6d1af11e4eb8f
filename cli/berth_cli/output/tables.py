"""Objects as the tables of `berth get`."""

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
        self._shown = [index for index, column in enumerate(self._table.columns) if wide or not column.wide]
        self._namespaces = namespaces and kind.namespaced
        self._labels = labels
        self._heading = heading
        self._prefix = f"{kind.qualified}/" if qualified and self._table.columns[0].name == "Name" else ""
        self._writer = TabWriter()
        self._rows: list[list[str | int]] = []

    def add(self, obj: Object, now: float) -> None:
        cells = self._table.row(obj, now)
        row = [cells[index] for index in self._shown]
        if self._prefix:
            row[0] = f"{self._prefix}{row[0]}"
        if self._namespaces:
            row.insert(0, obj.metadata.namespace)
        if self._labels:
            row.append(joined(pairs(obj.metadata.labels)))
        self._rows.append(row)

    def take_lines(self) -> list[str]:
        """Of the objects that were added since the last call."""
        rows, self._rows = self._rows, []
        if rows and self._heading:
            self._heading = False
            names = [self._table.columns[index].name.upper() for index in self._shown]
            rows.insert(0, [*["NAMESPACE"] * self._namespaces, *names, *["LABELS"] * self._labels])
        return self._writer.lines(rows)
