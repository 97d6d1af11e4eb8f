"""Answers for `berth why`, `berth drain` and `berth capacity`. Hosts ask for them through `Scheduler`."""

from berth_scheduler.core.why.answers import Answer
from berth_scheduler.core.why.capacity import Capacity
from berth_scheduler.core.why.forecasts import Forecast
from berth_scheduler.core.why.question import Steps, finish
from berth_scheduler.core.why.verdicts import Verdict

__all__ = ["Answer", "Capacity", "Forecast", "Steps", "Verdict", "finish"]
