"""Deletion, and the budgets that limit it."""

from berth_controller.reconcilers.deletion import garbage, namespace

ALL = (garbage.RECONCILER, namespace.RECONCILER)
