"""The scheduler's metrics, on a core that is moved by hand."""

import time

from berth.client.watching import Change
from berth.telemetry import metrics
from berth.telemetry.traces import ANNOTATION
from berth_scheduler.core import Scheduler
from berth_scheduler.plugins import DEFAULT_PROFILE
from berth_scheduler.service import metrics as scheduler_metrics
from tests.scheduler import builders
from tests.scheduler.builders import bound, drain, node, pod, put


def metered(*existing):
    core = Scheduler([DEFAULT_PROFILE], 0, scheduler_metrics.Metrics(["default-scheduler"]))
    scheduler_metrics.observe(core)
    scheduler = core._cycle
    put(scheduler, *existing)
    return scheduler


def read(name):
    """By the last label's value."""
    series = next(series for family, series in metrics.snapshot() if family.name == name)
    return {labels and labels[-1]: value for labels, value in series.items()}


def test_each_attempt_counts_once_by_how_it_ends_and_each_pod_is_in_one_queue():
    fits, refused, gated = pod("fits", cpu=1), pod("refused"), pod("gated", scheduling_gates=[{"name": "g"}])
    scheduler = metered(node("a"), fits, refused, gated, pod("huge", cpu=99))
    assert read("scheduler_pending_pods") == {"active": 3, "backoff": 0, "unschedulable": 0, "gated": 1}
    drain(scheduler)
    assert read("scheduler_schedule_attempts_total") == {"scheduled": 0, "unschedulable": 1, "error": 0}
    scheduler.refused("refused", "no", 0)
    put(scheduler, bound(fits, "a"), bound(fits, "a"))
    assert read("scheduler_schedule_attempts_total") == {"scheduled": 1, "unschedulable": 1, "error": 1}
    assert read("scheduler_pending_pods") == {"active": 0, "backoff": 1, "unschedulable": 1, "gated": 1}
    drain(scheduler, now=10)
    put(scheduler, bound(refused, "a"))
    assert read("scheduler_pod_scheduling_attempts")[()].counts[:3] == [1, 1, 0]


def test_time_behind_a_gate_is_not_counted_as_waiting():
    scheduler, now = metered(node("a")), time.monotonic()
    scheduler.observe(Change("ADDED", pod(scheduling_gates=[{"name": "g"}])), now - 100)
    scheduler.observe(Change("MODIFIED", pod()), now - 2)
    drain(scheduler)
    scheduler.observe(Change("MODIFIED", bound(pod(), "a")), now + 1)
    assert round(read("scheduler_pod_scheduling_sli_duration_seconds")[()].total) == 3


def test_the_spread_of_requests_over_nodes():
    placed = [bound(pod(name, cpu=cpu), name) for name, cpu in (("b", 1), ("c", 3))]
    metered(*map(node, "abc"), *placed)
    ratios = next(series for family, series in metrics.snapshot() if family.name.endswith("requested_ratio"))
    assert [ratios["cpu", rank] for rank in ("emptiest", "median", "fullest")] == [0, 0.25, 0.75]


def test_being_timed_or_traced_changes_no_decision():
    nodes = [node(f"n{index}", cpu=2 + index % 5) for index in range(30)]
    plain, marked = ([pod(f"p{index}", cpu=1 + index % 2) for index in range(100)] for _ in range(2))
    for each in marked:
        each.metadata.annotations[ANNOTATION] = each.metadata.name
    scheduler = metered(*nodes, *marked)
    assert len({entry.info.shape for entry in scheduler.queue.entries.values()}) == 2
    assert drain(scheduler) == drain(builders.scheduler_of(*nodes, *plain))
    assert {"Filter", "Score"} <= read("scheduler_plugin_execution_duration_seconds").keys()
