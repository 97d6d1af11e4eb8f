"""Sees a gang's binds through, part by part. Where one fails, the core is told of all that are left."""

from __future__ import annotations

import asyncio
import itertools
import time
from collections.abc import Callable, Sequence

from berth.machinery import objects
from berth_scheduler.core.entries import BINDING_GANG
from berth_scheduler.core.plans import PluginError
from berth_scheduler.core.scheduler import Decision, Scheduler
from berth_scheduler.service.bind_hooks import BindHooks, Wanting, wanting
from berth_scheduler.service.binder import Binder, binding_of
from berth_scheduler.service.volume_binder import VolumeBinder

_LOOK_SECONDS = 0.02
# Marks are stored at about 2,000 a second.
_MARKING_SECONDS = 60
_NO_PLUGINS = Wanting([], [], [])


class GangBinder:
    def __init__(
        self,
        scheduler: Scheduler,
        binder: Binder,
        hooks: BindHooks,
        volumes: VolumeBinder,
        changed: Callable[[], None],
    ) -> None:
        self._scheduler = scheduler
        self._binder, self._hooks, self._volumes = binder, hooks, volumes
        self._changed = changed

    async def bind(self, parts: Sequence[Sequence[Decision]]) -> None:
        members = [*itertools.chain(*parts)]
        async with asyncio.TaskGroup() as tasks:
            preparing = [tasks.create_task(self._prepare(each)) for each in members]
        prepared = [task.result() for task in preparing]
        fault = next((each for each in prepared if isinstance(each, str)), "")
        fault = fault or await self._await_marks(members[len(parts[0]) :])
        left = [*parts]
        while left and not fault:
            if not all(self._scheduler.assumed(each.pod.metadata.uid) for each in itertools.chain(*left)):
                fault = "one of its pods no longer waits for its node"
            elif error := await self._binder.bind_together(
                [binding_of(pod, node or "", self._scheduler) for pod, node, _ in left[0]]
            ):
                fault = str(error)
            else:
                del left[0]
        for each in itertools.chain(*left):
            self._scheduler.refused(each.pod.metadata.uid, f"with its gang: {fault}", time.monotonic())
        self._changed()
        bound = len(members) - sum(map(len, left))
        async with asyncio.TaskGroup() as tasks:
            for (pod, node, _), plugins in zip(members[:bound], prepared, strict=False):
                if isinstance(plugins, Wanting) and plugins.post_bind:
                    tasks.create_task(self._hooks.after(plugins, pod, node or ""))

    async def _prepare(self, member: Decision) -> Wanting | str:
        """Bind the pod's claims and run its pre-bind plugins. Returns its plugins, or what went wrong."""
        pod = member.pod
        try:
            plugins = wanting(self._scheduler.placers[pod.spec.scheduler_name].profile, pod) or _NO_PLUGINS
            if (booking := self._volumes.booking(pod)) and (
                failure := await self._volumes.bind(pod, booking)
            ):
                return f"pod {pod.metadata.name}: {failure}"
            await self._hooks.before(plugins, pod, member.node or "")
        except PluginError as error:
            return f"pod {pod.metadata.name}: {error}"
        return plugins

    async def _await_marks(self, later: list[Decision]) -> str:
        """Until the watch shows what the next leader would need in order to finish."""
        end = time.monotonic() + _MARKING_SECONDS
        while later := [each for each in later if self._lacks_mark(each)]:
            if time.monotonic() > end:
                return f"the nomination of pod {later[0].pod.metadata.name} could not be stored"
            await asyncio.sleep(_LOOK_SECONDS)
        return ""

    def _lacks_mark(self, member: Decision) -> bool:
        if (pod := self._scheduler.assumed(member.pod.metadata.uid)) is None:
            return False
        shown = objects.condition(pod, "PodScheduled")
        return not shown or shown.reason != BINDING_GANG or pod.status.nominated_node_name != member.node
