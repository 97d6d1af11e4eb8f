"""Takes one pod through its life: carries out the state machine's plan, and reports the outcome."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from berth import api
from berth.machinery import objects
from berth_agent.pod import lifecycle, status
from berth_agent.pod.admit import Allocations, Rejection
from berth_agent.pod.hooks import Hooks
from berth_agent.pod.image_changes import ImageChanges
from berth_agent.pod.probes.prober import Prober
from berth_agent.pod.reporter import Reporter
from berth_agent.runtime import CannotStart, Run, Runtime
from berth_agent.volumes.manager import VolumeManager

_RETRY_START = 10


class Paused(Exception):
    """A sync has used up its time with containers still to start. The next goes on where it stopped."""


class Dependencies(NamedTuple):
    """What an agent's workers share."""

    reporter: Reporter
    prober: Prober
    hooks: Hooks
    # The node's IP.
    ip: str
    # Queues a pod for a sync, by its UID.
    changed: Callable[[str], None]


class Worker:
    """Has no task of its own, so an idle pod costs only memory. Call `sync` when anything has changed."""

    __slots__ = (
        "_allocations",
        "_deps",
        "_images",
        "_paused_errors",
        "_rejection",
        "_reported",
        "_sent_events",
        "_stop_by",
        "_volumes",
        "ended",
        "eviction",
        "gone",
        "pod",
        "runtime",
    )

    def __init__(
        self,
        pod: api.Pod,
        runtime: Runtime | None,
        allocations: Allocations,
        volumes: VolumeManager | None,
        deps: Dependencies,
    ) -> None:
        self.pod = pod
        self.runtime = runtime
        # Whether the cluster no longer has the pod.
        self.gone = False
        # Whether nothing of it runs, or ever will.
        self.ended = False
        self._allocations, self._deps = allocations, deps
        # None once the pod's volumes are released.
        self._volumes = volumes
        # The Events for what is being stopped or cannot start, so that each is sent once.
        self._sent_events: tuple[status.EventArgs, ...] = ()
        self._images = ImageChanges()
        # While a sync is paused, the containers that it could not start.
        self._paused_errors: dict[str, CannotStart] | None = None
        # Why the node is evicting the pod, if it is.
        self.eviction = status.eviction_of(pod) if self._is_real else ""
        self._rejection: Rejection | None = None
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

    def update(self, pod: api.Pod, *, gone: bool) -> bool:
        """Take the pod's newest version. Returns whether to sync: not if only our own status came back."""
        before, self.pod, self.gone = self.pod, pod, gone
        if gone or objects.is_finished(pod):
            # The scheduler counts its resources as free already, even if its processes need a moment.
            self._allocations.release(pod.metadata.uid)
            return True
        if self._volumes and self._is_real:
            self._volumes.record(pod)
        if pod.status != self._reported:
            return True
        # The two are equal. Sharing one object saves memory.
        self._reported = pod.status
        # An annotation can make a simulated pod unready.
        annotated = pod.metadata.annotations != before.metadata.annotations
        return annotated or objects.is_deleting(pod) or pod.spec != before.spec

    def reject(self, rejection: Rejection) -> None:
        if self.runtime:
            self.runtime.remove(self.pod)
        self._release()
        self.runtime, self._rejection = None, rejection
        self._deps.reporter.event(self.pod, "Warning", *rejection)

    def evict(self, message: str) -> None:
        self.eviction = message
        self._deps.reporter.event(self.pod, "Warning", "Evicted", message)
        self._deps.changed(self.pod.metadata.uid)

    def sync(self, until: float) -> float | None:
        """Do what is due. Returns when to sync again if nothing else happens.

        Raises Paused instead of starting a second container after `until`, a `time.monotonic()`.
        """
        pod, now, deps = self.pod, time.time(), self._deps
        settled = self.gone or objects.is_finished(pod)
        wake = None
        if self.runtime:
            if self._volumes and self._is_real and not settled:
                self._volumes.record(pod)
            runs, plan, errors = self._sync_containers(self.runtime, settled, now, until)
            deps.prober.follow(pod, self.runtime, ending=plan.ending)
            if plan.finished:
                deps.prober.forget(pod.metadata.uid)
                deps.hooks.forget(pod.metadata.uid)
                # Release before the status is sent, or Admit could reject the next pod for lack of room.
                self._release()
                if self.eviction:
                    plan.phase = "Failed"
            if not settled:
                update = status.report(pod, runs, plan, errors, deps.ip, now, self.runtime.address(pod))
                if self.eviction:
                    status.mark_evicted(update, self.eviction, now)
                self._report(update)
            self._send_events(runs, plan, errors)
            wake = lifecycle.earliest(plan.wake, now + _RETRY_START) if errors else plan.wake
            if not plan.finished:
                return wake
        elif self._rejection and not settled:
            self._report(status.rejected(pod, self._rejection, now))

        if self.gone and self.runtime:
            self.runtime.remove(pod)
            self.runtime = None
        elif settled and not self.gone and objects.is_deleting(pod):
            deps.reporter.delete(pod)
        return wake

    def _sync_containers(
        self, runtime: Runtime, settled: bool, now: float, until: float
    ) -> tuple[Mapping[str, Run], lifecycle.Plan, dict[str, CannotStart]]:
        """Start and stop containers until the plan asks for nothing new."""
        pod, deps = self.pod, self._deps
        deadline = lifecycle.active_deadline(pod, now)
        if settled or self.eviction or objects.is_deleting(pod) or (deadline and now >= deadline):
            # The deadline only ever moves closer, as when a second delete shortens the grace period.
            self._stop_by = lifecycle.earliest(self._stop_by, now + self._grace_period())
        errors, self._paused_errors, has_tried = self._paused_errors or {}, None, False
        while True:
            if runtime.simulated:
                runs = runtime.runs(pod)
            else:
                runs = deps.prober.annotate(pod, deps.hooks.annotate(pod, runtime))
            runs = self._images.annotate(pod, runs, now)
            plan = lifecycle.decide(pod.spec, runs, now, self._stop_by, deadline)
            progress = False
            for container, attempt in plan.start:
                if container.name not in errors:
                    if has_tried and time.monotonic() >= until:
                        self._paused_errors = errors
                        raise Paused
                    has_tried = True
                    try:
                        runtime.start(pod, container, attempt)
                        self._images.started(container)
                        progress = True
                    except CannotStart as error:
                        errors[container.name] = error
            for name, force in deps.hooks.run_pre_stop(pod, runtime, runs, plan, now).items():
                progress |= runtime.stop(pod, name, force=force)
            if not progress:
                return runs, plan, errors

    def _release(self) -> None:
        """Release the pod's resources and volumes, now that nothing of it runs."""
        self.ended = True
        self._allocations.release(self.pod.metadata.uid)
        if self._volumes:
            self._volumes.release(self.pod.metadata.uid)
            self._volumes = None

    def _send_events(
        self, runs: Mapping[str, Run], plan: lifecycle.Plan, errors: Mapping[str, CannotStart]
    ) -> None:
        if self._is_real:
            stops = [status.killing_event(name, runs[name]) for name in plan.stop]
            before, self._sent_events = (
                self._sent_events,
                (*stops, *status.start_error_events(self.pod.spec, errors)),
            )
            sent = set(before)
            for event in self._sent_events:
                if event not in sent:
                    self._deps.reporter.event(self.pod, *event)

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
            self._deps.reporter.status(update)
        if self._is_real:
            for event in status.transition_events(before, update.status):
                self._deps.reporter.event(self.pod, *event)

    @property
    def _is_real(self) -> bool:
        """Simulated pods come in thousands, and their Events would say nothing."""
        return self.runtime is not None and not self.runtime.simulated
