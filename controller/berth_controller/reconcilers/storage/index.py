"""Finds volumes, claims and nodes without walking all of them."""

from __future__ import annotations

from collections.abc import Iterator
from weakref import WeakKeyDictionary

from berth import api, objects, placement, volumes
from berth.kinds import Object
from berth.watching import Change
from berth_controller.state import State

_KINDS: tuple[type[Object], ...] = (api.PersistentVolume, api.PersistentVolumeClaim, api.Node)
Key = tuple[object, ...]


def keys(obj: Object) -> list[Key]:
    """All that an object is found by."""
    meta, found = obj.metadata, list[Key]()
    if isinstance(obj, api.Node):
        found.append(("host", meta.labels.get(volumes.HOSTNAME)))
        sort = "real" if placement.PROCESS_RUNTIME in placement.runtimes(obj) else "simulated"
        found.append((sort,))
        if has_live_agent(obj):
            found.append(("agents", sort))
        return found
    if worker := meta.labels.get(volumes.WORKER):
        found.append(("awaiting", worker))
    if isinstance(obj, api.PersistentVolume):
        if obj.spec.HasField("claim_ref"):
            found.append(("kept for", obj.spec.claim_ref.namespace, obj.spec.claim_ref.name))
        elif volumes.is_free(obj):
            found.append(("free", volumes.class_name(obj)))
        retained = obj.spec.persistent_volume_reclaim_policy == "Retain"
        due = volumes.UNFINISHED in meta.annotations or (
            obj.status.phase in ("Released", "Failed") and not retained
        )
        if due and not worker:
            found.append(("awaiting", None))
    elif obj.spec.volume_name:
        found.append(("naming", obj.spec.volume_name))
    else:
        found.append(("unbound", volumes.class_name(obj)))
        if selected := meta.annotations.get(volumes.SELECTED_NODE):
            found.append(("awaiting", selected))
        elif not worker and meta.annotations.get(volumes.STORAGE_PROVISIONER) in volumes.PROVISIONERS:
            found.append(("awaiting", None))
    return found


def has_live_agent(node: api.Node) -> bool:
    ready = objects.condition(node, "Ready")
    return bool(ready and ready.status == "True" and node.status.runtime_handlers)


class _Index:
    """UIDs only. A standby misses changes, but a new leader is shown every object again."""

    def __init__(self, state: State) -> None:
        self.uids: dict[Key, dict[str, None]] = {}
        self._keys: dict[str, list[Key]] = {}
        for kind in _KINDS:
            for obj in state.everywhere(kind):
                self.file(obj.metadata.uid, keys(obj))

    def file(self, uid: str, under: list[Key]) -> None:
        if under == self._keys.get(uid):
            return
        for key in set(self._keys.pop(uid, ())):
            del self.uids[key][uid]
            if not self.uids[key]:
                del self.uids[key]
        for key in under:
            self.uids.setdefault(key, {})[uid] = None
            self._keys[uid] = under


_indexes: WeakKeyDictionary[State, _Index] = WeakKeyDictionary()


def _of(state: State) -> _Index:
    return _indexes.get(state) or _indexes.setdefault(state, _Index(state))


def note(change: Change, state: State) -> None:
    """Every `affected` that searches must call this first."""
    if type(change.object) in _KINDS:
        # A new leader's first changes may be older than the state.
        latest = state.by_uid.get(uid := change.object.metadata.uid)
        _of(state).file(uid, [] if latest is None else keys(latest))


def find(state: State, *key: object, start: int = 0) -> Iterator[Object]:
    """What is filed under the key. Given `start`, from that position and round again."""
    uids = _of(state).uids.get(key, {})
    if start and uids:
        ordered, start = [*uids], start % len(uids)
        return filter(None, map(state.by_uid.get, ordered[start:] + ordered[:start]))
    return filter(None, map(state.by_uid.get, uids))


def first(state: State, *key: object) -> Object:
    return next(find(state, *key), None)


def awaiting(change: Change, state: State, kind: type[Object]) -> Iterator[str]:
    """After a change to a node: what waits for that node, or for any, if its fitness for work changed."""

    def fitness(node: api.Node) -> object:
        meta = node.metadata
        return has_live_agent(node), meta.labels, meta.annotations.get(volumes.STORAGE_ROOTS)

    node = change.object
    if change.type != "MODIFIED" or change.previous is None or fitness(change.previous) != fitness(node):
        for name in (node.metadata.name, None):
            yield from (obj.metadata.uid for obj in find(state, "awaiting", name) if isinstance(obj, kind))
