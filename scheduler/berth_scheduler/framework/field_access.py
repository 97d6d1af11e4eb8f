"""Records which fields of pods a function plugin reads: pods that agree on those get the same answer."""

from collections.abc import Hashable, Iterator, Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import Any

from berth import api
from berth_scheduler.framework.columns import Clock
from berth_scheduler.framework.pods import Shape

_KEPT_COPIES = 1024
# A function may make up keys without end. Past this many, it counts as reading them all.
_MAX_KEYS = 64


class FieldsRead(Clock):
    """What one function has read of any pod so far. It ticks when that grows."""

    def __init__(self) -> None:
        super().__init__()
        self.copy_of = lru_cache(_KEPT_COPIES)(self._new_copy)
        self._read: dict[tuple[str, str | None], None] = {}

    def note(self, field: str, key: str | None = None) -> None:
        """`field` is "labels", "annotations", "spec" or "itself". With no `key`, all of it was read."""
        read = field, key if len(self._read) < _MAX_KEYS else None
        if read not in self._read:
            self._read[read] = None
            self.tick()

    def values_in(self, pod: Shape) -> Hashable:
        """Equal for two pods only if the function would have seen the same of both."""
        unwatched = pod.namespace, pod.controller, pod.terminating, pod.identity, *pod.requests.items()
        return self.clock, unwatched, *(_value(pod, *read) for read in self._read)

    def _new_copy(self, pod: Shape) -> Shape:
        """Merely indexing a protobuf map adds the key, so functions never get the spec that decisions use."""
        copy = _WatchedShape(
            pod.namespace,
            MappingProxyType(_WatchedMap(pod.labels, "labels", self)),
            api.PodSpec.FromString(pod.spec.SerializeToString()),
            MappingProxyType(_WatchedMap(pod.annotations, "annotations", self)),
            pod.controller,
            pod.terminating,
            pod.identity,
        )
        # Working out the requests would read the spec, which differs in each pod of an Indexed Job.
        vars(copy).update(fields_read=self, requests=dict(pod.requests))
        return copy


def _value(pod: Shape, field: str, key: str | None) -> Hashable:
    if field == "itself":
        return pod
    if field == "spec":
        data: bytes = pod.spec.SerializeToString(deterministic=True)
        return data
    texts: Mapping[str, str] = getattr(pod, field)
    return tuple(texts.items()) if key is None else texts.get(key)


class _WatchedShape(Shape):
    fields_read: FieldsRead

    def __getattribute__(self, name: str) -> Any:
        if name == "spec":
            self.fields_read.note("spec")
        return object.__getattribute__(self, name)


class _WatchedMap(Mapping[str, str]):
    def __init__(self, texts: Mapping[str, str], field: str, read: FieldsRead) -> None:
        self._texts, self._field, self._read = texts, field, read

    def __getitem__(self, key: str) -> str:
        self._read.note(self._field, key)
        return self._texts[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.copy())

    def __len__(self) -> int:
        return len(self.copy())

    def __or__(self, other: Mapping[str, str]) -> dict[str, str]:
        return {**self, **other}

    def __ror__(self, other: Mapping[str, str]) -> dict[str, str]:
        return {**other, **self}

    def __repr__(self) -> str:
        return repr(self.copy())

    def copy(self) -> dict[str, str]:
        self._read.note(self._field)
        return dict(self._texts)
