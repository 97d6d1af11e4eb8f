"""Asks a profile's extenders about a pod: first their filters, and then their scores."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Self

from berth_scheduler.core import (
    Extender,
    ExtenderResult,
    FailedNode,
    Profile,
    actions,
)
from berth_scheduler.service.extender_wire import ExtenderError

if TYPE_CHECKING:
    from berth_scheduler.service.extender_client import ExtenderClient

log = logging.getLogger(__name__)


class ExtenderClients:
    """Use it with `async with`, which keeps the connections."""

    def __init__(self, profiles: Iterable[Profile]) -> None:
        self._extenders = {extender for profile in profiles for extender in profile.extenders}
        self._clients: dict[Extender, ExtenderClient] = {}
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        """Raises Invalid if an extender's certificates can't be used."""
        async with AsyncExitStack() as stack:
            for extender in self._extenders:
                # Importing aiohttp takes a while, and few clusters need it.
                from berth_scheduler.service import extender_client

                self._clients[extender] = await stack.enter_async_context(extender_client.connect(extender))
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def ask(self, request: actions.AskExtenders) -> ExtenderResult:
        """Raises ExtenderError."""
        pod, nodes = request.pod.pod, request.nodes
        failed: dict[str, FailedNode] = {}
        for extender in request.extenders:
            try:
                if extender.filter_verb and nodes:
                    failed |= await self._clients[extender].filter(pod, nodes)
            except ExtenderError as error:
                if not extender.ignorable:
                    raise
                log.warning("carrying on: %s", error)
            nodes = {name: node for name, node in nodes.items() if name not in failed}

        points: Counter[str] = Counter()
        for extender in request.extenders:
            if extender.prioritize_verb and len(nodes) > 1:
                try:
                    scores = await self._clients[extender].prioritize(pod, nodes)
                    points.update({name: score * extender.weight for name, score in scores.items()})
                except ExtenderError as error:
                    # As in Kubernetes, a failed prioritizer never keeps a pod from running.
                    log.warning("carrying on: %s", error)
        return request.result(failed, points)
