"""Takes a pod through the pre-bind, bind and post-bind plugins that want it."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from berth import AsyncClient, BerthError, NotFound, Unavailable, api
from berth.machinery import objects
from berth_scheduler.core import calls
from berth_scheduler.core.hooks import Bind, Binding, PostBind, PreBind
from berth_scheduler.core.plans import PluginError
from berth_scheduler.core.profile import Profile
from berth_scheduler.core.queue import backoff
from berth_scheduler.core.scheduler import Scheduler
from berth_scheduler.service.binder import Binder, binding_of
from berth_scheduler.service.reporter import storable

log = logging.getLogger(__name__)

# Calls in progress to one plugin. Each has its own allowance, so that a slow one holds up no other.
_CALLS_AT_ONCE = 64
# After these, a write may still be on its way. TimeoutError is an OSError.
_UNANSWERED = (Unavailable, OSError, asyncio.CancelledError)


class Wanting(NamedTuple):
    """The plugins that want one pod."""

    pre_bind: list[PreBind]
    bind: list[Bind]
    post_bind: list[PostBind]


def wanting(profile: Profile, pod: api.Pod) -> Wanting | None:
    """None if no plugin wants the pod. Raises PluginError."""
    if not (profile.pre_bind or profile.bind or profile.post_bind):
        return None
    found = Wanting(
        [plugin for plugin in profile.pre_bind if calls.wants(plugin, pod)],
        [plugin for plugin in profile.bind if calls.wants(plugin, pod)],
        [plugin for plugin in profile.post_bind if calls.wants(plugin, pod)],
    )
    return found if any(found) else None


class BindHooks:
    """Calls `changed` whenever it has told the scheduler something."""

    def __init__(
        self,
        client: AsyncClient,
        fence: api.Fence,
        scheduler: Scheduler,
        binder: Binder,
        changed: Callable[[], None],
    ) -> None:
        self._client = client
        self._fence = fence
        self._scheduler = scheduler
        self._binder = binder
        self._changed = changed
        self._allowances: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(_CALLS_AT_ONCE)
        )

    async def run(self, plugins: Wanting, pod: api.Pod, node: str) -> None:
        """See an assumed pod's bind to its end."""
        try:
            await self.before(plugins, pod, node)
            if not await self._bind(plugins.bind, pod, node):
                return
        except PluginError as error:
            meta, why = pod.metadata, storable(str(error))
            log.warning("cannot bind pod %s/%s: %s", meta.namespace, meta.name, why, extra={"pod": pod})
            self._scheduler.refused(meta.uid, str(error), time.monotonic())
            self._changed()
            return
        await self.after(plugins, pod, node)

    async def before(self, plugins: Wanting, pod: api.Pod, node: str) -> None:
        """Raises PluginError."""
        for plugin in plugins.pre_bind:
            if self._scheduler.assumed(pod.metadata.uid):
                await self._call(plugin, plugin.pre_bind, pod, node)

    async def after(self, plugins: Wanting, pod: api.Pod, node: str) -> None:
        for after in plugins.post_bind:
            try:
                await self._call(after, after.post_bind, pod, node)
            except PluginError as error:
                await self._warn(pod, error)

    async def _bind(self, plugins: list[Bind], pod: api.Pod, node: str) -> bool:
        """Returns whether the pod is bound to the node. Raises PluginError only if it never will be.

        Once a plugin's write may be on its way, the room stays booked, and the plugins are asked again.
        """
        uid, in_doubt = pod.metadata.uid, False
        for tries in itertools.count():
            if not self._scheduler.assumed(uid):
                break
            try:
                claimant = await self._first_to_bind(plugins, pod, node)
                if claimant is None:
                    return await self._binder.bind(binding_of(pod, node, self._scheduler))
                fault = PluginError(claimant, ValueError("it returned True, but the pod has no node"))
                in_doubt = True
            except PluginError as error:
                fault = error
                in_doubt |= isinstance(error.__cause__, _UNANSWERED)
            stored = await self._stored(pod)
            if stored is None or stored.spec.node_name:
                return stored is not None and stored.spec.node_name == node
            if not in_doubt or objects.is_deleting(stored):
                raise fault
            self._scheduler.stalled(uid, str(fault))
            self._changed()
            await asyncio.sleep(backoff(tries))
        placed = self._scheduler.cache.placed(uid)
        return placed is not None and placed[0] == node

    async def _first_to_bind(self, plugins: list[Bind], pod: api.Pod, node: str) -> Bind | None:
        for plugin in plugins:
            answer = await self._call(plugin, plugin.bind, pod, node)
            if not isinstance(answer, bool):
                raise PluginError(plugin, TypeError(f"it returned {answer!r:.100}, not True or False"))
            if answer:
                return plugin
        return None

    async def _stored(self, pod: api.Pod) -> api.Pod | None:
        """The pod as it is now, which the watch may not have shown yet."""
        meta = pod.metadata
        try:
            stored: api.Pod = await self._client.get("Pod", meta.name, meta.namespace)
        except NotFound:
            return None
        return stored if stored.metadata.uid == meta.uid else None

    async def _call(
        self, plugin: Binding, hook: Callable[..., Awaitable[Any]], pod: api.Pod, node: str
    ) -> Any:
        async def outcome() -> Any:
            own = objects.copy(pod)
            own.metadata.annotations.update(self._scheduler.annotations(own.metadata.uid))
            try:
                return await hook(own, node, self._client, objects.copy(self._fence))
            except (Exception, SystemExit, asyncio.CancelledError) as error:
                return error

        async with self._allowances[plugin.name]:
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
            await self._client.create_many([event], fence=self._fence)
