"""All that the dashboard knows of the cluster, and the tasks that keep it true."""

from __future__ import annotations

import asyncio
import contextlib
import time
from typing import TYPE_CHECKING, Any, cast

from berth import AsyncClient
from berth.client.connection import Connection
from berth.client.watching import Change
from berth.component import renewal
from berth.errors import BerthError, Unavailable
from berth.machinery.kinds import ELECTIONS_NAMESPACE
from berth.machinery.objects import name_of
from berth_cli.dashboard import details
from berth_cli.dashboard.feed import Feed
from berth_cli.dashboard.history import Binds, Leaders
from berth_cli.dashboard.ledger import Ledger
from berth_cli.dashboard.replicas import Replicas

if TYPE_CHECKING:
    from berth_scheduler.core.why import Answer

# Long enough to move to another API server unnoticed. After that, the page says that the cluster is lost.
_PATIENCE_SECONDS = 1.5
_LOOK_AT_FILES_SECONDS = 1


class View:
    def __init__(self, user: str, namespace: str) -> None:
        self.ledger = Ledger()
        self._user = user
        self._namespace = namespace
        self._binds = Binds(time.time())
        self._leaders = Leaders()
        self._replicas = Replicas()
        self._client: AsyncClient | None = None
        self._feeds = {
            "nodes": Feed("nodes", "", self._see_node, self._forget_nodes),
            "pods": Feed("pods", namespace, self._see_pod, self._forget_pods),
            "leases": Feed("leases", ELECTIONS_NAMESPACE, self._see_lease, self._forget_leases),
        }

    def state(self, since: int) -> dict[str, Any]:
        """The page's contents. Of the nodes, only those that changed after the revision `since`."""
        now = time.time()
        return {
            "now": int(now),
            "user": self._user,
            "namespace": self._namespace,
            "feeds": {name: feed.status() for name, feed in self._feeds.items()},
            "nodes": self.ledger.changes(since),
            "placed": self.ledger.placed,
            "pending": self.ledger.waiting.summary(),
            "binds": self._binds.summary(now),
            "plane": self._leaders.summary() | self._replicas.summary(),
        }

    async def why(self, key: str) -> dict[str, Any]:
        if self._client is None:
            raise Unavailable("not connected to the cluster yet")
        namespace, _, name = key.partition("/")
        return details.explanation(cast("Answer", await self._client.why(name, namespace)))

    async def run(self) -> None:
        """Follow the cluster until cancelled; and start over if BERTH_HOME comes to name another."""
        found = _settings()
        while True:
            to = found[0]
            async with AsyncClient(to, retry_for=_PATIENCE_SECONDS) as client, asyncio.TaskGroup() as group:
                self._client = client
                self._user = await _user_of(client) or self._user
                jobs = [feed.run(client) for feed in self._feeds.values()]
                jobs += [self._replicas.run(to), renewal.keep_renewed(to)]
                tasks = [group.create_task(job) for job in jobs]
                found = await _other_than(found)
                self._client = None
                for task in tasks:
                    task.cancel()

    def _see_node(self, change: Change) -> None:
        self.ledger.set_node(change.object.metadata.name, None if change.type == "DELETED" else change.object)

    def _see_pod(self, change: Change) -> None:
        self.ledger.set_pod(name_of(change.object), None if change.type == "DELETED" else change.object)
        self._binds.observe(change, time.time())

    def _see_lease(self, change: Change) -> None:
        self._leaders.observe(change)

    def _forget_nodes(self) -> None:
        for name in [*self.ledger.nodes]:
            self.ledger.set_node(name, None)

    def _forget_pods(self) -> None:
        for key in [*self.ledger.pods]:
            self.ledger.set_pod(key, None)
        self._binds = Binds(time.time())

    def _forget_leases(self) -> None:
        self._leaders = Leaders()


async def _user_of(client: AsyncClient) -> str:
    try:
        return (await client.review()).user
    except BerthError:
        return ""


def _settings() -> tuple[Connection, bytes, bytes | None]:
    """With the CA and key, but not the certificate: clients take up a renewed one by themselves."""
    to = Connection.load()
    ca, key, _ = to.pems()
    return to, ca, key


async def _other_than(
    known: tuple[Connection, bytes, bytes | None],
) -> tuple[Connection, bytes, bytes | None]:
    while True:
        await asyncio.sleep(_LOOK_AT_FILES_SECONDS)
        with contextlib.suppress(BerthError):
            if (found := _settings()) != known:
                return found
