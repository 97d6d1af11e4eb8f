"""Keeps nodes marked as live."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import itertools
import logging
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from berth import api
from berth.client import retry
from berth.client.clients import AsyncClient
from berth.client.connection import Connection
from berth.client.operations import Call
from berth.conventions import node_health
from berth.errors import Conflict

NODES_PER_LEASE = 1000
# Short enough that a call which hangs leaves time for another before a lease of the usual length runs out.
_CALL_TIMEOUT = 3

log = logging.getLogger(__name__)


def agent_name(state_dir: Path | None) -> str:
    """Tells this agent from any other, and outlasts a reboot."""
    machine = b""
    with contextlib.suppress(OSError):
        machine = Path("/etc/machine-id").read_bytes()
    # Hash both: the machine id should not leave the machine, and a path may be long or not UTF-8.
    mark = hashlib.sha256(machine + bytes(state_dir.resolve() if state_dir else Path())).hexdigest()[:12]
    return f"{socket.gethostname()}/{mark}"


def _groups(nodes: Sequence[str]) -> list[Sequence[str]]:
    return [nodes[start : start + NODES_PER_LEASE] for start in range(0, len(nodes), NODES_PER_LEASE)]


async def await_free(client: AsyncClient, nodes: Sequence[str], seconds: int, agent: str) -> None:
    """Wait until no other agent holds any of the nodes. The lease of one that has died runs out."""
    for group in _groups(nodes):
        request = api.AcquireNodeLeaseRequest(nodes=group, lease_seconds=seconds, agent=agent, dry_run=True)
        for attempt in itertools.count():
            try:
                await retry.forever()(client._call, Call("AcquireNodeLease", request))
                break
            except Conflict as error:
                if not attempt:
                    log.warning("%s: waiting until that stops. Each agent needs a --name of its own", error)
            await asyncio.sleep(1)


async def hold(connection: Connection, nodes: Sequence[str], seconds: int, agent: str = "") -> None:
    """Hold leases for the nodes until cancelled, on a channel where no pod traffic can delay them.

    Raises Conflict if one runs out, and another agent has taken its node meanwhile.
    """
    unheld = _groups(nodes)
    held: dict[int, Sequence[str]] = {}
    async with AsyncClient(connection, timeout=_CALL_TIMEOUT) as client:

        async def call(method: str, request: Any) -> Any:
            return await retry.forever()(client._call, Call(method, request))

        while True:
            for group in unheld:
                request = api.AcquireNodeLeaseRequest(nodes=group, lease_seconds=seconds, agent=agent)
                held[(await call("AcquireNodeLease", request)).id] = group
            await asyncio.sleep(node_health.renewal_seconds(seconds))
            reply = await call("RenewNodeLeases", api.RenewNodeLeasesRequest(ids=held))
            unheld = [held.pop(id) for id in reply.expired]
            if unheld:
                log.warning("the lease of %d node(s) ran out: taking a new one", sum(map(len, unheld)))
