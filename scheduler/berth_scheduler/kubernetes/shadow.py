"""`--dry-run`: says where Berth would have decided otherwise than the cluster's own schedulers."""

import logging
from collections import Counter

from berth import Change, api
from berth.machinery import objects
from berth.telemetry import metrics
from berth_scheduler.core import UNSCHEDULABLE, Scheduler
from berth_scheduler.plugins import ON_KUBERNETES

log = logging.getLogger(__name__)


class Shadow:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._counts = Counter[tuple[str, ...]]({("agreed",): 0, ("differed",): 0})
        metrics.observed(
            "scheduler_shadowed_decisions_total",
            "Other schedulers' decisions, by whether Berth agreed or differed.",
            lambda: self._counts,
            "result",
        )

    def compare(self, change: Change) -> None:
        """Call it before the core observes the change."""
        pod, before = change.object, change.previous
        if not (change.type == "MODIFIED" and isinstance(pod, api.Pod) and not before.spec.node_name):
            return
        node, name = pod.spec.node_name, pod.spec.scheduler_name
        if not (node or (_is_unschedulable(pod) and not _is_unschedulable(before))):
            return
        profile = name if name in self._scheduler.profiles else ON_KUBERNETES.scheduler_name
        disagreement = self._scheduler.disagreement(before, node, profile)
        self._counts["differed" if disagreement else "agreed",] += 1
        if disagreement:
            did = f"chose {node}" if node else "found no node"
            log.info("pod %s: %s %s. %s", objects.name_of(pod), name, did, disagreement, extra={"pod": pod})

    def sum_up(self) -> None:
        log.info("Berth agreed with %d of %d decisions", self._counts["agreed",], self._counts.total())


def _is_unschedulable(pod: api.Pod) -> bool:
    shown = objects.condition(pod, "PodScheduled")
    return shown is not None and shown.reason == UNSCHEDULABLE
