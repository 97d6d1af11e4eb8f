"""Why a pod has no node. No I/O."""

import re
from functools import lru_cache

from berth import api
from berth.conventions import gangs
from berth.machinery import objects
from berth_cli.dashboard.groups import Diagnosis

_NO_FIT = re.compile(r"0/\d+ nodes are available: (.*?)\.?(?: preemption: .*)?", re.DOTALL)
_COUNT = re.compile(r"(?:^|, )\d+ ")
_LONGEST_REASON = 400
_LONGEST_READ = 10_000
# The page recognises a gang's group by this prefix.
GANG = "Gang "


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
    """Drop the node counts from a scheduler message: they vary by attempt, and would split a group."""
    if no_fit := _NO_FIT.fullmatch(message):
        message = " · ".join(sorted(filter(None, _COUNT.split(no_fit[1])))) or message
    return message[:_LONGEST_REASON]


def waiting(pod: api.Pod) -> Diagnosis | None:
    """The group of a pod that waits for a node. A gang's pods are one group, whatever each was told."""
    if pod.spec.node_name or objects.is_finished(pod):
        return None
    meta = pod.metadata
    if not objects.is_deleting(pod) and (gang := gangs.gang_name(meta.labels, meta.annotations, pod.spec)):
        return Diagnosis(f"{GANG}{meta.namespace}/{gang}"[:_LONGEST_REASON])
    return Diagnosis(reason_of(pod))
