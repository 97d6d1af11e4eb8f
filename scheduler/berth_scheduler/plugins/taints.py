"""Keep pods off the nodes whose taints they don't tolerate, or at least prefer other nodes."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from berth import api
from berth.conventions import placement
from berth_scheduler.framework import (
    ClusterEvent,
    Filter,
    Mask,
    NodeTable,
    Reads,
    RelativeScorer,
    Rows,
    Scores,
    Shape,
)

# Tuples of (key, operator, value, effect).
Tolerations = tuple[tuple[str, str, str, str], ...]

_SOFT = ("PreferNoSchedule",)


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


def _taints(node: api.Node) -> tuple[Taint, ...]:
    return tuple(Taint(taint.key, taint.value, taint.effect) for taint in node.spec.taints)


def _tolerations(pod: Shape, effects: tuple[str, ...]) -> Tolerations:
    applying = [each for each in pod.spec.tolerations[:] if not (effect := each.effect) or effect in effects]
    return tuple([(each.key, each.operator, each.value, each.effect) for each in applying])


@lru_cache(256)
def _messages(tolerations: Tolerations) -> list[api.Toleration]:
    return [
        api.Toleration(key=key, operator=operator, value=value, effect=effect)
        for key, operator, value, effect in tolerations
    ]


def _untolerated(taints: Iterable[Taint], effects: tuple[str, ...], tolerations: Tolerations) -> list[Taint]:
    return [
        taint
        for taint in taints
        if taint.effect in effects
        and not placement.tolerates(_messages(tolerations), api.Taint(**taint._asdict()))
    ]


class Taints(Filter[Tolerations]):
    name = "TaintToleration"
    sees_requests = False
    reads = Reads.NODE
    wakes_on = ClusterEvent.NODE_TAINTS

    def __init__(self, effects: Iterable[str] = ("NoSchedule", "NoExecute")) -> None:
        self.effects = tuple(effects)

    def prepare(self, pod: Shape, nodes: NodeTable) -> Tolerations:
        return _tolerations(pod, self.effects)

    def filter(self, need: Tolerations, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        repels = nodes.trait(_taints).where(lambda each: bool(_untolerated(each, self.effects, need)), rows)
        return {"node(s) had untolerated taint(s)": repels}

    def particulars(self, need: Tolerations, reason: str, nodes: NodeTable, row: int) -> str:
        return ", ".join(sorted(map(str, _untolerated(_taints(nodes.infos[row].node), self.effects, need))))


class PreferredTaints(RelativeScorer[Tolerations]):
    """The fewer untolerated PreferNoSchedule taints, the better."""

    name = "TaintToleration"
    sees_requests = False
    reads = Reads.NODE

    def prepare(self, pod: Shape, nodes: NodeTable) -> Tolerations:
        return _tolerations(pod, _SOFT)

    def score(self, need: Tolerations, nodes: NodeTable, rows: Rows) -> Scores:
        return nodes.trait(_taints).numbers(lambda each: len(_untolerated(each, _SOFT, need)), rows)

    def normalize(self, need: Tolerations, raw: Scores) -> Scores:
        return 100 - super().normalize(need, raw)
