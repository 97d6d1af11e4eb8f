"""The columns that kubectl shows for each kind, and their cells. No I/O.

Cells hold users' text as it is: whoever prints them makes it safe for the terminal or the page.
"""

from berth.columns import cluster, custom, network, pod, queues, quotas, storage, workloads  # noqa: F401 (for TABLES)
from berth.columns.table import TABLES, Column, Table
from berth.machinery.kinds import CustomKind, Kind

__all__ = ["Column", "Table", "of"]


def of(kind: Kind) -> Table:
    if isinstance(kind, CustomKind) and (declared := kind.version.additional_printer_columns):
        return custom.declared_table([*declared])
    return TABLES[kind.message]
