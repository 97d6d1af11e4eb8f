"""The queues view's part of the answer of `berth queue`. No I/O."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from berth.machinery import quantity
from berth_cli.output import queue_text

if TYPE_CHECKING:
    from berth_scheduler.core.why import Listing

MOST_JOBS = 25
_MOST_QUEUES = 12
_MOST_QUOTAS = 8


def summary(found: Listing) -> dict[str, Any]:
    line = [job for job in found["jobs"] if job["waitingPods"]]
    busiest = sorted(found["queues"], key=lambda each: (-each["waitingJobs"], -each["runningJobs"]))
    queues = []
    for queue in sorted(busiest[:_MOST_QUEUES], key=lambda each: (each["cohort"], each["name"])):
        quotas = [
            {**each, **{key: quantity.amount(each["resource"], each[key]) for key in ("used", "nominal")}}
            for each in queue["quotas"][:_MOST_QUOTAS]
        ]
        queues.append({**queue, "quotas": quotas})
    return {
        "waiting": len(line) + found["omitted"]["waiting"],
        "running": len(found["jobs"]) - len(line) + found["omitted"]["running"],
        "line": [queue_text.cells(job, found["now"]) for job in line],
        "queues": queues,
        "moreQueues": len(busiest) - len(queues),
    }
