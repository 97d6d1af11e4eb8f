"""Answers for `berth why`, `queue`, `usage`, `drain` and `capacity`. Hosts ask through `Scheduler`."""

from berth_scheduler.core.why.accounting import Accounting, UsageRow
from berth_scheduler.core.why.answers import Answer
from berth_scheduler.core.why.audience import EVERYONE, Audience
from berth_scheduler.core.why.capacity import Capacity
from berth_scheduler.core.why.forecasts import Forecast
from berth_scheduler.core.why.listing import Census, Job, Listing, Quota
from berth_scheduler.core.why.verdicts import Verdict
from berth_scheduler.framework.steps import Steps, finish

__all__ = [
    "EVERYONE",
    "Accounting",
    "Answer",
    "Audience",
    "Capacity",
    "Census",
    "Forecast",
    "Job",
    "Listing",
    "Quota",
    "Steps",
    "UsageRow",
    "Verdict",
    "finish",
]
