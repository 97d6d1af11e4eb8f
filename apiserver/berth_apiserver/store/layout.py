"""The stored format: keys, values and versions. docs/architecture.md describes it.

/berth/format                            {"format": 1, "epoch": N}
/berth/objects/PLURAL/NAMESPACE/NAME     a header, then the message
/berth/repeats/REQUEST                   a header, then the number of the request's latest attempt
/berth/allocations                       a header. Rewritten whenever a Service takes or frees an address
"""

from __future__ import annotations

import hashlib
import json
import struct
from typing import NamedTuple, TypeAlias

from berth import kinds
from berth.errors import Invalid
from berth.kinds import Kind

FORMAT = 1
FORMAT_KEY = b"/berth/format"
PREFIX = b"/berth/"
_OBJECTS = "/berth/objects/"
REPEATS = b"/berth/repeats/"
ALLOCATIONS_KEY = b"/berth/allocations"
_PROTOBUF = 1
# Encoding, position, term and mark.
_HEADER = struct.Struct(">BHQ10s")
_BY_PLURAL = {kind.plural: kind for kind in kinds.KINDS}

# A version is epoch, revision and position in decimal, so that people can read them off.
_POSITIONS = 10**4
_REVISIONS = 10**12
LAST_POSITION = _POSITIONS - 1

# Namespace (empty for a kind that has none) and name.
Name: TypeAlias = tuple[str, str]


def version(epoch: int, revision: int, position: int) -> int:
    return (epoch * _REVISIONS + revision) * _POSITIONS + position


def revision_of(version: int) -> int:
    return version // _POSITIONS % _REVISIONS


def key(kind: Kind, name: Name) -> bytes:
    return f"{_OBJECTS}{kind.plural}/{name[0]}/{name[1]}".encode()


def split_key(key: bytes) -> tuple[Kind, Name] | None:
    """What a key holds, or None if it is not an object's."""
    parts = key.decode(errors="replace").removeprefix(_OBJECTS).split("/", 2)
    if len(parts) == 3 and (kind := _BY_PLURAL.get(parts[0])):
        return kind, (parts[1], parts[2])
    return None


class Value(NamedTuple):
    # The put's place in its transaction, which etcd tells to watches but not to lists.
    position: int
    # The term that the writer claimed, or 0. It lets anyone check the fence from etcd's history.
    term: int
    # Which item of which request wrote this.
    mark: bytes
    message: bytes


def value(position: int, message: bytes, term: int = 0, mark: bytes = b"") -> bytes:
    return _HEADER.pack(_PROTOBUF, position, term, mark) + message


def split_value(value: bytes) -> Value:
    _, position, term, mark = _HEADER.unpack_from(value)
    return Value(position, term, mark, value[_HEADER.size :])


def request(request_id: str) -> bytes:
    """A request's short name, with which the marks of its items begin."""
    return hashlib.blake2b(request_id.encode(), digest_size=8).digest()


def mark(request: bytes, item: int) -> bytes:
    return request + item.to_bytes(2)


def repeat_key(request: bytes) -> bytes:
    return REPEATS + request.hex().encode()


def with_version(message: bytes, version: int) -> bytes:
    """Set `metadata.resourceVersion` without parsing: protobuf merges what is appended."""
    digits = b"%d" % version
    return b"%b\x0a%c\x32%c%b" % (message, len(digits) + 2, len(digits), digits)


def new_format_record() -> bytes:
    return json.dumps({"format": FORMAT, "epoch": 0}).encode()


def epoch_of(record: bytes) -> int:
    """Read the format record, refusing one that this release can't serve."""
    try:
        saved = json.loads(record)
        stored, epoch = int(saved["format"]), int(saved["epoch"])
    except (ValueError, KeyError, TypeError) as error:
        raise Invalid(f"etcd's key {FORMAT_KEY.decode()} is damaged: {record[:80]!r}") from error
    if stored > FORMAT:
        raise Invalid(f"etcd holds format {stored}, and this Berth reads up to {FORMAT}: upgrade it")
    return epoch
