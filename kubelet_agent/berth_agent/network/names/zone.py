"""The node's copy of the cluster's DNS records: a database that the agent writes and its DNS server reads."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

DOMAIN = "cluster.local"
_SCHEMA = """
pragma journal_mode = wal;
pragma synchronous = off;
create table if not exists records (owner text, path text, type text, data text);
create index if not exists by_path on records (path);
create index if not exists by_owner on records (owner);
create table if not exists clients (ip text primary key);
"""


class Record(NamedTuple):
    # In lower case, with no dot at the end.
    name: str
    type: str
    # As in a zone file.
    data: str


def _path(name: str) -> str:
    """With the labels reversed, the names below a name follow it in the index."""
    return ".".join(reversed(name.split("."))) + "."


class Zone:
    """Every method may raise sqlite3.Error. Readers see changes only after `commit`."""

    def __init__(self, file: Path) -> None:
        self._database = sqlite3.connect(file)
        self._database.executescript(_SCHEMA)

    def put(self, owner: str, records: Iterable[Record]) -> None:
        self._database.execute("delete from records where owner = ?", (owner,))
        rows = ((owner, _path(each.name), each.type, each.data) for each in records)
        self._database.executemany("insert into records values (?, ?, ?, ?)", rows)

    def put_clients(self, ips: Iterable[str]) -> None:
        self._database.execute("delete from clients")
        self._database.executemany("insert or ignore into clients values (?)", zip(ips))

    def commit(self) -> None:
        self._database.commit()

    def close(self) -> None:
        self._database.close()

    def serves(self, ip: str) -> bool:
        return bool(self._database.execute("select 1 from clients where ip = ?", (ip,)).fetchall())

    def find(self, name: str) -> list[Record]:
        rows = self._database.execute("select type, data from records where path = ?", (_path(name),))
        return [Record(name, *row) for row in rows]

    def has_names_below(self, name: str) -> bool:
        bounds = _path(name), _path(name) + "~"
        query = "select 1 from records where path > ? and path < ? limit 1"
        return bool(self._database.execute(query, bounds).fetchall())
