"""Refuses an object whose lists and maps are past `berth.machinery.limits`, before anything else reads it.

One walk counts a message, a manifest or encoded bytes, and stops at the first limit that is passed. It
skips the fields that an input of that size is too small to overfill, so an ordinary object costs little.
"""

from __future__ import annotations

import contextlib
import io
import math
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError, Message

from berth import api
from berth.errors import FieldError
from berth.machinery import limits
from berth.machinery.kinds import Kind, Object
from berth.machinery.limits import Total
from berth.machinery.schema import Descriptor, Member
from berth_apiserver.rules.errors import invalid, join, step

_ALL = Total("items in its lists and maps", limits.OBJECT_ITEMS, ())
# Past this many fields to look at, it pays to ask a message for its own size.
_FEW_PARTS = 8
# Input up to this size is quick to decode, whatever it holds.
SMALL_BYTES = 16 << 10


def check(obj: Object, old: Object = None) -> None:
    """Raises Invalid. What `old` has past a limit may stay as large as it is."""
    if isinstance(obj, api.Pod) and _passes_quick_check(obj, old):
        return
    if (fault := _fault(obj)) and old is not None:
        had = _measure(old)
        fault = _fault(obj, lambda counted, limit: max(limit, had[counted]))
    if fault:
        raise invalid(obj.DESCRIPTOR.name, obj.metadata.name, [fault])


def check_status(obj: Object, old: Object) -> None:
    """Like `check`, for the status alone. Skipped if the spec is oversized, since the status mirrors it."""
    if _fault(obj.status) and not _fault(old.spec):
        check(
            type(obj)(metadata={"name": obj.metadata.name}, status=obj.status), type(old)(status=old.status)
        )


def screen(
    kind: Kind,
    given: Iterable[Any],
    size: int,
    stored: Callable[[str, str], Object],
) -> None:
    """Refuse a manifest, encoded bytes or the pieces of a patch, of `size` in all, before they are decoded.

    `stored` finds the object that they are for, by namespace and name. They may be larger by all that it
    holds, since they may name its items to remove them. `check` has the last word.
    """
    if size <= SMALL_BYTES:
        return
    pieces, descriptor = [*given], kind.message.DESCRIPTOR

    def first_fault(count: _Count) -> FieldError | None:
        return next(filter(None, (count.fault(descriptor, piece) for piece in pieces)), None)

    if fault := first_fault(_Count(size)):
        namespace, own_name = _identity(pieces[0])
        if (old := stored(namespace, own_name)) is not None:
            held = _measure(old)[_ALL]
            if not first_fault(_Count(size, lambda _, limit: limit + held)):
                return
        raise invalid(kind.name, old.metadata.name if old else own_name, [fault])


def _passes_quick_check(pod: api.Pod, old: api.Pod | None) -> bool:
    """A quick way to pass most pods. Replicas share a spec, so its answer is cached."""
    if (size := pod.ByteSize()) > SMALL_BYTES:
        return False
    spec = pod.spec.SerializeToString()
    if not ((old and pod.spec == old.spec) or _spec_fits(spec)):
        return False
    return size - len(spec) <= limits.DEFAULT_ITEMS or not (_fault(pod.metadata) or _fault(pod.status))


@lru_cache(maxsize=1024)
def _spec_fits(spec: bytes) -> bool:
    return not _fault(api.PodSpec.FromString(spec))


def _fault(message: Any, allowed: Callable[[object, int], float] | None = None) -> FieldError | None:
    return _Count(message.ByteSize(), allowed).fault(message.DESCRIPTOR, message)


def _measure(obj: Object) -> Mapping[object, int]:
    count = _Count(sys.maxsize, lambda counted, limit: math.inf)
    count.fault(obj.DESCRIPTOR, obj)
    return Counter(count.seen)


class _Part(NamedTuple):
    """A field to count or to look inside."""

    name: str
    # Its name in a manifest, which is empty if its members are written inline.
    step: str
    field: Any
    # 0 for a single message.
    limit: int
    totals: tuple[Total, ...]
    inner: tuple[_Part, ...]


@cache
def _plan(descriptor: Descriptor, whole_bits: int, own_bits: int) -> tuple[_Part, ...]:
    """The fields that can matter in a message, given the bit lengths of its size and the whole input's."""
    parts = []
    for field in descriptor.fields:
        member = Member(field)
        inner = _plan(member.message, whole_bits, own_bits) if member.message and not member.is_map else ()
        # The fewest bytes that an item takes, in protobuf or in JSON.
        least = 1 if field.is_packed else 5 if member.is_map else 2
        limit = limits.of(field) if field.is_repeated else 0
        totals = [each for each in (*limits.totals_of(field), _ALL) if each.limit * least < 2**whole_bits]
        if inner or (limit and (totals or limit * least < 2**own_bits)):
            parts.append(_Part(field.name, step(field), field, limit, tuple(totals), inner))
    return tuple(parts)


