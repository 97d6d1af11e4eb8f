"""Prefer the nodes, and the zones, with the fewest pods of the same Service or controller."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from berth import api
from berth.machinery.selectors import Selector
from berth_scheduler.framework import NodeTable, Rows, Scorer, Scores, Shape
from berth_scheduler.plugins.pod_counts import PodCounts, PodSelector
from berth_scheduler.plugins.siblings import selector_of_siblings

_ZONE_SHARE = 2 / 3


def selector_of_services(pod: Shape, nodes: NodeTable) -> Selector:
    """All that the pod's Services ask of a pod. Empty if it has none."""
    return selector_of_siblings(replace(pod, controller=None), nodes)


def _living(pod: Shape, labels: Selector) -> PodSelector:
    return PodSelector(frozenset([pod.namespace]), labels, terminating=False)


def _zone(node: api.Node) -> tuple[str, ...] | None:
    labels = node.metadata.labels
    place = tuple(
        labels.get(f"failure-domain.beta.kubernetes.io/{key}")
        or labels.get(f"topology.kubernetes.io/{key}", "")
        for key in ("region", "zone")
    )
    return place if any(place) else None


def _in_domain(counts: Scores, domains: Scores) -> Scores:
    """For each node, the sum of the counts in its domain."""
    return np.bincount(domains, counts)[domains]


def _shortfall(counts: Scores, most: float) -> Scores:
    return 10 * ((most - counts) / most) if most else np.full(len(counts), 10.0)


class SelectorSpread(Scorer[PodSelector]):
    """Only the pods on nodes where this one fits are counted."""

    def __init__(self, name: str, siblings: Callable[[Shape, NodeTable], Selector]) -> None:
        self.name = name
        self._siblings = siblings

    def prepare(self, pod: Shape, nodes: NodeTable) -> PodSelector | None:
        labels = self._siblings(pod, nodes)
        return _living(pod, labels) if labels else None

    def score(self, need: PodSelector, nodes: NodeTable, rows: Rows) -> Scores:
        counts, zones = nodes.index(PodCounts).per_row(need)[rows], nodes.trait(_zone)
        zoned = ~zones.among([None], rows)
        in_zone = _in_domain(counts * zoned, zones.codes(rows))
        by_node, by_zone = _shortfall(counts, counts.max()), _shortfall(in_zone, in_zone.max())
        return np.floor(np.where(zoned, by_node * (1 - _ZONE_SHARE) + _ZONE_SHARE * by_zone, by_node))


class ServiceAntiAffinity(Scorer[tuple[PodSelector, ...]]):
    """Spreads the pods of the same Services over a label's values. A node without the label scores 0."""

    def __init__(self, name: str, label: str) -> None:
        self.name = name
        self._label = label

    def prepare(self, pod: Shape, nodes: NodeTable) -> tuple[PodSelector, ...]:
        labels = selector_of_services(pod, nodes)
        return (_living(pod, labels),) if labels else ()

    def score(self, need: tuple[PodSelector, ...], nodes: NodeTable, rows: Rows) -> Scores:
        values = nodes.label(self._label)
        labelled = ~values.among([None], rows)
        if not need:
            return 10.0 * labelled
        counts = nodes.index(PodCounts).per_row(need[0])[rows]
        return np.floor(_shortfall(_in_domain(counts, values.codes(rows)), counts.sum())) * labelled
