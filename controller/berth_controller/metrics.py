"""The controller manager's metrics."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable

from berth import api
from berth.telemetry import metrics
from berth_controller.reconcilers.nodes.node_util import readiness
from berth_controller.state import State
from berth_controller.work_queue import Key


class Metrics:
    def __init__(self, reconcilers: Collection[str], due: Callable[[], Iterable[Key]], state: State) -> None:
        durations = metrics.Histogram(
            "berth_controller_reconcile_duration_seconds",
            "Deciding about one object, without the writes.",
            metrics.doubling(2e-5, 16),
            "name",
        )
        self._durations = {name: durations.of(name) for name in reconcilers}
        self._retries = metrics.Counter(
            "workqueue_retries_total", "Reconciles that failed or lost a race, and are done again.", "name"
        )
        for name in reconcilers:
            self._retries.add(0, name)

        def depths() -> dict[metrics.Labels, float]:
            counts = Counter(name for name, _ in due())
            return {(name,): counts[name] for name in reconcilers}

        def nodes() -> dict[metrics.Labels, float]:
            counts = Counter(readiness(node) for node in state.everywhere(api.Node))
            said: dict[metrics.Labels, float] = {("true",): counts["True"], ("false",): counts["False"]}
            return said | {("unknown",): counts.total() - sum(said.values())}

        metrics.observed("workqueue_depth", "Objects due to be reconciled.", depths, "name")
        metrics.observed("berth_nodes", "Nodes, by their Ready condition.", nodes, "ready")

    def decided(self, reconciler: str, seconds: float) -> None:
        self._durations[reconciler].observe(seconds)

    def retried(self, reconciler: str) -> None:
        self._retries.add(1, reconciler)
