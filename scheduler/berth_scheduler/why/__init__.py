"""Explains one pod's placement, for `berth why`. It does no I/O, and leaves the scheduler as it found it."""

from berth_scheduler.why.answers import Answer, answer
from berth_scheduler.why.question import Steps, finish

__all__ = ["Answer", "Steps", "answer", "finish"]
