"""The two things that `berth init` asks of a running etcd."""

from __future__ import annotations

import ssl
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import grpc
import tenacity
from aetcd import rpc

from berth.client.connection import Connection, channel_options, target
from berth.errors import Invalid, Unavailable
from berth_deploy.home import Progress

T = TypeVar("T")
_CALL_SECONDS = 3
# Under its strict check, etcd changes its members only when the others have been in touch for 5 s.
_REPLACE_SECONDS = 20
_URL_TAKEN = "Peer URLs already exists"


def is_empty(servers: tuple[str, ...], pems: Sequence[str]) -> bool:
    """Whether the user's etcd has no keys. `pems` are its CA, and a client's certificate and key."""
    with tempfile.TemporaryDirectory() as scratch:
        ca, certificate, key = paths = [Path(scratch, name) for name in ("ca", "certificate", "key")]
        for path, text in zip(paths, pems, strict=True):
            path.write_text(text)
        # gRPC would only say that it cannot connect.
        try:
            ssl.create_default_context(cafile=ca).load_cert_chain(certificate, key, password="")
        except ssl.SSLError as error:
            raise Invalid(
                "--etcd-ca, --etcd-certificate and --etcd-key must be PEM files, "
                "and the key the certificate's own, with no password"
            ) from error
        request = rpc.RangeRequest(key=b"\0", range_end=b"\0", count_only=True)
        return not _ask_any(
            Connection(servers, ca, certificate, key),
            lambda channel: rpc.KVStub(channel).Range(request, timeout=_CALL_SECONDS).count,
        )


def replace_member(others: Connection, peer_url: str, progress: Progress) -> None:
    """Have etcd forget the member at this URL, and await a new one there. Safe to repeat."""

    def swap(channel: grpc.Channel) -> None:
        cluster = rpc.ClusterStub(channel)
        for member in cluster.MemberList(rpc.MemberListRequest(), timeout=_CALL_SECONDS).members:
            if peer_url in member.peerURLs:
                if not member.name:
                    return  # It has been added, and has never run.
                _check_can_add(cluster, others, peer_url)
                cluster.MemberRemove(rpc.MemberRemoveRequest(ID=member.ID), timeout=_CALL_SECONDS)
        cluster.MemberAdd(rpc.MemberAddRequest(peerURLs=[peer_url]), timeout=_CALL_SECONDS)

    progress("Asking the other machines' etcd to take a new member in place of the lost one")
    tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Unavailable),
        stop=tenacity.stop_after_delay(_REPLACE_SECONDS),
        wait=tenacity.wait_fixed(1),
        reraise=True,
    )(_ask_any, others, swap)


def _check_can_add(cluster: Any, others: Connection, peer_url: str) -> None:
    """With its strict check on, etcd would remove a member and then, while another is down, add none."""
    try:
        # This always fails, since the URL is taken. But the strict check comes first.
        cluster.MemberAdd(rpc.MemberAddRequest(peerURLs=[peer_url]), timeout=_CALL_SECONDS)
    except grpc.RpcError as error:
        if _URL_TAKEN in (error.details() or ""):
            return
    for address in others.servers:
        try:
            _ask_any(
                replace(others, servers=(address,)),
                lambda channel: rpc.MaintenanceStub(channel).Status(
                    rpc.StatusRequest(), timeout=_CALL_SECONDS
                ),
            )
        except Unavailable:
            raise Invalid(
                f"etcd takes no new member while {address} is down. Nothing was changed. "
                "Start that member, or run `berth init` on each machine that is left and restart its etcd, "
                "and try again"
            ) from None


def _ask_any(connection: Connection, ask: Callable[[grpc.Channel], T]) -> T:
    credentials = grpc.ssl_channel_credentials(*connection.pems())
    errors = []
    for address in connection.servers:
        with grpc.secure_channel(target(address), credentials, channel_options(address)) as channel:
            try:
                return ask(channel)
            except grpc.RpcError as error:
                errors.append(f"{address}: {error.details()}")
    raise Unavailable("\n".join(["no etcd member did as asked over mutual TLS:", *errors]))
