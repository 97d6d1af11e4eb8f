"""Keeps a node's condition PodNetworkReady, which the scheduler reads."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from berth import AsyncClient, Conflict, NotFound, api
from berth.conventions import pod_network
from berth.errors import Unavailable
from berth.machinery import objects
from berth_agent.runtimes.cri.client import CriClient, CriError

_FIRST_SECONDS, _CHECK_SECONDS = 0.1, 2


def set_condition(node: api.Node, error: str) -> None:
    status, reason = ("False", "NetworkNotReady") if error else ("True", "NetworkReady")
    objects.set_condition(node, pod_network.READY, status, time.time(), reason, error)


async def report(cri: CriClient, client: AsyncClient, name: str, our_error: Callable[[], str]) -> None:
    """Run until cancelled. Calls the cluster only on a change."""
    reported, pause = None, _FIRST_SECONDS
    while True:
        await asyncio.sleep(pause)
        pause = min(pause * 1.25, _CHECK_SECONDS)
        with contextlib.suppress(Conflict, NotFound, Unavailable, CriError):
            if (error := our_error() or await cri.network_error()) != reported:
                node = await client.get("node", name)
                set_condition(changed := objects.copy(node), error)
                if changed != node:
                    await client.update_status(changed)
                reported = error
