"""Who owns which of an object's fields: `metadata.managedFields`, and how each write changes it."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import NamedTuple

from berth import api
from berth_apiserver.merge import field_sets
from berth_apiserver.merge.field_sets import Difference, Fields, Path

APPLY, UPDATE = "Apply", "Update"
# Past this many, the oldest of those who only update are merged into one.
_MAX_UPDATERS = 10
_SERVER_METADATA = (
    *("name", "namespace", "uid", "resourceVersion", "generation", "selfLink", "managedFields"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
)
_UNOWNED = {("f:apiVersion",), ("f:kind",), *(("f:metadata", f"f:{name}") for name in _SERVER_METADATA)}


class Manager(NamedTuple):
    name: str
    operation: str = UPDATE
    subresource: str = ""

    def __str__(self) -> str:
        return json.dumps(self.name) + (f' with subresource "{self.subresource}"' if self.subresource else "")


_ANCIENT = Manager("ancient-changes")


def ownable(paths: Iterable[Path], has_status: bool, subresource: str) -> Fields:
    """`paths` without the fields that the server sets, or that this subresource cannot change."""
    return {
        path
        for path in paths
        if path not in ((), ("f:metadata",))
        and not (path[:1] in _UNOWNED or path[:2] in _UNOWNED)
        and (not has_status or (path[0] == "f:status") == (subresource == "status"))
    }


class Owners:
    def __init__(self, entries: Iterable[api.ManagedFieldsEntry] = ()) -> None:
        """Raises ValueError for entries that cannot be read."""
        self.fields: dict[Manager, Fields] = {}
        # When each last changed something, and in which version of the kind.
        self._stamps: dict[Manager, tuple[int, str]] = {}
        for entry in entries:
            if entry.operation not in (APPLY, UPDATE) or entry.fields_type != "FieldsV1":
                raise ValueError("not an entry of managedFields")
            manager = Manager(entry.manager, entry.operation, entry.subresource)
            try:
                owned = field_sets.flat(json.loads(entry.fields_v1.raw or b"{}"))
                self.fields.setdefault(manager, set()).update(owned)
            except RecursionError as error:
                raise ValueError("not a set of fields") from error
            self._stamps[manager] = entry.time.seconds, entry.api_version

    def conflicts(self, manager: Manager, changed: Fields) -> list[tuple[Manager, Path]]:
        others = (pair for pair in self.fields.items() if pair[0] != manager)
        return sorted((other, path) for other, owned in others for path in owned & changed)

    def take(self, manager: Manager, difference: Difference) -> None:
        """What a write changes or removes is no longer any other manager's."""
        touched = difference.changed | difference.removed
        for other, owned in self.fields.items():
            if other != manager:
                owned -= touched
        if manager.operation == UPDATE:
            self.fields[manager] = (self.fields.get(manager, set()) - difference.removed) | difference.changed

    def stamp(self, manager: Manager, now: float, api_version: str) -> None:
        self._stamps[manager] = int(now), api_version

    def entries(self, api_version: str) -> list[api.ManagedFieldsEntry]:
        def stamp(manager: Manager) -> tuple[int, str]:
            return self._stamps.get(manager, (0, api_version))

        kept = {manager: owned for manager, owned in self.fields.items() if owned}
        updaters = sorted((each for each in kept if each.operation == UPDATE), key=lambda it: (stamp(it), it))
        if len(updaters) > _MAX_UPDATERS:
            oldest = [kept.pop(each) for each in updaters[: 1 - _MAX_UPDATERS]]
            kept[_ANCIENT] = kept.get(_ANCIENT, set()).union(*oldest)
        return [
            api.ManagedFieldsEntry(
                manager=manager.name,
                operation=manager.operation,
                subresource=manager.subresource,
                api_version=stamp(manager)[1],
                time={"seconds": stamp(manager)[0]} if stamp(manager)[0] else None,
                fields_type="FieldsV1",
                fields_v1={"raw": _encode(field_sets.nested(kept[manager])).encode()},
            )
            for manager in sorted(kept, key=lambda it: (it.operation, stamp(it)[0], it))
        ]


_encode = json.JSONEncoder(separators=(",", ":"), sort_keys=True).encode
