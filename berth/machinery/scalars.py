"""The values that a manifest writes without members: strings, numbers, bytes, times and quantities.

A reader checks a JSON value and returns what a message's constructor takes for it. Its complaints say
what kind of value it found and leave the value out, since that may be a secret.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from google.protobuf.descriptor import FieldDescriptor

from berth.errors import Invalid
from berth.machinery import quantity

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # The years 1 to 9999.
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)
_NOUNS: tuple[tuple[Any, str], ...] = (
    (bool, "a boolean"),
    (int | float, "a number"),
    (str, "a string"),
    (Mapping, "a mapping"),
    (list | tuple, "a list"),
    (type(None), "null"),
)


class Form(NamedTuple):
    """How one type is read and written. `zero` is what a null in a list stands for."""

    read: Callable[[Any], Any]
    write: Callable[[Any], Any]
    zero: Any
    # For OpenAPI. With several types, a manifest may use any.
    types: tuple[str, ...] = ("string",)
    format: str = ""


def noun(value: object) -> str:
    return next((name for types, name in _NOUNS if isinstance(value, types)), f"a {type(value).__name__}")


def wrong_type(wanted: str, value: object, hint: str = "") -> Invalid:
    return Invalid(f"must be {wanted}, not {noun(value)}" + (f": {hint}" if hint else ""))


def read_string(value: object) -> str:
    if not isinstance(value, str):
        hint = "quote it" if isinstance(value, int | float) else ""
        if isinstance(value, bool):
            hint += " (YAML reads a bare yes, no, on, off, y or n as a boolean too)"
        raise wrong_type("a string", value, hint)
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise Invalid("is not valid Unicode: it holds half of a surrogate pair") from None
    return value


def _read_bool(value: object) -> bool:
    if not isinstance(value, bool):
        quoted = isinstance(value, str) and value.lower() in ("true", "false", "yes", "no")
        raise wrong_type("true or false", value, "remove the quotes" if quoted else "")
    return value


def _is_number(value: object) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def _integer_reader(bits: int) -> Callable[[Any], int]:
    limit = 2 ** (bits - 1)

    def read(value: Any) -> int:
        if not _is_number(value):
            quoted = isinstance(value, str) and value.removeprefix("-").isdecimal()
            raise wrong_type("an integer", value, "remove the quotes" if quoted else "")
        if isinstance(value, float) and not value.is_integer():
            raise Invalid("must be a whole number")
        if not -limit <= value < limit:
            raise Invalid(f"must be between {-limit} and {limit - 1}")
        return int(value)

    return read


_read_int32 = _integer_reader(32)


def _read_bytes(value: object) -> bytes:
    if not isinstance(value, str):
        raise wrong_type("a base64 string", value)
    try:
        return base64.b64decode(value.replace("\n", "").replace("\r", ""), validate=True)
    except ValueError:
        raise Invalid("is not base64: encode it, or put plain text in a Secret's stringData") from None


def _read_quantity(value: Any) -> dict[str, str]:
    if not isinstance(value, str):
        if not _is_number(value):
            raise wrong_type("a quantity such as 500m or 128Mi", value)
        if not abs(value) < 1e40:
            raise Invalid("must be a finite number of at most 40 digits")
        value = str(int(value) if value == int(value) else value)
    return {"string": quantity.canonical(read_string(value).strip())}


def _read_int_or_string(value: object) -> dict[str, Any]:
    if isinstance(value, str):
        return {"type": 1, "str_val": read_string(value)}
    if not _is_number(value):
        raise wrong_type("an integer or a string", value)
    return {"int_val": _read_int32(value)}


def _time_form(precision: str) -> Form:
    def read(value: object) -> dict[str, int]:
        wanted = "a time such as 2025-01-31T09:30:00Z"
        if not isinstance(value, str):
            raise wrong_type(wanted, value)
        try:
            moment = datetime.fromisoformat(value).astimezone(UTC) if _RFC_3339.fullmatch(value) else None
        except (ValueError, OverflowError):
            moment = None
        if moment is None:
            raise Invalid(f"must be {wanted}")
        nanos = moment.microsecond * 1000 if precision == "microseconds" else 0
        return {"seconds": (moment - _EPOCH) // timedelta(seconds=1), "nanos": nanos}

    def write(time: Any) -> str:
        # A gRPC client can store any numbers here, and that must not make the object unprintable.
        seconds = min(max(time.seconds, _FIRST_SECOND), _LAST_SECOND)
        moment = _EPOCH + timedelta(seconds=seconds, microseconds=time.nanos // 1000 % 10**6)
        return moment.isoformat(timespec=precision).replace("+00:00", "Z")

    return Form(read, write, {}, format="date-time")


def _read_fields(value: object) -> dict[str, bytes]:
    if not isinstance(value, Mapping):
        raise wrong_type("a mapping", value)
    try:
        return {"raw": json.dumps(value, separators=(",", ":"), sort_keys=True, allow_nan=False).encode()}
    except (TypeError, ValueError, RecursionError):
        raise Invalid("must hold only what JSON can") from None


def _write_fields(fields: Any) -> Any:
    try:
        value = json.loads(fields.raw)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _write_int_or_string(value: Any) -> Any:
    return value.str_val if value.type else value.int_val


# By a field's type, or by its message's name. Other messages are written as mappings.
FORMS: dict[int | str, Form] = {
    FieldDescriptor.TYPE_STRING: Form(read_string, str, ""),
    FieldDescriptor.TYPE_BOOL: Form(_read_bool, bool, False, ("boolean",)),
    FieldDescriptor.TYPE_INT32: Form(_read_int32, int, 0, ("integer",), "int32"),
    FieldDescriptor.TYPE_INT64: Form(_integer_reader(64), int, 0, ("integer",), "int64"),
    FieldDescriptor.TYPE_BYTES: Form(_read_bytes, lambda b: base64.b64encode(b).decode(), b"", format="byte"),
    "Quantity": Form(_read_quantity, lambda amount: amount.string or "0", {}, ("string", "number")),
    "IntOrString": Form(
        _read_int_or_string, _write_int_or_string, {}, ("integer", "string"), "int-or-string"
    ),
    "Time": _time_form("seconds"),
    "MicroTime": _time_form("microseconds"),
    "FieldsV1": Form(_read_fields, _write_fields, {}, ("object",)),
    "RawExtension": Form(_read_fields, _write_fields, {}, ("object",)),
}
