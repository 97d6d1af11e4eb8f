"""The runtime that runs nothing. Its only record is the pods' own status, so it needs no disk."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, Callable, Mapping

from berth import api
from berth.conventions import placement
from berth.machinery.objects import HELM_HOOK
from berth_agent.pod import status
from berth_agent.pod.probes import results
from berth_agent.runtime import (
    SIMULATED_RUNTIME,
    Attempt,
    CannotStart,
    Exit,
    Inputs,
    Outputs,
    Run,
    Runtime,
    lost,
)

SECONDS_ANNOTATION = "berth.dev/simulated-seconds"
READY_ANNOTATION = "berth.dev/simulated-ready"
_FOLLOW_PAUSE = 0.2
_NOTHING_RUNS = (
    "it is simulated, so nothing runs. Only pods with `runtimeClassName: process`, "
    "and pods on a node with a container runtime (`--cri`), really run"
)


class SimulatedRuntime(Runtime):
    simulated = True

    def __init__(self, changed: Callable[[str], None]) -> None:
        self._changed = changed
        self._runs: dict[str, dict[str, Run]] = {}
        self._timers: dict[str, dict[str, asyncio.TimerHandle]] = {}

    def runs(self, pod: api.Pod) -> Mapping[str, Run]:
        uid = pod.metadata.uid
        if uid not in self._runs:
            self._runs[uid] = runs = _adopt(pod) if pod.status.container_statuses else {}
            if runs and (lifetime := _lifetime(pod)) is not None:
                for container in pod.spec.containers:
                    if (run := runs.get(container.name)) and run.started and not run.exit:
                        self._end_at(uid, container.name, run.started + lifetime)
        return _with_health(pod, self._runs[uid], time.time())

    def start(self, pod: api.Pod, container: api.Container, attempt: Attempt) -> None:
        uid, name, now = pod.metadata.uid, container.name, time.time()
        lifetime = _lifetime(pod)
        if lifetime is None:
            raise CannotStart(f"the annotation {SECONDS_ANNOTATION} must be a number of seconds, 0 or more")
        id = f"{SIMULATED_RUNTIME}://{uid}/{name}/{attempt.number}"
        last = self._runs[uid].get(name)
        previous = last and last._replace(previous=None)
        self._runs[uid][name] = Run(id, attempt, now, previous=previous)
        if all(name != init.name for init in pod.spec.init_containers):
            self._end_at(uid, name, now + lifetime)
        elif not placement.is_sidecar(container):
            self._end(uid, name)

    def stop(self, pod: api.Pod, container: str, *, force: bool) -> bool:
        # Work that is cut short has not succeeded, or a Job would count it as done.
        self._end(pod.metadata.uid, container, 143 if _has_an_end(pod) else 0)
        return True

    def remove(self, pod: api.Pod) -> None:
        self._runs.pop(pod.metadata.uid, None)
        for timer in self._timers.pop(pod.metadata.uid, {}).values():
            timer.cancel()

    async def exec_sync(self, pod: api.Pod, name: str, command: list[str], timeout: float) -> tuple[int, str]:
        raise CannotStart(_NOTHING_RUNS)

    def exec(self, pod: api.Pod, request: api.ExecRequest, inputs: Inputs | None) -> Outputs:
        raise CannotStart(_NOTHING_RUNS)

    async def logs(self, pod: api.Pod, request: api.LogsRequest) -> AsyncGenerator[api.Chunk, None]:
        runs, name = self._runs[pod.metadata.uid], request.container
        if request.tail_lines or not request.HasField("tail_lines"):
            yield api.Chunk(data=f"Container {name} has no output: {_NOTHING_RUNS}.\n".encode())
        while request.follow and not runs[name].exit:
            await asyncio.sleep(_FOLLOW_PAUSE)

    def _end_at(self, uid: str, container: str, when: float) -> None:
        if when < math.inf:
            timer = asyncio.get_running_loop().call_later(when - time.time(), self._end, uid, container)
            timers = self._timers.setdefault(uid, {})
            if container in timers:
                timers[container].cancel()
            timers[container] = timer

    def _end(self, uid: str, container: str, code: int = 0) -> None:
        run = self._runs[uid][container]
        if not run.exit:
            exit = Exit(code, time.time(), "Error" if code else "Completed")
            self._runs[uid][container] = run._replace(exit=exit)
            self._changed(uid)


def _adopt(pod: api.Pod) -> dict[str, Run]:
    """A real container was stopped when its node lost its runtime, and must not seem to run on."""
    runs = status.recorded_runs(pod.status)
    for name, run in runs.items():
        if run.id and not run.exit and not run.id.startswith(f"{SIMULATED_RUNTIME}://"):
            message = "its node no longer has a container runtime"
            runs[name] = run._replace(exit=lost(message)._replace(interrupted=True))
    return runs


def _with_health(pod: api.Pod, runs: dict[str, Run], now: float) -> dict[str, Run]:
    if not runs:
        return runs
    changed = {}
    may_be_ready = pod.metadata.annotations.get(READY_ANNOTATION, "").lower() != "false"
    for container in pod.spec.containers[:] + pod.spec.init_containers[:]:
        probed = container.HasField("readiness_probe") or container.HasField("startup_probe")
        if (probed or not may_be_ready) and (run := runs.get(container.name)):
            health = results.simulated_health(container, run.started or 0, now, may_be_ready=may_be_ready)
            changed[container.name] = run._replace(health=health)
    return runs | changed if changed else runs


def _has_an_end(pod: api.Pod) -> bool:
    return pod.spec.restart_policy in ("Never", "OnFailure")


def _lifetime(pod: api.Pod) -> float | None:
    """How long the pod's containers run, which may be for ever. None if the annotation is wrong."""
    if not _has_an_end(pod):
        return math.inf
    annotations = pod.metadata.annotations
    try:
        seconds = float(annotations.get(SECONDS_ANNOTATION, "1" if HELM_HOOK in annotations else "inf"))
    except ValueError:
        return None
    return seconds if seconds >= 0 else None
