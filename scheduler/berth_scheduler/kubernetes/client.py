"""A leader's calls, as `AsyncClient` has them, on Kubernetes. A batch is that many requests at once."""

import asyncio
import contextlib
import json
import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from berth import BerthError, Conflict, Forbidden, Result, Unavailable, api
from berth.client.wire import to_failure
from berth.machinery import codec, envelope, kinds
from berth.machinery.kinds import Object
from berth.v1 import rest_pb2
from berth_scheduler.kubernetes.resources import EVENTS, PODS, Resource
from berth_scheduler.kubernetes.session import Session

log = logging.getLogger(__name__)

T = TypeVar("T")
Results = list[Result]

# Requests in flight. Binds have their own, so that no nomination or eviction waits behind a backlog.
_BINDS, _OTHER_WRITES, _EVENT_WRITES = 48, 16, 16
# Past this many that wait to be written, Events are dropped.
_MOST_EVENTS = 50_000
# After a write with no answer, so that an outage is not met with a flood.
_OUTAGE_SECONDS = 0.2
_DONE = Result(api.WriteResult(outcome=api.WriteResult.CHANGED))
_OUR_CONDITIONS = ("PodScheduled", "DisruptionTarget")


def status_patch(pod: api.Pod) -> dict[str, Any]:
    """Only what a scheduler sets, so all else stays. It lands only on this version of this pod."""
    conditions = [
        {
            "type": each.type,
            "status": each.status,
            "reason": each.reason,
            "message": each.message,
            "observedGeneration": pod.metadata.generation,
            "lastTransitionTime": codec.to_json(each.last_transition_time),
        }
        for each in pod.status.conditions
        if each.type in _OUR_CONDITIONS and each.reason
    ]
    status = {"nominatedNodeName": pod.status.nominated_node_name or None, "conditions": conditions}
    return {
        "metadata": {"uid": pod.metadata.uid, "resourceVersion": pod.metadata.resource_version},
        "status": status,
    }


