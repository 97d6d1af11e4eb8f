"""The runtime for `runtimeClassName: process`: containers are processes on this machine.

A pod's folder has `work`, for the pod's own use, and `runs/CONTAINER/ATTEMPT` for each container's last
two runs. Those folders are the whole truth, so an agent may die at any point.
"""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import logging
import os
import shutil
import threading
import weakref
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import psutil

from berth import api
from berth.conventions import services
from berth_agent import output
from berth_agent.host import cgroups, disk_usage, oom, state
from berth_agent.host.disk_usage import DiskUsage
from berth_agent.pod import lifecycle, status
from berth_agent.runtime import (
    Attempt,
    CannotStart,
    Inputs,
    Outputs,
    RealRuntime,
    Run,
    Usage,
    stub_pod,
)
from berth_agent.runtimes import termination
from berth_agent.runtimes.process import execs, identity, logs, namespace_users, ports, shim
from berth_agent.runtimes.process import usage as process_usage
from berth_agent.runtimes.process.command import PATH, SPARE_HOME, Command, View, compose
from berth_agent.runtimes.process.confine import NOBODY
from berth_agent.runtimes.process.identity import Identity
from berth_agent.runtimes.process.mount_view import is_within
from berth_agent.runtimes.process.oom_killer import OomKiller
from berth_agent.runtimes.process.run import INTERRUPTED, LOST, OLD_SANDBOX, ProcessRun
from berth_agent.volumes.manager import Mount, VolumeManager

_END_OF_LOG_BYTES = 4096
# Hidden from pods: libc would ask these daemons, which know only the node's hosts file and resolvers.
_NAME_SERVICES = (Path("/run/nscd/socket"), Path("/run/systemd/resolve/io.systemd.Resolve"))

log = logging.getLogger(__name__)


