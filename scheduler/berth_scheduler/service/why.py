"""Answers `why` and `forecast` from the live cache and profiles, between the replica's other work."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import AsyncGenerator

from berth import BerthError, api
from berth.component.informer import Informer
from berth.machinery import objects
from berth_scheduler import why
from berth_scheduler.core.placer import NO_ADVICE, Advice
from berth_scheduler.core.plans import PluginError
from berth_scheduler.core.scheduler import Scheduler
from berth_scheduler.service.extender_wire import ExtenderError
from berth_scheduler.service.extenders import Advisor
from berth_scheduler.service.pacing import Pacer

log = logging.getLogger(__name__)


class Explainer:
    def __init__(self, scheduler: Scheduler, informer: Informer, advisor: Advisor) -> None:
        self._scheduler = scheduler
        self._informer = informer
        self._advisor = advisor
        # One at a time, so that however many ask, placing and heartbeats get their turns.
        self._busy = asyncio.Lock()
        # Each forecast holds a copy of the cache.
        self._forecasting = asyncio.Lock()

    async def answer(self, call: api.TunnelCall) -> AsyncGenerator[bytes, None]:
        try:
            work = self._forecast(call.forecast) if call.HasField("forecast") else self._explain(call.why)
            text = json.dumps(await work)
        except (Exception, SystemExit) as error:
            # Users' plugins run here, and a question must never end the scheduler.
            log.exception("cannot answer a call of %s", call.WhichOneof("call"))
            raise BerthError(f"the scheduler could not answer: {type(error).__name__}: {error}") from error
        yield text.encode()

    async def _explain(self, call: api.WhyCall) -> why.Answer:
        await self._informer.wait_for_version(call.version)
        advice, notes = await self._advice(call.pod)
        async with self._busy:
            answer = await self._work_through(why.answer(self._scheduler, call.pod, advice))
        answer["notes"] += notes
        return answer

    async def _forecast(self, call: api.ForecastCall) -> why.Forecast:
        async with self._forecasting:
            await self._informer.wait_for_version(call.version)
            steps, pacer = why.forecast(self._scheduler, call.request), Pacer()
            reply: Advice | Exception | None = None
            try:
                while True:
                    consult = steps.send(reply)
                    try:
                        reply = await self._advisor.advice(*consult) if consult else None
                    except (ExtenderError, PluginError) as error:
                        reply = error
                    if pacer.is_due():
                        await pacer.pause()
            except StopIteration as done:
                found: why.Forecast = done.value
                return found

    async def _advice(self, pod: api.Pod) -> tuple[Advice, list[str]]:
        placer = self._scheduler.placers.get(pod.spec.scheduler_name)
        if placer is None or pod.spec.node_name or objects.is_finished(pod):
            return NO_ADVICE, []
        try:
            return await self._advisor.advice(placer, self._scheduler.shapes.info(pod)), []
        except ExtenderError as error:
            return NO_ADVICE, [f"This leaves the extenders out: {error}"]
        except PluginError:
            # The answer meets the same fault, and reports it.
            return NO_ADVICE, []

    async def _work_through(self, steps: why.Steps[why.Answer]) -> why.Answer:
        pacer = Pacer()
        try:
            while True:
                await self._informer.wait_for_version()
                next(steps)
                if pacer.is_due():
                    await pacer.pause()
        except StopIteration as done:
            answer: why.Answer = done.value
            return answer
