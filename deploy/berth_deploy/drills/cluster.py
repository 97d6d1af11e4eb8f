"""A throwaway `--ha` cluster with no supervisor: what is broken stays broken until `heal`."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self

from berth.client.connection import Connection
from berth.component.election import STANDING
from berth.errors import BerthError
from berth_deploy import credentials, logs, ports, processes, programs, scheduler_config
from berth_deploy.cluster_spec import ClusterSpec
from berth_deploy.drills.network import Network
from berth_deploy.drills.relay import BrokenLink, LinkFault
from berth_deploy.home import Home, Settings
from berth_deploy.members import EtcdMembers
from berth_deploy.programs import Program

_READY_SECONDS = 90
_POLL_SECONDS = 0.05


class DrillCluster:
    """Links can be broken only if it is `relayed`. Otherwise its processes talk as in any cluster."""

    def __init__(self, etcd_binary: Path, simulated_nodes: int, relayed: bool) -> None:
        self.spec = ClusterSpec().changed(ha=True, nodes=1, simulated_nodes=simulated_nodes)
        self._etcd_binary, self._relayed = etcd_binary, relayed
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._log_starts: dict[str, int] = {}
        # The processes that we have ended or frozen, with the signal.
        self.signalled: dict[str, signal.Signals] = {}
        self._network: Network | None = None

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            self.home = Home(Path(tempfile.mkdtemp(prefix="berth-drill-")))
            cleaner = programs.python("-m", "berth_deploy.drills.cleanup", self.home.path)
            cleanup.callback(self._reap)
            cleanup.enter_context(subprocess.Popen(cleaner, stdin=subprocess.PIPE, start_new_session=True))
            self._settings = self._direct = Settings(self.spec, ports.choose(self.spec, {}))
            self.home.save(self._settings)
            credentials.provide(self.home, self._settings)
            scheduler_config.install(self.home, scheduler_config.DEFAULT, print)
            planned = programs.of_cluster(self.home, self._settings, self._etcd_binary)
            if self._relayed:
                with self.home.log("relay").open("wb") as log:
                    self._network = Network(self._settings, log)
                cleanup.callback(self._network.close)
                self._direct, planned = self._network.hidden, [*map(self._network.behind_relay, planned)]
            self._programs = {program.name: program for program in planned}
            self._members = cleanup.enter_context(EtcdMembers(self.home, self._direct))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def connection(self) -> Connection:
        return Connection.load(self.home.client_file)

    @property
    def etcd_connection(self) -> Connection:
        """A direct connection, which bypasses the relay."""
        through_relay = Connection.load(self.home.connection_file("apiserver-1"))
        return dataclasses.replace(through_relay, servers=self._direct.addresses("etcd"))

    @property
    def has_faults(self) -> bool:
        return bool(self.signalled or (self._network and self._network.breaks))

    async def etcd_leader(self) -> str | None:
        leadership = await asyncio.to_thread(self._members.leadership)
        return next((name for name, leads in leadership.items() if leads), None)

    async def boot(self) -> None:
        """Start the servers before their clients, so that all of those begin on the first API server."""
        for roles in (("etcd", "apiserver"), ("scheduler", "controller", "agent")):
            await self._start([name for role in roles for name in self.spec.names(role)])

    def start_extra(self, program: Program) -> None:
        """Start a process that is no part of the cluster, and ends with it at the latest."""
        self._children[program.name], _ = processes.start(self.home, program)

    def send(self, number: signal.Signals, name: str) -> None:
        self._children[name].send_signal(number)
        if name in self._programs:
            self.signalled[name] = number

    def break_link(self, source: str, targets: Iterable[str], fault: LinkFault) -> None:
        """Break the connections that a process makes to some servers."""
        assert self._network, "this cluster has no relay"
        between_members = self.spec.roles[source] == "etcd"
        numbers = [self._settings.ports[ports.peer(name) if between_members else name] for name in targets]
        link = BrokenLink(self._children[source].pid, numbers, fault)
        self._network.set_breaks([*self._network.breaks, link])

    async def heal(self) -> None:
        """Mend all links, wake what is frozen, and start what was ended. Returns when that is ready."""
        if self._network:
            self._network.set_breaks([])
        await self.restart_ended()

    async def restart_ended(self) -> None:
        """Like `heal`, but broken links stay broken."""
        for name in self.signalled:
            self._children[name].send_signal(signal.SIGCONT)
        ended = [name for name, number in self.signalled.items() if number != signal.SIGSTOP]
        await self.ended(*ended)
        self.signalled.clear()
        await self._start(ended)

    async def ended(self, *names: str) -> None:
        await self._until(names, lambda name: self._children[name].poll() is not None, "has not ended")

    def crashes(self) -> list[str]:
        """A message for each process that has ended without a signal from us."""
        ended = (name for name in self._programs if name in self._children and name not in self.signalled)
        return [
            self._with_log(name, "has crashed") for name in ended if self._children[name].poll() is not None
        ]

    async def _start(self, names: list[str]) -> None:
        for name in names:
            log = self.home.log(name)
            self._log_starts[name] = log.stat().st_size if log.exists() else 0
            self._children[name], _ = processes.start(self.home, self._programs[name])
        await self._until(names, self._is_ready, "is not ready")

    def _is_ready(self, name: str) -> bool:
        if crashes := self.crashes():
            raise BerthError(crashes[0])
        match self.spec.roles[name]:
            case "etcd":
                return name in self._members.leadership()
            case "apiserver":
                return ports.is_listening(self._direct.ports[name])
            case "agent":
                return True
        # Only its log shows that a standby is ready. This sets the drill's pace: no check depends on it.
        return STANDING.encode() in self.home.log(name).read_bytes()[self._log_starts[name] :]

    async def _until(self, names: Iterable[str], holds: Callable[[str], bool], failure: str) -> None:
        deadline = time.monotonic() + _READY_SECONDS
        for name in names:
            while not await asyncio.to_thread(holds, name):
                if time.monotonic() > deadline:
                    raise BerthError(self._with_log(name, f"{failure} after {_READY_SECONDS} s"))
                await asyncio.sleep(_POLL_SECONDS)

    def _with_log(self, name: str, what: str) -> str:
        return f"{name} {what}. The end of its log:\n{logs.tail(self.home.log(name))}"

    def _reap(self) -> None:
        for child in self._children.values():
            child.poll()
