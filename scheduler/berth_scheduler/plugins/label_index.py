"""Inverted indexes, which narrow down the pods that a selector picks, and the selectors that pick a pod."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Generic, NamedTuple, TypeVar

from berth.machinery import selectors
from berth.machinery.selectors import Selector
from berth_scheduler.framework import Shape

T = TypeVar("T", bound=Hashable)

# A label and its value, a namespace alone, or nothing, which every pod has.
Tag = tuple[str, ...]


class PodSelector(NamedTuple):
    """Some pods. `namespaces` of None stands for all; `terminating` says whether such pods count."""

    namespaces: frozenset[str] | None
    labels: Selector = ()
    terminating: bool = True

    def picks(self, pod: Shape) -> bool:
        return (
            (self.namespaces is None or pod.namespace in self.namespaces)
            and (self.terminating or not pod.terminating)
            and selectors.matches(self.labels, pod.labels)
        )

    def tag_groups(self) -> list[list[Tag]]:
        """Lists of tags. A pod that is picked has one from each."""
        tag_groups: list[list[Tag]] = [
            [(each.key, value) for value in set(each.values)] for each in self.labels if each.operator == "In"
        ]
        return [*tag_groups, [()] if self.namespaces is None else [(name,) for name in self.namespaces]]

    def __str__(self) -> str:
        pods = f"pods with {selectors.show(self.labels)}" if self.labels else "pods"
        if self.namespaces is None:
            return f"{pods} in any namespace"
        return f"{pods} in {', '.join(sorted(self.namespaces)) or 'no namespace'}"


NO_PODS = PodSelector(frozenset())


def tags_of(namespace: str, labels: Mapping[str, str]) -> list[Tag]:
    return [(), (namespace,), *labels.items()]


class TagIndex(Generic[T]):
    """Items by tag. File pods under all their tags, and a selector under its `rarest` tag group."""

    def __init__(self) -> None:
        self._items: dict[Tag, set[T]] = {}
        self._tags: dict[T, list[Tag]] = {}

    def __len__(self) -> int:
        return len(self._tags)

    def add(self, item: T, tags: list[Tag]) -> None:
        self._tags[item] = tags
        for tag in tags:
            self._items.setdefault(tag, set()).add(item)

    def remove(self, item: T) -> list[Tag]:
        """Returns the tags that it was under."""
        tags = self._tags.pop(item)
        for tag in tags:
            self._items[tag].remove(item)
            if not self._items[tag]:
                del self._items[tag]
        return tags

    def under(self, tags: Iterable[Tag]) -> Iterator[T]:
        for tag in tags:
            yield from self._items.get(tag, ())

    def rarest(self, selector: PodSelector) -> list[Tag]:
        """The selector's tag group with the fewest items under it."""
        return min(selector.tag_groups(), key=lambda tags: sum(len(self._items.get(tag, ())) for tag in tags))
