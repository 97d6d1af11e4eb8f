"""Nodes' health, and what becomes of their pods."""

from berth_controller.reconcilers.nodes import eviction, health, stranded, taints

ALL = (health.RECONCILER, taints.RECONCILER, eviction.RECONCILER, stranded.RECONCILER)
