"""Refuses a gRPC request of too many items before it is parsed, which can take 50 times its size."""

from berth.errors import Invalid
from berth.machinery.schema import Descriptor

# More than any call takes: each has a lower limit of its own, or is about the cluster's nodes or pods.
MAX_ITEMS = 250_000
_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def check_items(request: Descriptor, data: bytes) -> None:
    """Counts the top-level fields in protobuf's encoding. Malformed data is left for the parser."""
    # An item takes at least two bytes.
    if len(data) <= 2 * MAX_ITEMS:
        return
    at = 0
    for _ in range(MAX_ITEMS + 1):
        if at >= len(data):
            return
        tag, at = _varint(data, at)
        if (form := tag & 7) in (_VARINT, _BYTES):
            value, at = _varint(data, at)
            at += value if form == _BYTES else 0
        else:
            at += _FIXED_SIZES.get(form, 0)
    field = request.fields_by_number.get(tag >> 3 & 0xFFFF)
    raise Invalid.at(
        field.json_name if field else request.name, f"a request may have at most {MAX_ITEMS} items"
    )


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number that starts here, and where it ends."""
    value = count = 0
    for count, byte in enumerate(data[at : at + 10], 1):
        value |= (byte & 0x7F) << 7 * (count - 1)
        if byte < 0x80:
            break
    return value, at + count
