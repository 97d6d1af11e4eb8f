"""Pods as the scheduler sees them. Pods that are alike share one parsed shape."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakValueDictionary

# Python 3.11's `functools.cached_property` takes a lock, which each new shape would pay for five times.
from propcache.api import cached_property

from berth import api
from berth.conventions import placement
from berth.machinery import compact, objects
from berth.machinery.objects import LAST_APPLIED
from berth.telemetry import traces

# What a container that requests nothing is presumed to use, so that such pods spread out too.
_PRESUMED = {"cpu": 100, "memory": 200 << 20}
_RECENT_SPECS = 64
_OWN_TO_A_POD = {LAST_APPLIED, traces.ANNOTATION}


class Owner(NamedTuple):
    api_version: str
    kind: str
    name: str
    uid: str


@dataclass(frozen=True, eq=False)
class Shape:
    """The parts of a pod that scheduling reads. Equal pods share one shape, so never change it."""

    namespace: str
    labels: Mapping[str, str]
    spec: api.PodSpec
    # All but kubectl's record of the last apply and the trace's id, which would make each pod unique.
    annotations: Mapping[str, str] = field(default_factory=dict)
    controller: Owner | None = None
    terminating: bool = False
    # The pod itself, only if it has ephemeral volumes: their claims are named after it and owned by it.
    identity: Owner | None = None
    # An earlier shape with the same spec, as in another namespace. Values computed from the spec are shared
    # with it.
    _twin: "Shape | None" = None

    @cached_property
    def _spec_bytes(self) -> bytes:
        return self._twin._spec_bytes if self._twin else self.spec.SerializeToString(deterministic=True)

    @cached_property
    def requests(self) -> dict[str, int]:
        """What the pod takes from a node, in millicores or whole units, with one of its `pods`."""
        return self._twin.requests if self._twin else placement.requests(self.spec) | {"pods": 1}

    @cached_property
    def presumed(self) -> dict[str, int]:
        """`requests`, with a small amount for each container that names no CPU or no memory."""
        if self._twin:
            return self._twin.presumed
        named = [each.resources.requests for each in self.spec.containers[:] + self.spec.init_containers[:]]
        if all("cpu" in each and "memory" in each for each in named):
            return self.requests
        return placement.requests(self.spec, _PRESUMED) | {"pods": 1}

    @cached_property
    def presumed_once_placed(self) -> dict[str, int]:
        """Like `presumed`, except that pod-level requests, if there are any, count as they are written."""
        return self.presumed | self.requests if self.spec.resources.requests else self.presumed

    @cached_property
    def family(self) -> Hashable:
        """A key that is equal for shapes that differ only in their containers' resources."""
        spec = objects.copy(self.spec)
        for container in spec.containers[:] + spec.init_containers[:]:
            container.ClearField("resources")
        texts = tuple(self.labels.items()), tuple(self.annotations.items())
        data = spec.SerializeToString(deterministic=True)
        return self.namespace, data, texts, self.controller, self.terminating, self.identity

    @cached_property
    def has_claims(self) -> bool:
        sources = (volume.volume_source for volume in self.spec.volumes[:])
        return any(each.HasField("persistent_volume_claim") or each.HasField("ephemeral") for each in sources)

    @cached_property
    def host_ports(self) -> tuple[placement.HostPort, ...]:
        return placement.host_ports(self.spec)


class PodInfo:
    """A pod's latest known state, and its shape."""

    __slots__ = ("_pod", "_started", "shape")

    def __init__(self, pod: api.Pod, shape: Shape) -> None:
        self._pod: compact.Held = pod
        self.shape = shape

    @property
    def pod(self) -> api.Pod:
        """It may be a new copy each time."""
        pod: api.Pod = compact.unpack(self._pod)
        return pod

    @pod.setter
    def pod(self, latest: api.Pod) -> None:
        self._pod = latest

    @property
    def started(self) -> int:
        """Its `startTime` in seconds, or 0."""
        return self._started if isinstance(self._pod, bytes) else int(self._pod.status.start_time.seconds)

    def held(self) -> compact.Held:
        """Its present state, unparsed if it is kept so."""
        return self._pod

    def keep_as(self, held: compact.Held) -> None:
        """Keep the same state in this form, until it is next set."""
        self._started: int = self.started
        self._pod = held


class Shapes:
    """Gives equal pods the same shape, for as long as anything refers to it."""

    def __init__(self, on_new: Callable[[Shape], None] = lambda _: None) -> None:
        self._on_new = on_new
        self._known: WeakValueDictionary[Hashable, Shape] = WeakValueDictionary()
        self._by_spec: dict[bytes, Shape] = {}

    def of(self, pod: api.Pod, unbound: PodInfo | None = None) -> Shape:
        """The pod's shape, less its node name, so that binding a pod doesn't change it.

        `unbound` is its state before the bind. An unchanged generation then saves serializing the spec.
        """
        spec, meta, data = pod.spec, pod.metadata, b""
        if spec.node_name and ((status := pod.status).container_statuses or status.init_container_statuses):
            spec = placement.spec_in_force(pod)
        elif unbound and 0 < meta.generation == unbound.pod.metadata.generation:
            data = unbound.shape._spec_bytes
        owner = objects.controller_of(pod) if meta.owner_references else None
        key = (
            meta.namespace,
            _pairs(meta.labels),
            data or _without_node(spec),
            _pairs(meta.annotations),
            Owner(owner.api_version, owner.kind, owner.name, owner.uid) if owner else None,
            meta.HasField("deletion_timestamp"),
            Owner("v1", "Pod", meta.name, meta.uid) if spec.volumes and _has_ephemeral_volume(spec) else None,
        )
        shape = self._known.get(key)
        if shape is None:
            twin = self._by_spec.get(key[2])
            # Parsed afresh, because a part of a message keeps the whole of it in memory.
            parsed = twin.spec if twin else api.PodSpec.FromString(key[2])
            shape = self._known[key] = Shape(key[0], dict(key[1]), parsed, dict(key[3]), *key[4:], twin)
            if not twin:
                if len(self._by_spec) == _RECENT_SPECS:
                    self._by_spec.clear()
                self._by_spec[key[2]] = shape
            self._on_new(shape)
        return shape

    def info(self, pod: api.Pod, unbound: PodInfo | None = None) -> PodInfo:
        return PodInfo(pod, self.of(pod, unbound))

    def annotated(self, info: PodInfo, annotations: Mapping[str, str]) -> PodInfo:
        """The pod as it will be once a bind has added these."""
        if not annotations:
            return info
        pod = objects.copy(info.pod)
        pod.metadata.annotations.update(annotations)
        return self.info(pod)


def _without_node(spec: api.PodSpec) -> bytes:
    """Taking the name out for a moment is much quicker than copying all the rest."""
    node = spec.node_name
    if node:
        spec.node_name = ""
    data = spec.SerializeToString(deterministic=True)
    if node:
        spec.node_name = node
    return data


def _pairs(texts: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    return tuple([(key, texts[key]) for key in sorted(texts) if key not in _OWN_TO_A_POD]) if texts else ()


def _has_ephemeral_volume(spec: api.PodSpec) -> bool:
    return any(volume.volume_source.HasField("ephemeral") for volume in spec.volumes)
