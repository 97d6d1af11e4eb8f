"""Binds a gang, one transaction at a time. If one fails, the binds of all remaining pods are refused."""

import asyncio
import itertools
import time
from collections.abc import Sequence

from berth.machinery import objects
from berth_scheduler.core import BINDING_GANG, PluginError, outcomes
from berth_scheduler.core.actions import BindPlugins, BindPod
from berth_scheduler.service.bind_hooks import BindHooks
from berth_scheduler.service.binder import Binder
from berth_scheduler.service.context import Context
from berth_scheduler.service.volume_binder import VolumeBinder

_POLL_SECONDS = 0.02
# The BindingGang marks are stored at about 2,000 a second.
_MARKING_SECONDS = 60


class GangBinder:
    def __init__(self, context: Context, binder: Binder, hooks: BindHooks, volumes: VolumeBinder) -> None:
        self._context, self._scheduler = context, context.scheduler
        self._binder, self._hooks, self._volumes = binder, hooks, volumes

    async def bind(self, parts: Sequence[Sequence[BindPod]]) -> None:
        members = [*itertools.chain(*parts)]
        async with asyncio.TaskGroup() as tasks:
            preparing = [tasks.create_task(self._prepare(each)) for each in members]
        prepared = [task.result() for task in preparing]
        fault = next((each for each in prepared if isinstance(each, str)), "")
        fault = fault or await self._await_marks(members[len(parts[0]) :])
        left = {each.pod.metadata.uid: each for each in members}
        for part in filter(None, parts):
            if not (fault or all(map(self._scheduler.assumed, left))):
                fault = "one of its pods no longer waits for its node"
            if not fault:
                made, fault = await self._binder.bind_together([each.binding() for each in part])
                left = {uid: each for uid, each in left.items() if uid not in made}
        for uid in left:
            self._context.send(outcomes.BindRefused(uid, f"with its gang: {fault}"))
        async with asyncio.TaskGroup() as tasks:
            for member, plugins in zip(members, prepared, strict=True):
                if (
                    isinstance(plugins, BindPlugins)
                    and plugins.post_bind
                    and member.pod.metadata.uid not in left
                ):
                    tasks.create_task(self._hooks.after(plugins, member))

    async def _prepare(self, member: BindPod) -> BindPlugins | str:
        """Bind the pod's claims and run its pre-bind plugins. Returns its plugins, or what went wrong."""
        pod = member.pod
        try:
            plugins = member.plugins() or BindPlugins()
            if failure := await self._volumes.bind(member):
                return f"pod {pod.metadata.name}: {failure}"
            await self._hooks.before(plugins, member)
        except PluginError as error:
            return f"pod {pod.metadata.name}: {error}"
        return plugins

    async def _await_marks(self, later: list[BindPod]) -> str:
        """Wait until the later parts are stored as nominated, so that a new leader could finish the bind."""
        end = time.monotonic() + _MARKING_SECONDS
        while later := [each for each in later if self._lacks_mark(each)]:
            if time.monotonic() > end:
                return f"the nomination of pod {later[0].pod.metadata.name} could not be stored"
            await asyncio.sleep(_POLL_SECONDS)
        return ""

    def _lacks_mark(self, member: BindPod) -> bool:
        if (pod := self._scheduler.assumed(member.pod.metadata.uid)) is None:
            return False
        shown = objects.condition(pod, "PodScheduled")
        return not shown or shown.reason != BINDING_GANG or pod.status.nominated_node_name != member.node
