"""Nodes and pods, with each node's requests summed as the scheduler sums them. No I/O."""

from __future__ import annotations

import heapq
import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from berth import api
from berth.conventions import placement
from berth.machinery import objects
from berth.machinery.compact import CompactObjects, Held, unpack
from berth_cli.dashboard.failing import failing
from berth_cli.dashboard.groups import PodsByReason
from berth_cli.dashboard.pending import waiting

_ZONE = "topology.kubernetes.io/zone"
_MOST_FOUND = 8


def state_of(node: api.Node) -> str:
    ready = objects.condition(node, "Ready")
    amiss = ["NotReady"] * (ready is None or ready.status != "True") + ["Cordoned"] * node.spec.unschedulable
    return ", ".join(amiss) or "Ready"


def _is_mapped(resource: str) -> bool:
    """CPU, memory and extended resources, such as GPUs."""
    return resource in ("cpu", "memory") or ("/" in resource and "kubernetes.io/" not in resource)


@dataclass
class NodeUsage:
    """The unfinished pods of one node, which need not exist."""

    # Each pod's CPU and memory requests, by the pod's key.
    pods: dict[str, tuple[int, int]] = field(default_factory=dict)
    requested: Counter[str] = field(default_factory=Counter)


class ClusterCache:
    def __init__(self) -> None:
        self.nodes: dict[str, api.Node] = {}
        self.pods = CompactObjects({})
        self.pending, self.failing = PodsByReason(waiting), PodsByReason(failing)
        self.placed = 0
        self._loads: dict[str, NodeUsage] = {}
        self._revision = 1
        # The revision at which each node's row last changed, oldest first, so that a page can ask for the
        # changes since any revision.
        self._changed: dict[str, int] = {}
        # A page that is behind this revision still shows deleted nodes, and needs a full list.
        self._last_removal = 1

    def set_node(self, name: str, node: api.Node | None) -> None:
        if node is None:
            del self.nodes[name], self._changed[name]
            self._revision = self._last_removal = self._revision + 1
        else:
            self.nodes[name] = node
            self._touch(name)

    def set_pod(self, key: str, held: Held | None) -> None:
        old, pod = self.pods.get(key), unpack(held)
        if pod is None:
            del self.pods.held[key]
        else:
            self.pods.held[key] = held
        self.pending.set(key, pod)
        self.failing.set(key, pod)
        before, after = _reservation(old), _reservation(pod)
        if before != after:
            self._count(key, *before, sign=-1)
            self._count(key, *after, sign=1)

    def load(self, node: str) -> NodeUsage:
        return self._loads.get(node) or NodeUsage()

    def changes(self, since: int) -> dict[str, Any]:
        """The node rows that changed after a revision. If `whole` is set, they replace all earlier rows."""
        whole = not self._last_removal <= since <= self._revision
        newer = itertools.takewhile(lambda name: self._changed[name] > since, reversed(self._changed))
        rows = [self._row(name) for name in (self.nodes if whole else newer)]
        return {"revision": self._revision, "whole": whole, "rows": rows}

    def search(self, text: str) -> dict[str, Any]:
        """Names that contain the text. The shortest come first, so an exact match is always listed."""
        text = text.strip().lower()

        def among(names: Iterable[str]) -> dict[str, Any]:
            found = [name for name in names if text in name]
            return {"count": len(found), "names": heapq.nsmallest(_MOST_FOUND, found, key=len)}

        return {"nodes": among(self.nodes), "pods": among(self.pods)}

    def _row(self, name: str) -> list[Any]:
        node, load = self.nodes[name], self.load(name)
        amounts = {
            resource: (load.requested[resource], allocatable)
            for resource, allocatable in placement.amounts(node.status.allocatable).items()
            if allocatable and _is_mapped(resource)
        }
        return [name, node.metadata.labels.get(_ZONE, ""), state_of(node), len(load.pods), amounts]

    def _count(self, key: str, node: str, requests: dict[str, int], sign: int) -> None:
        if not node:
            return
        load = self._loads[node] = self.load(node)
        if sign > 0:
            load.pods[key] = requests.get("cpu", 0), requests.get("memory", 0)
        else:
            del load.pods[key]
        self.placed += sign
        for resource, amount in requests.items():
            load.requested[resource] += sign * amount
            if not load.requested[resource]:
                del load.requested[resource]
        if not load.pods:
            del self._loads[node]
        if node in self.nodes:
            self._touch(node)

    def _touch(self, name: str) -> None:
        self._revision += 1
        self._changed.pop(name, None)
        self._changed[name] = self._revision


def _reservation(pod: api.Pod | None) -> tuple[str, dict[str, int]]:
    """The node on which the pod holds room, and how much."""
    if pod is None or not pod.spec.node_name or objects.is_finished(pod):
        return "", {}
    return pod.spec.node_name, placement.requests(pod.spec)
