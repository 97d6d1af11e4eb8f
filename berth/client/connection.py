"""Finding a cluster and opening a TLS channel to it."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from berth.errors import BerthError, Invalid, Unavailable

FORMAT = 1
# Every API server's certificate carries this name, whatever its address.
SERVER_NAME = "apiserver.berth"
# In a cluster's folder while `berth restore` fills it.
UNFINISHED_RESTORE = "restore-unfinished"
MAX_MESSAGE_BYTES = 32 << 20
_FILES = ("ca", "certificate", "key")
# Begins the last line of a CA's file, once that has been rotated.
ID_LINE = "Cluster ID: "


def home() -> Path:
    """The local cluster's folder."""
    return Path(os.environ.get("BERTH_HOME") or "~/.berth").expanduser().absolute()


class Source(NamedTuple):
    """A connection's file, and the servers that it listed."""

    path: Path
    servers: frozenset[str]


@dataclass(frozen=True)
class Connection:
    """Where the API servers are (`host:port`), and the files that prove who is who."""

    servers: tuple[str, ...]
    ca: Path
    certificate: Path | None = None
    key: Path | None = None
    # In place of a certificate. The `servers` must then be the ports that take tokens.
    token: str = field(default="", repr=False)
    # The ports that take tokens, to write into the connection files of new token users.
    token_servers: tuple[str, ...] = ()
    # Where the servers have Kubernetes' REST API.
    gateways: tuple[str, ...] = ()
    source: Source | None = field(default=None, compare=False, repr=False)

    @classmethod
    def load(cls, path: Path | None = None) -> Connection:
        """Read a connection file; by default `client.json` in `BERTH_HOME`."""
        path = path or home() / "client.json"
        try:
            saved = json.loads(path.read_bytes())
            if saved["format"] > FORMAT:
                raise Invalid(f"{path} was written by a newer Berth: upgrade this one")
            if not (servers := tuple(map(str, saved["servers"]))):
                raise ValueError("it names no server")
            token = str(saved.get("token", ""))
            if not re.fullmatch(r"[!-~]*", token):
                raise ValueError("its token is damaged")
            files = {name: path.parent / saved[name] for name in (("ca",) if token else _FILES)}
            token_servers = tuple(map(str, saved.get("tokenServers", ())))
            gateways = tuple(map(str, saved.get("gateways", ())))
            source = Source(path, frozenset(servers))
            return cls(
                servers, token=token, token_servers=token_servers, gateways=gateways, source=source, **files
            )
        except FileNotFoundError:
            if (path.parent / UNFINISHED_RESTORE).exists():
                why = f"a `berth restore` into {path.parent} has not finished: run it again"
                raise Unavailable(why) from None
            raise Unavailable(f"there is no cluster in {path.parent}: start one with `berth up`") from None
        except OSError as error:
            raise Invalid(f"cannot read {path}: {error.strerror}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise Invalid(
                f"{path} is not a connection file ({error}): `berth up` writes a new one"
            ) from error

    def dumps(self, folder: Path) -> str:
        """The text of a connection file in `folder`. Paths are relative, so the folder can move."""
        files = {name: os.path.relpath(path, folder) for name in _FILES if (path := getattr(self, name))}
        saved = {
            "servers": self.servers,
            **files,
            "token": self.token,
            "tokenServers": self.token_servers,
            "gateways": self.gateways,
        }
        return json.dumps({"format": FORMAT} | {k: v for k, v in saved.items() if v}, indent=2) + "\n"

    @property
    def is_local(self) -> bool:
        return all(each.startswith("127.0.0.1:") for each in self.servers)

    def current(self) -> Connection:
        """With the servers that its file lists now, unless a program has chosen others."""
        if self.source and self.source.servers == {*self.servers}:
            with contextlib.suppress(BerthError):
                return self.with_servers_of(Connection.load(self.source.path))
        return self

    def with_servers_of(self, other: Connection) -> Connection:
        """A copy with the other's servers. Known ones keep their order: a client sticks to the first."""
        kept = (each for each in self.servers if each in other.servers)
        return replace(
            self,
            servers=tuple(dict.fromkeys((*kept, *other.servers))),
            token_servers=other.token_servers,
            gateways=other.gateways,
            source=other.source,
        )

    def to_each_server(self) -> list[Connection]:
        return [replace(self, servers=(server,), source=None) for server in self.servers]

    def pems(self) -> tuple[bytes, bytes | None, bytes | None]:
        """The CA, key and certificate, in the order that gRPC takes them."""
        try:
            key, certificate = (path.read_bytes() if path else None for path in (self.key, self.certificate))
            return self.ca.read_bytes(), key, certificate
        except OSError as error:
            raise Invalid(f"cannot read {error.filename}: {error.strerror}") from error


class ConnectionWatcher:
    """Notices that one of a connection's files has changed. gRPC reads them only as a channel is made."""

    def __init__(self, connection: Connection) -> None:
        paths = connection.certificate, connection.ca, connection.source and connection.source.path
        self._paths = [path for path in paths if path]
        self._seen = self._read_files()

    def has_new(self) -> bool:
        """Cheap enough for every call."""
        if time.monotonic() < self._due:
            return False
        seen, self._seen = self._seen, self._read_files() or self._seen
        return seen != self._seen

    def _read_files(self) -> list[bytes]:
        self._due = time.monotonic() + 1
        try:
            return [path.read_bytes() for path in self._paths]
        except OSError:
            return []


def cluster_id(ca: bytes) -> str:
    """A hash of the first CA's file. A restored copy of a cluster adds a line to that, so its id differs."""
    kept = re.search(rf"{ID_LINE}(\w+)\s*\Z".encode(), ca)
    return kept[1].decode() if kept else hashlib.sha256(ca).hexdigest()[:16]


def target(address: str) -> str:
    """What gRPC calls a `host:port`."""
    return f"ipv4:{address}" if re.fullmatch(r"[\d.]+:\d+", address) else f"dns:///{address}"


def channel_options(authority: str = SERVER_NAME) -> list[tuple[str, int | str]]:
    """Settings for a channel that notices a frozen peer within 2.5 s, and is quick to reconnect."""
    return [
        ("grpc.default_authority", authority),
        ("grpc.enable_http_proxy", 0),
        ("grpc.enable_channelz", 0),
        # With gRPC's own retries, a stream that fails to connect can hang past its deadline. We retry anyway.
        ("grpc.enable_retries", 0),
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.max_receive_message_length", -1),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 500),
        # Despite its name, this is how long one attempt to connect may take.
        ("grpc.min_reconnect_backoff_ms", 2000),
        ("grpc.keepalive_time_ms", 1000),
        ("grpc.http2.max_pings_without_data", 0),
        # keepalive_timeout_ms alone does nothing. gRPC's own threads answer pings, so a busy peer is in time.
        ("grpc.http2.ping_timeout_ms", 1500),
    ]
