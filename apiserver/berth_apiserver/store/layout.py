"""The stored format: keys, values and versions. docs/architecture.md describes it.

/berth/format                            {"format": 1, "epoch": N}
/berth/objects/PLURAL/NAMESPACE/NAME     one encoding byte, two of position, then the message
"""

from __future__ import annotations

import json
from typing import TypeAlias

from berth import kinds
from berth.errors import Invalid
from berth.kinds import Kind

FORMAT = 1
FORMAT_KEY = b"/berth/format"
PREFIX = b"/berth/"
_OBJECTS = "/berth/objects/"
_PROTOBUF = b"\x01"
_HEADER_BYTES = 3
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


def value(position: int, message: bytes) -> bytes:
    """A put stores its place in its transaction, because etcd tells that to watches but not to lists."""
    return _PROTOBUF + position.to_bytes(2) + message


def split_value(value: bytes) -> tuple[int, bytes]:
    return int.from_bytes(value[1:_HEADER_BYTES]), value[_HEADER_BYTES:]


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
