"""The scheduler's core: it decides, and does no I/O. Hosts import it from here only.

Start at `Scheduler`. What goes out of it is in `actions`, and what comes back is in `outcomes`.
"""

from berth_scheduler.core import actions, outcomes, why
from berth_scheduler.core.algorithm.extenders import FailedNode
from berth_scheduler.core.algorithm.runtime import ExtenderResult
from berth_scheduler.core.algorithm.stopwatch import Stopwatch
from berth_scheduler.core.observer import Observer
from berth_scheduler.core.queue.entries import BINDING_GANG, UNSCHEDULABLE, TimedPod
from berth_scheduler.core.queue.scheduling_queue import backoff
from berth_scheduler.core.rebalance import Move, waves
from berth_scheduler.core.scheduler import Scheduler, capacity, propose_moves
from berth_scheduler.core.sharing.run_times import USER_LABEL
from berth_scheduler.core.state.status import storable
from berth_scheduler.core.utilisation import Usage
from berth_scheduler.framework.plugin import PluginError
from berth_scheduler.framework.profile import Extender, Profile

__all__ = [
    "BINDING_GANG",
    "UNSCHEDULABLE",
    "USER_LABEL",
    "Extender",
    "ExtenderResult",
    "FailedNode",
    "Move",
    "Observer",
    "PluginError",
    "Profile",
    "Scheduler",
    "Stopwatch",
    "TimedPod",
    "Usage",
    "actions",
    "backoff",
    "capacity",
    "outcomes",
    "propose_moves",
    "storable",
    "waves",
    "why",
]
