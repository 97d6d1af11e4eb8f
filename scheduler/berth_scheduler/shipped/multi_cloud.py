"""Fill the cheapest nodes first, and keep pods near their data."""

import math

import numpy as np

from berth_scheduler.framework import NodeTable, Reads, RelativeScorer, Rows, Scorer, Scores, Shape

PRICE_LABEL = "berth.dev/price"
PROVIDER_LABEL = "berth.dev/provider"
REGION_LABEL = "topology.kubernetes.io/region"
DATA = "berth.dev/data"

# Dearer than any price, and still a number.
_UNPRICED = 1e30
_SAME_PROVIDER = 40


def price(text: str | None) -> float:
    try:
        number = float(text or "")
    except ValueError:
        return _UNPRICED
    return number if math.isfinite(number) and 0 <= number < _UNPRICED else _UNPRICED


class Cheapest(RelativeScorer[str]):
    name = "Cheapest"
    reads = Reads.NODE
    sees_requests = False

    def __init__(self, label: str = PRICE_LABEL) -> None:
        self._label = label

    def prepare(self, pod: Shape, nodes: NodeTable) -> str:
        return self._label

    def score(self, need: str, nodes: NodeTable, rows: Rows) -> Scores:
        return nodes.label(need).numbers(price, rows)

    def normalize(self, need: str, raw: Scores) -> Scores:
        """The cheapest nodes get a lead of half the points, so they fill first however small the saving."""
        lowest = raw.min()
        return np.where(raw == lowest, 100, np.floor(50 * lowest / np.where(raw > 0, raw, 1)))


# Pairs of a provider ("" for any) and a region.
Places = tuple[tuple[str, str], ...]


class NearData(Scorer[Places]):
    """Best is the region of a copy of the data, and next its provider, which charges less for the traffic."""

    name = "NearData"
    reads = Reads.NODE
    sees_requests = False

    def __init__(self, provider_label: str = PROVIDER_LABEL) -> None:
        self._provider_label = provider_label

    def prepare(self, pod: Shape, nodes: NodeTable) -> Places | None:
        places = (each.strip().rpartition("/") for each in pod.annotations.get(DATA, "").split(","))
        return tuple((provider, region) for provider, _, region in places if region) or None

    def score(self, need: Places, nodes: NodeTable, rows: Rows) -> Scores:
        best: Scores = 0
        for provider, region in need:
            ours = nodes.label(self._provider_label).among([provider], rows)
            here = nodes.label(REGION_LABEL).among([region], rows) & (ours | (not provider))
            best = np.maximum(best, np.where(here, 100, _SAME_PROVIDER * ours))
        return best
