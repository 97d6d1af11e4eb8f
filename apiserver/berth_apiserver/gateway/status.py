"""Errors as Kubernetes' Status objects. No I/O."""

from http import HTTPStatus
from typing import Any

from berth import errors
from berth.errors import BerthError, Invalid
from berth.machinery.codec import Json
from berth.machinery.kinds import Kind

_KNOWN: dict[type[BerthError], tuple[int, str]] = {
    errors.NotFound: (404, "NotFound"),
    errors.AlreadyExists: (409, "AlreadyExists"),
    errors.Conflict: (409, "Conflict"),
    errors.UnknownKind: (404, "NotFound"),
    errors.Invalid: (400, "BadRequest"),
    errors.Unauthenticated: (401, "Unauthorized"),
    errors.Forbidden: (403, "Forbidden"),
    errors.Expired: (410, "Expired"),
    errors.DisruptionRefused: (429, "TooManyRequests"),
    errors.Overloaded: (429, "TooManyRequests"),
    errors.Unavailable: (503, "ServiceUnavailable"),
}
_OF_HTTP = {
    HTTPStatus.METHOD_NOT_ALLOWED: "MethodNotAllowed",
    HTTPStatus.NOT_ACCEPTABLE: "NotAcceptable",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: "RequestEntityTooLarge",
    HTTPStatus.UNSUPPORTED_MEDIA_TYPE: "UnsupportedMediaType",
}


class Unsupported(BerthError):
    """An error that only HTTP has a code for."""

    def __init__(self, message: str, code: HTTPStatus = HTTPStatus.METHOD_NOT_ALLOWED) -> None:
        super().__init__(message)
        self.code = code


class FieldConflict(errors.Conflict):
    """A server-side apply would change fields of other managers."""

    def __init__(self, message: str, fields: list[errors.FieldError]) -> None:
        super().__init__(message)
        self.fields = fields


def success(code: int, **more: Any) -> Json:
    return {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", **more, "code": code}


def about(kind: Kind, name: str) -> Json:
    """The `details` that name an object."""
    return {"name": name, **({"group": kind.group} if kind.group else {}), "kind": kind.plural}


def failure(error: BerthError, kind: Kind | None = None, name: str = "") -> Json:
    """`kind` and `name` are of the object that the request was about."""
    known = (_KNOWN[each] for each in type(error).__mro__ if each in _KNOWN)
    code, reason = next(known, (500, "InternalError"))
    details: Json = {}
    if isinstance(error, Unsupported):
        code, reason = error.code.value, _OF_HTTP[error.code]
    elif isinstance(error, Invalid) and error.fields:
        code, reason = 422, "Invalid"
        causes = [{"reason": "FieldValueInvalid", "field": at, "message": why} for at, why in error.fields]
        details = {"causes": causes} | (about(kind, name) | {"kind": kind.name} if kind else {})
    elif isinstance(error, FieldConflict):
        details = {
            "causes": [
                {"reason": "FieldManagerConflict", "field": at, "message": why} for at, why in error.fields
            ]
        }
    elif isinstance(error, errors.Overloaded):
        details = {"retryAfterSeconds": 1}
    elif str(error).startswith('namespaces "') and isinstance(error, errors.NotFound):
        # kubectl tells a missing namespace from a missing object by this.
        details = {"name": str(error).split('"')[1], "kind": "namespaces"}
    elif str(error).endswith('" is being deleted') and isinstance(error, errors.Forbidden):
        # Controllers stop trying on this cause.
        cause = {"reason": "NamespaceTerminating", "field": "metadata.namespace", "message": str(error)}
        details = {"causes": [cause]}
    elif kind and name:
        details = about(kind, name)
    return success(code, status="Failure", message=str(error), reason=reason, details=details)
