"""Takes one pod through its life: carries out the state machine's plan, and reports the outcome."""

from __future__ import annotations

import time
from collections.abc import Mapping

from berth import api, objects
from berth_agent import lifecycle, status
from berth_agent.admit import Books, Refusal
from berth_agent.probes.prober import Prober
from berth_agent.reporter import Reporter
from berth_agent.runtime import CannotStart, Run, Runtime
from berth_agent.supplies import Supplies

# What the kubelet still gives to a pod that was deleted by force.
_SHORTEST_GRACE = 2
_RETRY_START = 10


class Worker:
    """Has no task of its own, so an idle pod costs only memory. Call `step` when anything has changed."""

    __slots__ = (
        "_books",
        "_faults",
        "_refusal",
        "_reported",
        "_stop_by",
        "_supplies",
        "gone",
        "pod",
        "runtime",
    )

    def __init__(
        self, pod: api.Pod, runtime: Runtime | None, books: Books, supplies: Supplies | None
    ) -> None:
        self.pod = pod
        self.runtime = runtime
        # Whether the cluster no longer has the pod.
        self.gone = False
        self._books = books
        # None once it holds nothing for the pod.
        self._supplies = supplies
        # The Events for what keeps containers from starting, so that each is sent once.
        self._faults: tuple[status.Notice, ...] = ()
        self._refusal: Refusal | None = None
        self._reported: api.PodStatus | None = None
        self._stop_by: float | None = None

    @property
    def done(self) -> bool:
        """Whether nothing is left of the pod, here or in the cluster."""
        return self.gone and self.runtime is None

    def see(self, pod: api.Pod, *, gone: bool) -> bool:
        """Take the pod's newest version. Returns False if it only echoes our own report."""
        before, self.pod, self.gone = self.pod, pod, gone
        if gone or objects.is_finished(pod):
            # The scheduler has given its room away already, even if its processes need a moment.
            self._books.release(pod.metadata.uid)
            return True
        if pod.status != self._reported:
            return True
        # Equal, and this way the pod's status is in memory once.
        self._reported = pod.status
        # An annotation can make a simulated pod unready.
        annotated = pod.metadata.annotations != before.metadata.annotations
        return annotated or objects.is_deleting(pod) or pod.spec != before.spec

    def refuse(self, refusal: Refusal, reporter: Reporter) -> None:
        if self.runtime:
            self.runtime.remove(self.pod)
        self._release()
        self.runtime, self._refusal = None, refusal
        reporter.event(self.pod, "Warning", *refusal)

    def step(self, reporter: Reporter, prober: Prober, ip: str) -> float | None:
        """Do what is due. Returns when to step again if nothing else happens."""
        pod, now = self.pod, time.time()
        settled = self.gone or objects.is_finished(pod)
        wake = None
        if self.runtime:
            runs, plan, faults = self._drive(self.runtime, reporter, prober, settled, now)
            prober.follow(pod, self.runtime, ending=plan.ending)
            if plan.finished:
                prober.forget(pod.metadata.uid)
                # Before anyone hears of the end, and sends a successor.
                self._release()
            if not settled:
                address = self.runtime.address(pod)
                self._report(reporter, status.report(pod, runs, plan, faults, ip, now, address))
                self._complain(reporter, faults)
            wake = lifecycle.earliest(plan.wake, now + _RETRY_START) if faults else plan.wake
            if not plan.finished:
                return wake
        elif self._refusal and not settled:
            self._report(reporter, status.refused(pod, self._refusal, now))

        if self.gone and self.runtime:
            self.runtime.remove(pod)
            self.runtime = None
        elif settled and not self.gone and objects.is_deleting(pod):
            reporter.delete(pod)
        return wake

    def _drive(
        self, runtime: Runtime, reporter: Reporter, prober: Prober, settled: bool, now: float
    ) -> tuple[Mapping[str, Run], lifecycle.Plan, dict[str, CannotStart]]:
        """Start and stop containers until the plan asks for nothing new."""
        pod = self.pod
        deadline = lifecycle.active_deadline(pod, now)
        if settled or objects.is_deleting(pod) or (deadline and now >= deadline):
            # The deadline only ever moves closer, as when a second delete shortens the grace period.
            self._stop_by = lifecycle.earliest(self._stop_by, now + self._grace_period())
        faults: dict[str, CannotStart] = {}
        while True:
            runs = runtime.runs(pod) if runtime.simulated else prober.examine(pod, runtime.runs(pod))
            plan = lifecycle.decide(pod.spec, runs, now, self._stop_by, deadline)
            progress = False
            for container, attempt in plan.start:
                if container.name not in faults:
                    try:
                        runtime.start(pod, container, attempt)
                        progress = True
                    except CannotStart as fault:
                        faults[container.name] = fault
            for name, force in plan.stop.items():
                if runtime.stop(pod, name, force=force):
                    progress = True
                    if self._is_real:
                        why = f": it failed its {kind} probe" if (kind := runs[name].health.failed) else ""
                        reporter.event(pod, "Normal", "Killing", f"Stopping container {name}{why}")
            if not progress:
                return runs, plan, faults

    def _release(self) -> None:
        """Give back what the pod held, now that nothing of it runs."""
        self._books.release(self.pod.metadata.uid)
        if self._supplies:
            self._supplies.release(self.pod.metadata.uid)
            self._supplies = None

    def _complain(self, reporter: Reporter, faults: Mapping[str, CannotStart]) -> None:
        if self._is_real:
            before, self._faults = self._faults, status.complaints(self.pod.spec, faults)
            for notice in self._faults:
                if notice not in before:
                    reporter.event(self.pod, *notice)

    def _grace_period(self) -> int:
        meta = self.pod.metadata
        if self.gone:
            return _SHORTEST_GRACE
        if meta.HasField("deletion_grace_period_seconds"):
            return meta.deletion_grace_period_seconds
        return lifecycle.grace_period(self.pod.spec)

    def _report(self, reporter: Reporter, update: api.Pod) -> None:
        before, self._reported = self._reported or self.pod.status, update.status
        if update.status != self.pod.status:
            reporter.status(update)
        if self._is_real:
            for event in status.news(before, update.status):
                reporter.event(self.pod, *event)

    @property
    def _is_real(self) -> bool:
        """Simulated pods come in thousands, and their Events would say nothing."""
        return self.runtime is not None and not self.runtime.simulated
