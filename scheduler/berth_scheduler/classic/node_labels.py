"""Require, or prefer, that nodes have or lack some labels, whatever their values and whatever the pod."""

from collections.abc import Iterable

from berth_scheduler.framework import (
    ClusterEvent,
    Filter,
    Mask,
    NodeTable,
    Reads,
    Rows,
    Scorer,
    Scores,
    Shape,
)

Labels = tuple[str, ...]


def _offends(label: str, presence: bool, nodes: NodeTable, rows: Rows) -> Mask:
    return nodes.label(label).among([None], rows) == presence


class LabelPresence(Filter[Labels]):
    name = "CheckNodeLabelPresence"
    reads = Reads.NODE
    wakes_on = ClusterEvent.NODE_LABELS

    def __init__(self, labels: Iterable[str], presence: bool) -> None:
        self._labels = tuple(labels)
        self._presence = presence

    def prepare(self, pod: Shape, nodes: NodeTable) -> Labels | None:
        return self._labels or None

    def filter(self, need: Labels, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        offences: Scores = sum(_offends(label, self._presence, nodes, rows) for label in need)
        return {"node(s) didn't have the requested labels": offences > 0}

    def particulars(self, need: Labels, reason: str, nodes: NodeTable, row: int) -> str:
        labels = ", ".join(label for label in need if _offends(label, self._presence, nodes, row))
        return f"lacks {labels}" if self._presence else f"has {labels}"


class LabelPreference(Scorer[str]):
    reads = Reads.NODE

    def __init__(self, name: str, label: str, presence: bool) -> None:
        self.name = name
        self._label = label
        self._presence = presence

    def prepare(self, pod: Shape, nodes: NodeTable) -> str:
        return self._label

    def score(self, need: str, nodes: NodeTable, rows: Rows) -> Scores:
        return 10.0 * ~_offends(need, self._presence, nodes, rows)
