"""`berth cluster-info`."""

from berth.conventions.node_health import LEASES_NAMESPACE
from berth.machinery.kinds import ELECTIONS_NAMESPACE
from berth_cli import terminal
from berth_cli.resources import session


def cluster_info() -> None:
    """Show where the cluster is, and who leads it."""
    with session.connect() as client:
        leaders = {
            lease.metadata.name: lease.spec.holder_identity
            for lease in client.list("leases", ELECTIONS_NAMESPACE)
        }
        nodes = {node.metadata.name for node in client.list("nodes")}
        live = nodes & {lease.metadata.name for lease in client.list("leases", LEASES_NAMESPACE)}
    terminal.echo(
        [
            f"Berth control plane is running at {', '.join(client.connection.servers)}",
            *(f"Leading {role}: {leaders.get(role, '<none>')}" for role in ("scheduler", "controller")),
            f"Nodes: {len(live)} live of {len(nodes)}",
            "",
            "To see the cluster's processes and their logs, use 'berth status'.",
        ]
    )
