"""Finds moves that leave a cluster better placed. It does no I/O, and uses its scheduler up."""

from berth_scheduler.core.rebalance.layout import Move
from berth_scheduler.core.rebalance.proposal import Proposal, propose, waves

__all__ = ["Move", "Proposal", "propose", "waves"]
