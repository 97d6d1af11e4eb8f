"""Keeps nodes marked as live."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Sequence
from typing import Any

from berth import api
from berth.client import retry
from berth.client.clients import AsyncClient
from berth.client.connection import Connection
from berth.client.operations import Call
from berth.conventions import node_health

NODES_PER_LEASE = 1000
# Short enough that a call which hangs leaves time for another before a lease of the usual length runs out.
_CALL_TIMEOUT = 3

log = logging.getLogger(__name__)


async def hold(connection: Connection, nodes: Sequence[str], seconds: int) -> None:
    """Hold leases for the nodes until cancelled, on a channel where no pod traffic can delay them."""
    unheld = [nodes[start : start + NODES_PER_LEASE] for start in range(0, len(nodes), NODES_PER_LEASE)]
    held: dict[int, Sequence[str]] = {}
    async with AsyncClient(connection, timeout=_CALL_TIMEOUT) as client:

        async def call(method: str, request: Any) -> Any:
            return await retry.forever()(client._call, Call(method, request))

        while True:
            for group in unheld:
                request = api.AcquireNodeLeaseRequest(nodes=group, lease_seconds=seconds)
                held[(await call("AcquireNodeLease", request)).id] = group
            await asyncio.sleep(node_health.renewal_seconds(seconds))
            reply = await call("RenewNodeLeases", api.RenewNodeLeasesRequest(ids=held))
            unheld = [held.pop(id) for id in reply.expired]
            if unheld:
                log.warning("the lease of %d node(s) ran out: taking a new one", sum(map(len, unheld)))
