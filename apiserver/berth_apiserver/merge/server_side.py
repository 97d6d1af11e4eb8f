"""What server-side apply makes of a stored object, before any defaults."""

from collections import deque
from collections.abc import Hashable
from typing import Any

from berth.machinery.codec import Json
from berth_apiserver.merge import field_sets
from berth_apiserver.merge.field_sets import Fields
from berth_apiserver.merge.shapes import Shape
from berth_apiserver.merge.walk import Keyed, Merge


def merged(shape: Shape, live: Json, wanted: Json, before: Fields, still_owned: Fields) -> Json:
    """`live` with all that `wanted` sets, less what the manager applied `before` and nobody owns now."""
    dropped = field_sets.with_ancestors(shape, before) - field_sets.with_ancestors(shape, still_owned)
    whole = _ServerSide().merge_object(shape, live, wanted, None)
    return dict(field_sets.without(shape, whole, dropped - {("f:metadata",)}))


class _ServerSide(Merge[Shape]):
    def members(self, descriptor: Any) -> Any:
        return descriptor

    def merge_object(self, descriptor: Any, live: Json, wanted: Json, context: Any) -> Json:
        def is_shared(name: str) -> bool:
            inner = descriptor.get(name)
            return bool(inner and inner.parts(live.get(name)))

        # A null clears a value, but not the members or items that others may have put into one.
        changes = ((name, it, None) for name, it in wanted.items() if it is not None or not is_shared(name))
        return self.set_fields(descriptor, dict(live), changes)

    def merge_list(self, member: Shape, live: Any, wanted: list[Any], context: Any) -> list[Any]:
        stored: Keyed = [(member.step(item), item) for item in live] if isinstance(live, list) else []
        ours: dict[Hashable, Any] = {member.step(item): item for item in wanted}
        shared = [pair for pair in stored if pair[0] in ours]
        items = dict(reversed(self.set_items(member, shared, ((*pair, None) for pair in ours.items()))))
        return _ordered(stored, [(key, items[key]) for key in ours])


def _ordered(stored: Keyed, applied: Keyed) -> list[Any]:
    """The applied items keep their order. Others' items stay behind the stored ones that they followed."""
    ours, known = {key for key, _ in applied}, {key for key, _ in stored}
    left, shared = deque(stored), deque(key for key, _ in applied if key in known)
    result = []
    for key, item in applied:
        # Take the stored items up to the next one that is both applied and in its place.
        while left and not (shared and left[0][0] == shared[0]):
            other, value = left.popleft()
            if other not in ours:
                result.append(value)
        if shared and shared[0] == key:
            shared.popleft()
            if left:
                left.popleft()
        result.append(item)
    return result + [value for other, value in left if other not in ours]
