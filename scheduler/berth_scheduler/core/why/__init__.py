"""Answers for `berth why`, `berth drain` and `berth capacity`. Hosts ask for them through `Scheduler`."""

from berth_scheduler.core.why.answers import Answer
from berth_scheduler.core.why.capacity import Capacity
from berth_scheduler.core.why.forecasts import Forecast
from berth_scheduler.core.why.verdicts import Verdict
from berth_scheduler.framework.steps import Steps, finish

__all__ = ["Answer", "Capacity", "Forecast", "Steps", "Verdict", "finish"]
