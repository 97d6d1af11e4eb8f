"""Finds moves that leave a cluster better placed. It does no I/O, but changes the given scheduler."""

from berth_scheduler.core.rebalance.layout import Move
from berth_scheduler.core.rebalance.proposal import Proposal, propose, waves

__all__ = ["Move", "Proposal", "propose", "waves"]