class KubernetesClient:
    """`check` raises Fenced unless this replica may write, and takes the place of each call's `fence`."""

    def __init__(
        self, session: Session, check: Callable[[], None], is_served: Callable[[Resource], bool]
    ) -> None:
        self._session, self._check, self._is_served = session, check, is_served
        self._binding, self._writing = asyncio.Semaphore(_BINDS), asyncio.Semaphore(_OTHER_WRITES)
        self._events = asyncio.Queue[api.Event](_MOST_EVENTS)
        self._batches_of_binds, self._no_binds = 0, asyncio.Event()
        self._no_binds.set()

    async def get(self, kind: str, name: str, namespace: str = "default") -> Object:
        found = kinds.find(kind)
        resource = Resource.of(found.message)
        path = resource.path(namespace * found.namespaced, name)
        if resource.is_optional:
            return codec.from_manifest_leniently(json.loads(await self._session.call("GET", path)), set())
        body = await self._session.call("GET", path, media_type=envelope.PROTOBUF)
        return found.message.FromString(envelope.opened(body).raw)

    async def create_many(self, objects: Iterable[Object], *, fence: api.Fence | None = None) -> Results:
        return await _each(self._writing, objects, lambda obj: self._store(obj, is_new=True))

    async def update_many(self, objects: Iterable[Object], *, fence: api.Fence | None = None) -> Results:
        return await _each(self._writing, objects, lambda obj: self._store(obj, is_new=False))

    async def update_status_many(
        self, objects: Iterable[Object], *, fence: api.Fence | None = None
    ) -> Results:
        async def patch(pod: api.Pod) -> None:
            path = f"{PODS.path(pod.metadata.namespace, pod.metadata.name)}/status"
            await self._send("PATCH", path, status_patch(pod), "application/strategic-merge-patch+json")

        return await _each(self._writing, objects, patch)

    async def delete_many(
        self, deletions: Iterable[api.Deletion], *, fence: api.Fence | None = None
    ) -> Results:
        async def delete(which: api.Deletion) -> None:
            path = Resource.of(kinds.find(which.kind).message).path(which.namespace, which.name)
            await self._send("DELETE", path, {"preconditions": {"uid": which.uid or None}})

        return await _each(self._writing, deletions, delete)

    async def bind_many(
        self, bindings: Iterable[api.PodBinding], *, together: bool = False, fence: api.Fence | None = None
    ) -> Results:
        """Kubernetes cannot make them `together`, so some may fail while others are made."""
        self._batches_of_binds += 1
        self._no_binds.clear()
        try:
            return await _each(self._binding, bindings, self._bind)
        finally:
            self._batches_of_binds -= 1
            if not self._batches_of_binds:
                self._no_binds.set()

    def record(self, event: api.Event) -> None:
        """Have `write_events` store it."""
        with contextlib.suppress(asyncio.QueueFull):
            self._events.put_nowait(event)

    async def write_events(self) -> None:
        """Until cancelled. While pods are being bound, one at a time: an Event costs as much as a bind."""

        async def writer(gives_way: bool) -> None:
            while not gives_way or await self._no_binds.wait():
                event = await self._events.get()
                path, body = EVENTS.path(event.metadata.namespace), envelope.wrapped(event, "v1")
                try:
                    await self._session.call("POST", path, body, envelope.PROTOBUF)
                except Forbidden as error:
                    log.warning("cannot write an Event: %s", error)
                except BerthError:
                    await asyncio.sleep(_OUTAGE_SECONDS)

        await asyncio.gather(*(writer(gives_way=number > 0) for number in range(_EVENT_WRITES)))

    async def _bind(self, binding: api.PodBinding) -> None:
        meta = api.ObjectMeta(name=binding.name, uid=binding.uid, annotations=binding.annotations)
        body = envelope.wrapped(
            rest_pb2.Binding(metadata=meta, target={"kind": "Node", "name": binding.node}), "v1"
        )
        path = f"{PODS.path(binding.namespace, binding.name)}/binding"
        try:
            await self._session.call("POST", path, body, envelope.PROTOBUF, check=self._check)
        except Conflict:
            # An earlier try, whose answer was lost, may have made this very bind.
            pod = await self.get("Pod", binding.name, binding.namespace)
            if (pod.metadata.uid, pod.spec.node_name) != (binding.uid, binding.node):
                raise

    async def _store(self, obj: Object, is_new: bool) -> None:
        resource, meta = Resource.of(type(obj)), obj.metadata
        if isinstance(obj, api.Event):
            self.record(obj)
        elif not resource.is_optional:
            path = resource.path(meta.namespace, "" if is_new else meta.name)
            body = envelope.wrapped(obj, resource.api_version)
            await self._session.call(
                "POST" if is_new else "PUT", path, body, envelope.PROTOBUF, check=self._check
            )
        elif self._is_served(resource):
            # Server-side apply creates or replaces, and needs no version.
            path = f"{resource.path(meta.namespace, meta.name)}?fieldManager=berth&force=true"
            await self._send("PATCH", path, codec.to_manifest(obj), "application/apply-patch+yaml")

    async def _send(self, method: str, path: str, body: object, media_type: str = envelope.JSON) -> None:
        await self._session.call(method, path, json.dumps(body).encode(), media_type, check=self._check)


async def _each(
    slots: asyncio.Semaphore, items: Iterable[T], write: Callable[[T], Awaitable[None]]
) -> Results:
    async def result(item: T) -> Result:
        async with slots:
            try:
                await write(item)
            except BerthError as error:
                await asyncio.sleep(_OUTAGE_SECONDS if isinstance(error, Unavailable) else 0)
                return Result(api.WriteResult(outcome=api.WriteResult.FAILED, failure=to_failure(error)))
        return _DONE

    return await asyncio.gather(*map(result, items))
