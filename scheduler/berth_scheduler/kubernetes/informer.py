"""A live copy of a Kubernetes cluster. Each kind has a watch of its own, and they have no common order."""

import asyncio
import contextlib
import logging
import random
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from berth import BerthError, Change, Forbidden, Invalid, NotFound, Unauthenticated, Unavailable
from berth.client.watching import adopt
from berth.component.informer import report_in_slices
from berth.errors import Expired
from berth.machinery import envelope
from berth.machinery.kinds import Object
from berth_scheduler.kubernetes import decoding, wire
from berth_scheduler.kubernetes.resources import PODS, Resource
from berth_scheduler.kubernetes.session import Session

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.5
# How often a kind that is not served is looked for.
_DISCOVERY_SECONDS = 5
_POLL_SECONDS = 0.005
# As in client-go, a watch that ends sooner than this with no event has failed, though its status was 200.
_SHORTEST_WATCH_SECONDS = 1


class _Reflector:
    """One kind's objects by UID, and the version that they show."""

    def __init__(self, resource: Resource) -> None:
        self.resource = resource
        self.media_type = envelope.JSON if resource.is_optional else envelope.PROTOBUF
        self.objects: dict[str, Object] = {}
        self.version = ""
        self.is_served = True
        # Why it may be out of date, or "".
        self.unready_reason = "still reading the cluster"

    def decoded(self, items: Iterable[Any]) -> list[Object]:
        found = []
        for item in items:
            try:
                found.append(decoding.decode(self.resource, item))
            except Invalid as error:
                name = item["metadata"].get("name") if isinstance(item, dict) else "one"
                log.warning("leaving out %s of the %s: %s", name, self.resource, error)
        return found

    def take(self, events: Iterable[tuple[str, Any]]) -> tuple[list[Change], BerthError | None]:
        """The changes up to an error, if there is one."""
        changes: list[Change] = []
        for kind, item in events:
            if kind == "ERROR":
                return changes, wire.watch_error(item)
            for obj in self.decoded([item]):
                uid, self.version = obj.metadata.uid, obj.metadata.resource_version
                if kind == "DELETED":
                    changes.append(Change("DELETED", obj, self.objects.pop(uid, None)))
                elif kind != "BOOKMARK":
                    previous, self.objects[uid] = self.objects.get(uid), obj
                    changes.append(Change("MODIFIED" if previous else "ADDED", obj, previous))
        return changes, None


