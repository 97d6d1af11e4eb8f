"""The pods that have no node, grouped by why. No I/O."""

import heapq
import itertools
import re
from functools import lru_cache
from typing import Any

from berth import api
from berth.machinery import objects

_NO_FIT = re.compile(r"0/\d+ nodes are available: (.*?)\.?(?: preemption: .*)?", re.DOTALL)
_COUNT = re.compile(r"(?:^|, )\d+ ")
_LONGEST_REASON = 400
_LONGEST_READ = 10_000
_MOST_GROUPS = 8
_EXAMPLES = 3
_MOST_LISTED = 200


def reason_of(pod: api.Pod) -> str:
    """Why a pod without a node waits."""
    if objects.is_deleting(pod):
        return "Being deleted"
    if pod.spec.scheduling_gates:
        return "Held by a scheduling gate"
    if pod.status.nominated_node_name:
        return "Waiting for preempted pods to leave"
    scheduled = objects.condition(pod, "PodScheduled")
    if scheduled is None or scheduled.status != "False" or not (scheduled.message or scheduled.reason):
        return f"Waiting for {pod.spec.scheduler_name}"[:_LONGEST_REASON]
    return _without_counts((scheduled.message or scheduled.reason)[:_LONGEST_READ])


@lru_cache(maxsize=256)
def _without_counts(message: str) -> str:
    """Counts of nodes differ from one attempt to the next, and would split a group."""
    if no_fit := _NO_FIT.fullmatch(message):
        message = " · ".join(sorted(filter(None, _COUNT.split(no_fit[1])))) or message
    return message[:_LONGEST_REASON]


class PendingPods:
    def __init__(self) -> None:
        self._reasons: dict[str, str] = {}
        # For each reason, its pods and when they were made.
        self._groups: dict[str, dict[str, int]] = {}

    def set(self, key: str, pod: api.Pod | None) -> None:
        reason = ""
        if pod is not None and not pod.spec.node_name and not objects.is_finished(pod):
            reason = reason_of(pod)
            self._groups.setdefault(reason, {})[key] = pod.metadata.creation_timestamp.seconds
        if (old := self._reasons.pop(key, reason)) != reason:
            del self._groups[old][key]
            if not self._groups[old]:
                del self._groups[old]
        if reason:
            self._reasons[key] = reason

    def group(self, reason: str, most: int = _MOST_LISTED) -> dict[str, Any]:
        pods = self._groups.get(reason, {})
        return {"reason": reason, "count": len(pods), "pods": [*itertools.islice(pods.items(), most)]}

    def summary(self) -> dict[str, Any]:
        largest = heapq.nsmallest(_MOST_GROUPS, self._groups, key=lambda r: (-len(self._groups[r]), r))
        return {
            "count": len(self._reasons),
            "reasons": len(self._groups),
            "groups": [self.group(reason, _EXAMPLES) for reason in largest],
        }
