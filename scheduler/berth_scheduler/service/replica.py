"""One scheduler replica. It always follows the cluster, and decides only while it leads."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence

from berth import AsyncClient, Change, Connection, api
from berth.component import election, renewal, tunnel
from berth.component.informer import Informer
from berth.telemetry import health
from berth_scheduler.core.placer import Placer
from berth_scheduler.core.profile import Profile
from berth_scheduler.core.scheduler import Scheduler
from berth_scheduler.plugins import DEFAULT_PROFILE
from berth_scheduler.service import metrics, monitors
from berth_scheduler.service.extenders import Advisor
from berth_scheduler.service.term import Term
from berth_scheduler.service.why import Explainer

ELECTION = "scheduler"
_WARM_SECONDS = 0.5
_ANY_POD = api.Pod(spec=api.PodSpec(containers=[api.Container(image="any")]))


async def serve(connection: Connection, name: str, profiles: Sequence[Profile]) -> None:
    """Run a replica until cancelled."""
    async with (
        Advisor(profiles) as advisor,
        AsyncClient(connection, retry_for=None) as client,
        asyncio.TaskGroup() as tasks,
    ):
        replica = Replica(client, profiles, advisor)
        metrics.observe(replica.scheduler)
        health.set_readiness_check(replica.informer.unready_reason)
        tasks.create_task(replica.informer.run())
        tasks.create_task(renewal.keep_renewed(connection))
        explainer = Explainer(replica.scheduler, replica.informer, advisor)
        tasks.create_task(tunnel.serve(connection, api.AttachRequest(scheduler=name), explainer.answer))
        # Standing with a cold cache could take the term from a replica that is ready to use it.
        await replica.informer.wait_for_version()
        tasks.create_task(replica.keep_warm())
        tasks.create_task(monitors.run(replica.scheduler, client, replica.stir))
        await election.campaign(connection, ELECTION, name, replica.lead)


class Replica:
    """Joins the core to the cluster. Run `informer` throughout, and `lead` during each term."""

    def __init__(self, client: AsyncClient, profiles: Sequence[Profile], advisor: Advisor) -> None:
        self.scheduler = Scheduler(
            profiles, witness=metrics.Metrics(each.scheduler_name for each in profiles)
        )
        self.advisor = advisor
        self.informer = Informer(
            client, [api.Selection(kind=kind.__name__) for kind in Scheduler.KINDS], self._observe
        )
        self._client = client
        self._term: Term | None = None

    async def lead(self, fence: api.Fence) -> None:
        """Place pods until cancelled or fenced."""
        self._term = Term(self._client, fence, self.scheduler, self.informer, self.advisor)
        try:
            await self._term.run()
        finally:
            self._term = None
            # A write still on its way either commits before the next term begins, or is fenced.
            self.scheduler.stand_down()

    async def keep_warm(self) -> None:
        """Keep up the columns that are made on first use, which would else delay a takeover's first bind."""
        nodes = self.scheduler.cache.nodes
        # The default profile, so that no plugin of a user's is asked about a pod that doesn't exist.
        placer, pod = Placer(nodes, DEFAULT_PROFILE), self.scheduler.shapes.of(_ANY_POD)
        warm_at = None
        while True:
            if warm_at != nodes.node_changes.clock and len(nodes.by_name()):
                warm_at = nodes.node_changes.clock
                placer.totals(pod)
            await asyncio.sleep(_WARM_SECONDS)

    def _observe(self, changes: list[Change]) -> None:
        now = time.monotonic()
        for change in changes:
            self.scheduler.observe(change, now)
        self.stir()

    def stir(self) -> None:
        """Tell the term, if there is one, that the core has changed."""
        if self._term:
            self._term.stir()
