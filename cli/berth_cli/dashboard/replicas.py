"""Which of the control plane's processes are up, as far as can be told from here."""

import asyncio
import contextlib
from typing import Any

from berth import AsyncClient
from berth.client import connection
from berth.client.connection import Connection
from berth.errors import BerthError, Unauthenticated
from berth_deploy import status
from berth_deploy.home import Home

_EVERY_SECONDS = 2
_SHOWN = ("name", "role", "state", "leader", "restarts", "address")


class Replicas:
    def __init__(self) -> None:
        self._answering: dict[str, bool] = {}
        self._processes: list[dict[str, Any]] | None = None

    def summary(self) -> dict[str, Any]:
        """`processes` is None unless the cluster is a local one: the API knows of no standbys."""
        return {"apiServers": sorted(self._answering.items()), "processes": self._processes}

    async def run(self, to: Connection) -> None:
        self._answering = {}
        async with asyncio.TaskGroup() as tasks:
            for one in to.to_each_server():
                tasks.create_task(self._probe(one))
            while True:
                self._processes = await asyncio.to_thread(_local_processes)
                await asyncio.sleep(_EVERY_SECONDS)

    async def _probe(self, to: Connection) -> None:
        [address] = to.servers
        async with AsyncClient(to, timeout=5, retry_for=0) as client:
            while True:
                try:
                    with contextlib.suppress(Unauthenticated):
                        await client.review()
                    self._answering[address] = True
                except BerthError:
                    self._answering[address] = False
                await asyncio.sleep(_EVERY_SECONDS)


def _local_processes() -> list[dict[str, Any]] | None:
    home = Home(connection.home())
    with contextlib.suppress(BerthError, OSError):
        if home.load():
            processes = status.report(home)["processes"]
            return [{key: each[key] for key in _SHOWN} for each in processes if each["role"] != "agent"]
    return None
