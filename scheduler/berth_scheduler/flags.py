"""The scheduler's command line. Every `berth` command loads this, so it imports little until it runs."""

import os
import re
import socket
from pathlib import Path
from typing import Annotated

import typer

from berth.component.flags import ConnectionFile, Monitor, Replica
from berth.errors import Invalid

_LEASE, _LEASE_SECONDS = "kube-system/berth-scheduler", 4


def scheduler(
    name: Replica = None,
    connection: ConnectionFile = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A KubeSchedulerConfiguration or a Policy.")
    ] = None,
    monitor: Monitor = None,
    kubeconfig: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Schedule this Kubernetes cluster. In a pod, its own is the default."
        ),
    ] = None,
    context: Annotated[str, typer.Option(metavar="NAME", help="The kubeconfig's context.")] = "",
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="On Kubernetes: write nothing, and log where Berth would differ."),
    ] = False,
    lease: Annotated[
        str, typer.Option(metavar="NAMESPACE/NAME", help="On Kubernetes: the election's Lease.")
    ] = _LEASE,
    lease_seconds: Annotated[
        int, typer.Option(metavar="N", min=1, max=3600, help="On Kubernetes: how long it lasts unrenewed.")
    ] = _LEASE_SECONDS,
) -> None:
    """Run a scheduler replica in the foreground. Of all replicas, one leads and places pods."""
    from berth.client.connection import Connection, home
    from berth.component import service

    replica = name or socket.gethostname()
    names_kubernetes = kubeconfig is not None or context or dry_run
    if connection and names_kubernetes:
        raise Invalid("--kubeconfig, --context and --dry-run are for Kubernetes, and --connection is not")
    if not re.fullmatch(r"[a-z0-9-]+/[a-z0-9.-]+", lease):
        raise Invalid(f"--lease: {lease[:80]!r} is not a namespace and a name, as in {_LEASE}")
    has_own_cluster = connection or "BERTH_HOME" in os.environ or home().exists()

    async def on_berth() -> None:
        from berth_scheduler.config import load
        from berth_scheduler.service.replica import serve

        profiles = load(config)
        await serve(Connection.load(connection), replica, profiles)

    async def on_kubernetes() -> None:
        from berth_scheduler.config import load_for_kubernetes
        from berth_scheduler.kubernetes.credentials import Kubeconfig
        from berth_scheduler.kubernetes.host import Settings, serve

        settings = Settings(Kubeconfig(kubeconfig or "", context), replica, lease, lease_seconds, dry_run)
        await serve(settings, load_for_kubernetes(config))

    targets_kubernetes = names_kubernetes or ("KUBERNETES_SERVICE_HOST" in os.environ and not has_own_cluster)
    service.run(on_kubernetes if targets_kubernetes else on_berth, "scheduler", replica, monitor)
