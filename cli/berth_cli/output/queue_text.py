"""The answer of `berth queue` as a table."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING

from berth.columns.table import NONE, duration
from berth_cli.terminal import TabWriter

if TYPE_CHECKING:
    from berth_scheduler.core.why import Job, Listing

_LONGEST_REASON = 90
_COLUMNS = ("NAMESPACE", "NAME", "QUEUE", "STATE", "POSITION", "PODS", "REQUESTS", "TIME", "START", "REASON")
_WIDE = (*_COLUMNS[:3], "CLUSTERQUEUE", *_COLUMNS[3:5], "PRIORITY", *_COLUMNS[5:9], "END", "POD", "REASON")


def lines(found: Listing, wide: bool) -> list[str]:
    columns = _WIDE if wide else _COLUMNS
    rows = (cells(job, found["now"], wide) for job in found["jobs"])
    table = [[row[column] for column in columns] for row in rows]
    return TabWriter().lines([columns, *table]) if table else []


def cells(job: Job, now: str, wide: bool = False) -> dict[str, str]:
    """One job's cells, by column heading."""
    running, waiting = job["runningPods"], job["waitingPods"]
    end = "never" if job["service"] else _estimate(job["estimatedEnd"], now, wide)
    return {
        "NAMESPACE": job["namespace"],
        "NAME": f"{job['kind'].lower()}/{job['name']}",
        "QUEUE": job["localQueue"] or NONE,
        "CLUSTERQUEUE": job["clusterQueue"] or NONE,
        "STATE": job["state"],
        "POSITION": str(job["position"] or "-"),
        "PRIORITY": str(job["priority"]),
        "PODS": f"{running}/{running + waiting}",
        "REQUESTS": _requests(job["requests"], wide),
        "TIME": duration(max(0, _between(job["started"] or job["submitted"] or now, now))),
        "START": _estimate(job["estimatedStart"], now, wide) if waiting else "-",
        "END": end if running else "-",
        "POD": job["pod"],
        "REASON": (job["message"] if wide else _shortened(job["message"])) or "-",
    }


def _requests(amounts: Mapping[str, str], wide: bool) -> str:
    """The narrow table leaves out vendors' domains."""
    pairs = (f"{name if wide else name.rpartition('/')[2]}={amount}" for name, amount in amounts.items())
    return ",".join(pairs) or NONE


def _between(earlier: str, later: str) -> float:
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


def _estimate(when: str | None, now: str, wide: bool) -> str:
    if not when:
        return "unknown"
    if wide:
        return when
    return f"~{duration(left)}" if (left := _between(now, when)) >= 1 else "now"


def _shortened(text: str) -> str:
    return (
        text if len(text) <= _LONGEST_REASON else textwrap.shorten(text, _LONGEST_REASON, placeholder="...")
    )
