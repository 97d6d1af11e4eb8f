"""The calls that others answer: `logs` by a node's agent, `why` and `forecast` by the leading scheduler."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncGenerator

from berth import api
from berth.errors import Invalid, NotFound, Unavailable
from berth_apiserver.reads import Reads
from berth_apiserver.store.cache import POD
from berth_apiserver.store.store import ELECTIONS_NAMESPACE, LEASE
from berth_apiserver.tunnel import Address, Tunnel
from berth_apiserver.writes.calls import Writes


class Relayed:
    def __init__(self, reads: Reads, writes: Writes, tunnel: Tunnel) -> None:
        self._reads = reads
        self._writes = writes
        self._tunnel = tunnel

    async def logs(self, request: api.LogsRequest) -> AsyncGenerator[api.Chunk, None]:
        pod: api.Pod = (await self._reads.find(POD, request.namespace, request.pod)).decode()
        names = [container.name for container in (*pod.spec.containers, *pod.spec.init_containers)]
        request.namespace, request.container = pod.metadata.namespace, request.container or names[0]
        if request.container not in names:
            raise Invalid(
                f'pod "{request.pod}" has no container "{request.container}", only {", ".join(names)}'
            )
        if not pod.spec.node_name:
            raise Invalid(f'pod "{request.pod}" has no node yet: `berth why {request.pod}` says why')
        call = api.TunnelCall(pod_uid=pod.metadata.uid, logs=request)
        async with contextlib.aclosing(self._tunnel.ask(("node", pod.spec.node_name), call)) as answer:
            async for chunk in answer:
                yield chunk

    async def why(self, request: api.WhyRequest) -> AsyncGenerator[api.Chunk, None]:
        if request.HasField("candidate"):
            request.candidate.metadata.namespace = request.candidate.metadata.namespace or request.namespace
            pod = await self._writes.as_if_created(request.candidate)
        else:
            pod = (await self._reads.find(POD, request.namespace, request.name)).decode()
        call = api.TunnelCall(why=api.WhyCall(pod=pod, version=self._reads.present_version()))
        async with contextlib.aclosing(self._tunnel.ask(await self._leader(), call)) as answer:
            async for chunk in answer:
                yield chunk

    async def forecast(self, request: api.ForecastRequest) -> AsyncGenerator[api.Chunk, None]:
        # Finding the leader also brings the present version up to date.
        leader = await self._leader()
        call = api.ForecastCall(request=request, version=self._reads.present_version())
        async with contextlib.aclosing(self._tunnel.ask(leader, api.TunnelCall(forecast=call))) as answer:
            async for chunk in answer:
                yield chunk

    async def _leader(self) -> Address:
        try:
            lease: api.Lease = (await self._reads.find(LEASE, ELECTIONS_NAMESPACE, "scheduler")).decode()
        except NotFound:
            raise Unavailable("no scheduler is leading: see `berth status`") from None
        return "scheduler", lease.spec.holder_identity
