"""Finds moves that leave a cluster better placed. It does no I/O, and uses its scheduler up."""

from berth_scheduler.rebalance.board import Move
from berth_scheduler.rebalance.proposal import Proposal, propose, waves

__all__ = ["Move", "Proposal", "propose", "waves"]
