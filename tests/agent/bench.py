"""The process runtime with its volume manager, and no cluster."""

import asyncio
import contextlib
import os
import shutil
import subprocess
from functools import cache

import pytest

from berth import api
from berth_agent.host import cgroups, state
from berth_agent.runtime import Attempt, CannotStart
from berth_agent.runtimes.process.runtime import ProcessRuntime
from berth_agent.shutdown import Shutdown
from berth_agent.volumes.manager import VolumeManager
from tests.agent.builders import pod
from tests.support import cannot_run, eventually_async


@cache
def _has_namespaces():
    trial = ["bwrap", "--dev-bind", "/", "/", "true"]
    return shutil.which("bwrap") and not subprocess.run(trial, capture_output=True).returncode


def need(*, root=False, bubblewrap=False, limits=False):
    lacking = {
        "needs root": root and os.geteuid(),
        "needs bubblewrap, and the right to make a mount namespace": bubblewrap and not _has_namespaces(),
        "needs the right to make cgroups": limits and len(cgroups.find()) < len(cgroups.RESOURCES),
    }
    for reason in filter(lacking.get, lacking):
        cannot_run(reason)


class Bench:
    """One pod at a time, with the UID `uid`."""

    def __init__(self, folder, tasks):
        with state.claim(folder, "node") as self.folder:
            pass
        self.run_folder = self.folder / "uid" / "runs" / "main" / "0"
        self.volumes = VolumeManager(None, tasks, api.Node(), folder, [], lambda *_: {}, id)

    async def reopen(self, hidden=(), allow_root=True):
        self.runtime = ProcessRuntime(self.folder, "127.0.0.1", self.volumes, hidden, allow_root, id)
        await self.runtime.ready()

    def start(self, container, number=0, **spec):
        self.pod = pod("web", container, metadata={"uid": "uid", "namespace": "default"}, **spec)
        self.container = self.pod.spec.containers[0]
        self.runtime.start(self.pod, self.container, Attempt(number))

    async def launch(self, container, **spec):
        """`start`, once the volumes are ready."""

        def started():
            try:
                self.start(container, **spec)
            except CannotStart as fault:
                if fault.reason != "ContainerCreating":
                    raise
            return self.run

        await eventually_async(started)

    async def say(self, container, **spec):
        """Run a container to its end, for its output."""
        await self.launch(container, **spec)
        return await self.output(follow=True) or self.run.exit.message

    @property
    def run(self):
        return self.runtime.runs(self.pod).get("main")

    async def exit(self):
        return await eventually_async(lambda: self.run.exit)

    async def output(self, **options):
        request = api.LogsRequest(container="main", **options)
        return b"".join([chunk.data async for chunk in self.runtime.logs(self.pod, request)]).decode()

    async def pids(self):
        return [int(word) for word in (await eventually_async(self.output)).split()]


@pytest.fixture
async def bench(tmp_path):
    opened = asyncio.Future()

    # A fixture is torn down in another task than it was set up in, so the group needs a task of its own.
    async def own_tasks():
        async with asyncio.TaskGroup() as tasks:
            opened.set_result(tasks)
            await asyncio.Future()

    owner = asyncio.create_task(own_tasks())
    made = Bench(tmp_path / "state", await opened)
    await made.reopen()
    yield made
    await asyncio.to_thread(Shutdown(print, now=True).stop_pods, [made.folder.parent])
    owner.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await owner
