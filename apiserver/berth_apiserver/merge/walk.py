"""The schema-driven merge that three-way apply, server-side apply and strategic merge patch share.

Objects and maps merge by key, and null removes a key. A list merges by item if options.proto says so. All
else is replaced. A subclass says which stored values are dropped first, and what identifies a list's item.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Hashable, Iterable
from typing import Any, Generic, TypeAlias, TypeVar

from berth.machinery import schema
from berth.machinery.codec import Json
from berth.machinery.schema import Descriptor, Member
from berth_apiserver.merge.shapes import Shape

M = TypeVar("M", Member, Shape)
# A list's items, each with the key that identifies it. Keys may repeat.
Keyed: TypeAlias = list[tuple[Hashable, Any]]
# Each is a field's name or an item's key, its wanted value, and the `context` to merge that value with.
Changes: TypeAlias = Iterable[tuple[Any, Any, Any]]


class Merge(ABC, Generic[M]):
    """`context` is a subclass's own data about a value, such as what was last applied to it."""

    @abstractmethod
    def merge_object(self, descriptor: Descriptor | None, live: Json, wanted: Json, context: Any) -> Json:
        """Merge a message, or a map if there is no descriptor, by calling `set_fields`."""

    @abstractmethod
    def merge_list(self, member: M, live: Any, wanted: list[Any], context: Any) -> list[Any]:
        """Merge a list that merges by item, by calling `set_items` and `ordered`."""

    def members(self, descriptor: Descriptor | None) -> Any:
        """Something whose `get` finds a member by its name."""
        return schema.members(descriptor) if descriptor else {}

    def replace_list(self, member: M, wanted: list[Any]) -> list[Any]:
        return wanted

    def merge_item(self, member: M, live: Json, wanted: Json, context: Any) -> Json:
        return self.merge_object(None if member.is_map else member.message, live, wanted, context)

    def merge_value(self, member: M | None, live: Any, wanted: Any, context: Any) -> Any:
        """A value that doesn't fit the schema is passed on, for the codec to refuse."""
        if member and member.is_list and isinstance(wanted, list):
            if member.merges_items:
                return self.merge_list(member, live, wanted, context)
            return self.replace_list(member, wanted)
        if member and not member.is_list and (member.is_map or member.message) and isinstance(wanted, dict):
            kept = live if isinstance(live, dict) and not member.option("replace") else {}
            return self.merge_item(member, kept, wanted, context)
        return wanted

    def set_fields(self, descriptor: Descriptor | None, live: Json, changes: Changes) -> Json:
        """Alters and returns `live`."""
        members = self.members(descriptor)
        for name, value, context in changes:
            if value is None:
                live.pop(name, None)
            else:
                live[name] = self.merge_value(members.get(name), live.get(name), value, context)
        return live

    def set_items(self, member: M, live: Keyed, changes: Changes) -> Keyed:
        """Merge each change into the first item with its key, or else add it at the end."""
        merged = list(live if member.message else dict(live).items())
        positions = _positions(key for key, _ in merged)
        for key, item, context in changes:
            if (at := positions.setdefault(key, len(merged))) == len(merged):
                merged.append((key, {}))
            value = self.merge_item(member, merged[at][1], item or {}, context) if member.message else item
            merged[at] = key, value
        return merged


def ordered(items: Keyed, wanted: Iterable[Hashable], stored: Keyed) -> list[Any]:
    """A merged list in Kubernetes' order.

    Items with a `wanted` key come in that order. Each other item goes before the first of those that it
    preceded in the `stored` list.
    """
    rank, position = _positions(wanted), _positions(key for key, _ in stored)
    named = sorted((pair for pair in items if pair[0] in rank), key=lambda pair: rank[pair[0]])
    rest = (pair for pair in items if pair[0] not in rank)
    others = deque(sorted(rest, key=lambda pair: position.get(pair[0], 0)))
    merged = []
    for key, item in named:
        while others and position.get(others[0][0], 0) < position.get(key, -1):
            merged.append(others.popleft()[1])
        merged.append(item)
    return merged + [item for _, item in others]


def _positions(keys: Iterable[Hashable]) -> dict[Hashable, int]:
    """The index of each key's first occurrence."""
    return {key: index for index, key in reversed(list(enumerate(keys)))}
