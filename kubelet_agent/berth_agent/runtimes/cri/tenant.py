"""One pod's sandbox and containers in the runtime.

Its methods only note what is wanted. One task then looks at what the runtime has and makes the calls that are
due, so a call whose answer was lost, an outage and an agent's death are all mended the same way.
"""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from berth.errors import Unavailable
from berth_agent.host import state
from berth_agent.runtime import Attempt, Exit, lost
from berth_agent.runtimes.cri.client import CALL_SECONDS, ENDLESS_SECONDS, Cri, Failed, TimedOut
from berth_agent.runtimes.cri.history import History, Record
from berth_agent.runtimes.cri.owner import Holdings, Owner
from berth_agent.runtimes.cri.v1 import cri_pb2 as pb

LOST = "its exit code was lost: the container is gone from the runtime"
_STREAK = "berth.dev/streak"
_RETRY_SECONDS, _SANDBOX_RETRY_SECONDS, _CREATE_RETRY_SECONDS = 0.5, 5, 10
_FINISH_PAUSE = 0.02
_KILLED = 137
# The runtime may hear of a kill for memory a moment after the exit that it caused.
_OOM_LAG = 0.2
# How containerd tells of a start that failed before the command could run.
_NO_PROCESS = "failed to create containerd task"
_WITHHELD = (
    "the runtime could not start the container. Its reason is in its own log, and is left out here because "
    "the program or a subPathExpr comes from a variable, which may hold a Secret"
)

log = logging.getLogger(__name__)


class Launch(NamedTuple):
    attempt: Attempt
    sandbox: str
    config: pb.ContainerConfig
    sandbox_config: pb.PodSandboxConfig
    # Whether its program or a mount's path came from a variable. The runtime's errors quote both.
    may_show_secret: bool

    def explain(self, error: Exception) -> str:
        return _WITHHELD if self.may_show_secret else str(error)


