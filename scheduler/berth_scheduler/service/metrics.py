"""The scheduler's metrics and spans. The names are kube-scheduler's where the meaning is."""

import logging
import time
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Literal

from berth.machinery import quantity
from berth.telemetry import metrics, traces
from berth.telemetry.metrics import Histogram, doubling
from berth_scheduler.core import UNSCHEDULABLE, Observer, Scheduler, Stopwatch, TimedPod, why
from berth_scheduler.framework.steps import StepTimer, within

log = logging.getLogger(__name__)

# Plugins are timed in at most one attempt in this long, so a flood of pods pays next to nothing.
_TIMING_PAUSE = 0.01
# A pod that fits nowhere may be tried for ever. Past this, only an attempt that finds a node is traced.
_TRACED_ATTEMPTS = 10
# The time that each metrics scrape may spend counting jobs.
_COUNTING_SECONDS = 0.1
_SPAN_OF = {"PreFilter": "filter", "Filter": "filter", "PreScore": "score", "Score": "score"}


class Metrics(Observer):
    def __init__(self, profiles: Iterable[str]) -> None:
        self._attempts = Histogram(
            "scheduler_scheduling_attempt_duration_seconds",
            "An attempt, from choosing a node to the bind or the failure.",
            doubling(0.001, 15),
            "profile",
            "result",
        )
        self._scheduled = {}
        for profile in profiles:
            self._scheduled[profile] = self._attempts.of(profile, "scheduled")
            for result in ("unschedulable", "error"):
                self._attempts.of(profile, result)
        metrics.observed(
            "scheduler_schedule_attempts_total",
            "Attempts, which end as scheduled, unschedulable or error.",
            self._attempts.counts,
            "profile",
            "result",
        )
        self._choices = Histogram(
            "scheduler_scheduling_algorithm_duration_seconds", "Filtering and scoring.", doubling(2e-5, 18)
        ).of()
        self._waits = Histogram(
            "scheduler_pod_scheduling_sli_duration_seconds",
            "From a pod's arrival in the queue to its bind, over all attempts, less any time gated.",
            doubling(0.001, 22),
        ).of()
        self._tries = Histogram(
            "scheduler_pod_scheduling_attempts", "Attempts that a bound pod took.", doubling(1, 5)
        ).of()
        self._plugins = Histogram(
            "scheduler_plugin_execution_duration_seconds",
            "A plugin's time for all nodes in one attempt. One attempt in 10 ms is timed.",
            doubling(2e-6, 18),
            "plugin",
            "extension_point",
        )
        self._preemptions = metrics.Counter("scheduler_preemption_attempts_total", "Searches for victims.")
        self._preemptions.add(0)
        self._victims = Histogram(
            "scheduler_preemption_victims", "Victims chosen for one pod.", doubling(1, 7)
        ).of()
        self._timing_due = 0.0

    def attempt_started(self, entry: TimedPod, stopwatch: Stopwatch) -> None:
        entry.attempts += 1
        now = entry.tried_at = time.monotonic()
        if now >= self._timing_due or (traces.tracer and traces.parent_of(entry.info.pod)):
            self._timing_due = now + _TIMING_PAUSE
            stopwatch.start(time.perf_counter)

    def node_chosen(self, entry: TimedPod, stopwatch: Stopwatch, node: str) -> None:
        now = time.monotonic()
        self._choices.observe(now - entry.tried_at)
        if stopwatch.running:
            laps = stopwatch.stop()
            for labels, seconds in laps.items():
                self._plugins.of(*labels).observe(seconds)
            if traces.parent_of(entry.info.pod) and (node or entry.attempts <= _TRACED_ATTEMPTS):
                _trace_attempt(entry, node, laps, now)
        entry.waits_since = now

    def preemption_tried(self, victims: int) -> None:
        self._preemptions.add(1)
        if victims:
            self._victims.observe(victims)

    def failed(self, entry: TimedPod, reason: str) -> None:
        now, result = time.monotonic(), "unschedulable" if reason == UNSCHEDULABLE else "error"
        profile = entry.info.shape.spec.scheduler_name
        # A pre-enqueue plugin or an extender can fail before any node is looked at.
        self._attempts.of(profile, result).observe(now - (entry.tried_at or now))
        entry.tried_at, entry.waits_since = 0, now

    def bound(self, entry: TimedPod, node: str, now: float) -> None:
        self._scheduled[entry.info.shape.spec.scheduler_name].observe(now - entry.tried_at)
        self._waits.observe(now - entry.queued_at)
        self._tries.observe(entry.attempts)
        if traces.tracer and traces.parent_of(pod := entry.info.pod):
            traces.record("bind", pod, entry.waits_since, now, attributes={"k8s.node.name": node})
            log.info("bound pod %s to node %s", entry.name, node, extra={"pod": pod})


