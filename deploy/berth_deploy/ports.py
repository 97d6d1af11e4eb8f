"""Choosing the loopback ports that a cluster listens on."""

import os
import random
import re
import socket
from collections.abc import Iterable, Mapping

from berth.errors import BerthError, Invalid
from berth_deploy.cluster_spec import ClusterSpec

HOST = "127.0.0.1"
# Below the ports that systems give to outgoing connections, one of which could otherwise take a
# server's port while it restarts, and below Kubernetes' node ports.
_RANGE = range(12_000, 30_000)


def peer(member: str) -> str:
    """The name of the port on which an etcd member hears from the others."""
    return f"{member}-peer"


def tokens(api_server: str) -> str:
    """The name of the port on which an API server serves those who have no certificate."""
    return f"{api_server}-tokens"


def gateway(api_server: str) -> str:
    """The name of the port on which an API server serves Kubernetes' REST API."""
    return f"{api_server}-gateway"


def monitor(process: str) -> str:
    """The name of the port that has a process's metrics and health."""
    return f"{process}-monitor"


def internal(spec: ClusterSpec) -> dict[str, str]:
    """Those of `needed` that the cluster's own processes connect to."""
    servers = {name: name for name in spec.names("etcd") + spec.names("apiserver")}
    return servers | {peer(member): member for member in spec.names("etcd")}


def needed(spec: ClusterSpec) -> dict[str, str]:
    """The process that listens on each port, by the port's name."""
    monitors = {monitor(name): name for name, role in spec.roles.items() if role != "etcd"}
    return (
        internal(spec)
        | {port(name): name for name in spec.names("apiserver") for port in (tokens, gateway)}
        | monitors
    )


def choose(spec: ClusterSpec, kept: Mapping[str, int], running: Iterable[str] = ()) -> dict[str, int]:
    """A port for every server: the one it had, unless something else has taken it."""
    listening = set(running)
    allowed = _allowed()
    spare = (
        port
        for port in random.sample(allowed, min(len(allowed), 1000))
        if port not in kept.values() and is_free(port)
    )
    chosen = {}
    for name, process in needed(spec).items():
        usable = name in kept and (process in listening or is_free(kept[name]))
        port = kept[name] if usable else next(spare, None)
        if port is None:
            raise BerthError(f"cannot listen on any port of {HOST} from {allowed[0]} to {allowed[-1]}")
        chosen[name] = port
    return chosen


def _allowed() -> range:
    """A port is chosen a moment before it is bound, so clusters that start together need a range each."""
    if not (text := os.environ.get("BERTH_PORTS")):
        return _RANGE
    ends = re.fullmatch(r"([0-9]{1,5})-([0-9]{1,5})", text)
    if not (ends and 0 < int(ends[1]) <= int(ends[2]) < 65536):
        raise Invalid(f'BERTH_PORTS must be a range such as 12000-12999, not "{text[:40]}"')
    return range(int(ends[1]), int(ends[2]) + 1)


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((HOST, port)) == 0
