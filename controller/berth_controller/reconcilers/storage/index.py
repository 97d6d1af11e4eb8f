"""Finds volumes, claims and nodes by their `storage_keys`."""

from __future__ import annotations

from collections.abc import Iterator

from berth import api
from berth.client.watching import Change
from berth.conventions import volumes
from berth.machinery.kinds import Object
from berth_controller.plan import Lookup
from berth_controller.state import State
from berth_controller.storage_keys import has_live_agent


def find(state: State, *key: object, start: int = 0) -> Iterator[Object]:
    """The objects with this index key. With `start`, the list is rotated to begin there."""
    found = state.for_storage(*key)
    if start and found:
        ordered, start = [*found], start % len(found)
        return iter(ordered[start:] + ordered[:start])
    return iter(found)


def first(state: State, *key: object) -> Object:
    return next(find(state, *key), None)


def awaiting(change: Change, kind: type[Object]) -> Iterator[Lookup]:
    """After a change to a node: the objects that wait for an agent, if this one came or went."""

    def watched_fields(node: api.Node) -> object:
        meta = node.metadata
        return has_live_agent(node), meta.labels, meta.annotations.get(volumes.STORAGE_ROOTS)

    node = change.object
    if (
        change.type != "MODIFIED"
        or change.previous is None
        or watched_fields(change.previous) != watched_fields(node)
    ):
        yield from (Lookup(_awaiting, (kind, name)) for name in (node.metadata.name, None))


def _awaiting(state: State, kind: type[Object], node: str | None) -> Iterator[Object]:
    return (obj for obj in find(state, "awaiting", node) if isinstance(obj, kind))
