"""The priorities that count what a built-in scorer counts, and turn that into a score from 0 to 10."""

from dataclasses import replace

import numpy as np

from berth import api
from berth_scheduler.framework import NodeTable, Rows, Scores, Shape
from berth_scheduler.plugins.image_locality import ImageLocality, Wanted
from berth_scheduler.plugins.node_affinity import PreferredNodeAffinity
from berth_scheduler.plugins.pod_affinity import PreferredPodAffinity
from berth_scheduler.plugins.spread import Constraints, PreferredSpread
from berth_scheduler.plugins.taints import PreferredTaints


def _tenths_of_top(raw: Scores) -> Scores:
    return np.floor(raw * 10 / max(raw.max(), 1))


class NodeAffinityPriority(PreferredNodeAffinity):
    name = "NodeAffinityPriority"

    def normalize(self, need: object, raw: Scores) -> Scores:
        return _tenths_of_top(raw)


class TaintTolerationPriority(PreferredTaints):
    name = "TaintTolerationPriority"

    def normalize(self, need: object, raw: Scores) -> Scores:
        return 10 - _tenths_of_top(raw)


class InterPodAffinityPriority(PreferredPodAffinity):
    name = "InterPodAffinityPriority"

    def normalize(self, need: object, raw: Scores) -> Scores:
        # Unlike today's, the range always takes in 0.
        low, high = min(raw.min(), 0), max(raw.max(), 0)
        return np.floor(10 * ((raw - low) / max(high - low, 1)))


class ImageLocalityPriority(ImageLocality):
    """Init containers don't count, and the size that scores 10 doesn't grow with the number of containers."""

    name = "ImageLocalityPriority"

    def prepare(self, pod: Shape, nodes: NodeTable) -> Wanted | None:
        need = super().prepare(replace(pod, spec=api.PodSpec(containers=pod.spec.containers)), nodes)
        return need and need._replace(containers=1)

    def score(self, need: Wanted, nodes: NodeTable, rows: Rows) -> Scores:
        return super().score(need, nodes, rows) // 10


class EvenPodsSpreadPriority(PreferredSpread):
    name = "EvenPodsSpreadPriority"

    def score(self, need: Constraints, nodes: NodeTable, rows: Rows) -> Scores:
        return super().score(need, nodes, rows) // 10
