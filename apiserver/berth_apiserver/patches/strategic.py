"""Strategic merge patch: a merge patch in which some lists merge too, as options.proto marks them.

What the schema doesn't know, or has in another shape, is passed on for the codec to refuse. Items that share
a merge key (a port over TCP and UDP) fare as in Kubernetes: a change goes to the first, a deletion to all.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

from berth.errors import Invalid
from berth.machinery import schema
from berth.machinery.schema import Descriptor, Member
from berth_apiserver.merge import Json, interleaved
from berth_apiserver.patches.bounds import Budget, printable

_PATCH = "$patch"
_RETAIN = "$retainKeys"
_ORDER = "$setElementOrder/"
_REMOVE = "$deleteFromPrimitiveList/"
_DIRECTIVES = (_PATCH, _RETAIN, _ORDER, _REMOVE)


def apply(descriptor: Descriptor | None, live: Json, patch: Json, budget: Budget) -> Json:
    """Merge one object. `descriptor` is None for a map. Alters `live`, and takes parts of `patch`."""
    directive = _directive(patch)
    if directive == "delete":
        return {}
    if directive == "replace":
        live = {}
    if _RETAIN in patch:
        live = _retained(live, patch)
    members = schema.members(descriptor) if descriptor else {}
    for name, value in patch.items():
        if name.startswith(_DIRECTIVES):
            continue
        if value is None or (name not in live and isinstance(value, dict) and _directive(value) == "delete"):
            live.pop(name, None)
        else:
            live[name] = _merged(members.get(name), live.get(name), value, patch.get(_ORDER + name), budget)
    for key, value in patch.items():
        if key.startswith((_ORDER, _REMOVE)):
            _follow_list_directive(members, live, patch, key, value, budget)
        elif key.startswith(_DIRECTIVES) and key not in (_PATCH, _RETAIN):
            raise Invalid(f'the patch has an unknown directive, "{printable(key)}"')
    return live


def _directive(patch: Json) -> Any:
    directive = patch.get(_PATCH, "merge")
    if directive not in ("merge", "replace", "delete"):
        raise Invalid(f"{_PATCH} must be merge, replace or delete")
    return directive


def _retained(live: Json, patch: Json) -> Json:
    names = patch[_RETAIN]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise Invalid(f"{_RETAIN} must be a list of names")
    given = {name for name, value in patch.items() if value is not None and not name.startswith(_DIRECTIVES)}
    if stray := given.difference(names):
        raise Invalid(f'the patch sets "{printable(min(stray))}", which its {_RETAIN} lacks')
    return {name: live[name] for name in names if name in live}


def _merged(member: Member | None, live: Any, patch: Any, order: Any, budget: Budget) -> Any:
    if member is None:
        return patch
    if isinstance(patch, dict) and (member.is_map or (member.message and not member.is_list)):
        kept = live if isinstance(live, dict) and not member.option("replace") else {}
        return apply(None if member.is_map else member.message, kept, patch, budget)
    if not isinstance(patch, list) or not member.is_list:
        return patch
    if isinstance(live, list) and (member.option("merge_key") or member.option("merge_as_set")):
        return _merged_list(member, live, patch, order, budget)
    return _new_items(member, patch, budget)


def _new_items(member: Member, patch: list[Any], budget: Budget) -> list[Any]:
    """A list that has nothing to merge with, less its directives. Repeated keys stay."""
    return [
        apply(member.message, {}, item, budget) if isinstance(item, dict) else item
        for item in patch
        if not _is_directive(item)
    ]


def _is_directive(item: Any) -> bool:
    return isinstance(item, dict) and _PATCH in item and (_directive(item) != "merge" or len(item) == 1)


def _merged_list(member: Member, live: list[Any], patch: list[Any], order: Any, budget: Budget) -> list[Any]:
    budget.spend(len(live))
    directives = [item for item in patch if _is_directive(item)]
    changes = [item for item in patch if not _is_directive(item)]
    wanted = [_key(member, item) for item in changes]
    if order is not None:
        wanted = _ordering(member, order, wanted)
    if any(item[_PATCH] == "replace" for item in directives):
        return _sorted(member, _new_items(member, changes, budget), wanted, live)

    deleted = {_key(member, item) for item in directives if item[_PATCH] == "delete"}
    kept = [item for item in live if _stored_key(member, item) not in deleted]
    merged = (
        list(kept) if member.message else list({_stored_key(member, item): item for item in kept}.values())
    )
    places = _places(_stored_key(member, item) for item in merged)
    for item in changes:
        place = places.setdefault(_key(member, item), len(merged))
        if place == len(merged):
            merged.append({} if member.message else item)
        if member.message:
            merged[place] = apply(member.message, merged[place], item, budget)
    # Under an order, Kubernetes counts as many new items as were deleted among the stored ones.
    return _sorted(member, merged, wanted, merged[: len(live)] if order and deleted else kept)


def _follow_list_directive(
    members: dict[str, Member], live: Json, patch: Json, key: str, value: Any, budget: Budget
) -> None:
    name = key.partition("/")[2]
    member = members.get(name)
    if not member or not member.is_list or not isinstance(value, list):
        raise Invalid(f'"{printable(key)}" must name a list, and hold one')
    items = live.get(name)
    if not isinstance(items, list):
        return
    budget.spend(len(items))
    if key.startswith(_REMOVE):
        if member.message:
            raise Invalid(f'"{key}" names a list of objects: use "{_PATCH}": "delete" in an item')
        unwanted = {_key(member, item) for item in value}
        live[name] = [item for item in items if _stored_key(member, item) not in unwanted]
    elif name not in patch:
        live[name] = _sorted(member, items, _ordering(member, value, []), items)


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


def _sorted(member: Member, items: list[Any], wanted: list[Hashable], stored: list[Any]) -> list[Any]:
    rank, place = _places(wanted), _places(_stored_key(member, item) for item in stored)
    keyed = [(_stored_key(member, item), item) for item in items]
    named = sorted((pair for pair in keyed if pair[0] in rank), key=lambda pair: rank[pair[0]])
    others = sorted((pair for pair in keyed if pair[0] not in rank), key=lambda pair: place.get(pair[0], 0))
    return interleaved(named, others, place)


def _places(keys: Iterable[Hashable]) -> dict[Hashable, int]:
    """Where each key first stands."""
    places: dict[Hashable, int] = {}
    for index, key in enumerate(keys):
        places.setdefault(key, index)
    return places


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
