"""The columns that kubectl shows for each kind, and their cells. No I/O.

Cells hold users' text as it is: whoever prints them makes it safe for the terminal or the page.
"""

from berth.columns import cluster, network, pod, queues, quotas, storage, workloads  # noqa: F401 (for TABLES)
from berth.columns.table import TABLES, Column, Table
from berth.machinery.kinds import Object

__all__ = ["Column", "Table", "of"]


def of(message: type[Object]) -> Table:
    """The table for a kind's message class."""
    return TABLES[message]
