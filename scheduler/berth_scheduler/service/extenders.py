"""Asks a profile's extenders about a pod, and turns their answers into `Advice`."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Self

import numpy as np

from berth_scheduler.core.extenders import APPROVAL, Objection, Verdicts, concerned
from berth_scheduler.core.placer import NO_ADVICE, Advice, Placer
from berth_scheduler.core.pods import PodInfo
from berth_scheduler.core.profile import Extender, Profile
from berth_scheduler.service.extender_wire import ExtenderError

if TYPE_CHECKING:
    from berth_scheduler.service.extender_client import ExtenderClient

log = logging.getLogger(__name__)

_TOP_EXTENDER_SCORE = 10


class Advisor:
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

    async def advice(self, placer: Placer, pod: PodInfo) -> Advice:
        """What the extenders say of the nodes that the pod fits now. Raises ExtenderError or PluginError."""
        extenders = concerned(placer.profile, pod.shape)
        if not extenders:
            return NO_ADVICE
        rows = placer.nodes.by_name()
        feasible = rows[placer.totals(pod.shape, pod.pod.metadata.uid)[rows] > -np.inf]
        nodes = {info.name: info.node for info in map(placer.nodes.infos.__getitem__, feasible.tolist())}

        objections: dict[str, Objection] = {}
        filtering = [extender for extender in extenders if extender.filter_verb]
        for extender in filtering:
            try:
                objections |= await self._clients[extender].filter(pod.pod, nodes) if nodes else {}
            except ExtenderError as error:
                if not extender.ignorable:
                    raise
                log.warning("carrying on: %s", error)
            nodes = {name: node for name, node in nodes.items() if name not in objections}

        points: Counter[str] = Counter()
        scale = placer.profile.top_score // _TOP_EXTENDER_SCORE
        for extender in extenders:
            if extender.prioritize_verb and len(nodes) > 1:
                try:
                    scores = await self._clients[extender].prioritize(pod.pod, nodes)
                    points.update({name: score * extender.weight * scale for name, score in scores.items()})
                except ExtenderError as error:
                    # As in Kubernetes, a preference that can't be had never keeps a pod from running.
                    log.warning("carrying on: %s", error)
        return Advice([(APPROVAL, Verdicts([*nodes], objections))] if filtering else (), dict(points))
