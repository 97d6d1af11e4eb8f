"""Deletion, and the budgets that limit it."""

from berth_controller.reconcilers.deletion import (
    budget,
    definition,
    expired_surge,
    garbage_collector,
    namespace,
)

ALL = (
    garbage_collector.RECONCILER,
    namespace.RECONCILER,
    definition.RECONCILER,
    budget.RECONCILER,
    expired_surge.RECONCILER,
)
