"""Puts the API server together, and serves it over mutual TLS."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Callable
from typing import Any

import grpc
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from berth import api, kinds, retry, wire
from berth.connection import MAX_MESSAGE_BYTES, Connection
from berth.errors import BerthError, Invalid, Unavailable
from berth_apiserver import builtin, expiry
from berth_apiserver.elections import Elections
from berth_apiserver.flags import Flags
from berth_apiserver.leases import NodeLeases
from berth_apiserver.reads import Reads
from berth_apiserver.relayed import Relayed
from berth_apiserver.store.etcd import Etcd
from berth_apiserver.store.store import Store
from berth_apiserver.tunnel import Tunnel
from berth_apiserver.writes.calls import Writes

log = logging.getLogger(__name__)

_OPTIONS = [
    # Otherwise two servers share one port without a word.
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # Take our clients' pings, and use our own to drop a client that has frozen.
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_ping_strikes", 0),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.keepalive_time_ms", 5000),
    ("grpc.http2.ping_timeout_ms", 10_000),
]
_HEALTH_SECONDS = 1


async def serve(flags: Flags) -> None:
    """Serve until cancelled."""
    identity = Connection((flags.listen,), flags.ca, flags.certificate, flags.key)
    async with contextlib.AsyncExitStack() as cleanup:
        etcd = Etcd(flags.etcd)
        cleanup.push_async_callback(etcd.aclose)
        store = await Store.open(etcd, flags.encryption_keys, flags.seed)
        reads, writes, elections, node_leases = (
            Reads(store),
            Writes(store, flags.toleration_seconds),
            Elections(store),
            NodeLeases(store),
        )
        tunnel = Tunnel()
        relayed = Relayed(reads, writes, tunnel)
        calls: dict[str, Callable[[Any], Any]] = {
            "Get": reads.get,
            "List": reads.list,
            "Watch": reads.watch,
            "Create": writes.create,
            "Update": writes.update,
            "UpdateStatus": writes.update_status,
            "Apply": writes.apply,
            "Delete": writes.delete,
            "Evict": writes.evict,
            "Bind": writes.bind,
            "Logs": relayed.logs,
            "Exec": relayed.exec,
            "Usage": relayed.usage,
            "Why": relayed.why,
            "Forecast": relayed.forecast,
            "Campaign": elections.campaign,
            "AcquireNodeLease": node_leases.acquire,
            "RenewNodeLeases": node_leases.renew,
            "Attach": tunnel.attach,
            "Answer": tunnel.answer,
            "Listen": tunnel.listen,
        }
        server = grpc.aio.server(options=_OPTIONS)
        services = _register(server, calls)
        health_service = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(health_service, server)
        reflection.enable_server_reflection([*services, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
        # The tasks end before the server stops, so our own shutdown ends no leader's term.
        cleanup.push_async_callback(server.stop, None)

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(store.run(flags.compact_seconds))
            tasks.create_task(elections.run())
            tasks.create_task(node_leases.run())
            tasks.create_task(expiry.expire_events(store, flags.event_seconds))
            await _create_builtin_objects(writes)
            _listen(server, identity)
            await server.start()
            log.info("serving at %s from revision %d", ", ".join(identity.servers), store.cache.revision)
            await _report_health(store, health_service, ["", *services])


def _register(server: grpc.aio.Server, calls: dict[str, Callable[[Any], Any]]) -> list[str]:
    services: dict[str, dict[str, Any]] = {}
    for method in wire.methods():
        handlers = services.setdefault(method.containing_service.full_name, {})
        handlers[method.name] = _handler(method, calls[method.name])
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(*each) for each in services.items()]
    )
    return list(services)


def _handler(method: MethodDescriptor, call: Callable[[Any], Any]) -> Any:
    """Every call passes through here."""

    async def handle(request: Any, context: grpc.aio.ServicerContext[Any, Any]) -> Any:
        try:
            if not method.server_streaming:
                return await call(request)
            async with contextlib.aclosing(call(request)) as replies:
                async for reply in replies:
                    try:
                        await context.write(reply)
                    except grpc.aio.InternalError:
                        # The client has gone, and this write heard of it before the call was cancelled.
                        return None
        except BerthError as error:
            details, trailer = wire.to_trailer(error)
            code = wire.CODES.get(type(error), grpc.StatusCode.UNKNOWN)
            await context.abort(code, details, ((wire.FAILURE_TRAILER, trailer),))

    return getattr(grpc, f"{wire.shape(method)}_rpc_method_handler")(
        handle,
        request_deserializer=message_factory.GetMessageClass(method.input_type).FromString,
        response_serializer=lambda reply: reply if isinstance(reply, bytes) else reply.SerializeToString(),
    )


def _listen(server: grpc.aio.Server, identity: Connection) -> None:
    ca, key, certificate = identity.pems()
    assert key and certificate
    credentials = grpc.ssl_server_credentials([(key, certificate)], ca, require_client_auth=True)
    for address in identity.servers:
        try:
            server.add_secure_port(address, credentials)
        except RuntimeError as error:
            raise Invalid(
                f"cannot listen at {address}: it is taken, or the certificate is unusable"
            ) from error


async def _create_builtin_objects(writes: Writes) -> None:
    request = api.WriteRequest(objects=map(kinds.pack, builtin.objects()))
    async for attempt in retry.forever():
        with attempt:
            response = await writes.create(request)
    for result in response.results:
        if result.failure.reason not in ("", "AlreadyExists"):
            raise wire.from_failure(result.failure)


async def _report_health(store: Store, health_service: Any, services: list[str]) -> None:
    """A server is healthy while it can serve a read."""
    while True:
        try:
            await store.sync()
            status = health_pb2.HealthCheckResponse.SERVING
        except Unavailable:
            status = health_pb2.HealthCheckResponse.NOT_SERVING
        for service in services:
            await health_service.set(service, status)
        await asyncio.sleep(_HEALTH_SECONDS)
