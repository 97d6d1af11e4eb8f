"""One namespace's part of the queue."""

import math

from berth_scheduler.core.queue.turns import TURN_SECONDS, Line, OrderedLine, Turns
from berth_scheduler.core.queue.unschedulable import EquivalenceClass

# The rough cost of a failed attempt. It is charged even when the clock stands still, as in simulations.
FAILURE_SECONDS = 0.0005
# How many failures use up one turn.
MANY_FAILURES = round(TURN_SECONDS / FAILURE_SECONDS)


class Lines:
    """A namespace's sub-queues. Each gets its own share of the scheduler's time."""

    def __init__(self, turns: Turns) -> None:
        self.ready = Line(turns)
        # The first pod of each class in this round of retries.
        self.round = OrderedLine(turns)
        # The attempts that take more than one slice.
        self.slow = Line(turns)
        # For the extenders: by profile, and by whether the pod has been refused before.
        self.parked: dict[tuple[str, bool], Line] = {}
        self.next_round: dict[EquivalenceClass, None] = {}
        # Failed attempts since `round` was last empty.
        self.failures = 0
        self.rested_at = -math.inf
        self.has_timer = False

    def round_due(self) -> float:
        if not self.next_round or (self.failures >= MANY_FAILURES and self.round):
            return math.inf
        return self.rested_at - TURN_SECONDS
