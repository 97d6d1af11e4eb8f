"""Takes a pod through the pre-bind, bind and post-bind plugins that want it."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from berth import BerthError, NotFound, Unavailable, api
from berth.machinery import objects
from berth_scheduler.core import PluginError, backoff, outcomes, storable
from berth_scheduler.core.actions import BindPlugins, BindPod
from berth_scheduler.framework import Bind, PostBind, PreBind
from berth_scheduler.service.binder import Binder
from berth_scheduler.service.context import Context

log = logging.getLogger(__name__)

# Calls in progress to one plugin. Each has its own limit, so that a slow one holds up no other.
_CALLS_AT_ONCE = 64
# After these, a write may still be on its way. TimeoutError is an OSError.
_UNANSWERED = (Unavailable, OSError, asyncio.CancelledError)


class BindHooks:
    def __init__(self, context: Context, binder: Binder) -> None:
        self._context, self._scheduler, self._binder = context, context.scheduler, binder
        self._limits: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_CALLS_AT_ONCE))

    async def run(self, plugins: BindPlugins, bind: BindPod) -> None:
        """Run the plugins and the bind for an assumed pod."""
        try:
            await self.before(plugins, bind)
            if not await self._bind(plugins.bind, bind):
                return
        except PluginError as error:
            pod = bind.pod
            log.warning(
                "cannot bind pod %s: %s", objects.name_of(pod), storable(str(error)), extra={"pod": pod}
            )
            self._context.send(outcomes.BindRefused(pod.metadata.uid, str(error)))
            return
        await self.after(plugins, bind)

    async def before(self, plugins: BindPlugins, bind: BindPod) -> None:
        """Raises PluginError."""
        for plugin in plugins.pre_bind:
            if self._scheduler.assumed(bind.pod.metadata.uid):
                await self._call(plugin, plugin.pre_bind, bind)

    async def after(self, plugins: BindPlugins, bind: BindPod) -> None:
        for after in plugins.post_bind:
            try:
                await self._call(after, after.post_bind, bind)
            except PluginError as error:
                await self._warn(bind.pod, error)

    async def _bind(self, plugins: Sequence[Bind], bind: BindPod) -> bool:
        """Returns whether the pod is bound to the node. Raises PluginError only if it never will be.

        Once a plugin's write may be on its way, the room stays booked, and the plugins are asked again.
        """
        uid, in_doubt = bind.pod.metadata.uid, False
        for tries in itertools.count():
            if not self._scheduler.assumed(uid):
                break
            try:
                claimant = await self._first_to_bind(plugins, bind)
                if claimant is None:
                    return await self._binder.bind(bind.binding())
                fault = PluginError(claimant, ValueError("it returned True, but the pod has no node"))
                in_doubt = True
            except PluginError as error:
                fault = error
                in_doubt |= isinstance(error.__cause__, _UNANSWERED)
            stored = await self._stored(bind.pod)
            if stored is None or stored.spec.node_name:
                return stored is not None and stored.spec.node_name == bind.node
            if not in_doubt or objects.is_deleting(stored):
                raise fault
            self._context.send(outcomes.BindUnconfirmed(uid, str(fault)))
            await asyncio.sleep(backoff(tries))
        return self._scheduler.node_of(uid) == bind.node

    async def _first_to_bind(self, plugins: Sequence[Bind], bind: BindPod) -> Bind | None:
        for plugin in plugins:
            answer = await self._call(plugin, plugin.bind, bind)
            if not isinstance(answer, bool):
                raise PluginError(plugin, TypeError(f"it returned {answer!r:.100}, not True or False"))
            if answer:
                return plugin
        return None

    async def _stored(self, pod: api.Pod) -> api.Pod | None:
        """The pod as it is now, which the watch may not have shown yet."""
        meta = pod.metadata
        try:
            stored: api.Pod = await self._context.client.get("Pod", meta.name, meta.namespace)
        except NotFound:
            return None
        return stored if stored.metadata.uid == meta.uid else None

    async def _call(
        self, plugin: PreBind | Bind | PostBind, hook: Callable[..., Awaitable[Any]], bind: BindPod
    ) -> Any:
        async def outcome() -> Any:
            own = objects.copy(bind.pod)
            own.metadata.annotations.update(bind.annotations)
            try:
                return await hook(own, bind.node, self._context.client, objects.copy(self._context.fence))
            except (Exception, SystemExit, asyncio.CancelledError) as error:
                return error

        async with self._limits[plugin.name]:
            # A task of its own, so that nothing the plugin does with cancellation can end or stall this one.
            call = asyncio.create_task(outcome())
            try:
                await asyncio.wait([call], timeout=float(plugin.timeout_seconds))
                answer = (
                    call.result() if call.done() else TimeoutError(f"no answer in {plugin.timeout_seconds} s")
                )
            except (TypeError, ValueError):
                answer = TypeError("its timeout_seconds is not a number")
            finally:
                call.cancel()
        if isinstance(answer, BaseException):
            raise PluginError(plugin, answer) from answer
        return answer

    async def _warn(self, pod: api.Pod, error: PluginError) -> None:
        """The pod is bound, so there is no attempt left to fail."""
        meta, source, why = pod.metadata, pod.spec.scheduler_name, storable(str(error))
        log.warning("after binding pod %s/%s: %s", meta.namespace, meta.name, why, extra={"pod": pod})
        event = objects.event(pod, source, "Warning", "FailedPostBind", why, time.time())
        with contextlib.suppress(BerthError):
            await self._context.client.create_many([event], fence=self._context.fence)
