"""Every object as its stored bytes (decrypted), and the recent changes. No I/O."""

import sys
from collections import defaultdict, deque
from collections.abc import Iterable
from typing import NamedTuple

from berth.conventions import services
from berth.errors import Expired
from berth.machinery import encoded, kinds
from berth.machinery.catalog import Catalog
from berth.machinery.kinds import Kind, Object
from berth_apiserver.store import layout
from berth_apiserver.store.encryption import NO_KEYS, Keys
from berth_apiserver.store.layout import Check, KeyValue, Name
from berth_apiserver.store.namespaces import EVENT, Contents
from berth_apiserver.store.templates import Templates

POD, SERVICE, DEFINITION = map(kinds.find, ("pods", "services", "customresourcedefinitions"))
# A change to any other kind may alter what a new pod gets, or whether it is let in.
UNREAD_BY_ADMISSION = (POD, EVENT)
# How far a watcher or a paged list may lag.
HISTORY_CHANGES = 100_000
HISTORY_BYTES = 128 << 20


class Entry(NamedTuple):
    """One state of one object."""

    kind: Kind
    name: Name
    # The serialized message, resourceVersion included.
    data: bytes
    version: int
    # What agents select by, and so what we index: a pod's node, and any other object's name.
    tag: str
    create_revision: int
    lease: int
    mark: bytes

    def decode(self) -> Object:
        return self.kind.message.FromString(self.data)


class Transition(NamedTuple):
    """One change: a create has no `old`, and a delete no `new`."""

    version: int
    kind: Kind
    name: Name
    old: Entry | None
    new: Entry | None


class Guard(NamedTuple):
    """The key that orders the transactions which charge a namespace's quotas."""

    revision: int = 0
    # Names the server that has asked for the next turn, if one has.
    waiter: bytes = b""


_NO_GUARD = Guard()


