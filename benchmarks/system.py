"""What the benchmark asks of a control plane: one etcd and one API server, and on request the rest."""

import abc
import asyncio
import contextlib

import psutil

from berth_deploy.home import Home
from tests.support import ControlPlane


class System(abc.ABC):
    """`async with System() as system` gives a new, empty one."""

    name = ""

    async def __aenter__(self):
        async with contextlib.AsyncExitStack() as cleanup:
            # The same etcd binary, flags and certificates for both.
            self.plane = cleanup.enter_context(ControlPlane(etcd_only=True))
            self.home = Home(self.plane.home)
            await self._start(cleanup)
            self._cleanup = cleanup.pop_all()
        return self

    async def __aexit__(self, *_):
        # None has anything to save, and kube-apiserver takes a minute to stop when asked.
        for name in reversed(self.plane.processes):
            self.plane.kill(name)
        await self._cleanup.aclose()

    def memory_bytes(self):
        """Resident, of all its processes."""
        alive = (each for each in self.plane.processes.values() if each.poll() is None)
        return sum(psutil.Process(each.pid).memory_info().rss for each in alive)

    async def settle(self):
        """Wait until its processes together take less than a fifth of a core."""
        alive = [psutil.Process(each.pid) for each in self.plane.processes.values()]
        before = -1
        while (used := sum(sum(each.cpu_times()[:2]) for each in alive)) > before + 0.2:
            before = used
            await asyncio.sleep(1)

    @abc.abstractmethod
    async def _start(self, cleanup):
        """Return once the API server serves."""

    @abc.abstractmethod
    def start_scheduler(self, name="scheduler-1"):
        """Return at once."""

    @abc.abstractmethod
    def running_pods(self, node_count):
        """An async context in which there are ready nodes, controllers, and something that starts pods."""

    @abc.abstractmethod
    async def leader(self):
        """The name of the scheduler that leads, or None."""

    @abc.abstractmethod
    async def load(self, manifests):
        """Create objects by the quickest means, in about their order. A node keeps its status."""

    @abc.abstractmethod
    def prepared(self, manifest):
        """A pod as `create` sends it, so that encoding it is not timed."""

    @abc.abstractmethod
    async def create(self, prepared):
        """One pod, in one call."""

    @abc.abstractmethod
    def arrivals(self, fields):
        """An async context with an async iterator: each time that pods come to match a selector, how many."""

    def binds(self):
        return self.arrivals("spec.nodeName!=")

    @abc.abstractmethod
    async def stored(self, plural):
        """All objects of a kind, as Berth's messages."""
