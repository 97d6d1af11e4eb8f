"""Keeping a client's files in step with a control plane whose machines or CA change."""

import os
import stat
from dataclasses import replace
from pathlib import Path

from berth import api
from berth.client.connection import Connection
from berth.util import files

# How often an active client asks for the current servers and CA.
EVERY_SECONDS = 30


def learn(connection: Connection, cluster: api.ClusterInfo) -> None:
    """Save the servers and CA that an API server reported. Open clients reload them. May raise OSError."""
    # If the CA's key is here, these are the control plane's own files, which only it may change.
    if not connection.source or connection.ca.with_suffix(".key").exists():
        return
    path = connection.source.path
    stored = Connection.load(path)
    if (wanted := with_servers(stored, cluster)) != stored:
        _rewrite(path, wanted.dumps(path.parent).encode())
    # A file elsewhere may be shared with other programs.
    is_own = stored.ca.resolve().is_relative_to(path.parent.resolve())
    if is_own and cluster.ca not in (b"", stored.ca.read_bytes()):
        _rewrite(stored.ca, cluster.ca)


def _rewrite(path: Path, data: bytes) -> None:
    """Only a file that is ours and writable. It keeps its mode and group, since others may read it too."""
    real, facts = path.resolve(), path.stat()
    if facts.st_uid == os.geteuid() and facts.st_mode & stat.S_IWUSR:
        with files.replacing(real) as file:
            file.write(data)
            os.fchown(file.fileno(), -1, facts.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(facts.st_mode))


def with_servers(connection: Connection, cluster: api.ClusterInfo) -> Connection:
    """Update the server list, unless no address matches: then a tunnel or a load balancer is in use."""
    servers = cluster.token_servers if connection.token else cluster.servers
    if {*servers}.isdisjoint(connection.servers):
        return connection
    told = replace(
        connection,
        servers=tuple(servers),
        token_servers=tuple(sorted(cluster.token_servers)),
        gateways=tuple(sorted(cluster.gateways)),
    )
    return connection.with_servers_of(told)
