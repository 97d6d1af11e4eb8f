"""Holds users' scorers to their contract. The built-in ones are tested instead, and pay nothing."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from berth_scheduler.framework import NodeTable, RelativeScorer, Rows, Scorer, Scores, Shape


def checked(scorer: Scorer[Any]) -> Scorer[Any]:
    return _CheckedRelative(scorer) if isinstance(scorer, RelativeScorer) else _Checked(scorer)


class _Checked(Scorer[Hashable]):
    def __init__(self, scorer: Any) -> None:
        self.name, self.reads, self._scorer = scorer.name, scorer.reads, scorer
        self.sees_requests = scorer.sees_requests

    def prepare(self, pod: Shape, nodes: NodeTable) -> Any:
        return self._scorer.prepare(pod, nodes)

    def score(self, need: Hashable, nodes: NodeTable, rows: Rows) -> Scores:
        return _whole(self._raw(need, nodes, rows))

    def _raw(self, need: Hashable, nodes: NodeTable, rows: Rows) -> Scores:
        present = nodes.present[rows]
        scores = _one_each(self._scorer.score(need, nodes, rows), present.shape)
        return _finite(np.where(present, scores, 0.0))


class _CheckedRelative(_Checked, RelativeScorer[Hashable]):
    def score(self, need: Hashable, nodes: NodeTable, rows: Rows) -> Scores:
        return self._raw(need, nodes, rows)

    def normalize(self, need: Hashable, raw: Scores) -> Scores:
        return _whole(_finite(_one_each(self._scorer.normalize(need, raw), raw.shape)))


def _one_each(scores: Any, shape: tuple[int, ...]) -> Scores:
    """One number may stand for all rows."""
    array = np.asarray(scores)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"scores must be numbers, not {scores!r:.80}")
    if array.shape not in (shape, ()):
        raise ValueError(f"scores must have the shape of `rows`, {shape}, not {array.shape}")
    return array + np.zeros(shape)


def _finite(scores: Scores) -> Scores:
    if not np.isfinite(scores).all():
        raise ValueError("a score is NaN or infinite")
    return scores[()]


def _whole(scores: Scores) -> Scores:
    if (outside := (scores < 0) | (scores > 100)).any():
        raise ValueError(f"a score must be from 0 to 100, not {np.extract(outside, scores)[0]:g}")
    return np.floor(scores)
