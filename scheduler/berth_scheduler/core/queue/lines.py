"""One namespace's part of the queue."""

import math

from berth_scheduler.core.queue.turns import TURN_SECONDS, Line, OrderedLine, Turns
from berth_scheduler.core.queue.unschedulable import EquivalenceClass

# What a failed attempt costs, about. It counts so even on a clock that stands still.
FAILURE_SECONDS = 0.0005
# The failures that make a turn.
MANY_FAILURES = round(TURN_SECONDS / FAILURE_SECONDS)


class Lines:
    """Each takes turns of its own."""

    def __init__(self, turns: Turns) -> None:
        self.ready = Line(turns)
        # The first pod of each class in this round of retries.
        self.round = OrderedLine(turns)
        # The attempts that take more than one slice.
        self.slow = Line(turns)
        # For the extenders: by profile, and by whether the pod has been refused before.
        self.parked: dict[tuple[str, bool], Line] = {}
        self.next_round: dict[EquivalenceClass, None] = {}
        # Since its round was last empty.
        self.failures = 0
        self.rested_at = -math.inf
        self.has_timer = False

    def round_due(self) -> float:
        if not self.next_round or (self.failures >= MANY_FAILURES and self.round):
            return math.inf
        return self.rested_at - TURN_SECONDS