class Informer:
    """The first listings are reported in the order of `resources`. After a gap, a kind is listed again."""

    def __init__(
        self, session: Session, resources: Sequence[Resource], handle: Callable[[list[Change]], None]
    ) -> None:
        self._session, self._handle = session, handle
        self._reflectors = {each: _Reflector(each) for each in resources}
        self._is_current, self._reopening = asyncio.Event(), asyncio.Event()

    def is_served(self, resource: Resource) -> bool:
        return self._reflectors[resource].is_served

    def unready_reason(self) -> str:
        return next((each.unready_reason for each in self._reflectors.values() if each.unready_reason), "")

    async def current(self) -> None:
        """Wait until every kind is listed, and its watch is open."""
        while not self._is_current.is_set():
            await self._is_current.wait()

    async def run(self) -> None:
        """Until cancelled. A fault in the first listing ends it, since that is mostly one of the setup."""
        for reflector in self._reflectors.values():
            await self._list_first(reflector)
        missing = [str(each.resource) for each in self._reflectors.values() if not each.is_served]
        if missing:
            log.info("this cluster does not serve %s", ", ".join(missing))
        while True:
            async with asyncio.TaskGroup() as tasks:
                following = [tasks.create_task(self._follow(each)) for each in self._reflectors.values()]
                await self._reopening.wait()
                self._reopening.clear()
                for each in following:
                    each.cancel()

    async def catch_up(self) -> None:
        """For a new leader: wait until the cache shows the pending pods as the cluster has them now."""
        # A watch of a server that died with the last leader may be silent, and not broken.
        for reflector in self._reflectors.values():
            self._set_unready(reflector, reflector.unready_reason or "opening its watches again")
        self._reopening.set()
        pods, unbound = self._reflectors[PODS], dict[str, int]()
        while True:
            try:
                async for items, version in self._session.pages(
                    PODS.path(), envelope.PROTOBUF, fieldSelector="spec.nodeName="
                ):
                    metas = (each.metadata for each in pods.decoded(items))
                    unbound |= {each.uid: int(each.resource_version) for each in metas}
                    listed_at = int(version)
                break
            except BerthError as error:
                log.warning("cannot list the pending pods: %s", error)
                unbound.clear()
                await asyncio.sleep(_RETRY_SECONDS)
        await self.current()
        behind = [uid for uid, pod in pods.objects.items() if not pod.spec.node_name and uid not in unbound]
        latest = max(unbound.values(), default=0)
        while (seen := int(pods.version or 0)) < listed_at and (behind or seen < latest):
            await asyncio.sleep(_POLL_SECONDS)
            behind = [uid for uid in behind if (pod := pods.objects.get(uid)) and not pod.spec.node_name]

    async def _list_first(self, reflector: _Reflector) -> None:
        while True:
            try:
                return await self._list(reflector)
            except Forbidden as error:
                raise Forbidden(f"it needs to list and watch {reflector.resource}: {error}") from None
            except Expired as error:
                # Its etcd was compacted between two pages.
                log.info("listing %s again: %s", reflector.resource, error)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _follow(self, reflector: _Reflector) -> None:
        while True:
            try:
                if not reflector.is_served:
                    self._set_unready(reflector, "")
                    await asyncio.sleep(_DISCOVERY_SECONDS)
                if not reflector.version:
                    await self._list(reflector)
                if reflector.is_served:
                    await self._watch(reflector)
            except BerthError as error:
                reason = f"cannot watch {reflector.resource}: {error}"
                if isinstance(error, Expired | NotFound):
                    log.info("listing %s again: %s", reflector.resource, error)
                    reflector.version = ""
                elif reason != reflector.unready_reason and (
                    isinstance(error, Forbidden | Unauthenticated) or not self.unready_reason()
                ):
                    log.warning("%s", reason)
                self._set_unready(reflector, reason)
                await asyncio.sleep(_RETRY_SECONDS * random.uniform(0.5, 1.5))

    async def _list(self, reflector: _Reflector) -> None:
        resource, listing, version = reflector.resource, dict[str, Object](), ""
        is_served = not resource.is_optional or await self._session.is_served(resource)
        if is_served:
            self._set_unready(reflector, f"still reading {resource}")
            async for items, version in self._session.pages(resource.path(), reflector.media_type):  # noqa: B007
                listing |= {each.metadata.uid: each for each in reflector.decoded(items)}
        # If this is cancelled, the next listing goes on from what has been reported.
        await report_in_slices(adopt(reflector.objects, listing), self._handle)
        reflector.version, reflector.is_served = version, is_served

    async def _watch(self, reflector: _Reflector) -> None:
        began, version = time.monotonic(), reflector.version
        stream = self._session.watch(reflector.resource.path(), reflector.media_type, version)
        async with contextlib.aclosing(stream):
            async for events in stream:
                changes, error = reflector.take(events)
                if changes:
                    self._handle(changes)
                if error:
                    raise error
                if reflector.unready_reason:
                    self._set_unready(reflector, "")
                # A stream that always has data would otherwise never let the election's renewal run.
                await asyncio.sleep(0)
        if reflector.version == version and time.monotonic() < began + _SHORTEST_WATCH_SECONDS:
            raise Unavailable("the API server ended the watch at once")

    def _set_unready(self, reflector: _Reflector, reason: str) -> None:
        reflector.unready_reason = reason
        (self._is_current.clear if self.unready_reason() else self._is_current.set)()
