"""Strategic merge patch: a merge patch in which some lists merge too, as options.proto marks them.

Items that share a merge key (a port over TCP and UDP) are treated as in Kubernetes: a change goes to the
first of them, and a deletion to all.
"""

from collections.abc import Hashable
from typing import Any

from berth.errors import Invalid
from berth.machinery import schema
from berth.machinery.codec import Json
from berth.machinery.schema import Descriptor, Member
from berth_apiserver.merge.bounds import Budget, printable
from berth_apiserver.merge.walk import Keyed, Merge, ordered

_PATCH = "$patch"
_RETAIN = "$retainKeys"
_ORDER = "$setElementOrder/"
_REMOVE = "$deleteFromPrimitiveList/"
_DIRECTIVES = (_PATCH, _RETAIN, _ORDER, _REMOVE)


class StrategicPatch(Merge[Member]):
    """Alters the live object, and takes parts of the patch. A list's context is its $setElementOrder."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget

    def merge_object(self, descriptor: Descriptor | None, live: Json, wanted: Json, context: Any) -> Json:
        if (directive := _directive(wanted)) == "delete":
            return {}
        live = _retained({} if directive == "replace" else live, wanted)
        changes = (
            (name, None if name not in live and _deletes(value) else value, wanted.get(_ORDER + name))
            for name, value in wanted.items()
            if not name.startswith(_DIRECTIVES)
        )
        self.set_fields(descriptor, live, changes)
        for key in wanted:
            if key.startswith((_ORDER, _REMOVE)):
                self._follow_list_directive(descriptor, live, wanted, key)
            elif key.startswith(_DIRECTIVES) and key not in (_PATCH, _RETAIN):
                raise Invalid(f'the patch has an unknown directive, "{printable(key)}"')
        return live

    def replace_list(self, member: Member, wanted: list[Any]) -> list[Any]:
        """The patch's items without their directives. Repeated keys stay."""
        items = (item for item in wanted if not _is_directive(item))
        return [self.merge_item(member, {}, item, None) if isinstance(item, dict) else item for item in items]

    def merge_list(self, member: Member, live: Any, wanted: list[Any], context: Any) -> list[Any]:
        if not isinstance(live, list):
            return self.replace_list(member, wanted)
        self._budget.spend(len(live))
        directives, stored = [item for item in wanted if _is_directive(item)], _keyed(member, live)
        changes = [(_key(member, item), item, None) for item in wanted if not _is_directive(item)]
        order = _ordering(member, [] if context is None else context, [key for key, _, _ in changes])
        if any(item[_PATCH] == "replace" for item in directives):
            return ordered(_keyed(member, self.replace_list(member, wanted)), order, stored)
        deleted = {_key(member, item) for item in directives if _deletes(item)}
        kept = [(key, item) for key, item in stored if key not in deleted]
        merged = self.set_items(member, kept, changes)
        # With $setElementOrder, Kubernetes orders one new item as a stored one for each item that was
        # deleted.
        return ordered(merged, order, merged[: len(live)] if context and deleted else kept)

    def _follow_list_directive(self, descriptor: Descriptor, live: Json, patch: Json, key: str) -> None:
        name = key.partition("/")[2]
        member = schema.members(descriptor).get(name) if descriptor else None
        if not member or not member.is_list or not isinstance(patch[key], list):
            raise Invalid(f'"{printable(key)}" must name a list, and hold one')
        if not isinstance(live.get(name), list):
            return
        self._budget.spend(len(live[name]))
        stored = _keyed(member, live[name])
        if key.startswith(_REMOVE):
            if member.message:
                raise Invalid(f'"{key}" names a list of objects: use "{_PATCH}": "delete" in an item')
            unwanted = {_key(member, item) for item in patch[key]}
            live[name] = [item for identity, item in stored if identity not in unwanted]
        elif name not in patch:
            live[name] = ordered(stored, _ordering(member, patch[key], []), stored)


def _directive(patch: Json) -> Any:
    directive = patch.get(_PATCH, "merge")
    if directive not in ("merge", "replace", "delete"):
        raise Invalid(f"{_PATCH} must be merge, replace or delete")
    return directive


def _deletes(value: Any) -> bool:
    return isinstance(value, dict) and _directive(value) == "delete"


def _retained(live: Json, patch: Json) -> Json:
    if _RETAIN not in patch:
        return live
    names = patch[_RETAIN]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise Invalid(f"{_RETAIN} must be a list of names")
    given = {name for name, value in patch.items() if value is not None and not name.startswith(_DIRECTIVES)}
    if stray := given.difference(names):
        raise Invalid(f'the patch sets "{printable(min(stray))}", which its {_RETAIN} lacks')
    return {name: live[name] for name in names if name in live}


def _is_directive(item: Any) -> bool:
    return isinstance(item, dict) and _PATCH in item and (_directive(item) != "merge" or len(item) == 1)


def _ordering(member: Member, order: Any, changed: list[Hashable]) -> list[Hashable]:
    """The keys in a $setElementOrder, which must hold the changed ones in their order."""
    title = _ORDER + member.field.json_name
    if not isinstance(order, list):
        raise Invalid(f'"{title}" must name a list, and hold one')
    keys = [_key(member, item) for item in order]
    rest = iter(keys)
    if keys and not all(key in rest for key in changed):
        raise Invalid(f'"{title}" must list the items of the patch, in the same order')
    return keys or changed


def _keyed(member: Member, items: list[Any]) -> Keyed:
    return [(_stored_key(member, item), item) for item in items]


def _key(member: Member, item: Any) -> Hashable:
    """What identifies an item that the patch names."""
    key = _stored_key(member, item)
    if key is None:
        merge_key = member.option("merge_key")
        what = f'an object with its merge key, "{merge_key}"' if merge_key else "a string or a number"
        raise Invalid(f'in the patch, each item for "{member.field.json_name}" must be {what}')
    return key


def _stored_key(member: Member, item: Any) -> Hashable:
    if merge_key := member.option("merge_key"):
        item = item.get(merge_key) if isinstance(item, dict) else None
    return item if isinstance(item, (str, int, float)) else None
