"""Calls that are passed on: logs, exec and usage to a node's agent, and questions to the scheduler."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator
from typing import TypeAlias

from berth import api
from berth.conventions import powers
from berth.errors import BerthError, Invalid, NotFound, Unavailable
from berth.machinery import objects
from berth.machinery.kinds import ELECTIONS_NAMESPACE
from berth_apiserver.access import attributes
from berth_apiserver.access.actions import Action
from berth_apiserver.filters.authorizer import Authorizer
from berth_apiserver.flowcontrol import fairness
from berth_apiserver.handlers.reads import Reads
from berth_apiserver.handlers.tunnel import Address, Tunnel
from berth_apiserver.handlers.writes import Writes
from berth_apiserver.store.cache import POD
from berth_apiserver.store.store import LEASE

# An agent samples usage for one second. This bounds the wait for an agent that has frozen.
_USAGE_SECONDS = 4
_Question: TypeAlias = api.WhyCall | api.ForecastCall | api.QueueCall | api.AccountingCall


class Proxy:
    def __init__(self, reads: Reads, writes: Writes, tunnel: Tunnel) -> None:
        self._reads = reads
        self._writes = writes
        self._tunnel = tunnel

    async def logs(self, request: api.LogsRequest) -> AsyncGenerator[api.Chunk, None]:
        pod = await self._pod(request)
        if not pod.spec.node_name:
            # As in Kubernetes, this is no error: the pod has printed nothing.
            return
        call = api.TunnelCall(pod_uid=pod.metadata.uid, logs=request)
        async with contextlib.aclosing(
            self._tunnel.stream_answer(("node", pod.spec.node_name), call)
        ) as answer:
            async for part in answer:
                yield api.Chunk(data=part.data, time=part.time)

    async def exec(
        self, inputs: AsyncIterator[api.ExecInput], authz: Authorizer
    ) -> AsyncGenerator[api.ExecOutput, None]:
        request = (await anext(inputs)).start
        pod = await self.check_exec(request, authz)
        authz.report(attributes.of_exec(request), "started")
        call = api.TunnelCall(pod_uid=pod.metadata.uid, exec=request)
        parts = self._tunnel.stream_answer(("node", pod.spec.node_name), call, inputs)
        async with contextlib.aclosing(parts):
            async for part in parts:
                yield part.output

    async def check_exec(self, request: api.ExecRequest, authz: Authorizer) -> api.Pod:
        """The pod to ask, if the request is sound. The caller has the right to make it."""
        if bool(request.command) + request.attach + bool(request.port) != 1:
            raise Invalid("the first message must name a pod and a command, or else `attach` or a port")
        if request.port > 65535:
            raise Invalid(f"{request.port} is not a port")
        if request.command and not request.command[0]:
            raise Invalid("the command's name is empty")
        if any("\0" in word for word in request.command):
            raise Invalid("a command cannot hold a NUL character")
        pod = await self._pod(request)
        if not pod.spec.node_name:
            raise Invalid(f'pod "{request.pod}" has no node yet: `berth why {request.pod}` says why')
        if objects.is_finished(pod):
            raise Invalid(f'pod "{request.pod}" has ended: its phase is {pod.status.phase}')
        action = attributes.of_exec(request)
        # Running a command in a pod gives the caller that pod's host access, so it needs the same powers.
        authz.require_powers(powers.of_pod(pod.spec), action)
        return pod

    async def usage(self, request: api.UsageRequest) -> AsyncGenerator[bytes, None]:
        async def ask(nodes: list[str]) -> bytes:
            containers = request.containers or bool(request.namespace)
            call = api.TunnelCall(usage=api.UsageRequest(nodes=nodes, containers=containers))
            with contextlib.suppress(BerthError, TimeoutError):
                async with asyncio.timeout(_USAGE_SECONDS):
                    parts = self._tunnel.stream_answer(("node", nodes[0]), call)
                    return b"".join([part.data async for part in parts])
            return b""

        asking = [asyncio.create_task(ask(nodes)) for nodes in await self._tunnel.by_agent({*request.nodes})]
        try:
            for answered in asyncio.as_completed(asking):
                if report := await answered:
                    yield self._within(request.namespace, report) if request.namespace else report
        finally:
            for task in asking:
                task.cancel()

    async def why(self, request: api.WhyRequest, authz: Authorizer) -> AsyncGenerator[api.Chunk, None]:
        if request.HasField("candidate"):
            request.candidate.metadata.namespace = request.candidate.metadata.namespace or request.namespace
            pod = await self._writes.as_if_created(request.candidate)
        else:
            pod = (await self._reads.find(POD, request.namespace, request.name)).decode()
        call = api.TunnelCall(why=api.WhyCall(pod=pod), visibility=await self._visibility(authz))
        call.visibility.namespaces.append(pod.metadata.namespace)
        async with contextlib.aclosing(self._ask_leader(call, call.why)) as answer:
            async for chunk in answer:
                yield chunk

    def forecast(self, request: api.ForecastRequest) -> AsyncGenerator[api.Chunk, None]:
        call = api.TunnelCall(forecast=api.ForecastCall(request=request))
        return self._ask_leader(call, call.forecast)

    def queue(self, request: api.QueueRequest, authz: Authorizer) -> AsyncGenerator[api.Chunk, None]:
        call = api.TunnelCall(queue=api.QueueCall(request=request))
        return self._ask_about_namespaces(call, call.queue, authz)

    def accounting(
        self, request: api.AccountingRequest, authz: Authorizer
    ) -> AsyncGenerator[api.Chunk, None]:
        call = api.TunnelCall(accounting=api.AccountingCall(request=request))
        return self._ask_about_namespaces(call, call.accounting, authz)

    async def _ask_about_namespaces(
        self, call: api.TunnelCall, question: api.QueueCall | api.AccountingCall, authz: Authorizer
    ) -> AsyncGenerator[api.Chunk, None]:
        call.visibility.CopyFrom(await self._visibility(authz))
        if not call.visibility.namespaces:
            authz.require(Action.on("list", POD, question.request.namespace))
        async with contextlib.aclosing(self._ask_leader(call, question)) as answer:
            async for chunk in answer:
                yield chunk

    async def _visibility(self, authz: Authorizer) -> api.Visibility:
        names = [each.name[1] for each in await self._reads.selected(api.Selection(kind="Namespace"))]
        if authz.allows(Action.on("list", POD)):
            return api.Visibility(all_namespaces=True)
        found = api.Visibility()
        for name in names:
            if authz.allows(Action.on("list", POD, name)):
                found.namespaces.append(name)
            if fairness.should_yield():
                await fairness.pause()
        return found

    async def _ask_leader(self, call: api.TunnelCall, question: _Question) -> AsyncGenerator[api.Chunk, None]:
        """`question` is the part of `call` that takes a version."""
        # Finding the leader also brings the present version up to date.
        leader = await self._leader()
        question.version = self._reads.present_version()
        async with contextlib.aclosing(self._tunnel.stream_answer(leader, call)) as answer:
            async for part in answer:
                yield api.Chunk(data=part.data)

    def _within(self, namespace: str, whole: bytes) -> bytes:
        nodes = api.UsageReport.FromString(whole).nodes
        uids = self._reads.pod_uids((node.name for node in nodes), namespace)
        part = api.UsageReport()
        for node in nodes:
            if containers := [each for each in node.containers if each.pod_uid in uids]:
                part.nodes.add(name=node.name, containers=containers)
        return part.SerializeToString()

    async def _pod(self, request: api.LogsRequest | api.ExecRequest) -> api.Pod:
        """The pod that a request is about. Fills in the request's defaults."""
        pod: api.Pod = (await self._reads.find(POD, request.namespace, request.pod)).decode()
        names = [container.name for container in (*pod.spec.containers, *pod.spec.init_containers)]
        request.namespace, request.container = pod.metadata.namespace, request.container or names[0]
        if request.container not in names:
            raise Invalid(
                f'pod "{request.pod}" has no container "{request.container}", only {", ".join(names)}'
            )
        return pod

    async def _leader(self) -> Address:
        try:
            lease: api.Lease = (await self._reads.find(LEASE, ELECTIONS_NAMESPACE, "scheduler")).decode()
        except NotFound:
            raise Unavailable("no scheduler is leading: see `berth status`") from None
        return "scheduler", lease.spec.holder_identity
