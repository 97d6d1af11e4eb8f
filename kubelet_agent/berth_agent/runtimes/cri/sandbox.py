"""One pod's sandbox and containers in the runtime.

Methods only record the desired state. One task then compares that with the runtime and makes the calls that
are due, so a lost reply, an outage and an agent's restart are all recovered from in the same way.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from berth.errors import Unavailable
from berth_agent.host import state
from berth_agent.runtime import Attempt, Exit, lost
from berth_agent.runtimes.cri import slices
from berth_agent.runtimes.cri.client import CALL_SECONDS, ENDLESS_SECONDS, CriClient, CriError, TimedOut
from berth_agent.runtimes.cri.history import History, Record
from berth_agent.runtimes.cri.owner import Listing, Owner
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


class PendingStart(NamedTuple):
    attempt: Attempt
    sandbox: str
    config: pb.ContainerConfig
    sandbox_config: pb.PodSandboxConfig
    # Whether its program or a mount's path came from a variable. The runtime's errors quote both.
    may_show_secret: bool

    def explain(self, error: Exception) -> str:
        return _WITHHELD if self.may_show_secret else str(error)


class Sandbox:
    def __init__(
        self,
        cri: CriClient,
        tasks: asyncio.TaskGroup,
        owner: Owner,
        uid: str,
        folder: Path,
        changed: Callable[[], None],
    ) -> None:
        self._cri, self._tasks, self._owner, self._uid, self.changed = cri, tasks, owner, uid, changed
        self.history = History(folder)
        # The id and IP of the sandbox that is ready, or "".
        self.id = self.ip = ""
        # Why the last `sync` failed.
        self.error = ""
        self.starting: dict[str, PendingStart] = {}
        # Why a container could not be made. Each is dropped when it is time to try again.
        self.create_errors: dict[str, str] = {}
        # `closing`: remove the sandbox. `leaving`: delete the pod's logs and records too.
        self.closing = self.leaving = False
        # Whether both are done.
        self.left = False
        self._wanted: pb.RunPodSandboxRequest | None = None
        self._slice: dict[str, int] = {}
        self._next_sandbox = 0
        # Whether the last sandbox that was made has never been seen ready.
        self._never_ready = False
        # By container and attempt: whether to stop it by force, and the calls now under way.
        self._stops: dict[tuple[str, int], bool] = {}
        self._stopping: set[tuple[str, bool]] = set()
        self._due = self._busy = False

    def want_sandbox(self, request: pb.RunPodSandboxRequest, slice: dict[str, int]) -> None:
        """Ask for a sandbox. `slice` has the properties of the pod's systemd slice, or is empty for none."""
        if not self._wanted:
            self._wanted, self._slice = request, slice
            self.notify()

    def start(self, name: str, start: PendingStart) -> None:
        start.config.metadata.name, start.config.metadata.attempt = name, start.attempt.number
        start.config.labels.update(self._owner.labels(self._uid))
        start.config.annotations[_STREAK] = str(start.attempt.streak)
        path = self.history.log_path(name, start.attempt.number)
        start.config.log_path = str(path.relative_to(self.history.folder))
        self.starting[name] = start
        self.notify()

    def stop(self, name: str, *, force: bool) -> bool:
        """Returns True if the run had not been told to stop yet."""
        if not (run := self.starting.get(name) or self.history.latest(name)):
            return False
        before = self._stops.get(key := (name, run.attempt.number))
        if before is None or force > before:
            self._stops[key] = force
            self.notify()
        return before is None

    def close(self, *, leave: bool = False) -> None:
        if not self.closing or leave > self.leaving:
            self.closing, self.leaving = True, leave
            self.notify()

    async def finish(self) -> None:
        """`close`, and wait for that. Raises CriError."""
        self.close()
        while self._busy and not self.error:
            await asyncio.sleep(_FINISH_PAUSE)
        if self._busy:
            raise CriError(self.error)

    def matches(self, listing: Listing) -> bool:
        """Whether the runtime has just what it had at the last `sync`."""
        sandboxes = [(self.id, pb.SANDBOX_READY)] if self.id else []
        containers = {(record.id, pb.CONTAINER_RUNNING) for record in self.history.alive()}
        return sandboxes == [(each.id, each.state) for each in listing.sandboxes] and containers == {
            (each.id, each.state) for each in listing.containers
        }

    def notify(self) -> None:
        self._due = True
        if not self._busy and not self.left:
            self._busy = True
            self._tasks.create_task(self._sync_loop())

    async def _sync_loop(self) -> None:
        while self._due and not self.left:
            self._due, before = False, self.error
            try:
                await self.sync()
                self.error = ""
            except (Unavailable, CriError) as error:
                self._due, self.error = True, str(error)
                if isinstance(error, CriError) and self.error != before:
                    log.warning("pod %s: %s", self._uid, error)
                self.changed()
                making = isinstance(error, CriError) and self._wanted and not self.closing
                await asyncio.sleep(_SANDBOX_RETRY_SECONDS if making else _RETRY_SECONDS)
            else:
                self.changed()
        self._busy = False

    async def sync(self) -> None:
        closing, leaving = self.closing, self.leaving
        listing = await self._owner.listing(self._cri, self._uid, timeout=CALL_SECONDS)
        await self.observe(listing)
        for record in [*self.history.unsaved.values()]:
            self.history.save(record)
        # Until an exit code is on the disk, only the runtime could tell it to the next agent.
        needed = {record.id for record in self.history.alive()} | self.history.unsaved.keys()
        for each in listing.containers:
            if each.id not in needed:
                await self._cri.send(pb.RemoveContainerRequest(container_id=each.id))
        for old in (each.id for each in listing.sandboxes if closing or each.id != self.id):
            if old == self.id:
                self.id = self.ip = ""
            # This kills its containers. Read their exit codes before they are removed with it.
            await self._cri.send(pb.StopPodSandboxRequest(pod_sandbox_id=old))
            if any(record.sandbox == old for record in self.history.alive()):
                await self.observe(await self._owner.listing(self._cri, self._uid, timeout=CALL_SECONDS))
            await self._cri.send(pb.RemovePodSandboxRequest(pod_sandbox_id=old))
        if closing:
            await slices.stop(slices.name(self._uid))
        if leaving:
            await asyncio.to_thread(state.discard, self.history.folder)
            self.left = True
        elif self._wanted and not self.id and not self.closing:
            await self._make_sandbox(self._wanted)
        for name, start in [*self.starting.items()]:
            if start.sandbox == self.id and (name, start.attempt.number) not in self._stops:
                await self._create(name, start)
            # Still pending, so no container was made. The next try has the same attempt number.
            if self.starting.get(name) is start:
                del self.starting[name]
                self._stops.pop((name, start.attempt.number), None)
        self._send_stops()

    async def _make_sandbox(self, request: pb.RunPodSandboxRequest) -> None:
        if self._never_ready:
            self._never_ready = False
            raise CriError("it ended as soon as it had started")
        request.config.metadata.attempt = self._next_sandbox
        if self._slice:
            await slices.start(request.config.linux.cgroup_parent, self._slice)
        await self._cri.send(request)
        self._due = self._never_ready = True

    async def observe(self, listing: Listing) -> None:
        """Update our records from a listing. It must be newer than our last call that changed the pod."""
        attempts = (each.metadata.attempt + 1 for each in listing.sandboxes)
        self._next_sandbox = max([self._next_sandbox, *attempts])
        ready = [each.id for each in listing.sandboxes if each.state == pb.SANDBOX_READY]
        if self.id not in ready:
            self.id = self.ip = ""
        if ready and not self.id:
            request = pb.PodSandboxStatusRequest(pod_sandbox_id=ready[0])
            reply = await self._cri.call(request, pb.PodSandboxStatusResponse)
            self.id, self.ip, self._wanted = ready[0], reply.status.network.ip, None
            self._never_ready = False

        listed = {each.id: each for each in listing.containers}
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
        # A container that never ran was cut off while being created. `sync` removes it, for a new try.
        if may_have_run(status):
            record = Record(name, attempt, id, sandbox, (status.started_at or status.finished_at) / 1e9)
            if status.state != pb.CONTAINER_RUNNING:
                record.exit = _exit(await self._last_status(id))
            self._add(record)

    async def _status(self, id: str) -> pb.ContainerStatus:
        request = pb.ContainerStatusRequest(container_id=id)
        return (await self._cri.call(request, pb.ContainerStatusResponse)).status

    async def _last_status(self, id: str) -> pb.ContainerStatus:
        status = await self._status(id)
        if status.state != pb.CONTAINER_EXITED:
            # The runtime has lost track of it, and it must not run beside its successor.
            await self._cri.send(pb.StopContainerRequest(container_id=id))
        elif status.exit_code == _KILLED and status.reason != "OOMKilled":
            await asyncio.sleep(min(status.finished_at / 1e9 + _OOM_LAG - time.time(), _OOM_LAG))
        else:
            return status
        return await self._status(id)

    def _add(self, record: Record) -> None:
        self.history.add(record)
        self.starting.pop(record.name, None)
        self.changed()

    def _end(self, record: Record, exit: Exit) -> None:
        record.exit = exit._replace(interrupted=record.interrupted)
        self.history.save(record)
        self._stops.pop((record.name, record.attempt.number), None)
        self.changed()

    async def _create(self, name: str, start: PendingStart) -> None:
        request = pb.CreateContainerRequest(
            pod_sandbox_id=start.sandbox, config=start.config, sandbox_config=start.sandbox_config
        )
        # Sync again whatever happens: there may be a container to record or to remove.
        self._due = True
        try:
            self.history.log_path(name, start.attempt.number).parent.mkdir(parents=True, exist_ok=True)
            id = (await self._cri.call(request, pb.CreateContainerResponse)).container_id
        except (CriError, OSError) as error:
            self.create_errors[name] = start.explain(error)
            asyncio.get_running_loop().call_later(_CREATE_RETRY_SECONDS, self._retry_create, name)
            return
        try:
            await self._cri.send(pb.StartContainerRequest(container_id=id))
        except TimedOut:
            raise
        except CriError as error:
            exit = Exit(128, now := time.time(), "StartError", start.explain(error))
            self._add(Record(name, start.attempt, id, start.sandbox, now, exit))
        else:
            await self._adopt(name, start.attempt, id, start.sandbox)

    def _retry_create(self, name: str) -> None:
        self.create_errors.pop(name, None)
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
            await self._cri.send(request, CALL_SECONDS if force else None)
        except (Unavailable, CriError):
            await asyncio.sleep(_RETRY_SECONDS)
        self._stopping.remove((id, force))
        self.notify()


def may_have_run(status: pb.ContainerStatus) -> bool:
    """Whether the container's command may have run.

    If the caller dies during a start, the runtime reports a failure with no start time, even if the command
    had begun.
    """
    failed = status.state == pb.CONTAINER_EXITED and not status.message.startswith(_NO_PROCESS)
    return bool(status.started_at) or failed


def _exit(status: pb.ContainerStatus) -> Exit:
    if status.state != pb.CONTAINER_EXITED:
        return lost(LOST)
    reason = status.reason or ("Error" if status.exit_code else "Completed")
    return Exit(status.exit_code, status.finished_at / 1e9 or time.time(), reason, status.message)