def _trace_attempt(entry: TimedPod, node: str, laps: Mapping[tuple[str, str], float], now: float) -> None:
    """Filters and scorers run interleaved, so each span is their total time, one after the other."""
    pod, at = entry.info.pod, entry.tried_at
    traces.record("queue", pod, max(entry.queued_at, entry.waits_since), at)
    facts: traces.Attributes = {"berth.attempt": entry.attempts, **({"k8s.node.name": node} if node else {})}
    attempt = traces.record("schedule", pod, at, now, attributes=facts, error="" if node else "no node")
    for name in ("filter", "score") if attempt else ():
        own = {
            f"berth.seconds.{plugin}.{point}": seconds
            for (plugin, point), seconds in laps.items()
            if _SPAN_OF[point] == name
        }
        end = min(at + sum(own.values()), now)
        traces.record(name, pod, at, end, parent=attempt, attributes=own)
        at = end


class _JobCounts:
    """Counts jobs across scrapes, and reports the last complete count until the next one is finished."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._counting: why.Steps[why.Census] | None = None
        self._counts: why.Census = {}

    def __call__(self) -> why.Census:
        counting, self._counting = self._counting or self._scheduler.census(), None
        if done := within(counting, _COUNTING_SECONDS, StepTimer(time.monotonic)):
            self._counts = done[0]
        else:
            self._counting = counting
        return self._counts


def _quota_figures(scheduler: Scheduler, figure: Literal["used", "nominal"]) -> dict[tuple[str, ...], float]:
    return {
        (queue, each["flavor"], each["resource"]): float(quantity.parse(each[figure]))
        for queue, quotas in scheduler.quotas().items()
        for each in quotas
    }


def observe(scheduler: Scheduler) -> None:
    """Have the queue and the nodes read at each collection."""
    metrics.observed(
        "scheduler_pending_pods",
        "Pods without a node: active, backoff, unschedulable or gated. Read the leader's.",
        lambda: {(queue,): count for queue, count in scheduler.queue_depths().items()},
        "queue",
    )
    metrics.observed(
        "berth_scheduler_node_requested_ratio",
        "The share of a node's allocatable that pods request, on the emptiest, median and fullest node.",
        scheduler.requested_ratios,
        "resource",
        "rank",
    )
    metrics.observed(
        "berth_scheduler_jobs",
        "Jobs that are waiting, and others that are running and will end. Outside queues the queue is empty.",
        _JobCounts(scheduler),
        "cluster_queue",
        "state",
    )
    used, nominal = partial(_quota_figures, scheduler, "used"), partial(_quota_figures, scheduler, "nominal")
    metrics.observed(
        "berth_scheduler_queue_used",
        "What a queue's pods hold, with CPU in cores and memory in bytes.",
        used,
        "cluster_queue",
        "flavor",
        "resource",
    )
    metrics.observed(
        "berth_scheduler_queue_nominal_quota",
        "A queue's own quota.",
        nominal,
        "cluster_queue",
        "flavor",
        "resource",
    )
    metrics.observed(
        "berth_scheduler_reservation_age_seconds",
        "For how long room has been held for the job at the head of the line, or 0.",
        scheduler.reservation_age,
    )
