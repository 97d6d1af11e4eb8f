"""Runs real containers' probes, each in a task of its own."""

from __future__ import annotations

import asyncio
import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from berth import api
from berth.machinery import objects
from berth_agent.pod import lifecycle
from berth_agent.pod.probes import checks, results
from berth_agent.pod.probes.results import Result, Streak
from berth_agent.pod.reporter import EventRecorder
from berth_agent.runtime import Health, Run, Runtime

# The pause between a failing probe's Events doubles, up to this many seconds.
_LONGEST_EVENT_PAUSE = 600


@dataclass
class _ProbedRun:
    """One run of a container that has probes."""

    pod: api.Pod
    container: api.Container
    run: Run
    health: Health
    # Whether it was probed by an earlier agent.
    adopted: bool
    tasks: dict[str, asyncio.Task[None]] = field(default_factory=dict)

    def cancel(self, keep: Mapping[str, api.Probe] | None = None) -> None:
        for kind in self.tasks.keys() - (keep or {}).keys():
            self.tasks.pop(kind).cancel()


class Prober:
    def __init__(
        self, tasks: asyncio.TaskGroup, reporter: EventRecorder, ip: str, changed: Callable[[str], None]
    ) -> None:
        self._tasks = tasks
        self._reporter = reporter
        self._ip = ip
        self._changed = changed
        self._pods: dict[str, dict[str, _ProbedRun]] = {}

    def annotate(self, pod: api.Pod, runs: Mapping[str, Run]) -> Mapping[str, Run]:
        """The runs, each with its health."""
        annotated = dict(runs)
        for container in lifecycle.containers(pod.spec):
            run = runs.get(container.name)
            if run and results.probes_of(container):
                health = self._probed_run(pod, container, run).health
                annotated[container.name] = run if run.health.failed else run._replace(health=health)
        return annotated

    def follow(self, pod: api.Pod, runtime: Runtime, *, ending: bool) -> None:
        """Start and stop probes to match the runs that `annotate` last saw."""
        for probed in self._pods.get(pod.metadata.uid, {}).values():
            due: dict[str, api.Probe] = {}
            if probed.run.running and not probed.health.failed:
                probes = results.probes_of(probed.container).items()
                due = {kind: probe for kind, probe in probes if (kind == "startup") != probed.health.started}
            if ending:
                # Only a pod that is being deleted can still be ready.
                due = {kind: due[kind] for kind in due if kind == "readiness" and objects.is_deleting(pod)}
            probed.cancel(keep=due)
            for kind in due.keys() - probed.tasks.keys():
                probed.tasks[kind] = self._tasks.create_task(self._repeat(probed, runtime, kind, due[kind]))

    def forget(self, uid: str) -> None:
        for probed in self._pods.pop(uid, {}).values():
            probed.cancel()

    def _probed_run(self, pod: api.Pod, container: api.Container, run: Run) -> _ProbedRun:
        by_name = self._pods.setdefault(pod.metadata.uid, {})
        probed = by_name.get(container.name)
        if probed is None or probed.run.id != run.id:
            if probed:
                probed.cancel()
            known = results.last_reported(pod.status, run)
            health = results.initial(container, known)
            probed = by_name[container.name] = _ProbedRun(pod, container, run, health, known is not None)
        probed.pod, probed.run = pod, run
        return probed

    async def _repeat(self, probed: _ProbedRun, runtime: Runtime, kind: str, probe: api.Probe) -> None:
        pod, container, period = probed.pod, probed.container, probe.period_seconds
        delay = (probed.run.started or 0) + probe.initial_delay_seconds - time.time()
        # A restarted agent that probed everything at once would make its own probes time out.
        await asyncio.sleep(max(delay, random.uniform(0, period) if probed.adopted else 0))
        streak, quiet, quiet_until = Streak(), period, 0.0
        while True:
            began = time.monotonic()
            outcome = await checks.check(runtime, probed.pod, container, probe, self._ip)
            before = health = probed.health
            if outcome.passed is not None:
                streak = streak.after(outcome.passed)
                health = results.next_health(before, kind, probe, streak, pod.spec, time.time())
            needs_event = outcome.message and (health != before or began >= quiet_until)
            # Asked only when it matters, since the runtime answers for all the pod's containers.
            if health != before or needs_event:
                run = runtime.runs(pod).get(container.name)
                if not run or run.exit or before.failed:
                    # The container has ended or is being stopped, so this result says nothing about it.
                    return
            if health != before:
                probed.health = health
                self._changed(pod.metadata.uid)
            if needs_event:
                self._warn(pod, kind, outcome)
                quiet = min(2 * quiet, _LONGEST_EVENT_PAUSE)
                quiet_until = began + quiet
            await asyncio.sleep(began + period - time.monotonic())

    def _warn(self, pod: api.Pod, kind: str, outcome: Result) -> None:
        verb = {True: "warning", False: "failed", None: "errored"}[outcome.passed]
        reason = "ProbeWarning" if outcome.passed else "Unhealthy"
        self._reporter.event(pod, "Warning", reason, f"{kind.title()} probe {verb}: {outcome.message}")
