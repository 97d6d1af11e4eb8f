"""One scheduler replica of a Kubernetes cluster. Its leader's loop is that of Berth's own control plane."""

import asyncio
import dataclasses
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from berth import Change, api
from berth.machinery import objects
from berth.telemetry import health
from berth_scheduler.core import Profile, Scheduler, TimedPod, outcomes
from berth_scheduler.framework.unsupported import Unsupported
from berth_scheduler.kubernetes import queue_labels
from berth_scheduler.kubernetes.attachments import Attachments
from berth_scheduler.kubernetes.client import KubernetesClient
from berth_scheduler.kubernetes.credentials import Kubeconfig
from berth_scheduler.kubernetes.decoding import Other
from berth_scheduler.kubernetes.election import Election
from berth_scheduler.kubernetes.informer import Informer
from berth_scheduler.kubernetes.resources import ATTACHMENTS, OTHER_KINDS, PODS, Resource
from berth_scheduler.kubernetes.session import Session
from berth_scheduler.kubernetes.shadow import Shadow
from berth_scheduler.plugins import unmodelled
from berth_scheduler.service import metrics
from berth_scheduler.service.extenders import ExtenderClients
from berth_scheduler.service.replica import Replica

log = logging.getLogger(__name__)

# Pods come last, so that the first listing has what they refer to.
WATCHED = (
    *OTHER_KINDS,
    ATTACHMENTS,
    *(Resource.of(kind) for kind in Scheduler.KINDS if kind is not api.Pod),
    PODS,
)


class Settings(NamedTuple):
    kubeconfig: Kubeconfig
    name: str
    # NAMESPACE/NAME.
    lease: str
    lease_seconds: int
    dry_run: bool = False


async def serve(settings: Settings, profiles: Sequence[Profile]) -> None:
    """Run a replica until cancelled."""
    async with (
        Session(settings.kubeconfig) as session,
        ExtenderClients(profiles) as extenders,
        asyncio.TaskGroup() as tasks,
    ):
        host = Host(session, settings, profiles, extenders)
        metrics.observe(host.scheduler)
        health.set_readiness_check(host.informer.unready_reason)
        tasks.create_task(host.informer.run())
        # Campaigning with a cold cache could take the lease from a replica that is ready to use it.
        await host.informer.current()
        tasks.create_task(host.replica.keep_warm())
        server = session.credentials.server
        if settings.dry_run:
            log.info("shadowing the schedulers of %s, and writing nothing", server)
            await host.shadow()
        else:
            log.info(
                "placing the pods of %s whose schedulerName is %s",
                server,
                " or ".join(host.scheduler.profiles),
            )
            tasks.create_task(host.client.write_events())
            await host.election.campaign(host.lead)


class Host:
    def __init__(
        self, session: Session, settings: Settings, profiles: Sequence[Profile], extenders: ExtenderClients
    ) -> None:
        self._other_kinds, self._others = unmodelled.OtherKinds(), dict[str, dict[str, Any]]()
        self._queue_labels, self._attachments = queue_labels.QueueLabels(), Attachments()
        self._shadow: Shadow | None = None
        self.informer = Informer(session, WATCHED, self._observe)
        self.election = Election(session, settings.lease, settings.lease_seconds, settings.name)
        self.client = KubernetesClient(session, self.election.check, self.informer.is_served)
        guards = (
            Unsupported(self._other_kinds.find),
            Unsupported(queue_labels.unenforced, sees_requests=False),
            unmodelled.UnknownTaints(),
        )
        self.scheduler = Scheduler(
            [dataclasses.replace(each, filters=(*guards, *each.filters)) for each in profiles],
            observer=_Recorder((each.scheduler_name for each in profiles), self.client.record),
            clock=time.monotonic,
            keeps_scores=False,
            wall_clock=time.time,
            has_transactions=False,
        )
        self.replica = Replica(self.client, self.scheduler, extenders)

    async def lead(self) -> None:
        await self.informer.catch_up()
        await self.replica.lead(api.Fence(), self.informer.current)

    async def shadow(self) -> None:
        self._shadow = Shadow(self.scheduler)
        try:
            await asyncio.Event().wait()
        finally:
            self._shadow.sum_up()

    def _observe(self, changes: list[Change]) -> None:
        if not (changes := [*self._attachments.apply(changes)]):
            return
        if isinstance(changes[0].object, Other):
            self._observe_others(changes)
        elif self._shadow:
            for change in self._queue_labels.apply(changes):
                self._shadow.compare(change)
                self.replica.observe([change])
        else:
            self.replica.observe([*self._queue_labels.apply(changes)])

    def _observe_others(self, changes: list[Change]) -> None:
        for kind, (meta, manifest), _ in changes:
            self._others[meta.uid] = manifest
            if kind == "DELETED":
                del self._others[meta.uid]
        self._other_kinds.read(self._others.values())
        self.scheduler.handle(outcomes.OtherKindsChanged(), time.monotonic())
        self.replica.notify()


class _Recorder(metrics.Metrics):
    """Berth's own API server derives the Event of a bind from the pod. Kubernetes needs it written."""

    def __init__(self, profiles: Iterable[str], record: Callable[[api.Event], None]) -> None:
        super().__init__(profiles)
        self._record = record

    def bound(self, entry: TimedPod, node: str, now: float) -> None:
        super().bound(entry, node, now)
        self._record(objects.scheduled_event(entry.info.pod, node, time.time()))
