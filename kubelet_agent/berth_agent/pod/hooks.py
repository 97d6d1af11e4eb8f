"""Runs real containers' postStart and preStop hooks, with a task for each. Others cost nothing."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from berth import api
from berth_agent.pod import lifecycle
from berth_agent.pod.probes import checks, verdicts
from berth_agent.pod.reporter import EventRecorder
from berth_agent.runtime import Health, Run, Runtime

# A hook has no time limit of its own, but a check needs one.
_LONGEST_HOOK = 24 * 3600


@dataclass
class _Hooked:
    """How far one run's hooks have come."""

    id: str
    # Whether its postStart hook has passed, or it has none.
    begun: bool
    post_start: asyncio.Task[None] | None = None
    # Set if that hook failed.
    health: Health | None = None
    pre_stop: asyncio.Task[None] | None = None
    # Set once that hook is over: until when the container is spared SIGKILL.
    spared_until: float | None = None

    def halt(self) -> None:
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
        self._pods: dict[str, dict[str, _Hooked]] = {}

    def examine(self, pod: api.Pod, runtime: Runtime) -> Mapping[str, Run]:
        """The pod's runs. One counts as still being started until its postStart hook has passed."""
        runs = dict(runtime.runs(pod))
        for container in lifecycle.containers(pod.spec):
            run = runs.get(container.name)
            if not run or run.started is None or not container.HasField("lifecycle"):
                continue
            hooked = self._hooked(pod, container, run)
            if run.exit:
                hooked.halt()
            elif not hooked.begun:
                run = run._replace(started=None)
                if not hooked.post_start:
                    hooked.post_start = self._tasks.create_task(self._start(hooked, runtime, pod, container))
            runs[container.name] = run._replace(health=hooked.health or run.health)
        return runs

    def precede(
        self, pod: api.Pod, runtime: Runtime, runs: Mapping[str, Run], plan: lifecycle.Plan, now: float
    ) -> Mapping[str, bool]:
        """Begin the preStop hooks that the plan calls for. Returns what may be done of `plan.stop` now."""
        known = self._pods.get(pod.metadata.uid)
        if not known or not plan.stop:
            return plan.stop
        stop = dict(plan.stop)
        for container in lifecycle.containers(pod.spec):
            name = container.name
            hooked, force = known.get(name), plan.stop.get(name)
            if not hooked or not (run := runs.get(name)) or hooked.id != run.id or run.exit:
                continue
            # A sidecar's hook runs at once, though its signal waits for its turn.
            due = force is False or (force is None and plan.ending)
            if due and not hooked.pre_stop and container.lifecycle.HasField("pre_stop"):
                hooked.pre_stop = self._tasks.create_task(self._stop(hooked, runtime, pod, container))
            if not hooked.pre_stop or force is None:
                continue
            if force and hooked.spared_until is None:
                hooked.halt()
                hooked.spared_until = now + lifecycle.SHORTEST_GRACE
                self._complain(pod, name, "PreStop", "it outlasted the grace period")
            if hooked.spared_until is None:
                del stop[name]
            elif force and now < hooked.spared_until:
                stop[name] = False
                plan.wake = lifecycle.earliest(plan.wake, hooked.spared_until)
        return stop

    def forget(self, uid: str) -> None:
        for hooked in self._pods.pop(uid, {}).values():
            hooked.halt()

    def _hooked(self, pod: api.Pod, container: api.Container, run: Run) -> _Hooked:
        known = self._pods.setdefault(pod.metadata.uid, {})
        hooked = known.get(container.name)
        if hooked is None or hooked.id != run.id:
            if hooked:
                hooked.halt()
            # A run is reported as running only after its hook, so an earlier agent's word is proof.
            passed = verdicts.recalled(pod.status, run) is not None
            hooked = _Hooked(run.id, passed or not container.lifecycle.HasField("post_start"))
            known[container.name] = hooked
        return hooked

    async def _start(self, hooked: _Hooked, runtime: Runtime, pod: api.Pod, container: api.Container) -> None:
        if failure := await self._run(runtime, pod, container, container.lifecycle.post_start):
            until = time.time() + lifecycle.grace_period(pod.spec)
            hooked.health = Health(False, False, lifecycle.POST_START, until)
            self._complain(pod, container.name, "PostStart", failure)
        else:
            hooked.begun = True
        self._changed(pod.metadata.uid)

    async def _stop(self, hooked: _Hooked, runtime: Runtime, pod: api.Pod, container: api.Container) -> None:
        if failure := await self._run(runtime, pod, container, container.lifecycle.pre_stop):
            self._complain(pod, container.name, "PreStop", failure)
        hooked.spared_until = time.time() + lifecycle.SHORTEST_GRACE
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
        # As for the kubelet, any HTTP status will do. And a container that ends takes its hook along.
        return None if outcome.passed or outcome.answered or not run or run.exit else outcome.message

    def _complain(self, pod: api.Pod, container: str, hook: str, why: str) -> None:
        message = f"{hook} hook of container {container} failed: {why}"
        self._reporter.event(pod, "Warning", f"Failed{hook}Hook", message)
