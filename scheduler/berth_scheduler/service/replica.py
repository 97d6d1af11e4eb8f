"""One scheduler replica. It always follows the cluster, and decides only while it leads."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import math
import time

from berth import AsyncClient, BerthError, Change, Conflict, Connection, NotFound, api, election
from berth.informer import Informer
from berth_scheduler.core.profile import Profile
from berth_scheduler.core.scheduler import Scheduler
from berth_scheduler.service.binder import Binder
from berth_scheduler.service.reporter import Reporter

log = logging.getLogger(__name__)

ELECTION = "scheduler"
# How long deciding may keep the watch, the binds and the election's heartbeat from their turn.
_SLICE_SECONDS = 0.004


async def serve(connection: Connection, name: str, profile: Profile) -> None:
    """Run a replica until cancelled."""
    async with AsyncClient(connection, retry_for=None) as client, asyncio.TaskGroup() as tasks:
        replica = Replica(client, profile)
        tasks.create_task(replica.informer.run())
        # Standing with a cold cache could take the term from a replica that is ready to use it.
        await replica.informer.reach()
        await election.campaign(connection, ELECTION, name, replica.lead)


class Replica:
    """Joins the core to the cluster. Run `informer` throughout, and `lead` during each term."""

    def __init__(self, client: AsyncClient, profile: Profile) -> None:
        self.scheduler = Scheduler([profile])
        self.informer = Informer(
            client, [api.Selection(kind=kind.__name__) for kind in Scheduler.KINDS], self._observe
        )
        self._client = client
        self._reporter = Reporter(client, self.scheduler.queue.entries, profile.scheduler_name)
        self._changed = asyncio.Event()

    async def lead(self, fence: api.Fence) -> None:
        """Place pods until cancelled or fenced."""
        binder = Binder(self._client, fence, self._refused)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(binder.run())
                tasks.create_task(self._reporter.run(fence))
                while True:
                    # The term's version shows every bind of earlier leaders. And never decide in mid-relist.
                    await self.informer.reach(fence.term)
                    await binder.submit(self._decide_for_a_slice())
                    await self._until_due()
        finally:
            # A bind still on its way either commits before the next term begins, or is fenced.
            self.scheduler.stand_down()

    def _observe(self, changes: list[Change]) -> None:
        for change in changes:
            self.scheduler.observe(change)
            if change.type == "MODIFIED":
                self._reporter.check(change.object.metadata.uid)
        self._changed.set()

    def _decide_for_a_slice(self) -> list[api.PodBinding]:
        bindings = []
        end = time.monotonic() + _SLICE_SECONDS
        while (now := time.monotonic()) < end and (decision := self.scheduler.decide(now)):
            meta = decision.pod.metadata
            if decision.node:
                bindings.append(
                    api.PodBinding(namespace=meta.namespace, name=meta.name, uid=meta.uid, node=decision.node)
                )
            else:
                self._reporter.check(meta.uid)
        return bindings

    async def _until_due(self) -> None:
        await asyncio.sleep(0)
        while (pause := self.scheduler.queue.next_due() - time.monotonic()) > 0:
            self._changed.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if pause == math.inf else pause):
                    await self._changed.wait()

    def _refused(self, binding: api.PodBinding, error: BerthError) -> None:
        self.scheduler.refused(binding.uid, str(error), time.monotonic())
        self._changed.set()
        # A pod that was deleted or bound by someone else leaves the queue when the watch shows it.
        if not isinstance(error, Conflict | NotFound):
            log.warning("cannot bind pod %s/%s: %s", binding.namespace, binding.name, error)
            self._reporter.check(binding.uid)
