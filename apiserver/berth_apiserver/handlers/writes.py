"""The write calls: each turns its request into steps."""

import asyncio
import time
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

from google.protobuf.any_pb2 import Any as Packed

from berth import api
from berth.client import retry, wire
from berth.conventions import gangs, identities
from berth.errors import BerthError, Invalid, UnknownKind
from berth.machinery import kinds
from berth.machinery.catalog import Catalog
from berth.machinery.kinds import Kind, Object
from berth_apiserver.access.registry import Registry
from berth_apiserver.access.users import User
from berth_apiserver.filters.authorizer import Authorizer
from berth_apiserver.flowcontrol import fairness
from berth_apiserver.handlers import quotas
from berth_apiserver.handlers.batch import Batch
from berth_apiserver.rules import sizes
from berth_apiserver.store import naming
from berth_apiserver.store.store import Store
from berth_apiserver.writes.apply import Apply
from berth_apiserver.writes.bind import Bind
from berth_apiserver.writes.delete import Delete
from berth_apiserver.writes.evict import Evict
from berth_apiserver.writes.save import MAX_OBJECT_BYTES, Create, EnsureBuiltin, Save
from berth_apiserver.writes.step import Defaults, Step, View

T = TypeVar("T")
MAX_ITEMS = 10_000


class Writes:
    def __init__(self, store: Store, defaults: Defaults) -> None:
        self._store = store
        self._defaults = defaults
        self._evicting: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._turns = quotas.Turns(store)

    @property
    def catalog(self) -> Catalog:
        return self._store.cache.catalog

    async def save(self, step: type[Save], request: api.WriteRequest, authz: Authorizer) -> api.WriteResponse:
        def saving(packed: Packed, seed: str) -> Save:
            obj = self._unpack(packed)
            return step(obj, seed, self.catalog.of(obj))

        return await (await self.batch(authz, request.options, request.objects, saving)).run()

    async def apply(self, request: api.ApplyRequest, authz: Authorizer) -> api.WriteResponse:
        items, namespace = request.manifests, request.namespace
        batch = await self.batch(
            authz,
            request.options,
            items,
            lambda it, seed: Apply(it, namespace, seed, self.stored, self.catalog),
        )
        return await batch.run(all_or_none=True)

    async def delete(self, request: api.DeleteRequest, authz: Authorizer) -> api.WriteResponse:
        batch = await self.batch(
            authz, request.options, request.deletions, lambda it, _: Delete(it, self.catalog)
        )
        return await batch.run()

    async def evict(self, request: api.EvictRequest, authz: Authorizer) -> api.WriteResponse:
        batch = await self.batch(authz, request.options, [request.pod], lambda pod, _: Evict(pod))
        # The lock only saves work: of the evictions that race for one budget, all but one would retry.
        async with self._evicting.setdefault(request.pod.namespace, asyncio.Lock()):
            return await batch.run()

    async def bind(self, request: api.BindRequest, authz: Authorizer) -> api.WriteResponse:
        if request.together and len(request.bindings) > gangs.TOGETHER_PODS:
            raise Invalid(f"at most {gangs.TOGETHER_PODS} pods can be bound together")
        queued_too = authz.may_bind_queued()
        batch = await self.batch(authz, request.options, request.bindings, lambda it, _: Bind(it, queued_too))
        return await batch.run(together=request.together)

    async def as_if_created(self, obj: Object) -> Object:
        """The object as a create would store it, whether or not its name is taken."""
        await self._store.sync()
        step = Create(obj, uuid.uuid4().hex)
        view = View(self._store.cache, self._defaults, time.time())
        if ledger := view.policy(step.locate(view)[0]).ledger:
            await quotas.count(ledger)
        return step.decide(None, view).obj

    async def ensure(self, registry: Registry, wanted: Sequence[Object]) -> None:
        """Create or complete built-in objects, waiting out any outage."""
        async for attempt in retry.forever():
            with attempt:
                steps: list[Step] = [EnsureBuiltin(obj, uuid.uuid4().hex) for obj in wanted]
                authz = Authorizer(registry, User("system:apiserver", (identities.MASTERS,)))
                options = api.WriteOptions(omit_objects=True)
                batch = Batch(self._store, steps, options, self._defaults, authz, self._turns)
                response = await batch.run()
        for result in response.results:
            if result.HasField("failure"):
                raise wire.from_failure(result.failure)

    async def batch(
        self, authz: Authorizer, options: api.WriteOptions, items: Sequence[T], step: Callable[[T, str], Step]
    ) -> Batch:
        if len(items) > MAX_ITEMS:
            raise Invalid(f"a call may have at most {MAX_ITEMS:,} items, and this one has {len(items):,}")
        request_id = f"{authz.user.name}/{options.request_id[:128] or uuid.uuid4().hex}"
        steps: list[Step | BerthError] = []
        is_current = False

        def attempt(item: T, count: int) -> Step | BerthError:
            try:
                return step(item, f"{request_id}/{count}")
            except BerthError as error:
                return error

        for count, item in enumerate(items, 1):
            made = attempt(item, count)
            if isinstance(made, UnknownKind) and not is_current:
                # Another server may just have stored its definition.
                await self._store.sync()
                made, is_current = attempt(item, count), True
            steps.append(made)
            if fairness.should_yield():
                await fairness.pause()
        return Batch(self._store, steps, options, self._defaults, authz, self._turns)

    def _unpack(self, packed: Packed) -> Object:
        """Refuses a huge object before parsing multiplies its size. `Save` checks the exact limits."""
        if (size := packed.ByteSize()) > 2 * MAX_OBJECT_BYTES:
            raise Invalid(f"the object is too large: {size:,} bytes, and the limit is {MAX_OBJECT_BYTES:,}")
        if size > sizes.SMALL_BYTES:
            kind = kinds.of_packed(packed)
            sizes.screen(kind, [packed.value], size, partial(self.stored, kind))
        return kinds.unpack(packed)

    def stored(self, kind: Kind, namespace: str, name: str) -> Object:
        return self._store.cache.get(kind, naming.name(kind, namespace, name))
