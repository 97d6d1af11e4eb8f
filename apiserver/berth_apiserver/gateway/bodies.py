"""Reading a request's body, which is JSON, YAML or Kubernetes' protobuf. No I/O."""

import contextlib
import json
from http import HTTPStatus
from typing import Any, NamedTuple, NoReturn, TypeVar

from google.protobuf.message import DecodeError, Message

from berth import api
from berth.errors import Invalid
from berth.machinery import codec, envelope
from berth.machinery.envelope import JSON, PROTOBUF
from berth.machinery.kinds import CustomKind, Kind, Object
from berth.manifests import yaml_reader
from berth.manifests.syntax import Unreadable
from berth_apiserver.gateway.status import Unsupported
from berth_apiserver.rules import sizes
from berth_apiserver.rules.custom import structural

M = TypeVar("M", bound=Message)
YAML, APPLY = "application/yaml", "application/apply-patch+yaml"
# The limit for a body that is not a stored kind. It fits a Binding with a pod's maximum annotations.
MAX_MESSAGE_BYTES = 300 << 10
_UNKNOWN = "unknown field"


class Body(NamedTuple):
    data: bytes
    # Empty if the request names none, as kubectl's `scale` doesn't.
    media_type: str

    def as_json(self) -> "Body":
        """Convert a YAML body. JSON is tried first: most clients send that, and it parses much faster."""
        media_type = JSON if self.media_type == YAML else self.media_type
        with contextlib.suppress(Invalid):
            self.json()
            return Body(self.data, media_type)
        try:
            documents = [
                each for each, _ in yaml_reader.read(self.data.decode("utf-8-sig"), True) if each is not None
            ]
        except Unreadable as error:
            raise Invalid(f"the body's line {error.line}: {error}") from None
        except UnicodeDecodeError:
            raise Invalid("the body is not UTF-8") from None
        if len(documents) != 1:
            raise Invalid(f"the body must have one YAML document, not {len(documents)}")
        return Body(json.dumps(documents[0]).encode(), media_type)

    def json(self) -> Any:
        try:
            return json.loads(self.data, parse_constant=_refuse_constant)
        except (ValueError, RecursionError) as error:
            # A decoding error would quote the bytes.
            where = f": {error}" if isinstance(error, json.JSONDecodeError) else ""
            raise Invalid(f"the body is not valid JSON{where}") from None

    def manifest(self, kind: Kind, old: Object = None) -> Any:
        """`old` is the object that it is to replace."""
        if self.media_type == PROTOBUF and (kind.is_custom or kind.message is api.CustomResourceDefinition):
            raise Unsupported(
                f"{kind.plural} must be sent as JSON or YAML", HTTPStatus.UNSUPPORTED_MEDIA_TYPE
            )
        given = self.json() if self._is_json() else self._unwrapped(kind.name)
        sizes.screen(kind, [given], len(self.data), lambda *_: old)
        if not isinstance(given, bytes):
            return given
        obj = _parsed(kind.message, given)
        _clear_blank_times(obj)
        # Convert it to JSON, so that it gets the same checks, and an empty field counts as absent.
        return codec.to_manifest(obj)

    def message(self, of: type[M]) -> M:
        """For a body that is not a stored kind, such as a Scale. Unknown fields are ignored."""
        if not self.data:
            return of()
        if len(self.data) > MAX_MESSAGE_BYTES:
            why = (
                f"the body is too large for a {of.DESCRIPTOR.name}: the limit is {MAX_MESSAGE_BYTES:,} bytes"
            )
            raise Unsupported(why, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        return part(of, self.json()) if self._is_json() else _parsed(of, self._unwrapped(of.DESCRIPTOR.name))

    def _is_json(self) -> bool:
        if self.media_type not in ("", JSON, PROTOBUF):
            why = f'the body is "{self.media_type[:100]}", and must be {JSON}, {YAML} or {PROTOBUF}'
            raise Unsupported(why, HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
        return self.media_type != PROTOBUF

    def _unwrapped(self, kind: str) -> bytes:
        try:
            found = envelope.opened(self.data)
        except DecodeError:
            raise _undecodable(kind) from None
        if found.type_meta.kind not in ("", kind):
            raise Invalid(f'the body is a "{found.type_meta.kind[:63]}", and this path takes a {kind}')
        return found.raw


def _parsed(of: type[M], data: bytes) -> M:
    try:
        return of.FromString(data)
    except DecodeError:
        raise _undecodable(of.DESCRIPTOR.name) from None


def _undecodable(kind: str) -> Invalid:
    return Invalid(f"the body is not a {kind} in Kubernetes' protobuf encoding")


def part(of: type[M], value: Any) -> M:
    try:
        return codec.from_json(of, value)
    except Invalid as error:
        raise Invalid(f"the body is not a {of.DESCRIPTOR.name}: {error}") from None


def to_object(manifest: Any, kind: Kind, validation: str, warnings: list[str]) -> Object:
    """`validation` says what an unknown field is: an error (Strict), a warning (Warn) or nothing (Ignore).

    As in Kubernetes, what can't be decoded is a bad request, so these errors have no `fields`.
    """
    if not isinstance(manifest, dict):
        raise Invalid(f"the body must be a JSON object that describes a {kind.name}")
    header = {"apiVersion": kind.api_version, "kind": kind.name}
    for key, wanted in header.items():
        if (manifest.get(key) or wanted) != wanted:
            raise Invalid(
                f'the {key} in the body is "{str(manifest[key])[:63]}", and this path takes "{wanted}"'
            )
    try:
        try:
            obj, unknown = codec.from_manifest(manifest | header, kind), []
        except Invalid as error:
            unknown = [
                f'{_UNKNOWN} "{path}"{why.removeprefix(_UNKNOWN)}'
                for path, why in error.fields
                if why.startswith(_UNKNOWN)
            ]
            obj = codec.from_manifest_leniently(manifest | header, set(), kind)
    except Invalid as error:
        raise Invalid(f"the body cannot be handled as a {kind.name}: {error}") from None
    if isinstance(kind, CustomKind) and validation != "Ignore":
        unknown += [
            f'{_UNKNOWN} "{path}"' for path in structural.unknown_fields(kind, manifest)[: codec.MAX_ERRORS]
        ]
    if unknown and validation == "Strict":
        raise Invalid(
            f"the body cannot be handled as a {kind.name}: strict decoding error: {', '.join(unknown)}"
        )
    warnings += unknown if validation == "Warn" else []
    return obj


def _clear_blank_times(message: Message) -> None:
    """Go sends an unset time as an empty message, which would read as 1970."""
    for field, value in message.ListFields():
        if isinstance(value, api.Time | api.MicroTime) and not value.ByteSize():
            message.ClearField(field.name)
        elif field.message_type and not field.message_type.GetOptions().map_entry:
            for item in value if field.is_repeated else (value,):
                _clear_blank_times(item)


def _refuse_constant(word: str) -> NoReturn:
    raise ValueError(word)
