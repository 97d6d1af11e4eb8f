"""How Berth runs etcd. The flags are those that 3.4 to 3.6 have in common."""

from __future__ import annotations

import os
import platform
from pathlib import Path

from berth_deploy import ports
from berth_deploy.home import Home, Settings

SERVER_NAME = "etcd.berth"


def peer_url(settings: Settings, member: str) -> str:
    return f"https://{settings.address(ports.peer(member))}"


def command(binary: Path, home: Home, settings: Settings, member: str) -> list[str]:
    client_url = f"https://{settings.address(member)}"
    members = (f"{name}={peer_url(settings, name)}" for name in settings.shape.names("etcd"))
    tls = {
        "cert-file": home.pki / f"{member}.crt",
        "key-file": home.pki / f"{member}.key",
        "trusted-ca-file": home.pki / "etcd-ca.crt",
        "client-cert-auth": "true",
    }
    flags = {
        "name": member,
        "data-dir": home.etcd / member,
        "listen-client-urls": client_url,
        "advertise-client-urls": client_url,
        "listen-peer-urls": peer_url(settings, member),
        "initial-advertise-peer-urls": peer_url(settings, member),
        "initial-cluster": ",".join(members),
        **tls,
        **{f"peer-{flag}": value for flag, value in tls.items()},
        "enable-grpc-gateway": "false",
        # The API servers ping every second.
        "grpc-keepalive-min-time": "500ms",
        "heartbeat-interval": 50,
        "election-timeout": 500,
        # A member that returns must not unseat a healthy leader.
        "pre-vote": "true",
        # etcd holds this many log entries in memory, and each of ours is a whole batch of writes.
        "snapshot-count": 10_000,
        "quota-backend-bytes": settings.shape.etcd_quota_bytes,
        "logger": "zap",
        "log-outputs": "stderr",
    }
    return [str(binary), *(f"--{flag}={value}" for flag, value in flags.items())]


def environment() -> dict[str, str]:
    """Ours without ETCD_*, which etcd would read as flags."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("ETCD_")}
    # 3.4 starts on Arm only when told to.
    return kept | ({"ETCD_UNSUPPORTED_ARCH": "arm64"} if platform.machine() in ("aarch64", "arm64") else {})
