"""Stops a node's pods as a delete would, with no agent and no cluster, and keeps their records."""

import asyncio
import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from berth import api
from berth.errors import BerthError, Unavailable
from berth.machinery import objects
from berth_agent.host import state
from berth_agent.network import manager
from berth_agent.pod import lifecycle
from berth_agent.pod.hooks import Hooks
from berth_agent.runtime import RealRuntime
from berth_agent.runtimes.cri import owner
from berth_agent.runtimes.cri.client import CriClient
from berth_agent.runtimes.cri.runtime import CriRuntime
from berth_agent.runtimes.process.runtime import ProcessRuntime
from berth_agent.volumes.manager import VolumeManager

_PAUSE = 0.05
# How long SIGKILL may take.
_KILL_SECONDS = 30
_FIRST_PROGRESS, _NEXT_PROGRESS, _PODS_SHOWN = 1, 10, 5


class Shutdown:
    """With `now`, or after a second Ctrl-C within `taking_ctrl_c`, hooks are skipped and pods get 2 s."""

    def __init__(self, say: Callable[[str], None], *, now: bool = False) -> None:
        self._say, self._hurried, self._interrupted = say, now, False
        # What each pod that is still there is doing, and when it will be killed.
        self._awaited: dict[str, tuple[str, float]] = {}

    @contextlib.contextmanager
    def taking_ctrl_c(self) -> Iterator[None]:
        """Make Ctrl-C hurry the shutdown. Aborting it would leave pods half stopped, with no agent."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        before = signal.signal(signal.SIGINT, self._on_ctrl_c)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, before)

    def _on_ctrl_c(self, *_: object) -> None:
        self._hurried |= self._interrupted
        self._interrupted = True
        kill = f"kill what is left after {lifecycle.SHORTEST_GRACE} s"
        self._say(f"Hurrying: will {kill}" if self._hurried else f"Still stopping. Ctrl-C again will {kill}")

    def stop_pods(self, state_folders: Sequence[Path]) -> None:
        """The nodes' agents must have ended. One node's error does not hold up the others."""
        # In a thread, since the caller may be running an event loop of its own.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, self._stop_nodes(state_folders)).result()

    def event(self, pod: api.Pod, type: str, reason: str, message: str) -> None:
        self._say(f"Pod {objects.name_of(pod)}: {message}")

    async def _stop_nodes(self, folders: Sequence[Path]) -> None:
        progress = asyncio.create_task(self._show_progress())
        outcomes = await asyncio.gather(*map(self._stop_node, folders), return_exceptions=True)
        progress.cancel()
        # Last, since the nodes of one machine share a CNI configuration, and need it to remove sandboxes.
        stopped = (folder for folder, error in zip(folders, outcomes, strict=True) if not error)
        outcomes += await asyncio.gather(*map(manager.remove, stopped), return_exceptions=True)
        for error in filter(None, outcomes):
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            raise error

    async def _show_progress(self) -> None:
        await asyncio.sleep(_FIRST_PROGRESS)
        while True:
            if awaited := sorted(self._awaited.values(), key=lambda each: -each[1]):
                now = time.time()
                lines = [f"{what}, up to {max(math.ceil(end - now), 0)} s more" for what, end in awaited]
                more = [f"and {len(lines) - _PODS_SHOWN} more"] if len(lines) > _PODS_SHOWN else []
                hint = "" if self._hurried else " (Ctrl-C twice hurries this)"
                self._say("\n".join([f"Waiting for pods to stop{hint}:", *lines[:_PODS_SHOWN], *more]))
            await asyncio.sleep(_NEXT_PROGRESS)

    async def _stop_node(self, folder: Path) -> None:
        if not folder.exists():
            return
        async with contextlib.AsyncExitStack() as stack:
            pods = stack.enter_context(state.claim(folder, None))
            found = owner.load(pods.parent)
            cri = await stack.enter_async_context(CriClient(found.socket)) if found else None
            tasks = await stack.enter_async_context(asyncio.TaskGroup())
            node = api.Node(status=api.NodeStatus(addresses=[api.NodeAddress()]))
            volumes = VolumeManager(None, tasks, node, pods.parent, [], lambda *_: {}, _ignore)
            runtimes: list[RealRuntime] = [ProcessRuntime(pods, "", volumes, [], False, _ignore)]
            runtime_error = None
            if found and cri:
                try:
                    await cri.version()
                except Unavailable as error:
                    runtime_error = error
                else:
                    runtimes.append(
                        CriRuntime(cri, tasks, found, node, pods.parent, volumes, _ignore, systemd=False)
                    )
                    await runtimes[-1].ready()
            await asyncio.gather(
                *(
                    self._stop_pod(volumes.dirs(left.metadata.uid).read_pod() or left, runtime, tasks)
                    for runtime in runtimes
                    for left in runtime.known_pods()
                )
            )
            for runtime in runtimes:
                await runtime.shut_down()
            if runtime_error and state.subfolders(folder / "containers"):
                raise BerthError(
                    f"{runtime_error}, so containers may still run. Start it and try again, "
                    f"or if it is gone for good, delete {folder / owner.FILE_NAME}"
                )
            # So that the state folder can be deleted. The next agent makes them again.
            volumes.shut_down()
            (folder / owner.FILE_NAME).unlink(missing_ok=True)

    async def _stop_pod(self, pod: api.Pod, runtime: RealRuntime, tasks: asyncio.TaskGroup) -> None:
        uid = pod.metadata.uid
        shown = objects.name_of(pod) if pod.metadata.name else uid
        for container in lifecycle.containers(pod.spec):
            if container.HasField("lifecycle"):
                container.lifecycle.ClearField("post_start")
        hooks = Hooks(tasks, self, pod.status.host_ip, _ignore)
        deleted = objects.is_deleting(pod) and pod.metadata.deletion_grace_period_seconds
        stop_by = time.time() + (deleted or lifecycle.grace_period(pod.spec))
        runtime.interrupt(pod)
        while True:
            now = time.time()
            if self._hurried:
                hooks.forget(uid)
                stop_by = min(stop_by, now + lifecycle.SHORTEST_GRACE)
            runs = runtime.runs(pod) if self._hurried else hooks.annotate(pod, runtime)
            if not (alive := [name for name, run in runs.items() if not run.exit]):
                break
            if now > stop_by + _KILL_SECONDS:
                raise BerthError(f"pod {shown} is still there after SIGKILL. {runtime.error}".strip())
            plan = lifecycle.decide(pod.spec, runs, now, stop_by)
            signals = hooks.run_pre_stop(pod, runtime, runs, plan, now)
            for name, force in signals.items():
                runtime.stop(pod, name, force=force)
            doing = [f"preStop hook of {n}" if n in plan.stop.keys() - signals.keys() else n for n in alive]
            self._awaited[uid] = f"{shown} ({', '.join(doing)})", stop_by
            await asyncio.sleep(_PAUSE)
        hooks.forget(uid)
        self._awaited.pop(uid, None)


def _ignore(uid: str) -> None:
    """A shutdown polls, so it needs no notice of changes."""
