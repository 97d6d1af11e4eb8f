"""The scheduler's command line. Every `berth` command loads this, so it imports little until it runs."""

import socket
from pathlib import Path
from typing import Annotated

import typer

from berth.component.flags import ConnectionFile, Monitor, Replica


def scheduler(
    name: Replica = None,
    connection: ConnectionFile = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A KubeSchedulerConfiguration or a Policy.")
    ] = None,
    monitor: Monitor = None,
) -> None:
    """Run a scheduler replica in the foreground. Of all replicas, one leads and places pods."""
    from berth import Connection
    from berth.component import service
    from berth_scheduler.config import load
    from berth_scheduler.service.replica import serve

    replica = name or socket.gethostname()

    async def run() -> None:
        profiles = load(config)
        await serve(Connection.load(connection), replica, profiles)

    service.run(run, "scheduler", replica, monitor)
