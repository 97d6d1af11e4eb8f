"""Blocking calls to etcd, for the commands and the service that look after a control plane."""

from __future__ import annotations

import ssl
import tempfile
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import grpc
import tenacity
from aetcd import rpc

from berth.client import retry
from berth.client.connection import Connection, channel_options, target
from berth.errors import Invalid, Unavailable

T = TypeVar("T")
CALL_SECONDS = 3
# With --strict-reconfig-check, etcd refuses membership changes until its peers have been connected for 5 s.
_RETRY_SECONDS = 30


def is_empty(servers: tuple[str, ...], pems: Sequence[str]) -> bool:
    """Whether the user's etcd has no keys. `pems` are its CA, and a client's certificate and key."""
    with tempfile.TemporaryDirectory() as scratch:
        ca, certificate, key = paths = [Path(scratch, name) for name in ("ca", "certificate", "key")]
        for path, text in zip(paths, pems, strict=True):
            path.write_text(text)
        # Check the files first, because gRPC would only report that it cannot connect.
        try:
            ssl.create_default_context(cafile=ca).load_cert_chain(certificate, key, password="")
        except ssl.SSLError as error:
            raise Invalid(
                "--etcd-ca, --etcd-certificate and --etcd-key must be PEM files, "
                "and the key the certificate's own, with no password"
            ) from error
        request = rpc.RangeRequest(key=b"\0", range_end=b"\0", count_only=True)
        return not ask_any(
            Connection(servers, ca, certificate, key),
            lambda channel: rpc.KVStub(channel).Range(request, timeout=CALL_SECONDS).count,
        )


def ask_with_retries(connection: Connection, ask: Callable[[grpc.Channel], T]) -> T:
    """`ask_any`, retried through an election or a member's restart. `ask` must be idempotent."""
    answer: T = tenacity.Retrying(**retry.policy(_RETRY_SECONDS))(ask_any, connection, ask)
    return answer


def ask_any(connection: Connection, ask: Callable[[grpc.Channel], T]) -> T:
    errors = []
    for address in connection.servers:
        try:
            return ask(_channel(address, connection.pems()))
        except grpc.RpcError as error:
            errors.append(f"{address}: {error.details()}")
    raise Unavailable("\n".join(["no etcd member did as asked over mutual TLS:", *errors]))


@lru_cache(maxsize=8)
def _channel(address: str, pems: tuple[bytes, bytes | None, bytes | None]) -> grpc.Channel:
    return grpc.secure_channel(target(address), grpc.ssl_channel_credentials(*pems), channel_options(address))
