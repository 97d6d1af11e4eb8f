"""Which placed pods could be what a filter objects to. Knowing that saves trials, and changes no answer."""

from __future__ import annotations

from typing import Any

import numpy as np

from berth_scheduler.framework import Filter, Rows, Shape
from berth_scheduler.plugins.affinity_terms import terms_of
from berth_scheduler.plugins.host_ports import HostPorts
from berth_scheduler.plugins.pod_affinity import PodAffinity
from berth_scheduler.plugins.preemption.pod_table import PodTable
from berth_scheduler.plugins.spread import Spread
from berth_scheduler.plugins.volumes import AttachLimits, DiskConflicts, SoleUse
from berth_scheduler.plugins.volumes.claims import named_claims


def last_obstacle(pod_table: PodTable, plugin: Filter[Any], need: Any, priority: int, rows: Rows) -> Any:
    """The slot of each row's least important lower pod that matters to the filter, or -1."""
    codes = pod_table.shape[rows]
    lower = pod_table.priority[rows] < priority
    lower &= np.arange(codes.shape[-1]) < pod_table.residents[rows, None]
    distinct = np.unique(codes[lower]).tolist()
    mattering = np.zeros(len(pod_table.shapes) + 1, bool)
    mattering[distinct] = [_matters(plugin, need, pod_table.shapes[code - 1]) for code in distinct]
    return np.where(lower & mattering[codes], np.arange(codes.shape[-1]), -1).max(axis=-1)


def _matters(plugin: Filter[Any], need: Any, pod: Shape) -> bool:
    """False only if the filter answers the same with and without this pod. A subclass may differ."""
    kind = type(plugin)
    if kind is HostPorts:
        return any(wanted.clashes(port) for wanted in need for port in pod.host_ports)
    if kind is Spread:
        return any(constraint.pods.picks(pod) for constraint in need)
    if kind is PodAffinity:
        return (
            (need.affinity_terms is not None and need.affinity_terms.pods.picks(pod))
            or any(pods.picks(pod) for pods, _ in need.avoided)
            or any(term in terms_of(pod) for term, _ in need.repelled_by)
        )
    if kind is SoleUse:
        return not need.isdisjoint(named_claims(pod))
    if kind in (AttachLimits, DiskConflicts):
        return bool(pod.spec.volumes)
    return True