class ProcessRuntime(RealRuntime):
    def __init__(
        self,
        folder: Path,
        ip: str,
        volumes: VolumeManager,
        hidden: Sequence[Path],
        allow_root: bool,
        changed: Callable[[str], None],
        name_files: Callable[[api.Pod], Mapping[str, Path]] = lambda _: {},
    ) -> None:
        """Adopt the runs under `folder`. Pods are not to see what is `hidden`, and see their `name_files`."""
        self._name_files = name_files
        self._folder = folder.resolve()
        self._ip = ip
        self._volumes = volumes
        self._hidden = [
            os.path.abspath(path) for path in (*hidden, folder, *volumes.private, *_NAME_SERVICES)
        ]
        self._agent, self._allow_root = Identity.own(), allow_root
        self._changed = changed
        self._pods = adopt(self._folder, changed)
        self._cgroups = cgroups.find()
        self._oom_killer = OomKiller()
        self._deleting = weakref.WeakValueDictionary[Path, threading.Lock]()
        self._memory = psutil.virtual_memory().total
        self._view: View | None = None
        self._why_no_view = "bubblewrap (bwrap) is not installed"

    async def ready(self) -> None:
        if "cpu" not in self._cgroups:
            log.warning("this agent may not make cgroups, so process pods' CPU limits are not enforced")
        if bubblewrap := shutil.which("bwrap"):
            view = View(os.path.abspath(bubblewrap), self._hidden)
            tried = view._replace(binds=[(str(self._folder), SPARE_HOME, False)])
            trial = Command(["true"], "true", {"PATH": PATH}, SPARE_HOME, "", self._agent, tried, {})
            answer = await execs.run_shim(trial._asdict())
            self._view, self._why_no_view = (view if answer.code == 0 else None), answer.error
        if not self._view:
            log.warning(
                "process pods get no mount namespace, so they can't have volumes or find Services by name, "
                "and nothing is hidden from them: %s",
                self._why_no_view,
            )

    def unsupported_settings(self, spec: api.PodSpec) -> str | None:
        return identity.unsupported_settings(spec, self._agent, self._allow_root)

    async def usage(self) -> Mapping[str, Mapping[str, Usage]]:
        mains = {
            pid: (uid, name)
            for uid, containers in self._pods.items()
            for name, history in containers.items()
            if history and (pid := history[-1].pid)
        }
        usage: dict[str, dict[str, Usage]] = {}
        if mains:
            for pid, used in (await asyncio.to_thread(process_usage.measure, mains)).items():
                uid, name = mains[pid]
                usage.setdefault(uid, {})[name] = used
        return usage

    async def disk_usage(self, pod: api.Pod) -> list[DiskUsage]:
        folder = self._folder / state.file_name(pod.metadata.uid)
        return [await disk_usage.measure(folder / "work")] + [
            await disk_usage.measure(folder / "runs" / state.file_name(name), container=name)
            for name in [*self._pods.get(pod.metadata.uid, ())]
        ]

    async def free_disk(self, pod: api.Pod) -> None:
        def delete(folder: Path) -> None:
            state.discard_files(folder, f"runs/*/*/{shim.LOG_PREFIX}*")
            state.discard(folder / "work")

        await self._delete(delete, pod)

    def _delete(self, how: Callable[[Path], None], pod: api.Pod) -> asyncio.Future[None]:
        """Delete a pod's files in a thread, since there may be many. The loop awaits it before closing."""
        folder = self._folder / state.file_name(pod.metadata.uid)
        # Two deletions in one tree would each stop at a folder that the other has taken away.
        lock = self._deleting.setdefault(folder, threading.Lock())

        def delete() -> None:
            with lock:
                how(folder)

        return asyncio.get_running_loop().run_in_executor(None, delete)

    async def limit_memory(self) -> None:
        await self._oom_killer.run()

    def known_pods(self) -> list[api.Pod]:
        return [stub_pod(uid, containers) for uid, containers in self._pods.items()]

    def runs(self, pod: api.Pod) -> Mapping[str, Run]:
        runs = status.lost_runs(pod.status, LOST)
        for name, history in self._pods.get(pod.metadata.uid, {}).items():
            run = None
            for each in history:
                id = f"process://{pod.metadata.uid}/{name}/{each.attempt.number}"
                ending = partial(_end_of_log, each.folder)
                exit = termination.with_message(each.exit, pod.spec, name, _message_file(each.folder), ending)
                runs[name] = run = Run(
                    id, each.attempt, each.started, exit, run, old_sandbox=each.old_sandbox
                )
        if "memory" not in self._cgroups:
            self._watch_memory(pod)
        return runs

    def _watch_memory(self, pod: api.Pod) -> None:
        """Limits are read from the pod on each sync, since the records of adopted runs lack them."""
        for container in lifecycle.containers(pod.spec):
            for run in self._pods.get(pod.metadata.uid, {}).get(container.name, ()):
                if not run.exit and (limit := cgroups.limits(pod.spec, container).get("memory")):
                    self._oom_killer.watch(run, limit)

    def start(self, pod: api.Pod, container: api.Container, attempt: Attempt) -> None:
        uid, spec, changed = pod.metadata.uid, pod.spec, partial(self._changed, pod.metadata.uid)
        if not container.command:
            raise CannotStart("a process container needs a command: there is no image to take one from")
        if not self._view and any(each.volume_mounts for each in (*spec.init_containers, *spec.containers)):
            why = "a process pod's volumes need a mount namespace, and this node has none"
            raise CannotStart(f"{why}: {self._why_no_view}", "FailedMount")
        setup = self._volumes.setup(pod, container, self._ip)
        work = self._folder / state.file_name(uid) / "work"
        folder = work.parent / "runs" / state.file_name(container.name) / str(attempt.number)
        cgroup = f"berth-{hashlib.sha256(bytes(folder)).hexdigest()[:20]}"
        limits = cgroups.settings(self._cgroups, cgroup, spec, container)
        data = [str(work), *(str(mount.source) for mount in setup.mounts if mount.is_pod_data)]
        try:
            who, users = self._identity(pod, container, data)
            is_agents_user = who.uid == self._agent.uid
            for target, source in self._name_files(pod).items() if self._view else ():
                if not any(is_within(target, mount.target) for mount in setup.mounts):
                    setup.mounts.append(Mount(source, target, read_only=True))
            # The node's /dev cannot be given another file without breaking its terminals.
            message_path = os.path.normpath(os.path.join("/", container.termination_message_path or "dev"))
            if self._view and not is_within(message_path, "/dev"):
                folder.parent.mkdir(parents=True, exist_ok=True)
                termination.make_file(_message_file(folder))
                setup.mounts.append(Mount(_message_file(folder), message_path, read_only=False))
            command = compose(pod, container, setup, work, who, is_agents_user, self._view, limits)
            command = command._replace(
                oom_score=oom.score(pod, container, self._memory),
                inherited=data if who.uid in namespace_users.ids() and not self._agent.uid else (),
            )
            history = self._pods.setdefault(uid, {}).setdefault(container.name, [])
            _make_work(work, users)
            run = ProcessRun.spawn(folder, command, attempt.streak, changed)
        except OSError as error:
            state.discard(folder)
            raise CannotStart(f"cannot start a process: {error}", "CreateContainerError") from error
        history.append(run)
        while len(history) > 2:
            _message_file(history[0].folder).unlink(missing_ok=True)
            state.discard(history.pop(0).folder)

    def _identity(self, pod: api.Pod, container: api.Container, data: list[str]) -> tuple[Identity, set[int]]:
        """Who the container runs as, and the users of all the pod's containers."""
        spec, agent, allow_root = pod.spec, self._agent, self._allow_root
        users = {identity.user(spec, each, agent, allow_root) for each in lifecycle.containers(spec)}
        own = default = agent.uid
        if not agent.uid:
            folder = self._folder.parent / "users"
            own = default = namespace_users.assign(folder, pod.metadata.namespace, namespace_users.ids())
            # Stay `nobody` while a container uses these files as `nobody`: a chown would lock it out.
            if None in users and (NOBODY in users or self._is_used_by_nobody(data)):
                default = NOBODY
        who = identity.choose(spec, container, agent, allow_root, default)
        if not agent.uid:
            namespace_users.check((who.uid, who.gid, *who.groups), own)
        return who, {default if user is None else user for user in users}

    def _is_used_by_nobody(self, folders: list[str]) -> bool:
        for run in self._last_runs(*self._pods):
            with contextlib.suppress(OSError):
                command = run.command()
                if command["identity"][0] == NOBODY:
                    used = [bind[0] for bind in command["view"][2]] if command["view"] else [command["home"]]
                    if any(is_within(a, b) or is_within(b, a) for a in used for b in folders):
                        return True
        return False

    def stop(self, pod: api.Pod, container: str, *, force: bool) -> bool:
        return self._pods[pod.metadata.uid][container][-1].stop(force=force)

    def interrupt(self, pod: api.Pod) -> None:
        for run in self._last_runs(pod.metadata.uid):
            if not run.exit:
                run.mark(INTERRUPTED)

    async def shut_down(self) -> None:
        for run in self._last_runs(*self._pods):
            run.mark(OLD_SANDBOX)

    def _last_runs(self, *uids: str) -> Iterator[ProcessRun]:
        return (history[-1] for uid in uids for history in self._pods[uid].values() if history)

    def remove(self, pod: api.Pod) -> None:
        if self._pods.pop(pod.metadata.uid, None) is not None:
            self._delete(state.discard, pod)

    async def exec_sync(self, pod: api.Pod, name: str, command: list[str], timeout: float) -> tuple[int, str]:
        return await execs.run_sync(self._latest(pod, name), command, timeout)

    def exec(self, pod: api.Pod, request: api.ExecRequest, inputs: Inputs | None) -> Outputs:
        if request.port:
            declared = services.PodPorts(pod, lifecycle.containers(pod.spec))
            port = declared.in_use(api.IntOrString(int_val=request.port)) or request.port
            return ports.forward(("127.0.0.1", self._ip, "::1"), port, inputs)
        run = self._latest(pod, request.container)
        if not request.attach:
            return execs.exec(run, request.command, inputs, request.tty)
        if inputs is not None:
            raise CannotStart("a process container takes no input: use exec")
        return _attach(run)

    def _latest(self, pod: api.Pod, container: str) -> ProcessRun:
        if history := self._pods.get(pod.metadata.uid, {}).get(container):
            return history[-1]
        raise CannotStart("the container is not running")

    async def logs(self, pod: api.Pod, request: api.LogsRequest) -> AsyncGenerator[api.Chunk, None]:
        history = self._pods.get(pod.metadata.uid, {}).get(request.container, [])
        if len(history) > request.previous:
            async for chunk in _logs(history[-2 if request.previous else -1], request):
                yield chunk


