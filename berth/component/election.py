"""Leader election: runs a function for as long as this replica leads."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any

from berth import api
from berth.client.clients import AsyncClient
from berth.client.connection import Connection
from berth.errors import Fenced, Unavailable
from berth.telemetry import metrics

log = logging.getLogger(__name__)

# Bounds the pause after a leader freezes. A leader that dies is replaced at once.
LEASE_SECONDS = 3
_HEARTBEAT_SECONDS = LEASE_SECONDS / 8
# Every heartbeat is answered. A server that is silent for this long is left while the lease still runs.
_SILENCE_SECONDS = LEASE_SECONDS / 3
_REOPEN_SECONDS = 0.05
STANDING = "standing for election"
# Holds the term once a leader has moved to another API server. Until then, the Lease's resourceVersion is the
# term.
TERM_ANNOTATION = "berth.dev/term"


def term_of(lease: api.Lease) -> int:
    return int(lease.metadata.annotations.get(TERM_ANNOTATION) or lease.metadata.resource_version)


async def campaign(
    connection: Connection,
    election: str,
    identity: str,
    lead: Callable[[api.Fence], Coroutine[Any, Any, None]],
) -> None:
    """Campaign until cancelled, and run `lead` during each term won.

    `lead` must put the fence on every write, and is cancelled when the term is known to be over. It may
    run on for a while before that, which is harmless: etcd refuses its writes. It may raise Fenced.
    """
    log.info("%s as %s", STANDING, election)
    candidate = _Candidate(election, identity)
    leading: asyncio.Task[None] | None = None
    metrics.observed(
        "leader_election_master_status",
        "1 while this replica leads.",
        lambda: {(election,): int(leading is not None and not leading.done())},
        "name",
    )
    async with contextlib.AsyncExitStack() as connections, asyncio.TaskGroup() as tasks:
        tasks.create_task(candidate.stand(_round_robin(connection, connections)))
        while True:
            term = await candidate.changes.get()
            if leading:
                leading.cancel()
                await asyncio.wait([leading])
                leading = None
            if term:
                log.info("leading %s in term %d", election, term)
                leading = tasks.create_task(_serve_term(lead, api.Fence(election=election, term=term)))
            else:
                log.warning("no longer leading %s", election)


def _round_robin(connection: Connection, cleanup: contextlib.AsyncExitStack) -> Iterator[AsyncClient]:
    """Cycle through the API servers, including new ones.

    Each gets a dedicated connection, so that no list or batch queues ahead of a heartbeat.
    """
    clients: dict[tuple[str, ...], AsyncClient] = {}
    while True:
        listed = connection.current().to_each_server()
        for to in listed:
            if to.servers not in clients:
                clients[to.servers] = cleanup.push_async_exit(AsyncClient(to))
        yield from (clients[to.servers] for to in listed)


async def _serve_term(lead: Callable[[api.Fence], Coroutine[Any, Any, None]], fence: api.Fence) -> None:
    try:
        await lead(fence)
    except* Fenced:
        log.warning("a write was refused: term %d is over", fence.term)


class _Candidate:
    """Keeps a stream open to some API server, and carries its term from one stream to the next."""

    def __init__(self, election: str, identity: str) -> None:
        # Each new term of ours, and 0 when one ends.
        self.changes: asyncio.Queue[int] = asyncio.Queue()
        self._candidacy = api.Candidacy(election=election, identity=identity, lease_seconds=LEASE_SECONDS)

    async def stand(self, clients: Iterator[AsyncClient]) -> None:
        # Closing a stream may end the term, so a silent one stays open until another has answered.
        silent: list[asyncio.Task[None]] = []
        async with asyncio.TaskGroup() as streams:
            for client in clients:
                answers: asyncio.Queue[int | None] = asyncio.Queue()
                stream = streams.create_task(self._listen(client, answers))
                try:
                    while (term := await _next(answers, _SILENCE_SECONDS * (1 + len(silent)))) is not None:
                        while silent:
                            silent.pop().cancel()
                        if term != self._candidacy.term:
                            self._candidacy.term = term
                            self.changes.put_nowait(term)
                    await asyncio.sleep(_REOPEN_SECONDS)
                except TimeoutError:
                    silent = [each for each in (*silent, stream) if not each.done()]

    async def _listen(self, client: AsyncClient, answers: asyncio.Queue[int | None]) -> None:
        with contextlib.suppress(Unavailable):
            async for standing in client._stream("Campaign", self._heartbeats()):
                answers.put_nowait(standing.term)
        answers.put_nowait(None)

    async def _heartbeats(self) -> AsyncIterator[api.Candidacy]:
        while True:
            yield self._candidacy
            await asyncio.sleep(_HEARTBEAT_SECONDS)


async def _next(answers: asyncio.Queue[int | None], seconds: float) -> int | None:
    async with asyncio.timeout(seconds):
        return await answers.get()
