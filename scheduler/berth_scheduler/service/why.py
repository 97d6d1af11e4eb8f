"""Answers the API servers' questions from the live cache and profiles, between the replica's other work."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncGenerator, Callable, Generator, Mapping
from functools import partial
from typing import Any

from berth import BerthError, api
from berth.component.informer import Informer
from berth_scheduler.core import PluginError, Scheduler, actions, why
from berth_scheduler.framework.steps import batches
from berth_scheduler.service.extender_wire import ExtenderError
from berth_scheduler.service.extenders import ExtenderClients

log = logging.getLogger(__name__)

_SLICE_SECONDS = 0.01
# Explanations are interleaved, so a long one blocks no other. They are limited because one about a large gang
# holds a copy of the cache.
_EXPLANATIONS_AT_ONCE = 4
# A gRPC call takes several turns of the event loop, and `sleep(0)` would give it only one.
_PAUSE_SECONDS = 0.001


class Explainer:
    def __init__(self, scheduler: Scheduler, informer: Informer, extenders: ExtenderClients) -> None:
        self._scheduler = scheduler
        self._informer = informer
        self._extenders = extenders
        # One slice at a time, so that however many ask, placing and heartbeats get their turns.
        self._busy = asyncio.Lock()
        self._explaining = asyncio.Semaphore(_EXPLANATIONS_AT_ONCE)
        # Each of these holds a copy of the cache.
        self._forecasting, self._listing = asyncio.Lock(), asyncio.Lock()

    async def answer(self, call: api.TunnelCall) -> AsyncGenerator[bytes, None]:
        try:
            parts = await self._run(_encode(await self._answer(call)))
        except (Exception, SystemExit) as error:
            # Users' plugins run here, and a question must never end the scheduler.
            log.exception("cannot answer a call of %s", call.WhichOneof("call"))
            raise BerthError(f"the scheduler could not answer: {type(error).__name__}: {error}") from error
        yield b"".join(parts)

    async def _answer(self, call: api.TunnelCall) -> Any:
        audience = why.Audience.of(call.visibility)
        if call.HasField("forecast"):
            return await self._ask(call.forecast, self._forecasting, self._scheduler.forecast)
        if call.HasField("queue"):
            return await self._ask(
                call.queue, self._listing, partial(self._scheduler.jobs, audience=audience)
            )
        if call.HasField("accounting"):
            question = partial(self._scheduler.accounting, audience=audience)
            return await self._ask(call.accounting, self._explaining, question)
        return await self._explain(call.why, audience)

    async def _explain(self, call: api.WhyCall, audience: why.Audience) -> why.Answer:
        await self._informer.wait_for_version(call.version)
        external, notes = None, []
        try:
            if request := self._scheduler.extender_request(call.pod):
                external = await self._extenders.ask(request)
        except ExtenderError as error:
            notes = [f"This leaves the extenders out: {error}"]
        except PluginError:
            pass  # The answer meets the same fault, and reports it.
        async with self._explaining:
            answer: why.Answer = await self._run(self._scheduler.explain(call.pod, external, audience))
        answer["notes"] += notes
        return answer

    async def _ask(
        self,
        call: api.ForecastCall | api.QueueCall | api.AccountingCall,
        turn: asyncio.Lock | asyncio.Semaphore,
        question: Callable[[Any], Generator[actions.AskExtenders | None, Any, Any]],
    ) -> Any:
        async with turn:
            await self._informer.wait_for_version(call.version)
            return await self._run(question(call.request))

    async def _run(self, steps: Generator[actions.AskExtenders | None, Any, Any]) -> Any:
        """Work through the steps, with pauses for the event loop. Returns their result."""
        reply: object = None
        while True:
            async with self._busy:
                await self._informer.wait_for_version()
                request, began = None, time.monotonic()
                try:
                    while not request and time.monotonic() < began + _SLICE_SECONDS:
                        with self._scheduler.question_step():
                            request, reply = steps.send(reply), None
                except StopIteration as done:
                    return done.value
                finally:
                    await asyncio.sleep(max(_PAUSE_SECONDS, (time.monotonic() - began) / 4))
            try:
                reply = await self._extenders.ask(request) if request else None
            except ExtenderError as error:
                reply = error


def _encode(answer: Mapping[str, Any]) -> why.Steps[list[bytes]]:
    """As JSON, in parts. Its lists may have a hundred thousand items."""
    parts: list[bytes] = []
    for key, value in answer.items():
        parts.append(f"{', ' if parts else '{'}{json.dumps(key)}: ".encode())
        if not (isinstance(value, list) and value):
            parts.append(json.dumps(value).encode())
            continue
        for index, batch in enumerate(batches(value)):
            yield
            parts.append(f"{', ' if index else '['}{json.dumps(batch)[1:-1]}".encode())
        parts.append(b"]")
    return [*parts, b"}"]