def _logs(run: ProcessRun, request: api.LogsRequest) -> AsyncGenerator[api.Chunk, None]:
    return output.stream(logs.LogReader(run.folder).read, request, lambda: not run.exit, run.ended)


async def _attach(run: ProcessRun) -> Outputs:
    async for chunk in _logs(run, api.LogsRequest(follow=True, tail_lines=0)):
        yield api.ExecOutput(stdout=chunk.data)
    yield api.ExecOutput(exit_code=0)


def _message_file(run: Path) -> Path:
    return run.with_suffix(".message")


def _end_of_log(run: Path) -> bytes:
    return b"".join(termination.last_bytes(path, _END_OF_LOG_BYTES) for path in logs.segments(run))


def _make_work(work: Path, users: set[int]) -> None:
    """Make the pod's work folder. Its containers' user owns it, or it is open to all if they differ."""
    owner, *others = users
    if not work.exists():
        work.mkdir(parents=True)
        work.chmod(0o777 if others else 0o700)
        work.parent.chmod(0o711)
    had = work.lstat().st_uid
    # The shim changes the owner of such a folder, with all that is in it.
    inherited = had == NOBODY and owner in namespace_users.ids()
    if not others and had != owner and not inherited:
        os.lchown(work, owner, -1)


def adopt(folder: Path, changed: Callable[[str], None]) -> dict[str, dict[str, list[ProcessRun]]]:
    """The runs on disk, oldest first, by pod UID and container."""
    pods: dict[str, dict[str, list[ProcessRun]]] = {}
    for uid, pod in state.subfolders(folder).items():
        pods[uid] = {}
        for name, container in state.subfolders(pod / "runs").items():
            attempts = state.subfolders(container)
            for number in sorted(filter(str.isdecimal, attempts), key=int):
                if ProcessRun.was_begun(attempts[number]):
                    pods[uid].setdefault(name, []).append(ProcessRun(attempts[number], partial(changed, uid)))
                else:
                    state.discard(attempts[number])
    return pods
