"""`berth apiserver`, `scheduler`, `controller` and `agent`, which each service's package defines."""

from berth_agent.flags import agent
from berth_apiserver.flags import apiserver
from berth_controller.flags import controller
from berth_scheduler.flags import scheduler

__all__ = ["agent", "apiserver", "controller", "scheduler"]
