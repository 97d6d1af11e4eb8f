"""What `apply` makes of a stored object: kubectl's three-way strategic merge, computed in one step.

kubectl builds a patch and the server applies it. Doing both at once needs no patch directives, and lets
list items that share a merge key (a port over TCP and UDP, a repeated variable) keep their identities.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cache
from typing import Any

from berth.machinery import schema
from berth.machinery.codec import Json
from berth.machinery.schema import Descriptor, Member
from berth_apiserver.merge.walk import Merge, ordered

# The server fills these in. A file may repeat them, but not clear them by a null or by dropping them.
_IDENTITY = (
    *("name", "namespace", "uid", "resourceVersion", "generation"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
)
# The server copies the first field into the second, so what the file gave to one it gave to both.
_COPIED = {"Secret": ("stringData", "data"), "PodSpec": ("serviceAccountName", "serviceAccount")}
# Messages that hold exactly one of their fields.
_UNIONS = ("ProbeHandler", "LifecycleHandler")


def three_way(descriptor: Descriptor, last_applied: Any, wanted: Json, live: Json) -> Json:
    """`live` with all that `wanted` sets, less what `last_applied` had and `wanted` lacks.

    `wanted` and `live` are valid manifests. `last_applied` may be anything, since users can edit it:
    parts of the wrong shape count as absent. No argument is changed; the result may share parts of them.
    """
    merged = _ThreeWay().merge_object(descriptor, live, wanted, last_applied)
    if identity := {name: value for name, value in live.get("metadata", {}).items() if name in _IDENTITY}:
        merged["metadata"] = identity | merged.get("metadata", {})
    return merged


class _ThreeWay(Merge[Member]):
    """A value's context is what was last applied to it."""

    def merge_object(self, descriptor: Descriptor | None, live: Json, wanted: Json, context: Any) -> Json:
        members = schema.members(descriptor) if descriptor else {}
        last = _with_copies(descriptor, _as(dict, context)) if descriptor else _as(dict, context)
        displaced = _displaced(descriptor, wanted) if descriptor else ()
        kept = {name: value for name, value in live.items() if name in wanted or name not in displaced}
        for name in (last.keys() & kept.keys()) - wanted.keys():
            value, member = kept.pop(name), members.get(name)
            # A map or merged list that the file dropped keeps the entries that others added.
            is_shared = member and (member.is_map or member.merges_items)
            if is_shared and (rest := self.merge_value(member, value, type(value)(), last[name])):
                kept[name] = rest
            elif descriptor and name in schema.HEADER:
                kept[name] = value
        changes = ((name, value, last.get(name)) for name, value in wanted.items())
        return self.set_fields(descriptor, kept, changes)

    def merge_value(self, member: Member | None, live: Any, wanted: Any, context: Any) -> Any:
        # As with kubectl, a custom resource's objects merge by key, and its lists are replaced.
        if member is None and isinstance(wanted, dict):
            return self.merge_object(None, _as(dict, live), wanted, context)
        return super().merge_value(member, live, wanted, context)

    def merge_item(self, member: Member, live: Json, wanted: Json, context: Any) -> Json:
        if member.option("retain_keys") and any(value is not None for value in wanted.values()):
            live = {name: value for name, value in live.items() if name in wanted}
        return super().merge_item(member, live, wanted, context)

    def merge_list(self, member: Member, live: Any, wanted: list[Any], context: Any) -> list[Any]:
        last, ours, stored = (_by_identity(member, _as(list, each)) for each in (context, wanted, live))
        kept = [(key, item) for key, item in stored.items() if key in ours or key not in last]
        changes = ((key, item, last.get(key)) for key, item in ours.items())
        return ordered(self.set_items(member, kept, changes), ours, kept)


def _with_copies(descriptor: Descriptor, last: Json) -> Json:
    source, target = _COPIED.get(descriptor.name, (None, ""))
    if source is None or source not in last:
        return last
    return last | {target: _as(dict, last.get(target)) | _as(dict, last[source])}


def _displaced(descriptor: Descriptor, wanted: Json) -> tuple[str, ...]:
    """The members that make way because the file picks another from their union."""
    union = _union(descriptor)
    return union if union and any(wanted.get(name) is not None for name in union) else ()


@cache
def _union(descriptor: Descriptor) -> tuple[str, ...]:
    members = schema.members(descriptor).items()
    return tuple(name for name, member in members if member.field.containing_type.name in _UNIONS)


def _by_identity(member: Member, items: Iterable[Any]) -> dict[Hashable, Any]:
    """Items by merge key and protocol. Those that agree in both are told apart by their order."""
    merge_key = member.option("merge_key")
    seen: Counter[Hashable] = Counter()
    found: dict[Hashable, Any] = {}
    for item in items:
        fields = _as(dict, item)
        key = (fields.get(merge_key) if merge_key else item) or None, fields.get("protocol") or "TCP"
        if all(isinstance(part, Hashable) for part in key):
            found[key, seen[key]] = item
            seen[key] += 1
    return found


def _as(shape: type, value: Any) -> Any:
    return value if isinstance(value, shape) else shape()
