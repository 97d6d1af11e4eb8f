"""Answers for `berth why` and `berth drain`. It does no I/O, and leaves the scheduler as it found it."""

from berth_scheduler.why.answers import Answer, answer
from berth_scheduler.why.forecasts import Consulting, Forecast, forecast
from berth_scheduler.why.question import Steps, finish

__all__ = ["Answer", "Consulting", "Forecast", "Steps", "answer", "finish", "forecast"]
