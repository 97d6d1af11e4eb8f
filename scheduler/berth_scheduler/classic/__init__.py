"""Scheduling as Kubernetes did it around 1.12: predicates, and priorities that score from 0 to 10."""

from berth_scheduler.classic.policy import from_policy, profile

__all__ = ["from_policy", "profile"]