class Cache:
    """The state at `version`, and every transition after `floor`."""

    def __init__(self, epoch: int, revision: int, keys: Keys = NO_KEYS) -> None:
        self.epoch = epoch
        self._keys = keys
        self.revision = revision
        self.floor = self.version
        self.objects: dict[Kind, dict[Name, Entry]] = defaultdict(dict)
        self.catalog = Catalog()
        self.pods_by_node: dict[str, dict[Name, Entry]] = {}
        # For each request that was sent again: its latest attempt, and the revision that recorded it.
        self.repeats: dict[bytes, tuple[int, int]] = {}
        # The Service that has each cluster IP and port, and a check that none has taken another since.
        self.holders: dict[str | int, Name] = {}
        self.allocations = Check(layout.ALLOCATIONS_KEY, 0)
        self.namespaces: dict[str, Contents] = {}
        # The namespaces with a quota in which something has changed. Whoever reports their use empties it.
        self.unreported: set[str] = set()
        self.templates = Templates()
        self._guards: dict[str, Guard] = {}
        self._history: deque[Transition] = deque()
        self._history_bytes = 0

    @property
    def version(self) -> int:
        return layout.version(self.epoch, self.revision, layout.LAST_POSITION)

    def revision_of(self, version: int) -> int:
        return layout.revision_of(version, self.epoch)

    def load(self, stored: Iterable[KeyValue]) -> None:
        """Add part of the state at the starting revision."""
        for kv in stored:
            if place := layout.split_key(kv.key):
                self.set(*place, self._entry(*place, kv))
            else:
                self._note_record(kv, deleted=False)

    def advance(self, events: Iterable[tuple[KeyValue, bool]]) -> list[Transition]:
        """Apply whole revisions of etcd's (key, deleted) events."""
        transitions, version = [], 0
        for kv, deleted in events:
            if (revision := kv.mod_revision) != self.revision:
                self.revision = revision
                version = layout.version(self.epoch, self.revision, 0) - 1
            place = layout.split_key(kv.key)
            if place is None:
                self._note_record(kv, deleted)
                if kv.key == layout.ALLOCATIONS_KEY or kv.key.startswith(layout.GUARDS):
                    # It shares transactions with objects, and a delete is numbered after the event before it.
                    position = 0 if deleted else layout.split_value(kv.value).position
                    version = version + 1 if deleted else layout.version(self.epoch, self.revision, position)
                continue
            kind, name = place
            if old := self.objects[kind].get(name):
                # The history keeps many states of one object, which can share this.
                name = old.name
            new = None if deleted else self._entry(kind, name, kv)
            version = new.version if new else version + 1
            transitions.append(Transition(version, kind, name, self.set(kind, name, new), new))
        self._remember(transitions)
        return transitions

    def get(self, kind: Kind, name: Name) -> Object:
        """A private copy of the object, or None."""
        entry = self.objects[kind].get(name)
        return entry and entry.decode()

    def unchanged(self, kind: Kind, name: Name) -> Check:
        """A check that the object is still as we have it, or still absent."""
        entry = self.objects[kind].get(name)
        return Check(layout.key(kind, name), self.revision_of(entry.version) if entry else 0)

    def guard(self, namespace: str) -> Guard:
        return self._guards.get(namespace, _NO_GUARD)

    def since(self, version: int) -> list[Transition]:
        """The transitions after a version, oldest first."""
        if not self.floor <= version <= self.version:
            raise Expired(f"version {version} is not kept (only {self.floor} to {self.version}): list again")
        later = []
        for transition in reversed(self._history):
            if transition.version <= version:
                break
            later.append(transition)
        return later[::-1]

    def as_of(self, kind: Kind, version: int) -> Iterable[Entry]:
        """One kind's objects at an earlier version."""
        then: dict[Name, Entry | None] = {**self.objects[kind]}
        for transition in reversed(self.since(version)):
            if transition.kind == kind:
                then[transition.name] = transition.old
        return filter(None, then.values())

    def _entry(self, kind: Kind, name: Name, kv: KeyValue) -> Entry:
        position, _, mark, message, _ = self._keys.decode(kv.key, kv.value)
        version = layout.version(self.epoch, kv.mod_revision, position)
        tag = sys.intern(encoded.node_name(message)) if kind is POD else name[1]
        data = encoded.with_version(message, version)
        return Entry(kind, name, data, version, tag, kv.create_revision, kv.lease, mark)

    def _note_record(self, kv: KeyValue, deleted: bool) -> None:
        if kv.key == layout.ALLOCATIONS_KEY:
            self.allocations = Check(kv.key, 0 if deleted else kv.mod_revision)
        elif kv.key.startswith(layout.GUARDS):
            namespace = kv.key.removeprefix(layout.GUARDS).decode()
            self._guards.pop(namespace, None)
            if not deleted:
                self._guards[namespace] = Guard(kv.mod_revision, layout.split_value(kv.value).message)
            if (contents := self.namespaces.get(namespace)) and contents.policy.ledger:
                contents.policy.ledger.guard = self.guard(namespace).revision
        elif deleted:
            self.repeats.pop(kv.key, None)
        elif kv.key == layout.KEY_CHECK:
            self._keys.decode(kv.key, kv.value)
        elif kv.key.startswith(layout.REPEATS):
            self.repeats[kv.key] = int(layout.split_value(kv.value).message), kv.mod_revision

    def set(self, kind: Kind, name: Name, new: Entry | None) -> Entry | None:
        objects = self.objects[kind]
        old = objects.get(name)
        if new:
            objects[name] = new
        elif old:
            del objects[name]
        if kind not in UNREAD_BY_ADMISSION:
            self.templates = Templates()
        if name[0]:
            self._account(kind, name, old, new)
        if kind is POD:
            if old:
                neighbours = self.pods_by_node[old.tag]
                del neighbours[name]
                if not neighbours:
                    del self.pods_by_node[old.tag]
            if new:
                self.pods_by_node.setdefault(new.tag, {})[name] = new
        elif kind is SERVICE:
            for held in services.allocations(old.decode()) if old else ():
                if self.holders.get(held) == name:
                    del self.holders[held]
            if new:
                self.holders.update(dict.fromkeys(services.allocations(new.decode()), name))
        elif kind is DEFINITION:
            self.catalog.set(name[1], new and new.decode())
        return old

    def _account(self, kind: Kind, name: Name, old: Entry | None, new: Entry | None) -> None:
        namespace, data = name[0], new.data if new else b""
        if (contents := self.namespaces.get(namespace)) is None:
            contents = self.namespaces[namespace] = Contents(namespace)
        if contents.set(kind, name[1], data):
            contents.policy = contents.policy_of(contents.policies, self.guard(namespace).revision)
        if ledger := contents.policy.ledger:
            self.unreported.add(namespace)
            # Only a bind gives a stored pod its node, and that changes no use.
            if not (old and new and new.tag and not old.tag):
                ledger.note(kind, name[1], data)
        if not new and contents.is_empty():
            del self.namespaces[namespace]

    def _remember(self, transitions: list[Transition]) -> None:
        self._history.extend(transitions)
        self._history_bytes += sum(map(_weight, transitions))
        while len(self._history) > HISTORY_CHANGES or self._history_bytes > HISTORY_BYTES:
            oldest = self._history.popleft()
            self._history_bytes -= _weight(oldest)
            self.floor = oldest.version


def _weight(transition: Transition) -> int:
    """The bytes that only the history keeps alive."""
    return len(transition.old.data) if transition.old else 0
