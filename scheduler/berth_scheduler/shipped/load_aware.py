"""Score nodes by what they really use, and by how steady they have lately been."""

from __future__ import annotations

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

from berth import api
from berth.machinery import objects
from berth_scheduler.framework import Index, Monitor, NodeTable, Rows, Scorer, Scores, Shape

if TYPE_CHECKING:
    from berth import AsyncClient

PERIOD_SECONDS, WARM_UP_SECONDS, HALF_LIFE_SECONDS = 10.0, 30.0, 300.0

# Millicores and bytes.
Use: TypeAlias = NDArray[np.float64]
_RESOURCES = ("cpu", "memory")
# How far one measurement moves a workload's estimate. It follows a rise faster than a fall.
_RISE, _FALL = 0.5, 0.1
_KEPT_WORKLOADS = 10_000
_NODES_PER_STEP = 50
# A node's first turn to Ready is no failure.
_JOINING_SECONDS = 60


def workload_of(pod: Shape) -> Hashable:
    """A key that outlasts rollouts. Pods with no controller go by their labels and images."""
    if owner := pod.controller:
        name = owner.name.removesuffix(f"-{pod.labels.get('pod-template-hash')}")
        return pod.namespace, owner.kind, name
    return pod.namespace, *pod.labels.items(), *(each.image for each in pod.spec.containers)


class Load(Index):
    """What each node is expected to use: as last measured, and with the pods that came or went since."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self._expected = np.zeros((0, len(_RESOURCES)))
        self._learned: OrderedDict[Hashable, Use] = OrderedDict()
        self._samples: defaultdict[Hashable, list[Use]] = defaultdict(list)

    @property
    def expected(self) -> Use:
        """(rows, resources)"""
        if missing := len(self.nodes.infos) - len(self._expected):
            self._expected = np.pad(self._expected, ((0, missing), (0, 0)))
        return self._expected

    def estimate(self, pod: Shape) -> Use:
        """What its workload's pods have used, or else what it requests."""
        learned = self._learned.get(workload_of(pod))
        return np.array([pod.presumed[name] for name in _RESOURCES], float) if learned is None else learned

    def count(self, row: int, pod: Shape, change: int) -> None:
        self.expected[row] += change * self.estimate(pod)

    def review(self, row: int, usage: api.NodeUsage | None, warm_before: float) -> None:
        """Take in a node's measurement. A pod that started later than `warm_before` may yet use more."""
        measured: defaultdict[str, Use] = defaultdict(lambda: np.zeros(len(_RESOURCES)))
        for each in usage.containers if usage else ():
            measured[each.pod_uid] += each.cpu_millis, each.memory_bytes
        whole = np.array([usage.cpu_millis, usage.memory_bytes] if usage else [0, 0], float)
        total = np.maximum(whole - sum(measured.values()), 0)
        for uid, info in self.nodes.infos[row].pods.items():
            use = measured.get(uid)
            if use is not None and 0 < info.started <= warm_before:
                self._samples[workload_of(info.shape)].append(use)
                total += use
            else:
                total += np.maximum(self.estimate(info.shape), 0 if use is None else use)
        self.expected[row] = total

    def learn(self) -> None:
        """From the pods that were measured since the last time."""
        for workload, samples in self._samples.items():
            mean = np.mean(samples, axis=0)
            known = self._learned.pop(workload, mean)
            self._learned[workload] = known + np.where(mean > known, _RISE, _FALL) * (mean - known)
        self._samples.clear()
        while len(self._learned) > _KEPT_WORKLOADS:
            self._learned.popitem(last=False)


class MeasuredLoad(Scorer[Shape]):
    """Higher where the scarcer of CPU and memory would have the larger share left."""

    name = "MeasuredLoad"

    def prepare(self, pod: Shape, nodes: NodeTable) -> Shape:
        return pod

    def score(self, need: Shape, nodes: NodeTable, rows: Rows) -> Scores:
        load = nodes.index(Load)
        after = load.expected[rows] + load.estimate(need)
        cpu, memory = (
            after[..., at] / nodes.resource(name).divisor[rows] for at, name in enumerate(_RESOURCES)
        )
        return np.floor(100 * (1 - np.maximum(cpu, memory).clip(0, 1)))


class LoadMonitor(Monitor):
    name = "MeasuredLoad"

    def __init__(
        self, period_seconds: float = PERIOD_SECONDS, warm_up_seconds: float = WARM_UP_SECONDS
    ) -> None:
        self.period_seconds, self._warm_up_seconds = period_seconds, warm_up_seconds

    async def look(self, nodes: NodeTable, client: AsyncClient, now: float) -> None:
        names = [nodes.infos[row].name for row in nodes.by_name()]
        found = {each.name: each for each in await client.usage(names, containers=True) if not each.simulated}
        load = nodes.index(Load)
        for at, name in enumerate(names):
            if (row := nodes.row_of(name)) is not None:
                load.review(row, found.get(name), now - self._warm_up_seconds)
            if at % _NODES_PER_STEP == 0:
                await asyncio.sleep(0)
        load.learn()


class ReadinessFlaps(Index):
    """How often each node's readiness has changed, with each change fading as it ages."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        # By the node's name: its latest change, and the weight of all its changes as of then.
        self._latest: dict[str, tuple[float, float]] = {}
        self.weights: dict[str, float] = {}

    def review(self, present: Iterable[api.Node], now: float, half_life: float) -> None:
        def faded(weight: float, since: float, until: float) -> float:
            return float(weight * 0.5 ** (max(until - since, 0) / half_life))

        latest = {}
        for node in present:
            name, ready = node.metadata.name, objects.condition(node, "Ready")
            changed = ready.last_transition_time.seconds if ready else 0
            if changed > node.metadata.creation_timestamp.seconds + _JOINING_SECONDS:
                before, weight = self._latest.get(name, (0, 0))
                latest[name] = changed, weight if changed == before else faded(weight, before, changed) + 1
        self._latest = latest
        weights = ((name, faded(weight, changed, now)) for name, (changed, weight) in latest.items())
        self.weights = {name: weight for name, weight in weights if weight >= 0.01}


class Steadiness(Scorer[bool]):
    """One fresh failure costs half the points, and each further one half of the rest."""

    name = "NodeSteadiness"
    sees_requests = False

    def prepare(self, pod: Shape, nodes: NodeTable) -> bool:
        return True

    def score(self, need: bool, nodes: NodeTable, rows: Rows) -> Scores:
        scores = np.full(len(nodes.infos), 100.0)
        for name, weight in nodes.index(ReadinessFlaps).weights.items():
            if (row := nodes.row_of(name)) is not None:
                scores[row] = round(100 * 0.5**weight)
        return scores[rows]


class SteadinessMonitor(Monitor):
    name = "NodeSteadiness"
    period_seconds = 2

    def __init__(self, half_life_seconds: float = HALF_LIFE_SECONDS) -> None:
        self._half_life_seconds = half_life_seconds

    async def look(self, nodes: NodeTable, client: AsyncClient, now: float) -> None:
        present = (nodes.infos[row].node for row in nodes.by_name())
        nodes.index(ReadinessFlaps).review(present, now, self._half_life_seconds)
