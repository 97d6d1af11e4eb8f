"""What `apply` makes of a stored object: kubectl's three-way strategic merge, computed in one step.

kubectl builds a patch and the server applies it. Doing both at once needs no patch directives, and lets
list items that share a merge key (a port over TCP and UDP, a repeated variable) keep their identities.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Hashable, Iterable
from typing import Any, TypeAlias

from berth.machinery import schema
from berth.machinery.schema import Descriptor, Member

Json: TypeAlias = dict[str, Any]
_Keyed: TypeAlias = Iterable[tuple[Hashable, Any]]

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
    merged = _merge_message(descriptor, last_applied, wanted, live)
    if identity := {name: value for name, value in live.get("metadata", {}).items() if name in _IDENTITY}:
        merged["metadata"] = identity | merged.get("metadata", {})
    return merged


def _merge_message(descriptor: Descriptor, last: Any, wanted: Json, live: Json) -> Json:
    members = schema.members(descriptor)
    last = _with_copies(descriptor, _as(dict, last))
    merged = dict(live)
    for name in _displaced(members, wanted):
        merged.pop(name, None)
    for name in last:
        if name in merged and name in members and name not in wanted:
            # A collection that the file dropped keeps the entries that others added.
            member = members[name]
            if _is_shared(member) and (rest := _merge_member(member, last[name], (), merged[name])):
                merged[name] = rest
            else:
                del merged[name]
    for name, value in wanted.items():
        if value is None:
            merged.pop(name, None)
        elif name not in members:  # apiVersion and kind
            merged[name] = value
        else:
            merged[name] = _merge_member(members[name], last.get(name), value, live.get(name))
    return merged


def _with_copies(descriptor: Descriptor, last: Json) -> Json:
    source, target = _COPIED.get(descriptor.name, (None, ""))
    if source is None or source not in last:
        return last
    return last | {target: _as(dict, last.get(target)) | _as(dict, last[source])}


def _displaced(members: dict[str, Member], wanted: Json) -> list[str]:
    """The members that make way because the file picks another from their union."""
    union = [name for name, member in members.items() if member.field.containing_type.name in _UNIONS]
    return union if any(wanted.get(name) is not None for name in union) else []


def _is_shared(member: Member) -> bool:
    """Whether entries from the file and from others can stand side by side in this member."""
    return bool(member.is_map or member.option("merge_key") or member.option("merge_as_set"))


def _merge_member(member: Member, last: Any, wanted: Any, live: Any) -> Any:
    if member.is_map:
        return _merge_map(_as(dict, last), dict(wanted), live or {})
    if _is_shared(member):
        return _merge_list(member, _as(list, last), wanted, live or [])
    if member.is_list or not member.message or member.option("replace"):
        return wanted
    return _merge_item(member, last, wanted, live or {})


def _merge_item(member: Member, last: Any, wanted: Json, live: Json) -> Json:
    if member.option("retain_keys") and any(value is not None for value in wanted.values()):
        live = {name: value for name, value in live.items() if name in wanted}
    return _merge_message(member.message, last, wanted, live)


def _merge_map(last: Json, wanted: Json, live: Json) -> Json:
    others = {key: value for key, value in live.items() if key not in last}
    return {key: value for key, value in (others | wanted).items() if value is not None}


def _merge_list(member: Member, last: list[Any], wanted: Iterable[Any], live: list[Any]) -> list[Any]:
    had, ours, stored = (_by_identity(member, items) for items in (last, wanted, live))
    if member.message:
        ours = {
            key: _merge_item(member, had.get(key), item or {}, stored.get(key, {}))
            for key, item in ours.items()
        }
    others = ((key, item) for key, item in stored.items() if key not in ours and key not in had)
    return interleaved(ours.items(), others, {key: index for index, key in enumerate(stored)})


def interleaved(named: _Keyed, others: _Keyed, position: dict[Hashable, int]) -> list[Any]:
    """A merged list in Kubernetes' order.

    The items that the client named keep its order. Each of the others comes before the first of those that
    it preceded in the stored list, where `position` says that each key stood.
    """
    waiting = deque(others)
    merged = []
    for key, item in named:
        while waiting and position.get(waiting[0][0], 0) < position.get(key, -1):
            merged.append(waiting.popleft()[1])
        merged.append(item)
    return merged + [item for _, item in waiting]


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
