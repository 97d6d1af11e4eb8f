"""The leader's loop: takes the core's actions, and hands each to the part that carries it out."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Awaitable, Callable, Sequence

from berth import BerthError, Change, Conflict, NotFound, api
from berth_scheduler.core import ExtenderResult, PluginError, Scheduler, actions, outcomes
from berth_scheduler.service import status_writes
from berth_scheduler.service.bind_hooks import BindHooks
from berth_scheduler.service.binder import Binder
from berth_scheduler.service.context import Cluster, Context
from berth_scheduler.service.extenders import ExtenderClients
from berth_scheduler.service.gang_binder import GangBinder
from berth_scheduler.service.volume_binder import SUPERSEDED, VolumeBinder

log = logging.getLogger(__name__)

# How long deciding may block the event loop, which also runs the watch, the binds and lease renewal.
_SLICE_SECONDS = 0.004
# If those then take long, the next slice is a share of their time, so that heavy changes can't starve it.
_CATCH_UP_SHARE, _LONGEST_SLICE = 0.25, 0.02
# After a slice that ran on past this, deciding pauses for a share of its time.
_LONG_SECONDS, _PAUSE_SHARE = 0.02, 0.1


class Term:
    """One term as the leader. Call `notify` whenever something has gone into the core."""

    def __init__(
        self,
        client: Cluster,
        fence: api.Fence,
        scheduler: Scheduler,
        caught_up: Callable[[], Awaitable[None]],
        extenders: ExtenderClients,
    ) -> None:
        self._scheduler, self._extenders = scheduler, extenders
        self._notified = asyncio.Event()
        self._context = context = Context(client, fence, scheduler, caught_up, self._notified.set)
        self._binder = Binder(client, fence, self._refused)
        self._hooks = BindHooks(context, self._binder)
        self._volumes = VolumeBinder(context)
        self._gangs = GangBinder(context, self._binder, self._hooks, self._volumes)
        self._tasks = asyncio.TaskGroup()

    def notify(self, changes: Sequence[Change]) -> None:
        self._volumes.wake(changes)
        self._notified.set()

    async def run(self) -> None:
        """Place pods until cancelled or fenced."""
        async with self._tasks:
            self._tasks.create_task(self._binder.run())
            self._tasks.create_task(status_writes.keep_records(self._context))
            ended = time.monotonic()
            while True:
                await self._context.caught_up()
                self._notified.clear()
                began = time.monotonic()
                seconds = min(max((began - ended) * _CATCH_UP_SHARE, _SLICE_SECONDS), _LONGEST_SLICE)
                bindings = self._run_slice(began + seconds)
                ended = time.monotonic()
                took = ended - began
                await self._binder.submit(bindings, more_follow=self._scheduler.next_due() == -math.inf)
                # A gRPC call takes many turns of the event loop. They must not each wait for a long step.
                await asyncio.sleep(took * _PAUSE_SHARE if took > _LONG_SECONDS else 0)
                if (
                    not self._notified.is_set()
                    and (pause := self._scheduler.next_due() - time.monotonic()) > 0
                ):
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(None if pause == math.inf else pause):
                            await self._notified.wait()
                    ended = time.monotonic()

    def _run_slice(self, end: float) -> list[api.PodBinding]:
        """Returns the binds that can be sent at once. Every other action gets a task."""
        bindings: list[api.PodBinding] = []
        start = self._tasks.create_task
        while (now := time.monotonic()) < end:
            if (due := self._scheduler.next_actions(now)) is None:
                return bindings
            for action in due:
                match action:
                    case actions.BindPod():
                        self._bind(action, bindings)
                    case actions.BindGang():
                        start(self._gangs.bind(action.parts))
                    case actions.Report():
                        start(status_writes.report(self._context, action))
                    case actions.Evict():
                        start(status_writes.evict(self._context, action))
                    case actions.AskExtenders():
                        start(self._ask_extenders(action))
        # Time ran out, and more may be due.
        self._notified.set()
        return bindings

    def _bind(self, bind: actions.BindPod, at_once: list[api.PodBinding]) -> None:
        try:
            plugins = bind.plugins()
        except PluginError as error:
            self._context.send(outcomes.BindRefused(bind.pod.metadata.uid, str(error)))
            return
        if plugins or bind.volumes:
            self._tasks.create_task(self._bind_in_steps(bind, plugins))
        else:
            at_once.append(bind.binding())

    async def _bind_in_steps(self, bind: actions.BindPod, plugins: actions.BindPlugins | None) -> None:
        if failure := await self._volumes.bind(bind):
            if failure != SUPERSEDED:
                self._context.send(outcomes.BindRefused(bind.pod.metadata.uid, failure))
        elif plugins:
            await self._hooks.run(plugins, bind)
        else:
            await self._binder.submit([bind.binding()])

    async def _ask_extenders(self, request: actions.AskExtenders) -> None:
        answer: ExtenderResult | Exception
        try:
            answer = await self._extenders.ask(request)
        except Exception as error:
            answer = error
        self._context.send(outcomes.ExtendersAnswered(request, answer))

    def _refused(self, binding: api.PodBinding, error: BerthError) -> None:
        about = {"pod": self._scheduler.assumed(binding.uid)}
        self._context.send(outcomes.BindRefused(binding.uid, str(error)))
        # A pod that was deleted or bound by someone else leaves the queue when the watch shows it.
        if not isinstance(error, Conflict | NotFound):
            log.warning("cannot bind pod %s/%s: %s", binding.namespace, binding.name, error, extra=about)
