"""Packing independent compare-and-swap writes into shared etcd transactions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from berth_apiserver.store import layout
from berth_apiserver.store.encryption import NO_KEYS, Keys
from berth_apiserver.store.etcd import MAX_ITEMS, Etcd
from berth_apiserver.store.layout import Check, Put

# etcd refuses a request over 1.5 MiB. This leaves room for what MAX_ITEMS items add to their messages.
_MAX_BYTES = 1_200_000


class Write(NamedTuple):
    """Puts, of bare messages, that happen together if every check holds.

    At most MAX_ITEM_KEYS of each, or 120 in a write that is committed alone.
    """

    checks: Sequence[Check]
    puts: Sequence[Put]
    # Stored with each put.
    term: int = 0
    mark: bytes = b""


def allocation_lock(unchanged: Check) -> Write:
    """Put this before a batch's writes that allocate Service addresses, all of which make this check.

    They succeed only in the same transaction as it does. It then fails every allocation that another
    batch decided from the same set of free addresses.
    """
    return Write([unchanged], [Put(layout.ALLOCATIONS_KEY, b"")])


def transactions(writes: Sequence[Write]) -> Iterator[list[Write]]:
    """Cut writes, in order, into runs that may share a transaction.

    Checks see the state before their transaction, so a write that checks or puts a key which an
    earlier one puts starts a new transaction. The outcome is then as if each had run alone. The one
    exception is the check that writes share with their `allocation_lock`.
    """
    run: list[Write] = []
    written: set[bytes] = set()
    total = positions = 0
    for write in writes:
        checks, puts = write[:2]
        size, clashes = 0, False
        for key, _, _ in checks:
            size += len(key)
            clashes |= key in written and key != layout.ALLOCATIONS_KEY
        for key, value, _ in puts:
            size += len(key) + len(value or b"")
            clashes |= key in written
        if run and (clashes or positions + len(puts) > MAX_ITEMS or total + size > _MAX_BYTES):
            yield run
            run, written, total, positions = [], set(), 0, 0
        run.append(write)
        for key, _, _ in puts:
            written.add(key)
        total += size
        positions += len(puts)
    if run:
        yield run


async def commit(etcd: Etcd, epoch: int, writes: Sequence[Write], keys: Keys = NO_KEYS) -> list[int]:
    """Returns the version of each write's last put, or 0 where a check failed."""
    versions = []
    for run in transactions(writes):
        items, place = [], 0
        for checks, puts, term, mark in run:
            stored = []
            for key, message, lease in puts:
                value = None if message is None else keys.encode(key, place, message, term, mark)
                stored.append((key, value, lease))
                place += 1
            items.append((checks, stored))
        revision, held = await etcd.transact(items)

        # Number the events as watches will: a delete stores nothing, so it follows the event before it.
        place, position, first = 0, -1, layout.version(epoch, revision, 0)
        for (_, stored), succeeded in zip(items, held, strict=True):
            for _, value, _ in stored:
                if succeeded:
                    position = position + 1 if value is None else place
                place += 1
            versions.append(first + position if succeeded else 0)
    return versions
