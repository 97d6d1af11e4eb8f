"""All that a replica does during one term as the leader."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial

from berth import AsyncClient, BerthError, Conflict, NotFound, api
from berth.component.informer import Informer
from berth_scheduler.core.placer import Advice, Placer
from berth_scheduler.core.plans import PluginError
from berth_scheduler.core.scheduler import Decision, Scheduler
from berth_scheduler.plugins.volumes.stock import Booking
from berth_scheduler.service.bind_hooks import BindHooks, Wanting, wanting
from berth_scheduler.service.binder import Binder, binding_of
from berth_scheduler.service.evictor import Evictor
from berth_scheduler.service.extenders import Advisor
from berth_scheduler.service.gang_binder import GangBinder
from berth_scheduler.service.reporter import Reporter
from berth_scheduler.service.volume_binder import SUPERSEDED, VolumeBinder

log = logging.getLogger(__name__)

# How long deciding may keep the watch, the binds and the election's heartbeat from their turn.
_SLICE_SECONDS = 0.004


class Term:
    """Several loops, each of which takes its work from the core. Call `stir` when the core has changed."""

    def __init__(
        self,
        client: AsyncClient,
        fence: api.Fence,
        scheduler: Scheduler,
        informer: Informer,
        advisor: Advisor,
    ) -> None:
        self._scheduler = scheduler
        self._advisor = advisor
        # The term's version shows every bind of earlier leaders. And never decide in mid-relist.
        self._caught_up = partial(informer.wait_for_version, fence.term)
        self._binder = Binder(client, fence, self._refused)
        self._hooks = BindHooks(client, fence, scheduler, self._binder, self.stir)
        self._volumes = VolumeBinder(client, fence, scheduler, self._caught_up)
        self._gangs = GangBinder(scheduler, self._binder, self._hooks, self._volumes, self.stir)
        self._reporter = Reporter(client, fence, scheduler)
        self._evictor = Evictor(client, fence, scheduler)
        self._tasks = asyncio.TaskGroup()
        self._stirred = asyncio.Event()

    def stir(self) -> None:
        # This wakes the loops that wait now. The others look at the core before they wait.
        self._stirred.set()
        self._stirred.clear()

    async def run(self) -> None:
        """Place pods until cancelled or fenced."""
        with self._volumes.following():
            await self._run()

    async def _run(self) -> None:
        async with self._tasks:
            self._tasks.create_task(self._binder.run())
            self._tasks.create_task(self._repeat(self._reporter.report))
            self._tasks.create_task(self._repeat(self._reporter.reword))
            self._tasks.create_task(self._repeat(self._evictor.evict))
            for placer in self._scheduler.placers.values():
                if placer.profile.extenders:
                    self._tasks.create_task(self._repeat(partial(self._ask_extenders, placer)))
            while True:
                await self._caught_up()
                await self._carry_out(self._decide_for_a_slice())
                await self._until_due()

    async def _repeat(self, step: Callable[[], Awaitable[bool]]) -> None:
        """Take a step whenever there may be work. One that finds none returns False without waiting."""
        while True:
            await self._caught_up()
            if await step():
                self.stir()
            else:
                await self._stirred.wait()

    def _decide_for_a_slice(self) -> Iterator[Decision]:
        end = time.monotonic() + _SLICE_SECONDS
        while (now := time.monotonic()) < end and (decision := self._scheduler.decide(now)):
            yield decision

    async def _until_due(self) -> None:
        await asyncio.sleep(0)
        while (pause := self._scheduler.next_due() - time.monotonic()) > 0:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if pause == math.inf else pause):
                    await self._stirred.wait()

    async def _ask_extenders(self, placer: Placer) -> bool:
        """One pod at a time, so that a profile's pods keep their order."""
        entry = self._scheduler.queue.unpark(placer.profile.scheduler_name)
        if entry is None:
            return False
        asked = entry.info
        advice: Advice | Exception
        try:
            advice = await self._advisor.advice(placer, asked)
        except Exception as error:
            advice = error
        # With no node to ask about, nothing has yet let the other tasks run.
        await asyncio.sleep(0)
        await self._caught_up()
        await self._carry_out([self._scheduler.decide_advised(asked, advice, time.monotonic())])
        return True

    async def _carry_out(self, decisions: Iterable[Decision]) -> None:
        plain = []
        for pod, node, gang in decisions:
            if gang:
                self._tasks.create_task(self._gangs.bind(gang))
            if not node:
                continue
            try:
                plugins = wanting(self._scheduler.placers[pod.spec.scheduler_name].profile, pod)
            except PluginError as error:
                self._scheduler.refused(pod.metadata.uid, str(error), time.monotonic())
                continue
            if pod.spec.volumes and (booking := self._volumes.booking(pod)):
                self._tasks.create_task(self._bind_after_volumes(booking, plugins, pod, node))
            elif plugins:
                self._tasks.create_task(self._hooks.run(plugins, pod, node))
            else:
                plain.append(binding_of(pod, node, self._scheduler))
        self.stir()
        await self._binder.submit(plain, more_follow=self._scheduler.next_due() == -math.inf)

    async def _bind_after_volumes(
        self, booking: Booking, plugins: Wanting | None, pod: api.Pod, node: str
    ) -> None:
        if failure := await self._volumes.bind(pod, booking):
            if failure != SUPERSEDED:
                self._scheduler.refused(pod.metadata.uid, failure, time.monotonic())
            self.stir()
        elif plugins:
            await self._hooks.run(plugins, pod, node)
        else:
            await self._binder.submit([binding_of(pod, node, self._scheduler)])

    def _refused(self, binding: api.PodBinding, error: BerthError) -> None:
        about = {"pod": self._scheduler.assumed(binding.uid)}
        self._scheduler.refused(binding.uid, str(error), time.monotonic())
        self.stir()
        # A pod that was deleted or bound by someone else leaves the queue when the watch shows it.
        if not isinstance(error, Conflict | NotFound):
            log.warning("cannot bind pod %s/%s: %s", binding.namespace, binding.name, error, extra=about)
