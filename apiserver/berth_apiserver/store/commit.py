"""Packing independent compare-and-swap writes into shared etcd transactions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from berth_apiserver.store import layout
from berth_apiserver.store.encryption import NO_KEYS, Keys
from berth_apiserver.store.etcd import MAX_ITEMS, Etcd
from berth_apiserver.store.layout import Check, Put
from berth_apiserver.store.ledger import Charge, Ledger, Tally, add

# etcd refuses a request over 1.5 MiB. This leaves room for what MAX_ITEMS items add to their messages.
_MAX_BYTES = 1_200_000
LARGE_BYTES = 64 << 10


class Write(NamedTuple):
    """Puts, of bare messages, that happen together if every check holds.

    At most MAX_ITEM_KEYS of each, or 120 in a write that is committed alone.
    """

    checks: Sequence[Check]
    puts: Sequence[Put]
    # Stored with each put.
    term: int = 0
    mark: bytes = b""
    # What it adds to quotas' use. It fails unless there is still room for that.
    charge: Charge | None = None
    # The size of the value that it replaces or deletes, which etcd reads whole to make the check.
    old_bytes: int = 0


def allocation_lock(unchanged: Check) -> Write:
    """Put this before a batch's writes that allocate Service addresses, all of which make this check.

    They succeed only in the same transaction as it does. It then fails every allocation that another
    batch decided from the same set of free addresses.
    """
    return Write([unchanged], [Put(layout.ALLOCATIONS_KEY, b"")])


def is_heavy(writes: Sequence[Write]) -> bool:
    """Whether they would keep etcd for long if others of their kind were sent with them."""
    sizes = [max(write.old_bytes, len(write.puts[-1].value or b"")) for write in writes if write.puts]
    return max(sizes, default=0) > LARGE_BYTES or sum(sizes) > _MAX_BYTES


def transactions(writes: Sequence[Write]) -> Iterator[list[Write]]:
    """Cut writes, in order, into runs that may share a transaction.

    Checks see the state before their transaction, so a write that checks or puts a key which an
    earlier one puts starts a new transaction. The outcome is then as if each had run alone. The one
    exception is the check that writes share with their `allocation_lock`. Room is left for the guards.
    """
    run: list[Write] = []
    written: set[bytes] = set()
    guards: set[bytes] = set()
    total = positions = 0
    for write in writes:
        checks, puts = write[:2]
        size, clashes = 0, False
        for key, _, _ in checks:
            size += len(key)
            clashes |= key in written and key != layout.ALLOCATIONS_KEY
        for key, value, _ in puts:
            size += len(key) + len(value or b"")
            clashes |= key in written or key in guards
        size = max(size, write.old_bytes)
        if guard := write.charge and layout.guard_key(write.charge.ledger.namespace):
            size += len(guard) * (1 if guard in guards else 3)
            clashes |= guard in written
        taken = positions + len(puts) + len(guards) + bool(guard)
        if run and (clashes or taken > MAX_ITEMS or total + size > _MAX_BYTES):
            yield run
            run, written, guards, total, positions = [], set(), set(), 0, 0
        run.append(write)
        if guard:
            guards.add(guard)
        for key, _, _ in puts:
            written.add(key)
        total += size
        positions += len(puts)
    if run:
        yield run


class _Guarded:
    """One transaction's charges to one ledger.

    They were decided one call at a time, and perhaps a while ago. Here they are added up, and bound to the
    guard's revision at this moment: so concurrent calls share a guard, and only another server can take it.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        revision, self._used = ledger.latest()
        self.check = Check(layout.guard_key(ledger.namespace), revision)
        self.added: Tally = defaultdict(int)

    def admit(self, write: Write, charge: Charge) -> Write:
        used, added, hard = self._used, self.added, self.ledger.quotas.hard
        amounts = charge.amounts.items()
        if charge.ledger is not self.ledger or any(
            used[at] + added[at] + more > hard[at] for at, more in amounts
        ):
            return Write([Check(self.check.key, -1)], ())
        add(added, charge.amounts)
        return Write([*write.checks, self.check], write.puts, write.term, write.mark)


def _with_guards(run: list[Write]) -> tuple[list[Write], list[_Guarded]]:
    """The writes to send. The last of them rewrite the guards, one for each that is returned."""
    guarded: dict[str, _Guarded] = {}
    sent = []
    for write in run:
        if charge := write.charge:
            if (namespace := charge.ledger.namespace) not in guarded:
                guarded[namespace] = _Guarded(charge.ledger)
            sent.append(guarded[namespace].admit(write, charge))
        else:
            sent.append(write)
    sent += [Write([each.check], [Put(each.check.key, b"")]) for each in guarded.values()]
    return sent, [*guarded.values()]


async def commit(etcd: Etcd, epoch: int, writes: Sequence[Write], keys: Keys = NO_KEYS) -> list[int]:
    """Returns the version of each write's last put, or 0 where a check failed."""
    versions = []
    for run in transactions(writes):
        items, place = [], 0
        sent, guarded = _with_guards(run)
        for checks, puts, term, mark, _, _ in sent:
            stored = []
            for key, message, lease in puts:
                value = None if message is None else keys.encode(key, place, message, term, mark)
                stored.append((key, value, lease))
                place += 1
            items.append((checks, stored))
        revision, held = await etcd.transact(items)
        for each, succeeded in zip(guarded, held[len(run) :], strict=True):
            if succeeded:
                each.ledger.committed(revision, each.added)

        # Number the events as watches will: a delete stores nothing, so it follows the event before it.
        place, position, first = 0, -1, layout.version(epoch, revision, 0)
        for (_, stored), succeeded in zip(items[: len(run)], held, strict=False):
            for _, value, _ in stored:
                if succeeded:
                    position = position + 1 if value is None else place
                place += 1
            versions.append(first + position if succeeded else 0)
    return versions
