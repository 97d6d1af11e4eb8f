"""Which ranges to ask etcd for, so as to read all its keys in order, in time linear in their number. No I/O.

etcd counts every key in a range, whatever the request's limit. So a range with many keys left is cut in two.
"""

from typing import NamedTuple

# As a range's start and end: the whole keyspace.
ALL = b"\0"
# etcd can limit a page only by keys, and doesn't tell their sizes. At 1 MiB an object, this is 128 MiB.
PAGE_KEYS = 128
# Counting this many again for each page costs less than the calls that cutting them up would add.
_FEW_KEYS = 8 * PAGE_KEYS
# The characters of names, and some more.
_CHARACTERS = [bytes([code]) for code in range(ord("-"), ord("z") + 2)]


class Range(NamedTuple):
    start: bytes = ALL
    end: bytes = ALL
    # Where it may be cut, in order.
    cuts: tuple[bytes, ...] = ()


def remainder(read: Range, last: bytes, left: int) -> list[Range]:
    """What is unread of a range, in order, after a page that ends at `last` with `left` keys to go."""
    start = last + b"\0"
    if left <= _FEW_KEYS:
        return [Range(start, read.end)]
    cuts = tuple(cut for cut in read.cuts if cut > start) or _cuts(last, read.end)
    if not cuts:
        return [Range(start, read.end)]
    middle = len(cuts) // 2
    return [Range(start, cuts[middle], cuts[:middle]), Range(cuts[middle], read.end, cuts[middle + 1 :])]


def _cuts(last: bytes, end: bytes) -> tuple[bytes, ...]:
    """Where the keys that share each prefix of `last` end, and where the range's keys may first differ."""
    after_prefixes = {last[:at] + bytes([code + 1]) for at, code in enumerate(last) if code < 0xFF}
    branches = {last[: len(end)] + character for character in _CHARACTERS}
    return tuple(sorted(cut for cut in after_prefixes | branches if last < cut and (end == ALL or cut < end)))
