"""All that the dashboard knows of the cluster, and the tasks that keep it up to date."""

from __future__ import annotations

import asyncio
import contextlib
import time
from typing import TYPE_CHECKING, Any, cast

from berth import AsyncClient
from berth.client.connection import Connection
from berth.client.watching import Change, held_form
from berth.component import renewal
from berth.errors import BerthError, Unavailable
from berth.machinery.kinds import ELECTIONS_NAMESPACE
from berth.machinery.objects import name_of
from berth_cli.dashboard import details, queues
from berth_cli.dashboard.cache import ClusterCache
from berth_cli.dashboard.history import Binds, Leaders
from berth_cli.dashboard.reflector import Reflector
from berth_cli.dashboard.replicas import Replicas

if TYPE_CHECKING:
    from berth_scheduler.core.why import Answer, Listing

# Long enough to move to another API server unnoticed. After that, the page says that the cluster is lost.
_RETRY_SECONDS = 1.5
_LOOK_AT_FILES_SECONDS = 1


class View:
    def __init__(self, user: str, namespace: str) -> None:
        self.cache = ClusterCache()
        self._user = user
        self._namespace = namespace
        self._binds = Binds(time.time())
        self._leaders = Leaders()
        self._replicas = Replicas()
        self._client: AsyncClient | None = None
        self._reflectors = {
            "nodes": Reflector("nodes", "", self._on_node, self._forget_nodes),
            "pods": Reflector("pods", namespace, self._on_pod, self._forget_pods),
            "leases": Reflector("leases", ELECTIONS_NAMESPACE, self._on_lease, self._leaders.clear),
        }

    def state(self, since: int) -> dict[str, Any]:
        """The page's contents. Of the nodes, only those that changed after the revision `since`."""
        now = time.time()
        return {
            "now": int(now),
            "user": self._user,
            "namespace": self._namespace,
            "feeds": {name: reflector.status() for name, reflector in self._reflectors.items()},
            "nodes": self.cache.changes(since),
            "placed": self.cache.placed,
            "pending": self.cache.pending.summary(),
            "failing": self.cache.failing.summary(),
            "binds": self._binds.summary(now),
            "plane": self._leaders.summary() | self._replicas.summary(),
        }

    async def why(self, key: str) -> dict[str, Any]:
        namespace, _, name = key.partition("/")
        return details.explanation(cast("Answer", await self._connected().why(name, namespace)))

    async def queues(self) -> dict[str, Any]:
        found = await self._connected().queue(self._namespace, limit=queues.MOST_JOBS)
        return queues.summary(cast("Listing", found))

    async def run(self) -> None:
        """Watch the cluster until cancelled. Reconnect if BERTH_HOME's cluster or user changes."""
        found = _settings()
        while True:
            to = found[0]
            async with AsyncClient(to, retry_for=_RETRY_SECONDS) as client, asyncio.TaskGroup() as group:
                self._client = client
                self._user = await _user_of(client) or self._user
                jobs = [reflector.run(client) for reflector in self._reflectors.values()]
                jobs += [self._replicas.run(to), renewal.keep_renewed(to)]
                tasks = [group.create_task(job) for job in jobs]
                found = await _wait_for_change(found)
                self._client = None
                for task in tasks:
                    task.cancel()

    def _connected(self) -> AsyncClient:
        if self._client is None:
            raise Unavailable("not connected to the cluster yet")
        return self._client

    def _on_node(self, change: Change) -> None:
        self.cache.set_node(change.object.metadata.name, None if change.type == "DELETED" else change.object)

    def _on_pod(self, change: Change) -> None:
        self.cache.set_pod(name_of(change.object), None if change.type == "DELETED" else held_form(change))
        self._binds.observe(change, time.time())

    def _on_lease(self, change: Change) -> None:
        self._leaders.observe(change, time.monotonic() - self._reflectors["leases"].lost_at)

    def _forget_nodes(self) -> None:
        for name in [*self.cache.nodes]:
            self.cache.set_node(name, None)

    def _forget_pods(self) -> None:
        for key in [*self.cache.pods]:
            self.cache.set_pod(key, None)
        self._binds = Binds(time.time())


async def _user_of(client: AsyncClient) -> str:
    try:
        return (await client.review()).user
    except BerthError:
        return ""


def _settings() -> tuple[Connection, bytes, bytes | None]:
    """What identifies the cluster and the user. Not the certificate: clients reload that by themselves."""
    to = Connection.load()
    ca, key, _ = to.pems()
    return to, ca, key


async def _wait_for_change(known: object) -> tuple[Connection, bytes, bytes | None]:
    while True:
        await asyncio.sleep(_LOOK_AT_FILES_SECONDS)
        with contextlib.suppress(BerthError):
            if (found := _settings()) != known:
                return found
