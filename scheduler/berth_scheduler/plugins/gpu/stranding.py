"""Picks the node and the device where a pod takes the least from the pods that are likely to follow it.

The idea is that of Weng et al., "Beware of Fragmentation" (USENIX ATC 2023). Here the common sizes are
learned, not given, and a node's worth counts how many pods of a size its CPU and memory could still serve.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from berth_scheduler.framework import (
    Annotate,
    Clock,
    Index,
    NodeTable,
    Reads,
    RelativeScorer,
    Rows,
    Scores,
    Shape,
)
from berth_scheduler.plugins.gpu.devices import (
    DEVICES,
    WHOLE,
    Ask,
    Devices,
    ask_of,
    free_on,
    may_ask,
    tightest,
)

_COMMON_SIZES, _KEPT_SIZES = 64, 1000
# The mix is recomputed only once the pod count has grown by this fraction, since that makes all scores stale.
_REDRAW_SHARE = 0.2
# Past this many pods all counts are halved, so that it follows a changing mix.
_MEMORY = 10_000
# A node's worth is a weighted mean. This is the weight of the GPU that pods of a size could fill; the rest
# goes to the GPU that is usable by one such pod.
_FILLED = 0.2
# Among nodes that lose alike, the one with the least free goes first.
_PER_FREE = 0.00125


class Size(NamedTuple):
    ask: Ask
    cpu: int
    memory: int

    @classmethod
    def of(cls, pod: Shape) -> Size:
        return cls(ask_of(pod), pod.requests.get("cpu", 0), pod.requests.get("memory", 0))


class Mix:
    """Some sizes of GPU pod, as columns, each with its share of them."""

    def __init__(self, counts: Mapping[Size, float]) -> None:
        columns = np.array(
            [[*size.ask[:2], size.cpu, size.memory, count] for size, count in counts.items()], float
        )
        self._share, self._devices, cpu, memory, weights = columns.T
        self._cpu, self._memory = np.maximum(cpu, 1), np.maximum(memory, 1)
        self._weights = weights / weights.sum()
        # By what a device has free, and size: how many shares it holds, and what of it can be used at all.
        free = np.arange(WHOLE + 1)[:, None]
        self.holds = (free // self._share).astype(np.float32)
        self.offers = (free * (free >= self._share)).astype(np.float32)

    def worth(self, holds: Any, offers: Any, cpu: Any, memory: Any) -> Any:
        """The GPU that a node with these sums over its devices could give, on average over the sizes."""
        pods = np.minimum(
            holds // self._devices, np.floor(np.minimum(cpu / self._cpu, memory / self._memory))
        )
        filled = pods * self._share * self._devices
        return np.einsum("...s,s", _FILLED * filled + (1 - _FILLED) * offers * (pods > 0), self._weights)


class Demand(Index):
    """The sizes of the GPU pods that have been placed, those that have since left included."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.redrawn = Clock()
        self._counts: Counter[Size] = Counter()
        self._seen = self._drawn_at = 0
        self._mix: Mix | None = None

    def count(self, row: int, pod: Shape, change: int) -> None:
        if change < 0 or pod.terminating or DEVICES not in pod.annotations or self.nodes.open_trials:
            return
        if (size := Size.of(pod)).ask.devices:
            self._counts[size] += 1
            self._seen += 1
            if self._seen > self._drawn_at * (1 + _REDRAW_SHARE):
                self._mix = None
                self.redrawn.tick()

    def mix(self) -> Mix:
        if self._mix is None:
            if self._seen > _MEMORY or len(self._counts) > _KEPT_SIZES:
                kept = self._commonest(_KEPT_SIZES // 2)
                self._counts = Counter({size: count // 2 for size, count in kept.items() if count > 1})
                self._seen = self._counts.total()
            # Until anything is known, a pod that wants a whole device is as good a guess as any.
            self._mix = Mix(self._commonest(_COMMON_SIZES) or {Size(Ask(WHOLE, 1), 0, 0): 1})
            self._drawn_at = self._seen
        return self._mix

    def _commonest(self, most: int) -> dict[Size, int]:
        return dict(sorted(self._counts.items(), key=lambda each: (-each[1], each[0]))[:most])


def _losses(size: Size, mix: Mix, nodes: NodeTable, rows: NDArray[np.intp]) -> NDArray[np.float64]:
    """(rows, devices): the worth that a node would lose, by the device that a fraction goes to."""
    free = nodes.index(Devices).free(rows)
    free = free[:, : int(np.flatnonzero(free.max(axis=0, initial=0)).max(initial=0)) + 1]
    cpu, memory = (nodes.resource(name).free[rows][:, None, None].astype(float) for name in ("cpu", "memory"))
    holds, offers = mix.holds[free], mix.offers[free]
    all_holds, all_offers = holds.sum(axis=1, keepdims=True), offers.sum(axis=1, keepdims=True)
    before = mix.worth(all_holds, all_offers, cpu, memory)
    share, devices, _ = size.ask
    if 0 < share < WHOLE:
        left = np.maximum(free - share, 0)
        all_holds, all_offers = all_holds - holds + mix.holds[left], all_offers - offers + mix.offers[left]
    else:
        all_holds, all_offers = (
            all_holds - devices * mix.holds[WHOLE],
            all_offers - devices * mix.offers[WHOLE],
        )
    losses = before - mix.worth(all_holds, all_offers, cpu - size.cpu, memory - size.memory)
    losses = losses + _PER_FREE * free.sum(axis=1, keepdims=True)
    return np.where(free >= share, losses, np.inf) if 0 < share < WHOLE else losses


class LeastStranded(RelativeScorer[tuple[Size, Mix]]):
    name = "GpuStranding"
    reads = Reads.USAGE

    def prepare(self, pod: Shape, nodes: NodeTable) -> tuple[Size, Mix]:
        demand = nodes.index(Demand)
        nodes.depend_on(demand.redrawn)
        return Size.of(pod), demand.mix()

    def score(self, need: tuple[Size, Mix], nodes: NodeTable, rows: Rows) -> Scores:
        """The loss, which is worked out only where the pod may fit."""
        size, listed = need[0], np.atleast_1d(np.arange(len(nodes.infos))[rows])
        roomy = (nodes.index(Devices).free(listed) >= size.ask.share).sum(axis=1) >= size.ask.devices
        losses = np.zeros(len(listed))
        losses[roomy] = _losses(*need, nodes, listed[roomy]).min(axis=1).round(3)
        return losses[0] if isinstance(rows, int) else losses

    def normalize(self, need: tuple[Size, Mix], raw: Scores) -> Scores:
        """Only the least loss gets 100. Each hundredth of a device more costs a point."""
        return np.floor(100 - (raw - raw.min()) / 10).clip(0)


class DevicePicker(Annotate):
    name = "GpuDevices"

    def annotations(self, pod: Shape, node: str, nodes: NodeTable) -> dict[str, str]:
        if not may_ask(pod):
            return {}
        size, row = Size.of(pod), nodes.row_of(node)
        if not size.ask.devices or row is None:
            return {}
        free = free_on(nodes.infos[row])
        picked = tightest(free, size.ask)
        if sum(free[at] >= size.ask.share for at in picked) < size.ask.devices:
            # No device has room, as when NodeResourcesFit is told to ignore GPUs. Assign none rather than
            # another pod's.
            return {DEVICES: ""}
        if size.ask.share < WHOLE:
            (losses,) = _losses(size, nodes.index(Demand).mix(), nodes, np.array([row]))
            picked = [int(losses.argmin())]
        return {DEVICES: ",".join(map(str, sorted(picked)))}
