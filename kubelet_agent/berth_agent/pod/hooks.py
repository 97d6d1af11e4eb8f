"""Runs real containers' postStart and preStop hooks, each in a task of its own."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from berth import api
from berth_agent.pod import lifecycle
from berth_agent.pod.probes import checks, results
from berth_agent.pod.reporter import EventRecorder
from berth_agent.runtime import Health, Run, Runtime

# A hook has no time limit of its own, but a check needs one.
_LONGEST_HOOK = 24 * 3600


@dataclass
class _State:
    """How far one run's hooks have come."""

    id: str
    # Whether its postStart hook has passed, or it has none.
    begun: bool
    post_start: asyncio.Task[None] | None = None
    # Set if that hook failed.
    health: Health | None = None
    pre_stop: asyncio.Task[None] | None = None
    # Set once the preStop hook is over: the earliest time for SIGKILL.
    kill_after: float | None = None

    def cancel(self) -> None:
        for task in (self.post_start, self.pre_stop):
            if task:
                task.cancel()


class Hooks:
    def __init__(
        self, tasks: asyncio.TaskGroup, reporter: EventRecorder, ip: str, changed: Callable[[str], None]
    ) -> None:
        self._tasks = tasks
        self._reporter = reporter
        self._ip = ip
        self._changed = changed
        self._pods: dict[str, dict[str, _State]] = {}

    def annotate(self, pod: api.Pod, runtime: Runtime) -> Mapping[str, Run]:
        """The pod's runs. One counts as still being started until its postStart hook has passed."""
        runs = dict(runtime.runs(pod))
        for container in lifecycle.containers(pod.spec):
            run = runs.get(container.name)
            if not run or run.started is None or not container.HasField("lifecycle"):
                continue
            state = self._state_of(pod, container, run)
            if run.exit:
                state.cancel()
            elif not state.begun:
                run = run._replace(started=None)
                if not state.post_start:
                    state.post_start = self._tasks.create_task(self._start(state, runtime, pod, container))
            runs[container.name] = run._replace(health=state.health or run.health)
        return runs

    def run_pre_stop(
        self, pod: api.Pod, runtime: Runtime, runs: Mapping[str, Run], plan: lifecycle.Plan, now: float
    ) -> Mapping[str, bool]:
        """Start the preStop hooks that are due. Returns the part of `plan.stop` that need not wait."""
        known = self._pods.get(pod.metadata.uid)
        if not known or not plan.stop:
            return plan.stop
        stop = dict(plan.stop)
        for container in lifecycle.containers(pod.spec):
            name = container.name
            state, force = known.get(name), plan.stop.get(name)
            if not state or not (run := runs.get(name)) or state.id != run.id or run.exit:
                continue
            # A sidecar's hook runs at once, though its signal waits for its turn.
            due = force is False or (force is None and plan.ending)
            if due and not state.pre_stop and container.lifecycle.HasField("pre_stop"):
                state.pre_stop = self._tasks.create_task(self._stop(state, runtime, pod, container))
            if not state.pre_stop or force is None:
                continue
            if force and state.kill_after is None:
                state.cancel()
                state.kill_after = now + lifecycle.SHORTEST_GRACE
                self._warn(pod, name, "PreStop", "it outlasted the grace period")
            if state.kill_after is None:
                del stop[name]
            elif force and now < state.kill_after:
                stop[name] = False
                plan.wake = lifecycle.earliest(plan.wake, state.kill_after)
        return stop

    def forget(self, uid: str) -> None:
        for state in self._pods.pop(uid, {}).values():
            state.cancel()

    def _state_of(self, pod: api.Pod, container: api.Container, run: Run) -> _State:
        known = self._pods.setdefault(pod.metadata.uid, {})
        state = known.get(container.name)
        if state is None or state.id != run.id:
            if state:
                state.cancel()
            # A container is reported as running only after its hook, so that status proves it passed.
            passed = results.last_reported(pod.status, run) is not None
            state = _State(run.id, passed or not container.lifecycle.HasField("post_start"))
            known[container.name] = state
        return state

    async def _start(self, state: _State, runtime: Runtime, pod: api.Pod, container: api.Container) -> None:
        if failure := await self._run(runtime, pod, container, container.lifecycle.post_start):
            until = time.time() + lifecycle.grace_period(pod.spec)
            state.health = Health(False, False, lifecycle.POST_START, until)
            self._warn(pod, container.name, "PostStart", failure)
        else:
            state.begun = True
        self._changed(pod.metadata.uid)

    async def _stop(self, state: _State, runtime: Runtime, pod: api.Pod, container: api.Container) -> None:
        if failure := await self._run(runtime, pod, container, container.lifecycle.pre_stop):
            self._warn(pod, container.name, "PreStop", failure)
        state.kill_after = time.time() + lifecycle.SHORTEST_GRACE
        self._changed(pod.metadata.uid)

    async def _run(
        self, runtime: Runtime, pod: api.Pod, container: api.Container, hook: api.LifecycleHandler
    ) -> str | None:
        """Returns why the hook failed, if it did."""
        probe = api.Probe(timeout_seconds=_LONGEST_HOOK)
        if hook.HasField("sleep"):
            await asyncio.sleep(hook.sleep.seconds)
            return None
        if hook.HasField("exec"):
            probe.handler.exec.CopyFrom(hook.exec)
        elif hook.HasField("http_get"):
            probe.handler.http_get.CopyFrom(hook.http_get)
        else:
            return "tcpSocket does not work as a hook"
        outcome = await checks.check(runtime, pod, container, probe, self._ip, hook=True)
        run = runtime.runs(pod).get(container.name)
        # As in the kubelet, any HTTP status passes. A hook cut off by its container's exit has not failed.
        return None if outcome.passed or outcome.answered or not run or run.exit else outcome.message

    def _warn(self, pod: api.Pod, container: str, hook: str, why: str) -> None:
        message = f"{hook} hook of container {container} failed: {why}"
        self._reporter.event(pod, "Warning", f"Failed{hook}Hook", message)