class Tenant:
    def __init__(
        self,
        cri: Cri,
        tasks: asyncio.TaskGroup,
        owner: Owner,
        uid: str,
        folder: Path,
        changed: Callable[[], None],
    ) -> None:
        self._cri, self._tasks, self._owner, self._uid, self.changed = cri, tasks, owner, uid, changed
        self.history = History(folder)
        # Of the sandbox that is ready, if one is.
        self.sandbox = self.ip = ""
        # Why the last look at the runtime, or a call after it, failed.
        self.trouble = ""
        self.launches: dict[str, Launch] = {}
        # Why a container could not be made. Each is dropped when it is time to try again.
        self.faults: dict[str, str] = {}
        # Whether it is to have no sandbox any more, and whether no files either.
        self.closing = self.leaving = False
        # Whether it is all gone.
        self.left = False
        self._wanted: pb.RunPodSandboxRequest | None = None
        self._next_sandbox = 0
        # Whether the last sandbox that was made has never been seen ready.
        self._stillborn = False
        # By container and attempt: whether to stop it by force, and the calls now under way.
        self._stops: dict[tuple[str, int], bool] = {}
        self._stopping: set[tuple[str, bool]] = set()
        self._due = self._busy = False

    def want_sandbox(self, request: pb.RunPodSandboxRequest) -> None:
        if not self._wanted:
            self._wanted = request
            self.wake()

    def launch(self, name: str, launch: Launch) -> None:
        launch.config.metadata.name, launch.config.metadata.attempt = name, launch.attempt.number
        launch.config.labels.update(self._owner.labels(self._uid))
        launch.config.annotations[_STREAK] = str(launch.attempt.streak)
        path = self.history.log_path(name, launch.attempt.number)
        launch.config.log_path = str(path.relative_to(self.history.folder))
        self.launches[name] = launch
        self.wake()

    def stop(self, name: str, *, force: bool) -> bool:
        """Returns whether this is the first that the run hears of it."""
        if not (run := self.launches.get(name) or self.history.latest(name)):
            return False
        before = self._stops.get(key := (name, run.attempt.number))
        if before is None or force > before:
            self._stops[key] = force
            self.wake()
        return before is None

    def close(self, *, leave: bool = False) -> None:
        if not self.closing or leave > self.leaving:
            self.closing, self.leaving = True, leave
            self.wake()

    async def finish(self) -> None:
        """`close`, and wait for that. Raises Failed."""
        self.close()
        while self._busy and not self.trouble:
            await asyncio.sleep(_FINISH_PAUSE)
        if self._busy:
            raise Failed(self.trouble)

    def expects(self, holdings: Holdings) -> bool:
        """Whether the runtime has just what it had at the last look."""
        sandboxes = [(self.sandbox, pb.SANDBOX_READY)] if self.sandbox else []
        containers = {(record.id, pb.CONTAINER_RUNNING) for record in self.history.alive()}
        return sandboxes == [(each.id, each.state) for each in holdings.sandboxes] and containers == {
            (each.id, each.state) for each in holdings.containers
        }

    def wake(self) -> None:
        self._due = True
        if not self._busy and not self.left:
            self._busy = True
            self._tasks.create_task(self._tend())

    async def _tend(self) -> None:
        while self._due and not self.left:
            self._due, before = False, self.trouble
            try:
                await self.settle()
                self.trouble = ""
            except (Unavailable, Failed) as error:
                self._due, self.trouble = True, str(error)
                if isinstance(error, Failed) and self.trouble != before:
                    log.warning("pod %s: %s", self._uid, error)
                self.changed()
                making = isinstance(error, Failed) and self._wanted and not self.closing
                await asyncio.sleep(_SANDBOX_RETRY_SECONDS if making else _RETRY_SECONDS)
            else:
                self.changed()
        self._busy = False

    async def settle(self) -> None:
        closing, leaving = self.closing, self.leaving
        holdings = await self._owner.holdings(self._cri, self._uid, timeout=CALL_SECONDS)
        await self.observe(holdings)
        for record in [*self.history.unsaved.values()]:
            self.history.save(record)
        # Until an exit code is on the disk, only the runtime could tell it to the next agent.
        needed = {record.id for record in self.history.alive()} | self.history.unsaved.keys()
        for each in holdings.containers:
            if each.id not in needed:
                await self._cri.tell(pb.RemoveContainerRequest(container_id=each.id))
        for spent in (each.id for each in holdings.sandboxes if closing or each.id != self.sandbox):
            if spent == self.sandbox:
                self.sandbox = self.ip = ""
            # This kills what still runs there. Those ends are to be read before they are removed with it.
            await self._cri.tell(pb.StopPodSandboxRequest(pod_sandbox_id=spent))
            if any(record.sandbox == spent for record in self.history.alive()):
                await self.observe(await self._owner.holdings(self._cri, self._uid, timeout=CALL_SECONDS))
            await self._cri.tell(pb.RemovePodSandboxRequest(pod_sandbox_id=spent))
        if leaving:
            await asyncio.to_thread(state.discard, self.history.folder)
            self.left = True
        elif self._wanted and not self.sandbox and not self.closing:
            await self._make_sandbox(self._wanted)
        for name, launch in [*self.launches.items()]:
            if launch.sandbox == self.sandbox and (name, launch.attempt.number) not in self._stops:
                await self._create(name, launch)
            # Still there if it made no run. Its successor will have the same number.
            if self.launches.get(name) is launch:
                del self.launches[name]
                self._stops.pop((name, launch.attempt.number), None)
        self._send_stops()

    async def _make_sandbox(self, request: pb.RunPodSandboxRequest) -> None:
        if self._stillborn:
            self._stillborn = False
            raise Failed("it ended as soon as it had started")
        request.config.metadata.attempt = self._next_sandbox
        await self._cri.tell(request)
        self._due = self._stillborn = True

    async def observe(self, holdings: Holdings) -> None:
        """Bring what is known of the pod into line with a listing that no call of ours has overtaken."""
        attempts = (each.metadata.attempt + 1 for each in holdings.sandboxes)
        self._next_sandbox = max([self._next_sandbox, *attempts])
        ready = [each.id for each in holdings.sandboxes if each.state == pb.SANDBOX_READY]
        if self.sandbox not in ready:
            self.sandbox = self.ip = ""
        if ready and not self.sandbox:
            request = pb.PodSandboxStatusRequest(pod_sandbox_id=ready[0])
            reply = await self._cri.ask(request, pb.PodSandboxStatusResponse)
            self.sandbox, self.ip, self._wanted = ready[0], reply.status.network.ip, None
            self._stillborn = False

        listed = {each.id: each for each in holdings.containers}
        for record in self.history.alive():
            if record.id not in listed:
                self._end(record, lost(LOST))
            elif listed[record.id].state != pb.CONTAINER_RUNNING:
                self._end(record, _exit(await self._last_status(record.id)))
        for each in sorted(listed.values(), key=lambda each: each.metadata.attempt):
            name, latest = each.metadata.name, self.history.latest(each.metadata.name)
            if not latest or latest.attempt.number < each.metadata.attempt:
                attempt = Attempt(each.metadata.attempt, int(each.annotations.get(_STREAK, 0)))
                await self._adopt(name, attempt, each.id, each.pod_sandbox_id)

    async def _adopt(self, name: str, attempt: Attempt, id: str, sandbox: str) -> None:
        status = await self._status(id)
        # Any other was cut off half made. It is removed, and made anew.
        if may_have_run(status):
            record = Record(name, attempt, id, sandbox, (status.started_at or status.finished_at) / 1e9)
            if status.state != pb.CONTAINER_RUNNING:
                record.exit = _exit(await self._last_status(id))
            self._add(record)

    async def _status(self, id: str) -> pb.ContainerStatus:
        request = pb.ContainerStatusRequest(container_id=id)
        return (await self._cri.ask(request, pb.ContainerStatusResponse)).status

    async def _last_status(self, id: str) -> pb.ContainerStatus:
        status = await self._status(id)
        if status.state != pb.CONTAINER_EXITED:
            # The runtime has lost track of it, and it must not run beside its successor.
            await self._cri.tell(pb.StopContainerRequest(container_id=id))
        elif status.exit_code == _KILLED and status.reason != "OOMKilled":
            await asyncio.sleep(min(status.finished_at / 1e9 + _OOM_LAG - time.time(), _OOM_LAG))
        else:
            return status
        return await self._status(id)

    def _add(self, record: Record) -> None:
        self.history.add(record)
        self.launches.pop(record.name, None)
        self.changed()

    def _end(self, record: Record, exit: Exit) -> None:
        record.exit = exit._replace(interrupted=record.interrupted)
        self.history.save(record)
        self._stops.pop((record.name, record.attempt.number), None)
        self.changed()

    async def _create(self, name: str, launch: Launch) -> None:
        request = pb.CreateContainerRequest(
            pod_sandbox_id=launch.sandbox, config=launch.config, sandbox_config=launch.sandbox_config
        )
        # Whatever comes of it, there may be something to record or to remove.
        self._due = True
        try:
            self.history.log_path(name, launch.attempt.number).parent.mkdir(parents=True, exist_ok=True)
            id = (await self._cri.ask(request, pb.CreateContainerResponse)).container_id
        except (Failed, OSError) as error:
            self.faults[name] = launch.explain(error)
            asyncio.get_running_loop().call_later(_CREATE_RETRY_SECONDS, self._forgive, name)
            return
        try:
            await self._cri.tell(pb.StartContainerRequest(container_id=id))
        except TimedOut:
            raise
        except Failed as error:
            exit = Exit(128, now := time.time(), "StartError", launch.explain(error))
            self._add(Record(name, launch.attempt, id, launch.sandbox, now, exit))
        else:
            await self._adopt(name, launch.attempt, id, launch.sandbox)

    def _forgive(self, name: str) -> None:
        self.faults.pop(name, None)
        self.changed()

    def _send_stops(self) -> None:
        for record in self.history.alive():
            force = self._stops.get((record.name, record.attempt.number))
            if force is not None and (record.id, force) not in self._stopping:
                self._stopping.add((record.id, force))
                self._tasks.create_task(self._stop(record.id, force))

    async def _stop(self, id: str, force: bool) -> None:
        """Returns when it has ended. The agent times the grace itself: a second delete can shorten it."""
        request = pb.StopContainerRequest(container_id=id, timeout=0 if force else ENDLESS_SECONDS)
        try:
            await self._cri.tell(request, CALL_SECONDS if force else None)
        except (Unavailable, Failed):
            await asyncio.sleep(_RETRY_SECONDS)
        self._stopping.remove((id, force))
        self.wake()


def may_have_run(status: pb.ContainerStatus) -> bool:
    """A start whose caller goes away fails, with no start time, even if the command had begun by then."""
    failed = status.state == pb.CONTAINER_EXITED and not status.message.startswith(_NO_PROCESS)
    return bool(status.started_at) or failed


def _exit(status: pb.ContainerStatus) -> Exit:
    if status.state != pb.CONTAINER_EXITED:
        return lost(LOST)
    reason = status.reason or ("Error" if status.exit_code else "Completed")
    return Exit(status.exit_code, status.finished_at / 1e9 or time.time(), reason, status.message)
