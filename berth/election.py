"""Standing for election, and running something for as long as one leads."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from berth import api, retry
from berth.client import AsyncClient
from berth.connection import Connection
from berth.errors import Fenced, Unavailable

log = logging.getLogger(__name__)

# Bounds the pause after a leader freezes. A leader that dies is replaced at once.
LEASE_SECONDS = 3
_HEARTBEAT_SECONDS = LEASE_SECONDS / 8


async def campaign(
    connection: Connection,
    election: str,
    identity: str,
    lead: Callable[[api.Fence], Coroutine[Any, Any, None]],
) -> None:
    """Stand until cancelled, and run `lead` during each term won.

    `lead` must put the fence on every write, and is cancelled when the term is known to be over. It may
    run on for a while before that, which is harmless: etcd refuses its writes. It may raise Fenced.
    """
    # A connection of its own, so that no list or batch queues ahead of a heartbeat.
    async with AsyncClient(connection) as client, asyncio.TaskGroup() as tasks:
        leading: asyncio.Task[None] | None = None
        async for term in _terms(client, election, identity):
            if leading:
                leading.cancel()
                await asyncio.wait([leading])
                leading = None
            if term:
                log.info("leading %s in term %d", election, term)
                leading = tasks.create_task(_serve_term(lead, api.Fence(election=election, term=term)))
            else:
                log.warning("no longer leading %s", election)


async def _serve_term(lead: Callable[[api.Fence], Coroutine[Any, Any, None]], fence: api.Fence) -> None:
    try:
        await lead(fence)
    except* Fenced:
        log.warning("a write was refused: term %d is over", fence.term)


async def _terms(client: AsyncClient, election: str, identity: str) -> AsyncIterator[int]:
    """Yield our term whenever it changes, with 0 for none. A term carries over a broken stream."""
    term = 0

    async def heartbeats() -> AsyncIterator[api.Candidacy]:
        while True:
            yield api.Candidacy(election=election, identity=identity, lease_seconds=LEASE_SECONDS, term=term)
            await asyncio.sleep(_HEARTBEAT_SECONDS)

    while True:
        async for attempt in retry.forever():
            with attempt:
                standings = client._stream("Campaign", heartbeats())
                standing = await anext(standings)
        with contextlib.suppress(Unavailable):
            async with contextlib.aclosing(standings):
                while standing is not None:
                    if standing.term != term:
                        term = standing.term
                        yield term
                    standing = await anext(standings, None)
