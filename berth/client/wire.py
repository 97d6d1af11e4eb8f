"""How calls and errors look on the wire. Clients and the API server share it."""

from collections.abc import Iterator
from typing import Any

import grpc
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor

from berth import errors
from berth.api import Failure, FieldFailure
from berth.client.connection import Connection
from berth.v1 import api_pb2

FAILURE_TRAILER = "berth-failure-bin"

CODES: dict[type[errors.BerthError], grpc.StatusCode] = {
    errors.NotFound: grpc.StatusCode.NOT_FOUND,
    errors.AlreadyExists: grpc.StatusCode.ALREADY_EXISTS,
    errors.Conflict: grpc.StatusCode.ABORTED,
    errors.Invalid: grpc.StatusCode.INVALID_ARGUMENT,
    errors.UnknownKind: grpc.StatusCode.INVALID_ARGUMENT,
    errors.Forbidden: grpc.StatusCode.PERMISSION_DENIED,
    errors.DisruptionRefused: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.Fenced: grpc.StatusCode.FAILED_PRECONDITION,
    errors.Expired: grpc.StatusCode.OUT_OF_RANGE,
    errors.Unavailable: grpc.StatusCode.UNAVAILABLE,
    errors.StoreFull: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.Overloaded: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.Unauthenticated: grpc.StatusCode.UNAUTHENTICATED,
}
_BY_REASON = {error.__name__: error for error in CODES}
_NO_ANSWER = {
    *(grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED),
    # As when a connection breaks just while a stream writes to it.
    grpc.StatusCode.INTERNAL,
}


def methods() -> Iterator[MethodDescriptor]:
    for service in api_pb2.DESCRIPTOR.services_by_name.values():
        yield from service.methods


def shape(method: MethodDescriptor) -> str:
    """gRPC's name for the method's form, such as `unary_stream`."""
    sides = (method.client_streaming, method.server_streaming)
    return "_".join("stream" if streams else "unary" for streams in sides)


def stubs(channel: grpc.Channel | grpc.aio.Channel) -> dict[str, Any]:
    """A callable for every method of the API, by name."""
    return {
        method.name: getattr(channel, shape(method))(
            f"/{method.containing_service.full_name}/{method.name}",
            request_serializer=message_factory.GetMessageClass(method.input_type).SerializeToString,
            response_deserializer=message_factory.GetMessageClass(method.output_type).FromString,
        )
        for method in methods()
    }


def to_failure(error: errors.BerthError) -> Failure:
    faults = error.fields if isinstance(error, errors.Invalid) else []
    fields = [FieldFailure(path=_utf8(fault.path), message=_utf8(fault.message)) for fault in faults]
    reason = next((each.__name__ for each in type(error).__mro__ if each in CODES), "Internal")
    return Failure(reason=reason, message=_utf8(str(error)), fields=fields)


def _utf8(text: str) -> str:
    """An error may quote JSON, which can hold half of a surrogate pair."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def from_failure(failure: Failure) -> errors.BerthError:
    error = _BY_REASON.get(failure.reason, errors.BerthError)
    if issubclass(error, errors.Invalid):
        return error(failure.message, (errors.FieldError(f.path, f.message) for f in failure.fields))
    return error(failure.message)


def answer_in(error: Any) -> errors.BerthError | None:
    """The error that an API server ended a call with, if one did."""
    for key, value in error.trailing_metadata() or ():
        if key == FAILURE_TRAILER:
            return from_failure(Failure.FromString(value))
    return None


def from_transport(error: Any, connection: Connection) -> errors.BerthError:
    """Our error for a call that gRPC itself failed."""
    where = ",".join(connection.servers)
    details = error.details() or error.code().name
    if "Connection refused" in details:
        advice = (
            "start it with `berth up`" if connection.is_local else "see `systemctl status 'berth-*'` there"
        )
        return errors.Unavailable(f"no cluster is running at {where}: {advice}")
    if error.code() in _NO_ANSWER or details.startswith("Stream removed"):
        return errors.Unavailable(f"no answer from the cluster at {where} (see `berth status`): {details}")
    if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
        if "larger than max" in details or "metadata size" in details:
            return errors.Invalid(f"the request is too large: {details}")
        # Such as the limit on concurrent calls.
        return errors.Unavailable(f"the cluster at {where} is too busy: {details}")
    return errors.BerthError(f"the call to {where} failed: {details}")
