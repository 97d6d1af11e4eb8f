"""How Berth runs etcd. The flags are those that 3.4 to 3.6 have in common."""

import os
import platform
import shutil
from collections.abc import Mapping
from pathlib import Path

from berth_deploy import ports
from berth_deploy.home import Home, Progress, Settings

SERVER_NAME = "etcd.berth"
# A new write-ahead log is a header shorter than this, and then zeros. Its first entry ends beyond it.
_LOG_HEADER_BYTES = 128


def peer_url(settings: Settings, member: str) -> str:
    return f"https://{settings.address(ports.peer(member))}"


def command(binary: Path, home: Home, settings: Settings, member: str) -> list[str]:
    peers = {name: peer_url(settings, name) for name in settings.spec.names("etcd")}
    chosen = flags(home, member, member, settings.address(member), peers, settings.spec.etcd_quota_bytes)
    return [str(binary), *(f"--{flag}={value}" for flag, value in chosen.items())]


def flags(
    home: Home, process: str, member: str, address: str, peers: Mapping[str, str], quota_bytes: int
) -> dict[str, object]:
    """`process` names the member's files, `member` is its name in etcd, and `peers` has all peer URLs."""
    tls = {
        "cert-file": home.pki / f"{process}.crt",
        "key-file": home.pki / f"{process}.key",
        "trusted-ca-file": home.pki / "etcd-ca.crt",
        "client-cert-auth": "true",
    }
    return {
        "name": member,
        "data-dir": home.etcd / process,
        "listen-client-urls": f"https://{address}",
        "advertise-client-urls": f"https://{address}",
        "listen-peer-urls": peers[member],
        "initial-advertise-peer-urls": peers[member],
        "initial-cluster": ",".join(f"{name}={url}" for name, url in peers.items()),
        **tls,
        **{f"peer-{flag}": value for flag, value in tls.items()},
        "enable-grpc-gateway": "false",
        # The API servers ping every second.
        "grpc-keepalive-min-time": "500ms",
        "heartbeat-interval": 50,
        "election-timeout": 500,
        # A member that returns must not unseat a healthy leader.
        "pre-vote": "true",
        # With two members lost, that check refuses the replacement of either. Berth guards the quorum
        # itself: a new member joins as a learner, and one is removed only if the rest have a majority.
        "strict-reconfig-check": "false",
        # etcd holds this many log entries in memory, plus 5,000, and each of ours is a whole batch of writes.
        "snapshot-count": 1000,
        "quota-backend-bytes": quota_bytes,
        "logger": "zap",
        "log-outputs": "stderr",
    }


def has_empty_log(home: Home, process: str) -> bool:
    """Whether a new member was killed between making its log and writing the list of members to it.

    Such a member holds no data, and would wait for ever at its next start.
    """
    logs = [*(home.etcd / process).glob("member/wal/*.wal")]
    if len(logs) != 1 or not logs[0].name.startswith("0" * 16):
        return False
    with logs[0].open("rb") as log:
        log.seek(_LOG_HEADER_BYTES)
        return not any(block.strip(b"\0") for block in iter(lambda: log.read(1 << 20), b""))


def discard_if_empty(home: Home, process: str, progress: Progress) -> None:
    if has_empty_log(home, process):
        progress(f"The first start of {process} was cut short before it stored anything: it starts over")
        shutil.rmtree(home.etcd / process / "member")


def environment() -> dict[str, str]:
    """This process's environment without ETCD_*, which etcd would read as flags."""
    return {name: value for name, value in os.environ.items() if not name.startswith("ETCD_")} | variables()


def variables() -> dict[str, str]:
    """Settings that have no flag: etcd 3.4 refuses to start on Arm without this variable."""
    return {"ETCD_UNSUPPORTED_ARCH": "arm64"} if platform.machine() in ("aarch64", "arm64") else {}
