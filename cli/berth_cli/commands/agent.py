"""`berth agent`, which the agent's package defines."""

from berth_agent.flags import agent

__all__ = ["agent"]
