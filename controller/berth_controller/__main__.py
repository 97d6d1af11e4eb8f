"""Runs one replica of the controller manager."""

import argparse
import asyncio
from pathlib import Path

from berth import election, service
from berth.client import AsyncClient
from berth.connection import Connection
from berth_controller import reconcilers
from berth_controller.loop import Manager


async def serve(connection: Connection, name: str) -> None:
    async with AsyncClient(connection, retry_for=None) as client, asyncio.TaskGroup() as tasks:
        manager = Manager(client, reconcilers.ALL)
        tasks.create_task(manager.informer.run())
        # A replica that is still reading the cluster would keep a ready one from leading.
        await manager.informer.reach()
        await election.campaign(connection, "controller", name, manager.lead)


def main() -> None:
    parser = argparse.ArgumentParser(prog="berth_controller", description=__doc__)
    parser.add_argument("--connection", type=Path, required=True, help="a connection file")
    parser.add_argument("--name", required=True, help="this replica's name in the election")
    flags = parser.parse_args()
    service.run(lambda: serve(Connection.load(flags.connection), flags.name))


if __name__ == "__main__":
    main()
