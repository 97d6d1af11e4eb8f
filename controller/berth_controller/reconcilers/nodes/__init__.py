"""Nodes' health, and what becomes of their pods."""

from berth_controller.reconcilers.nodes import health, pod_gc, taint_eviction, taints

ALL = (health.RECONCILER, taints.RECONCILER, taint_eviction.RECONCILER, pod_gc.RECONCILER)
