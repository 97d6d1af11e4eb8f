"""Berth's client library. What this module and `berth.api` export is public; the rest is private."""

import importlib
import os
from typing import TYPE_CHECKING

from berth.errors import (
    AlreadyExists,
    BerthError,
    Conflict,
    DisruptionRefused,
    Expired,
    Fenced,
    FieldError,
    Forbidden,
    Invalid,
    NotFound,
    Overloaded,
    StoreFull,
    Unauthenticated,
    Unavailable,
    UnknownKind,
)

if TYPE_CHECKING:
    from berth.client.clients import AsyncClient, Client
    from berth.client.connection import Connection
    from berth.client.operations import Result
    from berth.client.watching import Change

# gRPC reads these on import. Its fork handlers break child processes, and it logs what we raise anyway.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

__all__ = [
    "AlreadyExists",
    "AsyncClient",
    "BerthError",
    "Change",
    "Client",
    "Conflict",
    "Connection",
    "DisruptionRefused",
    "Expired",
    "Fenced",
    "FieldError",
    "Forbidden",
    "Invalid",
    "NotFound",
    "Overloaded",
    "Result",
    "StoreFull",
    "Unauthenticated",
    "Unavailable",
    "UnknownKind",
]

# Loaded on first use, so that a command which needs no gRPC doesn't wait for it.
_LAZY = {
    "AsyncClient": "client.clients",
    "Client": "client.clients",
    "Connection": "client.connection",
    "Result": "client.operations",
    "Change": "client.watching",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module 'berth' has no attribute {name!r}")
        return getattr(importlib.import_module(f"berth.{_LAZY[name]}"), name)
