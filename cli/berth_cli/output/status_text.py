"""`berth status` as tables."""

from typing import Any

from berth_cli import terminal

_PROCESSES = ("name", "role", "state", "pid", "leader", "restarts", "address", "log")


def lines(found: dict[str, Any]) -> list[str]:
    if not found["running"]:
        return []
    tables = [
        [
            {key: each[key] for key in _PROCESSES if key in each}
            | {"leader": "yes" if each["leader"] else None}
            for each in found["processes"]
        ],
        [*map(_member, found.get("members", ()))],
        [{"certificate": each["name"], "ends": each["ends"][:10]} for each in found.get("certificates", ())],
    ]
    return [line for table in tables if table for line in ("", *_table(table))][1:]


def _member(member: dict[str, Any]) -> dict[str, Any]:
    size, used = member["databaseBytes"], member["usedBytes"]
    return {
        "member": member["name"],
        "address": member["address"],
        "version": member["version"],
        "etcd": member["etcd"],
        "database": size and f"{size / 2**20:,.1f}Mi",
        "in use": used and f"{used / 2**20:,.1f}Mi",
        "last backup": member["lastBackup"],
    }


def _table(rows: list[dict[str, Any]]) -> list[str]:
    cells = (["-" if value is None else str(value) for value in row.values()] for row in rows)
    return terminal.TabWriter().lines([[column.upper() for column in rows[0]], *cells])
