"""The runtime for `runtimeClassName: process`: containers are processes on this machine.

A pod's folder has `work`, for the pod's own use, and `runs/CONTAINER/ATTEMPT` for each container's last
two runs. Those folders are the whole truth, so an agent may die at any point.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from berth import api
from berth.errors import BerthError
from berth_agent import logs, state, status
from berth_agent.command import resolve
from berth_agent.process_run import ProcessRun, lost
from berth_agent.runtime import Attempt, CannotStart, Output, Run, TerminalSize, Usage
from berth_agent.supplies import Supplies

_FOLLOW_PAUSE = 0.1


class ProcessRuntime:
    simulated = False

    def __init__(
        self,
        folder: Path,
        ip: str,
        supplies: Supplies,
        hidden: Sequence[Path],
        allow_root: bool,
        changed: Callable[[str], None],
    ) -> None:
        """Adopt the runs under `folder`. Pods are not to see what is `hidden`."""
        self._folder = folder
        self._ip = ip
        self._changed = changed
        self._pods = adopt(folder, changed)

    async def ready(self) -> None:
        pass

    def objection(self, spec: api.PodSpec) -> str | None:
        return None

    def address(self, pod: api.Pod) -> str | None:
        return None

    async def converse(
        self,
        pod: api.Pod,
        container: api.Container,
        command: Sequence[str],
        inputs: AsyncIterator[bytes | TerminalSize] | None,
        tty: bool,
    ) -> AsyncGenerator[Output | int, None]:
        yield 1

    async def usage(self) -> Mapping[str, Mapping[str, Usage]]:
        return {}

    def leftovers(self) -> list[api.Pod]:
        return [
            api.Pod(
                metadata=api.ObjectMeta(uid=uid),
                spec=api.PodSpec(containers=[api.Container(name=name) for name in containers]),
            )
            for uid, containers in self._pods.items()
        ]

    def runs(self, pod: api.Pod) -> Mapping[str, Run]:
        # What the status tells of and the disk doesn't has run all the same, and may not be run anew.
        runs = {
            name: run._replace(exit=run.exit or lost()) for name, run in status.recall(pod.status).items()
        }
        for name, history in self._pods.get(pod.metadata.uid, {}).items():
            run = None
            for each in history:
                id = f"process://{pod.metadata.uid}/{name}/{each.attempt.number}"
                runs[name] = run = Run(id, each.attempt, each.started, each.exit, previous=run)
        return runs

    def start(self, pod: api.Pod, container: api.Container, attempt: Attempt) -> None:
        uid = pod.metadata.uid
        home = self._folder / state.file_name(uid) / "work"
        folder = home.parent / "runs" / state.file_name(container.name) / str(attempt.number)
        base = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(home)}
        resolved = resolve(pod, container, self._ip, base)
        history = self._pods.setdefault(uid, {}).setdefault(container.name, [])
        try:
            home.mkdir(parents=True, exist_ok=True)
            cwd = home / container.working_dir
            run = ProcessRun.spawn(folder, resolved, cwd, attempt.streak, partial(self._changed, uid))
        except OSError as error:
            state.discard(folder)
            raise CannotStart(f"cannot start a process: {error}", "CreateContainerError") from error
        history.append(run)
        while len(history) > 2:
            state.discard(history.pop(0).folder)

    def stop(self, pod: api.Pod, container: str, *, force: bool) -> bool:
        return self._pods[pod.metadata.uid][container][-1].stop(force=force)

    def remove(self, pod: api.Pod) -> None:
        if self._pods.pop(pod.metadata.uid, None) is not None:
            folder = self._folder / state.file_name(pod.metadata.uid)
            # A pod may have left any number of files. The loop waits for its threads before it closes.
            asyncio.get_running_loop().run_in_executor(None, state.discard, folder)

    async def exec(
        self, pod: api.Pod, container: api.Container, command: Sequence[str], timeout: float
    ) -> tuple[int, str]:
        instead = api.Container(command=command, env=container.env)
        argv = resolve(pod, instead, self._ip, {}).argv
        try:
            return await self._pods[pod.metadata.uid][container.name][-1].exec(argv, timeout)
        except TimeoutError:
            raise
        except OSError as error:
            raise CannotStart(f"cannot start a process: {error}") from error

    async def logs(self, pod: api.Pod, request: api.LogsRequest) -> AsyncGenerator[bytes, None]:
        history = self._pods.get(pod.metadata.uid, {}).get(request.container)
        if not history:
            return
        run, reader = history[-1], logs.LogReader(history[-1].folder)
        last = not request.follow or run.exit
        yield logs.tail(reader.read(), request.tail_lines if request.HasField("tail_lines") else -1)
        while not last:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_FOLLOW_PAUSE):
                    await run.ended.wait()
            last = run.exit
            yield reader.read()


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


async def interrupt_all(folder: Path, grace: float) -> int:
    """Stop every run in a way that makes the next agent start it again. Returns how many there were."""
    news = asyncio.Event()
    pods = adopt(folder, lambda _: news.set())
    alive = [run for pod in pods.values() for history in pod.values() for run in history if not run.exit]
    for run in alive:
        run.mark_interrupted()
    for force in (False, True):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(grace):
                while not all(run.exit for run in alive):
                    for run in alive:
                        run.stop(force=force)
                    await news.wait()
                    news.clear()
    if stuck := [str(run.folder) for run in alive if not run.exit]:
        raise BerthError(f"some processes did not end after SIGKILL: see {', '.join(stuck)}")
    return len(alive)
