"""Fills the zone, and keeps a DNS server running on it."""

import asyncio
import fcntl
import logging
import sqlite3
import subprocess
import sys
import uuid
from collections.abc import Collection
from pathlib import Path

from berth_agent.host import state
from berth_agent.network.catalog import Name
from berth_agent.network.names.zone import DOMAIN, Record, Zone

_FOLDER = "dns"
_SERVER = f"{__package__}.server"
# The Service that stands for the DNS server in Kubernetes. Some programs' settings name it.
_KUBE_DNS = "kube-system", "kube-dns"

log = logging.getLogger(__name__)


async def remove(folder: Path) -> None:
    """End a node's DNS servers, and wait for that."""
    if (folder / _FOLDER / "lock").exists():
        with (folder / _FOLDER / "lock").open() as lock:
            state.discard(folder / _FOLDER)
            await asyncio.to_thread(fcntl.flock, lock, fcntl.LOCK_EX)


class ClusterDns:
    """An earlier agent's server answers from its own zone until ours is complete."""

    def __init__(self, folder: Path, ip: str) -> None:
        self._folder, self._ip = folder / _FOLDER, ip
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._file = self._folder / f"zone-{uuid.uuid4().hex}"
        self._zone: Zone | None = None
        self._server: subprocess.Popen[str] | None = None
        # What is still to be stored.
        self._changed: dict[Name, Collection[Record]] = {}
        self._clients: Collection[str] = ()
        self.error = "the DNS server has not started yet"
        self.put(_KUBE_DNS, ())

    def put(self, name: Name, records: Collection[Record]) -> None:
        if name == _KUBE_DNS and not records:
            records = [
                Record(f"{each}.{DOMAIN}", "A", self._ip) for each in ("kube-dns.kube-system.svc", "ns.dns")
            ]
        self._changed[name] = records

    async def sync(self, clients: Collection[str]) -> None:
        before = self.error
        try:
            self._store(clients)
            if not self._server or self._server.poll() is not None:
                self.error = await self._start()
            elif self.error:
                self.error = ""
        except (sqlite3.Error, OSError) as error:
            self.error = f"cannot update the DNS records in {self._folder}: {error}"
        if self.error and self.error != before:
            log.error("%s", self.error)

    def _store(self, clients: Collection[str]) -> None:
        zone = self._zone = self._zone or Zone(self._file)
        for name, records in self._changed.items():
            zone.put("/".join(name), records)
        if clients != self._clients:
            zone.put_clients(clients)
        zone.commit()
        self._changed, self._clients = {}, clients

    async def _start(self) -> str:
        # Every server holds a share of this lock, so whoever removes the node can wait for all to end.
        with (self._folder / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            self._server = subprocess.Popen(
                [sys.executable, "-P", "-m", _SERVER, self._ip, self._file],
                stdin=lock,
                stdout=subprocess.PIPE,
                cwd="/",
                text=True,
                start_new_session=True,
            )
        assert self._server.stdout
        with self._server.stdout as output:
            said = (await asyncio.to_thread(output.readline)).strip()
        if said != "listening":
            await asyncio.to_thread(self._server.wait)
            return f"the DNS server cannot listen on {self._ip}: {said}"
        for earlier in self._folder.glob("zone-*"):
            if not earlier.name.startswith(self._file.name):
                earlier.unlink(missing_ok=True)
        return ""
