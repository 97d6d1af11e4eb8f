"""The write calls: each turns its request into steps."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import Callable, Sequence
from typing import TypeVar
from weakref import WeakValueDictionary

from berth import api, kinds
from berth.errors import BerthError, Invalid
from berth.kinds import Object
from berth.pacing import Pacer
from berth_apiserver.store.store import Store
from berth_apiserver.writes.apply import Apply
from berth_apiserver.writes.batch import Batch
from berth_apiserver.writes.bind import Bind
from berth_apiserver.writes.delete import Delete
from berth_apiserver.writes.evict import Evict
from berth_apiserver.writes.save import Create, Save, Update, UpdateStatus
from berth_apiserver.writes.step import Step, View

T = TypeVar("T")
MAX_ITEMS = 10_000


class Writes:
    def __init__(self, store: Store, toleration_seconds: int) -> None:
        self._store = store
        self._toleration_seconds = toleration_seconds
        self._evicting: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def create(self, request: api.WriteRequest) -> api.WriteResponse:
        return await self._save(Create, request)

    async def update(self, request: api.WriteRequest) -> api.WriteResponse:
        return await self._save(Update, request)

    async def update_status(self, request: api.WriteRequest) -> api.WriteResponse:
        return await self._save(UpdateStatus, request)

    async def apply(self, request: api.ApplyRequest) -> api.WriteResponse:
        batch = await self._batch(
            request.options, request.manifests, lambda text, seed: Apply(text, request.namespace, seed)
        )
        return await batch.run(all_or_none=True)

    async def delete(self, request: api.DeleteRequest) -> api.WriteResponse:
        batch = await self._batch(request.options, request.deletions, lambda deletion, _: Delete(deletion))
        return await batch.run()

    async def evict(self, request: api.EvictRequest) -> api.WriteResponse:
        batch = await self._batch(request.options, [request], lambda eviction, _: Evict(eviction))
        # Only to save work: of the evictions that race for one budget, all but one would start again.
        async with self._evicting.setdefault(request.namespace, asyncio.Lock()):
            return await batch.run()

    async def bind(self, request: api.BindRequest) -> api.WriteResponse:
        batch = await self._batch(request.options, request.bindings, lambda binding, _: Bind(binding))
        return await batch.run()

    async def as_if_created(self, obj: Object) -> Object:
        """The object as a create would store it, whether or not its name is taken."""
        await self._store.sync()
        step, view = Create(obj, uuid.uuid4().hex), View(self._store.cache, self._toleration_seconds)
        step.locate(view)
        return step.decide(None, view).obj

    async def _save(self, step: type[Save], request: api.WriteRequest) -> api.WriteResponse:
        batch = await self._batch(
            request.options, request.objects, lambda packed, seed: step(kinds.unpack(packed), seed)
        )
        return await batch.run()

    async def _batch(
        self, options: api.WriteOptions, items: Sequence[T], step: Callable[[T, str], Step]
    ) -> Batch:
        if len(items) > MAX_ITEMS:
            raise Invalid(f"a call may have at most {MAX_ITEMS:,} items, and this one has {len(items):,}")
        request_id = options.request_id[:128] or uuid.uuid4().hex
        steps: list[Step | BerthError] = []
        pacer = Pacer()
        for count, item in enumerate(items, 1):
            try:
                steps.append(step(item, f"{request_id}/{count}"))
            except BerthError as error:
                steps.append(error)
            if pacer.is_due():
                await pacer.pause()
        return Batch(self._store, steps, options, self._toleration_seconds)
