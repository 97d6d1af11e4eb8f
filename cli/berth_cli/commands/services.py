"""The services as commands, such as `berth apiserver`. Each service's package defines its own."""

from berth_agent.flags import agent
from berth_apiserver.flags import apiserver
from berth_controller.flags import controller
from berth_deploy.upkeep.flags import upkeep
from berth_scheduler.flags import scheduler

__all__ = ["agent", "apiserver", "controller", "scheduler", "upkeep"]
