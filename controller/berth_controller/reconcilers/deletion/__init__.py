"""Deletion, and the budgets that limit it."""

from berth_controller.reconcilers.deletion import budget, garbage, lapsed_surge, namespace

ALL = (garbage.RECONCILER, namespace.RECONCILER, budget.RECONCILER, lapsed_surge.RECONCILER)
