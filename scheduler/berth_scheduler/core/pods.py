"""Pods as the scheduler sees them. Pods that are alike share one parsed shape."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakValueDictionary

from berth import api, placement

# What a container that requests nothing is presumed to use, so that such pods spread out too.
_PRESUMED = {"cpu": 100, "memory": 200 << 20}


@dataclass(frozen=True, eq=False)
class Shape:
    """All that a decision may know of a pod. It is shared: never change it."""

    namespace: str
    labels: Mapping[str, str]
    spec: api.PodSpec

    @cached_property
    def requests(self) -> dict[str, int]:
        """What the pod takes from a node, in millicores or whole units, with one of its `pods`."""
        return placement.requests(self.spec) | {"pods": 1}

    @cached_property
    def presumed(self) -> dict[str, int]:
        """`requests`, with a small amount for each container that names no CPU or no memory."""
        return placement.requests(self.spec, _PRESUMED) | {"pods": 1}

    @cached_property
    def host_ports(self) -> tuple[placement.HostPort, ...]:
        return placement.host_ports(self.spec)


@dataclass(slots=True)
class PodInfo:
    """A pod's latest known state, and its shape."""

    pod: api.Pod
    shape: Shape


class Shapes:
    """Gives equal pods the same shape, for as long as anything refers to it."""

    def __init__(self) -> None:
        self._known: WeakValueDictionary[Hashable, Shape] = WeakValueDictionary()

    def of(self, pod: api.Pod) -> Shape:
        """The pod's shape, less its node name, so that binding a pod doesn't change it."""
        spec, meta = pod.spec, pod.metadata
        if spec.node_name:
            spec = api.PodSpec()
            spec.CopyFrom(pod.spec)
            spec.node_name = ""
        labels = meta.labels
        pairs = tuple([(key, labels[key]) for key in sorted(labels)])
        key = (meta.namespace, pairs, spec.SerializeToString(deterministic=True))
        shape = self._known.get(key)
        if shape is None:
            # Parsed afresh, because a part of a message keeps the whole of it in memory.
            shape = self._known[key] = Shape(meta.namespace, dict(pairs), api.PodSpec.FromString(key[2]))
        return shape
