"""Probes the real containers that ask for it, with a task for each probe. The others cost nothing."""

from __future__ import annotations

import asyncio
import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from berth import api
from berth.machinery import objects
from berth_agent.pod import lifecycle
from berth_agent.pod.probes import checks, verdicts
from berth_agent.pod.probes.verdicts import Outcome, Streak
from berth_agent.pod.reporter import EventRecorder
from berth_agent.runtime import Health, Run, Runtime

# A probe that keeps failing gets Events ever more seldom, down to one in this many seconds.
_LONGEST_QUIET = 600


@dataclass
class _Patient:
    """One run under observation."""

    pod: api.Pod
    container: api.Container
    run: Run
    health: Health
    # Whether it was probed by an earlier agent.
    adopted: bool
    tasks: dict[str, asyncio.Task[None]] = field(default_factory=dict)

    def halt(self, keep: Mapping[str, api.Probe] | None = None) -> None:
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
        self._pods: dict[str, dict[str, _Patient]] = {}

    def examine(self, pod: api.Pod, runs: Mapping[str, Run]) -> Mapping[str, Run]:
        """The runs, each with its health."""
        examined = dict(runs)
        for container in lifecycle.containers(pod.spec):
            run = runs.get(container.name)
            if run and verdicts.probes_of(container):
                health = self._patient(pod, container, run).health
                examined[container.name] = run if run.health.failed else run._replace(health=health)
        return examined

    def follow(self, pod: api.Pod, runtime: Runtime, *, ending: bool) -> None:
        """Start and stop probing, to suit the runs that were last examined."""
        for patient in self._pods.get(pod.metadata.uid, {}).values():
            due: dict[str, api.Probe] = {}
            if patient.run.running and not patient.health.failed:
                probes = verdicts.probes_of(patient.container).items()
                due = {kind: probe for kind, probe in probes if (kind == "startup") != patient.health.started}
            if ending:
                # Only a pod that is being deleted can still be ready.
                due = {kind: due[kind] for kind in due if kind == "readiness" and objects.is_deleting(pod)}
            patient.halt(keep=due)
            for kind in due.keys() - patient.tasks.keys():
                patient.tasks[kind] = self._tasks.create_task(self._repeat(patient, runtime, kind, due[kind]))

    def forget(self, uid: str) -> None:
        for patient in self._pods.pop(uid, {}).values():
            patient.halt()

    def _patient(self, pod: api.Pod, container: api.Container, run: Run) -> _Patient:
        patients = self._pods.setdefault(pod.metadata.uid, {})
        patient = patients.get(container.name)
        if patient is None or patient.run.id != run.id:
            if patient:
                patient.halt()
            known = verdicts.recalled(pod.status, run)
            health = verdicts.initial(container, known)
            patient = patients[container.name] = _Patient(pod, container, run, health, known is not None)
        patient.pod, patient.run = pod, run
        return patient

    async def _repeat(self, patient: _Patient, runtime: Runtime, kind: str, probe: api.Probe) -> None:
        pod, container, period = patient.pod, patient.container, probe.period_seconds
        delay = (patient.run.started or 0) + probe.initial_delay_seconds - time.time()
        # A restarted agent that probed everything at once would make its own probes time out.
        await asyncio.sleep(max(delay, random.uniform(0, period) if patient.adopted else 0))
        streak, quiet, quiet_until = Streak(), period, 0.0
        while True:
            began = time.monotonic()
            outcome = await checks.check(runtime, patient.pod, container, probe, self._ip)
            run = runtime.runs(pod).get(container.name)
            if not run or run.exit or patient.health.failed:
                # Its end is the cause of this result, and must not be taken for the effect.
                return
            before = patient.health
            if outcome.passed is not None:
                streak = streak.after(outcome.passed)
                patient.health = verdicts.judge(before, kind, probe, streak, pod.spec, time.time())
            if patient.health != before:
                self._changed(pod.metadata.uid)
            if outcome.message and (patient.health != before or began >= quiet_until):
                self._complain(pod, kind, outcome)
                quiet = min(2 * quiet, _LONGEST_QUIET)
                quiet_until = began + quiet
            await asyncio.sleep(began + period - time.monotonic())

    def _complain(self, pod: api.Pod, kind: str, outcome: Outcome) -> None:
        verb = {True: "warning", False: "failed", None: "errored"}[outcome.passed]
        reason = "ProbeWarning" if outcome.passed else "Unhealthy"
        self._reporter.event(pod, "Warning", reason, f"{kind.title()} probe {verb}: {outcome.message}")
