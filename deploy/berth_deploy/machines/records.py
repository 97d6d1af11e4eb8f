"""The control plane's desired state and each machine's status report, both stored in etcd."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, NamedTuple, TypeVar

import grpc
import pyrage
from aetcd import rpc

from berth.client.connection import Connection
from berth.errors import Conflict, Invalid
from berth_apiserver.store import layout
from berth_deploy.home import Home
from berth_deploy.keyring import Keyring
from berth_deploy.machines.etcd_calls import CALL_SECONDS, ask_any, ask_with_retries
from berth_deploy.machines.machine import ControlPlane

T = TypeVar("T", "Wanted", "Report")
_WANTED, _REPORTS = layout.CONTROL_PLANE + b"wanted", layout.CONTROL_PLANE + b"reports/"
_LEASE_SECONDS = 30


@dataclass(frozen=True)
class Wanted:
    addresses: dict[str, str]
    # Goes up by one with each step of a key rotation.
    key_generation: int
    # That generation's keys, encrypted to the machines that were members when it was made.
    sealed_keys: str = ""


@dataclass(frozen=True)
class Report:
    """One machine's status. It is on a lease, so it expires `_LEASE_SECONDS` after its last renewal."""

    version: str
    public_key: str
    # The generation and digest of the keys that the machine's services run with.
    key_generation: int
    key_digest: str
    # Two Unix times and an interval, all in seconds.
    running_since: float
    last_backup: float
    backup_interval: float
    errors: list[str] = field(default_factory=list)


class Records(NamedTuple):
    wanted: Wanted
    # The etcd revision of the last change to `wanted`, or 0 if it has never been stored.
    revision: int
    reports: dict[str, Report]


def etcd_of(home: Home) -> Connection:
    return Connection.load(home.connection_file("apiserver-1"))


def read(etcd: Connection, plane: ControlPlane, *, with_retries: bool = False) -> Records:
    ask = ask_with_retries if with_retries else ask_any
    request = rpc.RangeRequest(key=layout.CONTROL_PLANE, range_end=layout.CONTROL_PLANE + b"\xff")
    found = ask(etcd, lambda channel: rpc.KVStub(channel).Range(request, timeout=CALL_SECONDS).kvs)
    stored = {each.key: each for each in found}
    wanted = stored.pop(_WANTED, None)
    return Records(
        _parse(Wanted, wanted.value) if wanted else Wanted(plane.addresses, plane.key_generation),
        wanted.mod_revision if wanted else 0,
        {key.removeprefix(_REPORTS).decode(): _parse(Report, each.value) for key, each in stored.items()},
    )


def change(etcd: Connection, before: Records, wanted: Wanted) -> None:
    """Raises Conflict if something else has changed it since `before`."""
    value = _value(wanted)
    request = rpc.TxnRequest(
        compare=[rpc.Compare(key=_WANTED, target=rpc.Compare.MOD, mod_revision=before.revision)],
        success=[{"request_put": {"key": _WANTED, "value": value}}],
        failure=[{"request_range": {"key": _WANTED}}],
    )
    reply = ask_with_retries(etcd, lambda channel: rpc.KVStub(channel).Txn(request, timeout=CALL_SECONDS))
    # An earlier attempt may have gone through.
    if not reply.succeeded and [each.value for each in reply.responses[0].response_range.kvs] != [value]:
        raise Conflict("another command is changing the control plane: try again once that has ended")


class Reporter:
    def __init__(self, name: str) -> None:
        self._key, self._lease, self._sent = _REPORTS + name.encode(), 0, b""

    def send(self, etcd: Connection, report: Report) -> None:
        """Call it every few seconds. It writes only what has changed."""

        def renew_and_put(channel: grpc.Channel) -> None:
            leases, renewal = rpc.LeaseStub(channel), rpc.LeaseKeepAliveRequest(ID=self._lease)
            if not any(each.TTL > 0 for each in leases.LeaseKeepAlive(iter([renewal]), timeout=CALL_SECONDS)):
                grant = rpc.LeaseGrantRequest(TTL=_LEASE_SECONDS)
                self._lease, self._sent = leases.LeaseGrant(grant, timeout=CALL_SECONDS).ID, b""
            if (value := _value(report)) != self._sent:
                put = rpc.PutRequest(key=self._key, value=value, lease=self._lease)
                rpc.KVStub(channel).Put(put, timeout=CALL_SECONDS)
                self._sent = value

        ask_any(etcd, renew_and_put)


def digest(keys: Keyring) -> str:
    return hashlib.sha256(json.dumps(keys, sort_keys=True).encode()).hexdigest()


def seal(keys: Keyring, reports: Mapping[str, Report]) -> str:
    """Encrypt new keys to the current machines only: a lost one can read etcd until the rotation ends."""
    recipients = [pyrage.x25519.Recipient.from_str(each.public_key) for each in reports.values()]
    return base64.b64encode(pyrage.encrypt(json.dumps(keys).encode(), recipients)).decode()


def unseal(sealed: str, identity: Any) -> Keyring:
    try:
        return dict(json.loads(pyrage.decrypt(base64.b64decode(sealed), [identity])))
    except pyrage.DecryptError as error:
        raise Invalid(
            "the keys were rotated without this machine: empty its folder, and replace it"
        ) from error


def _value(record: Wanted | Report) -> bytes:
    return layout.value(0, json.dumps(asdict(record)).encode())


def _parse(kind: type[T], value: bytes) -> T:
    """Ignores unknown fields, which a newer release may have written."""
    saved = json.loads(layout.split_value(value).message)
    return kind(**{each.name: saved[each.name] for each in fields(kind)})
