"""Keep pods off the nodes whose taints they don't tolerate, or at least prefer other nodes."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import chain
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
def _by_key(tolerations: Tolerations) -> dict[str, list[api.Toleration]]:
    found: dict[str, list[api.Toleration]] = {}
    for key, operator, value, effect in dict.fromkeys(tolerations):
        found.setdefault(key, []).append(
            api.Toleration(key=key, operator=operator, value=value, effect=effect)
        )
    return found


def _untolerated(
    effects: tuple[str, ...], tolerations: Tolerations
) -> Callable[[Iterable[Taint]], list[Taint]]:
    """Picks from a node's taints. Each is judged only by the tolerations that could be about its key."""
    by_key = _by_key(tolerations)

    def repels(taint: Taint) -> bool:
        relevant = chain(by_key.get("", ()), by_key.get(taint.key, ()))
        return taint.effect in effects and not placement.tolerates(relevant, api.Taint(**taint._asdict()))

    return lambda taints: [*filter(repels, taints)]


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
        untolerated = _untolerated(self.effects, need)
        repels = nodes.trait(_taints).where(lambda each: bool(untolerated(each)), rows)
        return {"node(s) had untolerated taint(s)": repels}

    def particulars(self, need: Tolerations, reason: str, nodes: NodeTable, row: int) -> str:
        return ", ".join(sorted(map(str, _untolerated(self.effects, need)(_taints(nodes.infos[row].node)))))


class PreferredTaints(RelativeScorer[Tolerations]):
    """The fewer untolerated PreferNoSchedule taints, the better."""

    name = "TaintToleration"
    sees_requests = False
    reads = Reads.NODE

    def prepare(self, pod: Shape, nodes: NodeTable) -> Tolerations:
        return _tolerations(pod, _SOFT)

    def score(self, need: Tolerations, nodes: NodeTable, rows: Rows) -> Scores:
        untolerated = _untolerated(_SOFT, need)
        return nodes.trait(_taints).numbers(lambda each: len(untolerated(each)), rows)

    def normalize(self, need: Tolerations, raw: Scores) -> Scores:
        return 100 - super().normalize(need, raw)
