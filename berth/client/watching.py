"""One unbroken sequence of changes, made from watch streams that break and expire. No I/O."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from berth import api
from berth.machinery import encoded, kinds
from berth.machinery.compact import Held, unpack
from berth.machinery.kinds import Object

_POD_URL = kinds.find("pods").type_url
_Type = Literal["ADDED", "MODIFIED", "DELETED"]
_TYPES: dict[int, _Type] = {api.WatchEvent.ADDED: "ADDED", api.WatchEvent.DELETED: "DELETED"}


class Change(NamedTuple):
    """One event of a watch. `previous` is the state last reported under the same UID, if any."""

    type: Literal["ADDED", "MODIFIED", "DELETED"]
    object: Object
    previous: Object = None


class _CompactChange(Change):
    """The tuple has a pod's bytes, which are parsed only if they are read by name."""

    binding: tuple[str, str] | None = None

    @cached_property
    def object(self) -> Object:
        return unpack(self[1])

    @cached_property
    def previous(self) -> Object:
        return unpack(self[2])


def held_form(change: Change) -> Held:
    """The changed object as the reflector stores it, which may be bytes. Keeping those costs no copy."""
    return change[1]


def plain_binding(change: Change) -> tuple[str, str] | None:
    """A pod's UID and node, if the change is known without parsing to be only a bind."""
    return change.binding if type(change) is _CompactChange else None


def _change(type: _Type, obj: Object, held: Held, before: Held) -> Change:
    if held is obj:
        return Change(type, obj, before)
    change = _CompactChange(type, held, before)
    change.object = obj
    return change


class Reflector:
    """The selected objects by UID, and the version that they show.

    A listing takes effect only once it is whole, and then as the difference from what was known,
    deletes first. So a reader sees no repeats, and sees a name that was reused as a delete and an add.
    """

    def __init__(self, selections: Iterable[api.Selection], version: int = 0, compact: bool = False) -> None:
        """With `compact`, `objects` has each pod as its bytes."""
        self.selections = list(selections)
        self._is_compact = compact
        self.objects: dict[str, Held] = {}
        self.version = version
        self.is_listing = not version
        # Whether the latest stream has answered.
        self.is_connected = False
        # The last version that a server sent. Unlike one that the caller gave, it is known to exist.
        self._seen = 0
        self._listing: dict[str, Held] = {}

    def request(self) -> api.WatchRequest:
        """The request that opens the next stream."""
        self._listing, self.is_connected = {}, False
        after = 0 if self.is_listing else self.version
        return api.WatchRequest(selections=self.selections, version=after, seen_version=self._seen)

    def expire(self) -> None:
        """Note that the server can't resume from our version."""
        self.is_listing = True

    def take(self, batch: api.WatchBatch) -> Iterator[Change]:
        """Apply a batch, one change at a time. Run it to its end."""
        self.is_connected = True
        is_listing, objects = self.is_listing, self.objects
        for event in batch.events:
            packed, type = event.object, _TYPES.get(event.type, "MODIFIED")
            if self._is_compact and packed.type_url == _POD_URL:
                held: Held = packed.value
                if type == "MODIFIED" and (binding := encoded.appended_binding(held, objects)):
                    change = _CompactChange(type, held, objects[binding[0]])
                    change.binding, objects[binding[0]] = binding, held
                    yield change
                    continue
                obj: Object = api.Pod.FromString(held)
            else:
                held = obj = kinds.unpack(packed)
            uid = obj.metadata.uid
            if is_listing:
                self._listing[uid] = held
            elif type == "DELETED":
                yield _change(type, obj, held, objects.pop(uid, None))
            else:
                before, objects[uid] = objects.get(uid), held
                yield _change(type, obj, held, before)
        if is_listing:
            if not batch.version:
                return
            yield from self._adopt_listing()
        self.version = self._seen = batch.version

    def _adopt_listing(self) -> Iterator[Change]:
        listing, self._listing, self.is_listing = self._listing, {}, False
        return adopt(self.objects, listing)


def adopt(known: dict[str, Held], listing: dict[str, Held]) -> Iterator[Change]:
    """Make what is known equal to a listing, one change at a time, deletes first.

    Both are by UID. The listing is emptied on the way, so that no object is held twice.
    """
    for uid in [uid for uid in known if uid not in listing]:
        gone = known.pop(uid)
        yield _change("DELETED", unpack(gone), gone, gone)
    for uid in [*listing]:
        held, before = listing.pop(uid), known.get(uid)
        obj = unpack(held)
        if before is None or unpack(before).metadata.resource_version != obj.metadata.resource_version:
            known[uid] = held
            yield _change("ADDED" if before is None else "MODIFIED", obj, held, before)
