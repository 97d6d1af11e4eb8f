"""What an API server tells its clients about the cluster."""

import contextlib
from pathlib import Path

from berth import api
from berth.client.connection import Connection
from berth.conventions import releases
from berth.errors import BerthError


def cluster_info(servers: Path | None, rotated_ca: bytes, token_key: str) -> api.ClusterInfo:
    """`servers` is a connection file. It is read each time, since it changes with the control plane."""
    info = api.ClusterInfo(version=releases.VERSION, ca=rotated_ca, token_key=token_key)
    with contextlib.suppress(BerthError):
        if listed := servers and Connection.load(servers):
            info.servers.extend(listed.servers)
            info.token_servers.extend(listed.token_servers)
            info.gateways.extend(listed.gateways)
    return info
