"""One unbroken sequence of changes, made from watch streams that break and expire. No I/O."""

from collections.abc import Iterable, Iterator, MutableMapping
from typing import Literal, NamedTuple

from berth import api
from berth.machinery import kinds
from berth.machinery.compact import CompactObjects
from berth.machinery.kinds import Object


class Change(NamedTuple):
    """One event of a watch. `previous` is the state last reported under the same UID, if any."""

    type: Literal["ADDED", "MODIFIED", "DELETED"]
    object: Object
    previous: Object = None


class Reflector:
    """The selected objects by UID, and the version that they show.

    A listing takes effect only once it is whole, and then as the difference from what was known,
    deletes first. So a reader sees no repeats, and sees a name that was reused as a delete and an add.
    """

    def __init__(self, selections: Iterable[api.Selection], version: int = 0, compact: bool = False) -> None:
        """`compact` is for a reader that keeps no bound pod itself, or only a compact one."""
        self.selections = list(selections)
        self._new_store: type[MutableMapping[str, Object]] = CompactObjects if compact else dict
        self.objects = self._new_store()
        self.version = version
        self.is_listing = not version
        # Whether the latest stream has answered.
        self.is_connected = False
        # The last version that a server sent. Unlike one that the caller gave, it is known to exist.
        self._seen = 0
        self._listing = self._new_store()

    def request(self) -> api.WatchRequest:
        """The request that opens the next stream."""
        self._listing, self.is_connected = self._new_store(), False
        after = 0 if self.is_listing else self.version
        return api.WatchRequest(selections=self.selections, version=after, seen_version=self._seen)

    def expire(self) -> None:
        """Note that the server can't resume from our version."""
        self.is_listing = True

    def take(self, batch: api.WatchBatch) -> Iterator[Change]:
        """Apply a batch, one change at a time. Run it to its end."""
        self.is_connected = True
        if self.is_listing:
            for event in batch.events:
                obj = kinds.unpack(event.object)
                self._listing[obj.metadata.uid] = obj
            if not batch.version:
                return
            yield from self._adopt_listing()
        else:
            for event in batch.events:
                obj = kinds.unpack(event.object)
                uid = obj.metadata.uid
                if event.type == api.WatchEvent.DELETED:
                    yield Change("DELETED", obj, self.objects.pop(uid, None))
                else:
                    previous = self.objects.get(uid)
                    self.objects[uid] = obj
                    yield Change("ADDED" if event.type == api.WatchEvent.ADDED else "MODIFIED", obj, previous)
        self.version = self._seen = batch.version

    def _adopt_listing(self) -> Iterator[Change]:
        listing, self._listing, self.is_listing = self._listing, self._new_store(), False
        return adopt(self.objects, listing)


def adopt(known: MutableMapping[str, Object], listing: MutableMapping[str, Object]) -> Iterator[Change]:
    """Make what is known equal to a listing, one change at a time, deletes first.

    Both are by UID. The listing is emptied on the way, so that no object is held twice.
    """
    for uid in [uid for uid in known if uid not in listing]:
        gone = known.pop(uid)
        yield Change("DELETED", gone, gone)
    for uid in [*listing]:
        obj, previous = listing.pop(uid), known.get(uid)
        if previous is None or previous.metadata.resource_version != obj.metadata.resource_version:
            known[uid] = obj
            yield Change("ADDED" if previous is None else "MODIFIED", obj, previous)