class _Count:
    def __init__(self, size: int, allowed: Callable[[object, int], float] | None = None) -> None:
        self._bits, self._allowed = size.bit_length(), allowed
        # Each total's sum, and the longest of each field that is past its limit.
        self.seen: dict[object, int] = {}

    def fault(self, descriptor: Descriptor, node: Any) -> FieldError | None:
        found = self._walk(node, _plan(descriptor, self._bits, self._bits))
        return FieldError(*found) if found else None

    def _walk(self, node: Any, plan: tuple[_Part, ...]) -> tuple[str, str] | None:
        read: Callable[[Any, _Part], Any] | None = None
        if isinstance(node, bytes):
            node, read = _split(node), _from_encoded
        elif not isinstance(node, Message):
            read = _from_json
        elif len(plan) > _FEW_PARTS:
            plan = _plan(node.DESCRIPTOR, self._bits, node.ByteSize().bit_length())
        for part in plan:
            name, path, _, limit, totals, inner = part
            value = read(node, part) if read else (limit or node.HasField(name)) and getattr(node, name)
            if not value:
                continue
            if not limit:
                if found := self._walk(value, inner):
                    return join(path, found[0]), found[1]
                continue
            if (totals or len(value) > limit) and (why := self._add(part, len(value))):
                return path, why
            # Slicing is much quicker than iterating over a protobuf list.
            for index, item in enumerate(value[:]) if inner and not isinstance(value, dict) else ():
                if found := self._walk(item, inner):
                    return join(f"{path}[{index}]", found[0]), found[1]
        return None

    def _add(self, part: _Part, count: int) -> str | None:
        if count > part.limit:
            self.seen[part.field] = max(count, self.seen.get(part.field, 0))
            if not self._allowed or count > self._allowed(part.field, part.limit):
                return f"may have at most {part.limit} items, not {count}"
        for total in part.totals:
            reached = self.seen[total] = self.seen.get(total, 0) + count
            if reached > total.limit and (not self._allowed or reached > self._allowed(total, total.limit)):
                return f"is too much: an object may have at most {total.limit} {total.what} in all"
        return None


def _from_json(manifest: Any, part: _Part) -> Any:
    """What has the wrong shape is left for the codec to refuse."""
    if not isinstance(manifest, dict):
        return None
    value = manifest.get(part.step) if part.step else manifest
    return value if isinstance(value, dict | list) else None


def _from_encoded(fields: Mapping[int, Any], part: _Part) -> Any:
    found = fields.get(part.field.number, ())
    return found if part.limit else _merged(found)


def _merged(pieces: Iterable[bytes]) -> bytes:
    """A message may be sent in pieces. `bytes.join` would take 80 bytes of memory for each."""
    whole = io.BytesIO()
    whole.writelines(pieces)
    return whole.getvalue()


def _split(data: bytes) -> dict[int, Any]:
    """A message's fields by number, still encoded. Parsing would take up to 250 bytes for an item of 2."""
    with contextlib.suppress(DecodeError):  # Whoever parses it will say so.
        return {field.number: value for field, value in _shallow().FromString(data).ListFields()}
    return {}


@cache
def _shallow() -> Any:
    """A message type in which every field is a list of bytes."""
    file = descriptor_pb2.FileDescriptorProto(name="shallow.proto")
    fields, of = file.message_type.add(name="Shallow").field, descriptor_pb2.FieldDescriptorProto
    # Kubernetes' field numbers are small, and Berth's own start at 1000.
    for number in (*range(1, 100), *range(1000, 1100)):
        fields.add(name=f"f{number}", number=number, type=of.TYPE_BYTES, label=of.LABEL_REPEATED)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Shallow"))


def _identity(given: Any) -> tuple[str, str]:
    """The namespace and name that it states, each empty if it does not."""
    if isinstance(given, bytes):
        # These are fields 3 and 1 of the metadata, which is field 1 of every kind.
        fields = _split(_merged(_split(given).get(1, ())))
        found = [fields.get(number, [b""])[-1].decode(errors="replace") for number in (3, 1)]
    else:
        metadata = given.get("metadata") if isinstance(given, dict) else None
        found = [metadata.get(key) if isinstance(metadata, dict) else None for key in ("namespace", "name")]
    namespace, name = (each if isinstance(each, str) else "" for each in found)
    return namespace, name
