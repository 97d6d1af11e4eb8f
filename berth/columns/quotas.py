"""Rows for ResourceQuotas and LimitRanges."""

from berth import api
from berth.columns.table import Row, age, created_at, table


def usage(quota: api.ResourceQuota) -> list[tuple[str, str, str]]:
    """Each resource's name, use and limit."""
    hard, used = quota.status.hard, quota.status.used
    return [(name, used[name].string if name in used else "0", hard[name].string) for name in sorted(hard)]


@table("Name, Request, Limit, Age", api.ResourceQuota)
def _quota(quota: api.ResourceQuota, now: float) -> Row:
    cells = [f"{name}: {used}/{hard}" for name, used, hard in usage(quota)]
    return (
        quota.metadata.name,
        ", ".join(cell for cell in cells if not cell.startswith("limits.")),
        ", ".join(cell for cell in cells if cell.startswith("limits.")),
        age(quota, now),
    )


@table("Name, Created At", api.LimitRange)
def _limit_range(ranges: api.LimitRange, now: float) -> Row:
    return ranges.metadata.name, created_at(ranges)
