"""Takes a gRPC call through the filters to its handler."""

from __future__ import annotations

import asyncio
import contextlib
import copy
from collections.abc import AsyncIterator
from typing import Any, TypeAlias
from urllib.parse import unquote

import grpc
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError

from berth.client import wire
from berth.errors import BerthError, Invalid, Unavailable
from berth.telemetry import traces
from berth_apiserver import metrics
from berth_apiserver.filters.authorizer import Authorizer
from berth_apiserver.filters.chain import RECEIVE_SECONDS, Caller, FilterChain, RequestContext
from berth_apiserver.flowcontrol import fairness, requests
from berth_apiserver.flowcontrol.limits import Traffic
from berth_apiserver.handlers.methods import Call

_Context: TypeAlias = "grpc.aio.ServicerContext[bytes, Any]"

# A stream's later messages are not counted against its user.
_MAX_LATER_BYTES = 4 << 20
_MAX_ERROR_TEXT, _MAX_TRAILER_BYTES = 900, 3700


class Handler:
    def __init__(self, filters: FilterChain, method: MethodDescriptor, call: Call) -> None:
        self._filters, self._method, self._call = filters, method, call
        self._request = message_factory.GetMessageClass(method.input_type)
        self._is_long_running = call.traffic in (Traffic.STREAMS, Traffic.ANSWERS) or method.client_streaming
        metrics.expect_calls(method.name)

    def for_grpc(self) -> Any:
        # On the wire, one request is a stream of one. As a stream, it is read only when we ask for it.
        form = grpc.stream_stream_rpc_method_handler
        if not self._method.server_streaming:
            form = grpc.stream_unary_rpc_method_handler
        return form(self._handle, response_serializer=_serialized)

    async def _handle(self, _: object, context: _Context) -> Any:
        ctx = RequestContext(self._filters, _caller(context), self._method.name)
        context.add_done_callback(lambda _: ctx.leave())  # type: ignore[arg-type]
        try:
            traceparent = _header(context, "traceparent") if traces.tracer else ""
            with ctx.observed(self._is_long_running, traceparent):
                await ctx.enter(self._call.traffic)
                request = await self._admit(ctx, context)
                if self._method.server_streaming:
                    return await self._stream(ctx, request, context)
                reply = await self._call.run(request, ctx.authz)
                ctx.authz.confirm_reads()
                return reply
        except BerthError as error:
            # A copy has no traceback, which would keep the request alive until the next collection.
            failure = copy.copy(error)
        if self._call.failure_reply:
            await _send(context, self._call.failure_reply(wire.to_failure(failure)))
        return await context.abort(*error_status(failure))

    async def _admit(self, ctx: RequestContext, context: _Context) -> Any:
        """The request, or the stream of them, once it has been counted and authorized."""
        is_heartbeat = self._call.traffic is Traffic.HEARTBEATS
        try:
            async with (
                asyncio.timeout(RECEIVE_SECONDS),
                contextlib.nullcontext() if is_heartbeat else ctx.reservation.receiving,
            ):
                data = await context.read()
        except TimeoutError:
            raise Unavailable(f"the request did not arrive within {RECEIVE_SECONDS} s") from None
        if not isinstance(data, bytes):
            raise Invalid("the call has no request")
        # A heartbeat skips the fair queue, so it must be small.
        if is_heartbeat:
            first = self._parse(data, _MAX_LATER_BYTES)
        else:
            ctx.reservation.take(Traffic.BYTES, len(data))
            await fairness.checkpoint()
            first = self._parse(data, len(data))
            ctx.reservation.take(Traffic.BYTES, self._call.weight(first))
        await ctx.authorize(lambda: self._call.needs(first))
        return self._messages(first, ctx.authz, context) if self._method.client_streaming else first

    async def _messages(self, first: Any, authz: Authorizer, context: _Context) -> AsyncIterator[Any]:
        yield first
        while isinstance(data := await context.read(), bytes):
            authz.confirm()
            yield self._parse(data, _MAX_LATER_BYTES)

    async def _stream(self, ctx: RequestContext, request: Any, context: _Context) -> None:
        async with contextlib.aclosing(self._call.run(request, ctx.authz)) as replies:
            async for reply in replies:
                # Revoking a permission also ends the streams that needed it.
                ctx.authz.confirm()
                if not await _send(context, reply):
                    return

    def _parse(self, data: bytes, limit: int) -> Any:
        if len(data) > limit:
            raise Invalid(f"the message is too large: {len(data):,} bytes, and the limit is {limit:,}")
        requests.check_items(self._method.input_type, data)
        try:
            return self._request.FromString(data)
        except DecodeError as error:
            raise Invalid(f"the message is not a {self._method.input_type.name}") from error


def error_status(error: BerthError) -> tuple[grpc.StatusCode, str, tuple[tuple[str, bytes]]]:
    """The code, details and trailer of a failed call, cut to fit in gRPC's 8 KiB of metadata."""
    failure = wire.to_failure(error)
    failure.message = failure.message[:_MAX_ERROR_TEXT]
    while failure.ByteSize() > _MAX_TRAILER_BYTES and failure.fields:
        failure.fields.pop()
    code = wire.CODES.get(type(wire.from_failure(failure)), grpc.StatusCode.UNKNOWN)
    return code, failure.message[:200], ((wire.FAILURE_TRAILER, failure.SerializeToString()),)


def _caller(context: _Context) -> Caller:
    certificate = next(iter(context.auth_context().get("x509_pem_cert", ())), b"")
    authorization = "" if certificate else _header(context, "authorization")
    return Caller(certificate, authorization, unquote(context.peer().partition(":")[2]))


def _header(context: _Context, name: str) -> str:
    metadata: Any = context.invocation_metadata() or ()
    return next((value for key, value in metadata if key == name), "")


async def _send(context: _Context, reply: Any) -> bool:
    try:
        await context.write(reply)
    except grpc.aio.InternalError:
        # The client has gone, and this write heard of it before the call was cancelled.
        return False
    return True


def _serialized(reply: Any) -> bytes:
    return reply if isinstance(reply, bytes) else bytes(reply.SerializeToString())
