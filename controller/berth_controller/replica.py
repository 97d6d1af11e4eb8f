"""One replica of the controller manager. It always follows the cluster, and acts only while it leads."""

import asyncio

from berth.client.clients import AsyncClient
from berth.client.connection import Connection
from berth.component import election, renewal
from berth.conventions.pod_network import Settings
from berth.telemetry import health
from berth_controller import reconcilers
from berth_controller.loop import WorkLoop
from berth_controller.reconcilers.nodes import pod_ranges
from berth_controller.reconcilers.services import root_ca


async def serve(connection: Connection, name: str, network: Settings) -> None:
    async with AsyncClient(connection, retry_for=None) as client, asyncio.TaskGroup() as tasks:
        await renewal.check_release(client)
        loop = WorkLoop(
            client,
            (*reconcilers.ALL, pod_ranges.reconciler(network), root_ca.reconciler(connection.ca.read_text())),
        )
        health.set_readiness_check(loop.informer.unready_reason)
        tasks.create_task(loop.informer.run())
        tasks.create_task(renewal.keep_renewed(connection))
        # A replica that is still reading the cluster would keep a ready one from leading.
        await loop.informer.wait_for_version()
        await election.campaign(connection, "controller", name, loop.lead)
