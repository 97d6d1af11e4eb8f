"""Takes one pod through its life: carries out the state machine's plan, and reports the outcome."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from berth import api
from berth.machinery import objects
from berth_agent.pod import lifecycle, status
from berth_agent.pod.admit import Books, Refusal
from berth_agent.pod.hooks import Hooks
from berth_agent.pod.image_changes import ImageChanges
from berth_agent.pod.probes.prober import Prober
from berth_agent.pod.reporter import Reporter
from berth_agent.runtime import CannotStart, Run, Runtime
from berth_agent.volumes.manager import Supplies

_RETRY_START = 10


class Tools(NamedTuple):
    """What an agent's workers share."""

    reporter: Reporter
    prober: Prober
    hooks: Hooks
    # The node's.
    ip: str
    # Queues a pod for a sync, by its UID.
    changed: Callable[[str], None]


class Worker:
    """Has no task of its own, so an idle pod costs only memory. Call `step` when anything has changed."""

    __slots__ = (
        "_books",
        "_images",
        "_notices",
        "_refusal",
        "_reported",
        "_stop_by",
        "_supplies",
        "_tools",
        "ended",
        "eviction",
        "gone",
        "pod",
        "runtime",
    )

    def __init__(
        self, pod: api.Pod, runtime: Runtime | None, books: Books, supplies: Supplies | None, tools: Tools
    ) -> None:
        self.pod = pod
        self.runtime = runtime
        # Whether the cluster no longer has the pod.
        self.gone = False
        # Whether nothing of it runs, or ever will.
        self.ended = False
        self._books, self._tools = books, tools
        # None once it holds nothing for the pod.
        self._supplies = supplies
        # The Events for what is being stopped or cannot start, so that each is sent once.
        self._notices: tuple[status.Notice, ...] = ()
        self._images = ImageChanges()
        # Why the node is evicting the pod, if it is.
        self.eviction = status.eviction_of(pod) if self._is_real else ""
        self._refusal: Refusal | None = None
        self._reported: api.PodStatus | None = None
        self._stop_by: float | None = None

    @property
    def done(self) -> bool:
        """Whether nothing is left of the pod, here or in the cluster."""
        return self.gone and self.runtime is None

    @property
    def phase(self) -> str:
        """As last reported, which the cluster may not show yet."""
        return (self._reported or self.pod.status).phase

    @property
    def evictable(self) -> bool:
        return not (self.gone or self.ended or self.eviction)

    def see(self, pod: api.Pod, *, gone: bool) -> bool:
        """Take the pod's newest version. Returns False if it only echoes our own report."""
        before, self.pod, self.gone = self.pod, pod, gone
        if gone or objects.is_finished(pod):
            # The scheduler has given its room away already, even if its processes need a moment.
            self._books.release(pod.metadata.uid)
            return True
        if self._supplies and self._is_real:
            self._supplies.record(pod)
        if pod.status != self._reported:
            return True
        # Equal, and this way the pod's status is in memory once.
        self._reported = pod.status
        # An annotation can make a simulated pod unready.
        annotated = pod.metadata.annotations != before.metadata.annotations
        return annotated or objects.is_deleting(pod) or pod.spec != before.spec

    def refuse(self, refusal: Refusal) -> None:
        if self.runtime:
            self.runtime.remove(self.pod)
        self._release()
        self.runtime, self._refusal = None, refusal
        self._tools.reporter.event(self.pod, "Warning", *refusal)

    def evict(self, message: str) -> None:
        self.eviction = message
        self._tools.reporter.event(self.pod, "Warning", "Evicted", message)
        self._tools.changed(self.pod.metadata.uid)

    def step(self) -> float | None:
        """Do what is due. Returns when to step again if nothing else happens."""
        pod, now, tools = self.pod, time.time(), self._tools
        settled = self.gone or objects.is_finished(pod)
        wake = None
        if self.runtime:
            if self._supplies and self._is_real and not settled:
                self._supplies.record(pod)
            runs, plan, faults = self._drive(self.runtime, settled, now)
            tools.prober.follow(pod, self.runtime, ending=plan.ending)
            if plan.finished:
                tools.prober.forget(pod.metadata.uid)
                tools.hooks.forget(pod.metadata.uid)
                # Before anyone hears of the end, and sends a successor.
                self._release()
                if self.eviction:
                    plan.phase = "Failed"
            if not settled:
                update = status.report(pod, runs, plan, faults, tools.ip, now, self.runtime.address(pod))
                if self.eviction:
                    status.mark_evicted(update, self.eviction, now)
                self._report(update)
            self._announce(runs, plan, faults)
            wake = lifecycle.earliest(plan.wake, now + _RETRY_START) if faults else plan.wake
            if not plan.finished:
                return wake
        elif self._refusal and not settled:
            self._report(status.refused(pod, self._refusal, now))

        if self.gone and self.runtime:
            self.runtime.remove(pod)
            self.runtime = None
        elif settled and not self.gone and objects.is_deleting(pod):
            tools.reporter.delete(pod)
        return wake

    def _drive(
        self, runtime: Runtime, settled: bool, now: float
    ) -> tuple[Mapping[str, Run], lifecycle.Plan, dict[str, CannotStart]]:
        """Start and stop containers until the plan asks for nothing new."""
        pod, tools = self.pod, self._tools
        deadline = lifecycle.active_deadline(pod, now)
        if settled or self.eviction or objects.is_deleting(pod) or (deadline and now >= deadline):
            # The deadline only ever moves closer, as when a second delete shortens the grace period.
            self._stop_by = lifecycle.earliest(self._stop_by, now + self._grace_period())
        faults: dict[str, CannotStart] = {}
        while True:
            if runtime.simulated:
                runs = runtime.runs(pod)
            else:
                runs = tools.prober.examine(pod, tools.hooks.examine(pod, runtime))
            runs = self._images.examine(pod, runs, now)
            plan = lifecycle.decide(pod.spec, runs, now, self._stop_by, deadline)
            progress = False
            for container, attempt in plan.start:
                if container.name not in faults:
                    try:
                        runtime.start(pod, container, attempt)
                        self._images.started(container)
                        progress = True
                    except CannotStart as fault:
                        faults[container.name] = fault
            for name, force in tools.hooks.precede(pod, runtime, runs, plan, now).items():
                progress |= runtime.stop(pod, name, force=force)
            if not progress:
                return runs, plan, faults

    def _release(self) -> None:
        """Give back what the pod held, now that nothing of it runs."""
        self.ended = True
        self._books.release(self.pod.metadata.uid)
        if self._supplies:
            self._supplies.release(self.pod.metadata.uid)
            self._supplies = None

    def _announce(
        self, runs: Mapping[str, Run], plan: lifecycle.Plan, faults: Mapping[str, CannotStart]
    ) -> None:
        if self._is_real:
            stops = [status.killing(name, runs[name]) for name in plan.stop]
            before, self._notices = self._notices, (*stops, *status.complaints(self.pod.spec, faults))
            for notice in self._notices:
                if notice not in before:
                    self._tools.reporter.event(self.pod, *notice)

    def _grace_period(self) -> int:
        meta = self.pod.metadata
        if self.gone or self.eviction:
            return lifecycle.SHORTEST_GRACE
        if meta.HasField("deletion_grace_period_seconds"):
            return meta.deletion_grace_period_seconds
        return lifecycle.grace_period(self.pod.spec)

    def _report(self, update: api.Pod) -> None:
        before, self._reported = self._reported or self.pod.status, update.status
        if update.status != self.pod.status:
            self._tools.reporter.status(update)
        if self._is_real:
            for event in status.news(before, update.status):
                self._tools.reporter.event(self.pod, *event)

    @property
    def _is_real(self) -> bool:
        """Simulated pods come in thousands, and their Events would say nothing."""
        return self.runtime is not None and not self.runtime.simulated
