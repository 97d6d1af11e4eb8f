"""Keeping a client's files in step with a control plane whose machines or CA change."""

from dataclasses import replace

from berth import api
from berth.client.connection import Connection
from berth.util import files

# How often a client that is in use asks.
EVERY_SECONDS = 30


def learn(connection: Connection, cluster: api.ClusterInfo) -> None:
    """Write what an API server has told. Open clients notice it by themselves. May raise OSError."""
    # Beside the CA's key are the control plane's own files, which only it may change.
    if not connection.source or connection.ca.with_suffix(".key").exists():
        return
    path = connection.source.path
    stored = Connection.load(path)
    if (wanted := with_servers(stored, cluster)) != stored:
        files.write(path, wanted.dumps(path.parent))
    # A file elsewhere may be shared with other programs.
    is_own = stored.ca.resolve().is_relative_to(path.parent.resolve())
    if is_own and cluster.ca not in (b"", stored.ca.read_bytes()):
        files.write(stored.ca, cluster.ca)


def with_servers(connection: Connection, cluster: api.ClusterInfo) -> Connection:
    """One that shares no address with the cluster goes through a tunnel or a load balancer, and stays."""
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
