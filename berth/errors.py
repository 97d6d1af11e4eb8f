"""What can go wrong in a call. The class tells the caller what to do next."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple


class FieldError(NamedTuple):
    """One fault in an object, at a path such as `spec.containers[0].name`."""

    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


class BerthError(Exception):
    """The base of every error that Berth raises on purpose. Its text is fit to show to a user."""


class NotFound(BerthError):
    """The object does not exist."""


class AlreadyExists(BerthError):
    """An object of that name exists."""


class Conflict(BerthError):
    """The object is not as the caller believed. Read it again and decide again."""


class Invalid(BerthError):
    """The input is wrong, and sending it again won't help."""

    def __init__(self, message: str, fields: Iterable[FieldError] = ()) -> None:
        super().__init__(message)
        self.fields = list(fields)

    @classmethod
    def at(cls, path: str, message: str) -> Invalid:
        fault = FieldError(path, message)
        return cls(str(fault), [fault])


class UnknownKind(Invalid):
    """Berth does not serve this kind."""


class Forbidden(BerthError):
    """The request is well formed but not allowed."""


class Unauthenticated(BerthError):
    """The cluster does not know the caller: its credential is missing, revoked or past its end."""


class DisruptionRefused(BerthError):
    """A disruption budget allows no eviction just now. Nothing was written: try again later."""


class Fenced(BerthError):
    """The write carried a term that has ended. Stop leading."""


class Expired(BerthError):
    """The version asked for is no longer kept. List again."""


class Unavailable(BerthError):
    """The cluster gave no answer. A write may or may not have happened; it is safe to send again."""


class StoreFull(Unavailable):
    """etcd is near its quota, and nothing is added to it until objects are deleted or the quota is raised."""


class Overloaded(Unavailable):
    """The caller has too much in flight. The call was not begun: send it again after a pause."""
