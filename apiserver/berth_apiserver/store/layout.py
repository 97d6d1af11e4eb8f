"""The stored format: keys, values and versions. docs/internals/architecture.md describes it.

/berth/format                            {"format": 1, "epoch": N}
/berth/objects/PLURAL/NAMESPACE/NAME     a header, then the message. A custom kind has PLURAL.GROUP
/berth/repeats/REQUEST                   a header, then the number of the request's latest attempt
/berth/allocations                       a header. Rewritten whenever a Service takes or frees an address
/berth/quota-guards/NAMESPACE            a header, then any waiting server. Rewritten when a quota is charged
/berth/key-check                         a header, then nothing, encrypted. All servers must open it
/berth/readers/LEASE                     nothing. While there is one, etcd is not compacted
/berth/seed                              the name of the seed that etcd was filled from, if any
/berth/servers/ADDRESS                   a header, then the release of an API server that is running
/berth/defragmenting                     nothing. While it is there, no other defragmentation begins
/berth/control-plane/...                 JSON: the machines' list, sealed keys, and reports. Not backed up
"""

import hashlib
import json
import struct
from functools import lru_cache
from typing import NamedTuple, Protocol, TypeAlias

from berth.errors import Invalid
from berth.machinery import kinds
from berth.machinery.kinds import Kind

FORMAT = 1
FORMAT_KEY = b"/berth/format"
PREFIX = b"/berth/"
_OBJECTS = "/berth/objects/"
REPEATS = b"/berth/repeats/"
READERS = b"/berth/readers/"
ALLOCATIONS_KEY = b"/berth/allocations"
GUARDS = b"/berth/quota-guards/"
KEY_CHECK = b"/berth/key-check"
SEED_KEY = b"/berth/seed"
SERVERS = b"/berth/servers/"
DEFRAGMENTING_KEY = b"/berth/defragmenting"
CONTROL_PLANE = b"/berth/control-plane/"
_SECRETS = f"{_OBJECTS}secrets/".encode()
# Encodings.
PLAIN, ENCRYPTED = 1, 2
# Encoding, position, term and mark.
_HEADER = struct.Struct(">BHQ10s")
# One string for all the objects of a namespace.
_shared = lru_cache(4096)(str)
_BY_PLURAL = {kind.plural: kind for kind in kinds.KINDS}

# A version is revision and position in decimal, so that people can read them off.
_POSITIONS = 10**4
LAST_POSITION = _POSITIONS - 1
# An epoch is where a cluster's revisions count from: 0, and after a restore the time in ticks since 2025.
# No etcd commits as fast as this clock ticks, so a restore overtakes every version that was ever given out,
# also those that the backup knows nothing of. Versions stay below 2^63 until the year 2317.
_FIRST_SECOND, _TICKS_PER_SECOND = 1_735_689_600, 100_000
_LAST_EPOCH = 2**63 // _POSITIONS - 10**12

# Namespace (empty for a kind that has none) and name.
Name: TypeAlias = tuple[str, str]


class KeyValue(Protocol):
    key: bytes
    value: bytes
    create_revision: int
    mod_revision: int
    lease: int


class Check(NamedTuple):
    """Holds if the key was last changed (or else created) at this revision. 0 means absent."""

    key: bytes
    revision: int
    of_creation: bool = False


class Put(NamedTuple):
    """Sets a key, or with no value deletes it."""

    key: bytes
    value: bytes | None
    lease: int = 0


def version(epoch: int, revision: int, position: int) -> int:
    return (epoch + revision) * _POSITIONS + position


def revision_of(version: int, epoch: int) -> int:
    """etcd's own revision. 0 stays 0."""
    return version and version // _POSITIONS - epoch


def epoch_after(revision: int, now: float) -> int:
    """The epoch for a backup that had reached this revision, its own epoch included."""
    epoch = int((now - _FIRST_SECOND) * _TICKS_PER_SECOND)
    if not revision < epoch < _LAST_EPOCH:
        raise Invalid(
            "this machine's clock is wrong, and a restored cluster's versions start from it: set it"
        )
    return epoch


def key(kind: Kind, name: Name) -> bytes:
    return f"{_OBJECTS}{kind.resource}/{name[0]}/{name[1]}".encode()


def split_key(key: bytes) -> tuple[Kind, Name] | None:
    """What a key holds, or None if it is not an object's."""
    parts = key.decode(errors="replace").removeprefix(_OBJECTS).split("/", 2)
    if len(parts) == 3 and (kind := _BY_PLURAL.get(parts[0])):
        return kind, (_shared(parts[1]), parts[2])
    if len(parts) == 3 and "." in parts[0] and is_object(key):
        return kinds.custom(parts[0]), (parts[1], parts[2])
    return None


def is_object(key: bytes) -> bool:
    return key.startswith(_OBJECTS.encode())


def is_secret(key: bytes) -> bool:
    return key.startswith(_SECRETS) or key == KEY_CHECK


def shown(key: bytes) -> str:
    return json.dumps(key[:400].decode(errors="replace"))


class Value(NamedTuple):
    # The put's place in its transaction, which etcd tells to watches but not to lists.
    position: int
    # The term that the writer claimed, or 0. It lets anyone check the fence from etcd's history.
    term: int
    # Which item of which request wrote this.
    mark: bytes
    message: bytes
    encoding: int


def value(position: int, message: bytes, term: int = 0, mark: bytes = b"", encoding: int = PLAIN) -> bytes:
    return _HEADER.pack(encoding, position, term, mark) + message


def is_value(key: bytes, value: bytes) -> bool:
    """Whether a backup may hold this."""
    return key == FORMAT_KEY or (len(value) >= _HEADER.size and value[0] in (PLAIN, ENCRYPTED))


def moved(stored: bytes, position: int) -> bytes:
    """A value for another transaction, which is no leader's and no request's."""
    found = split_value(stored)
    return value(position, found.message, encoding=found.encoding)


def split_value(value: bytes) -> Value:
    encoding, position, term, mark = _HEADER.unpack_from(value)
    return Value(position, term, mark, value[_HEADER.size :], encoding)


def request(request_id: str) -> bytes:
    """A request's short name, with which the marks of its items begin."""
    return hashlib.blake2b(request_id.encode(), digest_size=8).digest()


def mark(request: bytes, item: int) -> bytes:
    return request + item.to_bytes(2)


def repeat_key(request: bytes) -> bytes:
    return REPEATS + request.hex().encode()


def guard_key(namespace: str) -> bytes:
    return GUARDS + namespace.encode()


def new_format_record(epoch: int = 0) -> bytes:
    return json.dumps({"format": FORMAT, "epoch": epoch}).encode()


def epoch_of(record: bytes, holder: str = "etcd") -> int:
    """Read the format record, refusing one that this release can't serve."""
    try:
        saved = json.loads(record)
        stored, epoch = int(saved["format"]), int(saved["epoch"])
    except (ValueError, KeyError, TypeError) as error:
        raise Invalid(f"the key {FORMAT_KEY.decode()} in {holder} is damaged: {record[:80]!r}") from error
    if stored > FORMAT:
        raise Invalid(f"{holder} holds format {stored}, and this Berth reads up to {FORMAT}: upgrade it")
    return epoch
