"""How the core lets a host measure it. Nothing here affects a decision."""

from berth_scheduler.core.algorithm.stopwatch import Stopwatch
from berth_scheduler.core.queue.entries import TimedPod


class Observer:
    """Is told of each pod's progress. This base class ignores it."""

    def attempt_started(self, entry: TimedPod, stopwatch: Stopwatch) -> None:
        """An attempt begins. `node_chosen` follows, even if a plugin raises."""

    def node_chosen(self, entry: TimedPod, stopwatch: Stopwatch, node: str) -> None:
        """Filtering and scoring are over. `node` is empty if they found none."""

    def preemption_tried(self, victims: int) -> None:
        """A preemption was tried."""

    def failed(self, entry: TimedPod, reason: str) -> None:
        """The attempt has ended without a bind, for a reason of the PodScheduled condition."""

    def bound(self, entry: TimedPod, node: str, now: float) -> None:
        """The cluster shows the pod where it was assumed."""
