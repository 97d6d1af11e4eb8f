"""The agent's metrics and spans. A metric that means the same as a kubelet's has the kubelet's name."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable, Mapping

import psutil

from berth import api
from berth.machinery import quantity
from berth.telemetry import metrics, traces
from berth_agent.node import usage
from berth_agent.pod.admit import Allocations, Rejection
from berth_agent.pod.worker import Worker

log = logging.getLogger(__name__)

# What Berth counts in one unit of the metric: CPU is shown in cores.
_UNITS = {"cpu": 1000, "memory": 1, "pods": 1}
_SHORTAGES = {f"OutOf{name}" for name in (*_UNITS, "ephemeral-storage")}


class StartupTracker:
    """Follows each pod from its arrival, through Admit, until it is no longer Pending."""

    def __init__(self) -> None:
        # By UID: when the pod arrived, and when it was admitted.
        self.pending: dict[str, tuple[float, float]] = {}
        self._durations = metrics.Histogram(
            "kubelet_pod_start_duration_seconds",
            "From a pod's arrival on the node until it runs.",
            metrics.doubling(0.001, 21),
        ).of()
        self._rejections = metrics.Counter(
            "kubelet_admission_rejections_total", "Pods that Admit refused.", "reason"
        )
        for reason in sorted(_SHORTAGES):
            self._rejections.add(0, reason)

    def record_admission(self, uid: str, pod: api.Pod, arrived: float, rejection: Rejection | None) -> None:
        now, reason = time.monotonic(), _bounded(rejection.reason) if rejection else ""
        if rejection:
            self._rejections.add(1, reason)
        else:
            self.pending[uid] = arrived, now
        if traces.tracer and traces.parent_of(pod):
            facts = {"k8s.node.name": pod.spec.node_name}
            traces.record("admit", pod, arrived, now, attributes=facts, error=reason)

    def record_sync(self, uid: str, worker: Worker) -> None:
        """Call it after each sync of a pod that is in `pending`."""
        phase = worker.phase
        if phase == "Pending" and not worker.gone:
            return
        (arrived, admitted), now = self.pending.pop(uid), time.monotonic()
        # A short pod may have ended by the time that it is first looked at.
        ran = phase in ("Running", "Succeeded")
        if ran:
            self._durations.observe(now - arrived)
        if traces.tracer and traces.parent_of(pod := worker.pod):
            facts = {"k8s.node.name": pod.spec.node_name, "k8s.pod.phase": phase}
            traces.record("start", pod, admitted, now, attributes=facts, error="" if ran else "not running")
            log.info("pod %s/%s is %s", pod.metadata.namespace, pod.metadata.name, phase, extra={"pod": pod})


def _bounded(reason: str) -> str:
    """Bound the label's values: users name extended resources, so those all share one reason."""
    return "OutOfExtendedResources" if reason.startswith("OutOf") and reason not in _SHORTAGES else reason


def observe_nodes(nodes: Mapping[str, api.Node], allocations: Mapping[str, Allocations]) -> None:
    """Sums over the agent's nodes, so thousands of simulated ones make no more series than one."""

    def allocatable(name: str) -> Iterable[int]:
        offers = (node.status.allocatable.get(name) for node in nodes.values())
        return (quantity.amount(name, offer.string) for offer in offers if offer)

    def requested(name: str) -> Iterable[int]:
        return (each.used.get(name, 0) for each in allocations.values())

    def sums(amounts: Callable[[str], Iterable[int]]) -> metrics.Read:
        return lambda: {(name,): sum(amounts(name)) / unit for name, unit in _UNITS.items()}

    metrics.observed(
        "berth_node_allocatable",
        "What the agent's nodes offer, in cores, bytes or pods.",
        sums(allocatable),
        "resource",
    )
    metrics.observed("berth_node_requested", "What their admitted pods request.", sums(requested), "resource")


def observe_machine() -> None:
    metrics.observed("berth_machine_cpu_seconds_total", "Busy time of all cores.", usage.busy_seconds)
    metrics.observed("berth_machine_cpu_cores", "The machine's cores.", lambda: psutil.cpu_count() or 1)
    metrics.observed(
        "berth_machine_memory_bytes", "The machine's memory.", lambda: psutil.virtual_memory().total
    )
    metrics.observed(
        "berth_machine_memory_available_bytes",
        "Memory that can be had without swapping.",
        lambda: psutil.virtual_memory().available,
    )
