"""An API server's flags, once they are checked."""

from dataclasses import dataclass
from pathlib import Path

from berth.client.connection import Connection


@dataclass(frozen=True)
class Options:
    listen: str
    token_listen: str | None
    gateway_listen: str | None
    ca: Path
    ca_key: Path | None
    certificate: Path
    key: Path
    renew: Path | None
    etcd: Connection
    encryption_keys: Path
    seed: Path | None
    audit_log: Path | None
    compact_seconds: int
    event_seconds: int
    toleration_seconds: int
