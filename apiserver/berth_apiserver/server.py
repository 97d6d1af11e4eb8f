"""Puts the API server together, and serves it over TLS."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from berth.client import wire
from berth.client.connection import MAX_MESSAGE_BYTES, Connection
from berth.errors import Invalid, Unavailable
from berth.telemetry.health import judge_by
from berth_apiserver import calls, expiry, metrics, pki
from berth_apiserver.access.registry import Registry
from berth_apiserver.audit import Audit
from berth_apiserver.elections import Elections, prolonging
from berth_apiserver.gate import Gate
from berth_apiserver.gateway import listener
from berth_apiserver.gateway.server import Gateway
from berth_apiserver.handler import Handler
from berth_apiserver.issuer import Issuer
from berth_apiserver.leases import NodeLeases
from berth_apiserver.options import Options
from berth_apiserver.reads import Reads
from berth_apiserver.store.etcd import Etcd
from berth_apiserver.store.store import Store
from berth_apiserver.writes.calls import Writes

log = logging.getLogger(__name__)

_OPTIONS = [
    # Otherwise two servers share one port without a word.
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # Above any user's limits, so that a client is told of those rather than left waiting.
    ("grpc.max_concurrent_streams", 2500),
    # gRPC would turn away anyone's new calls, at random, once 1,000 wait to be taken in.
    ("grpc.server.max_pending_requests", 10_000),
    ("grpc.server.max_pending_requests_hard_limit", 20_000),
    # So that a request which we have not yet asked for takes 64 KiB at most, and not megabytes.
    ("grpc.http2.bdp_probe", 0),
    # Take our clients' pings, and use our own to drop a client that has frozen.
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_ping_strikes", 0),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.keepalive_time_ms", 5000),
    ("grpc.http2.ping_timeout_ms", 10_000),
]
# Anyone can connect to the port for tokens, and ask for health or reflection there.
_MOST_TOKEN_CALLS = 10_000
_HEALTH_SECONDS = 1
_SERVICES = [*dict.fromkeys(method.containing_service.full_name for method in wire.methods())]


async def serve(options: Options) -> None:
    """Serve until cancelled."""
    if options.renew:
        pki.renew(options.renew)
    identity = Connection((), options.ca, options.certificate, options.key)
    ports: list[tuple[str, grpc.ServerCredentials, int | None]] = [
        (options.listen, pki.server_credentials(identity, for_tokens=False), None)
    ]
    if options.token_listen:
        ports.append(
            (options.token_listen, pki.server_credentials(identity, for_tokens=True), _MOST_TOKEN_CALLS)
        )
    authority = pki.authority(options.ca, options.ca_key) if options.ca_key else None
    audit = Audit(options.audit_log)
    async with contextlib.AsyncExitStack() as cleanup:
        etcd = Etcd(options.etcd)
        cleanup.push_async_callback(etcd.aclose)
        async with prolonging(etcd):
            store = await Store.open(etcd, options.encryption_keys, options.seed)
        registry = cleanup.enter_context(Registry.following(store))
        writes, elections, leases = (
            Writes(store, options.toleration_seconds),
            Elections(store),
            NodeLeases(store),
        )
        reads, issuer = Reads(store), Issuer(store, registry, authority)
        table = calls.table(reads, writes, elections, leases, issuer)
        gate, health_service = Gate(store, registry, audit), health.aio.HealthServicer()
        metrics.observe(options, store, gate.limits)

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(store.run(options.compact_seconds))
            tasks.create_task(elections.run())
            tasks.create_task(leases.run())
            tasks.create_task(expiry.expire(store, options.event_seconds))
            if options.renew:
                tasks.create_task(pki.keep_renewed(options.renew))
            await writes.provide_builtin_objects(registry)
            if options.gateway_listen:
                gateway = Gateway(gate, table, reads, writes, issuer)
                listening = cleanup.enter_context(listener.bind(options.gateway_listen))
                tasks.create_task(gateway.serve(listening, identity))
            # The first port opens last, since whoever starts us takes that for readiness.
            for address, credentials, most_calls in reversed(ports):
                server = _server(gate, table, health_service, most_calls)
                # The tasks end before the server stops, so our own shutdown ends no leader's term.
                cleanup.push_async_callback(server.stop, None)
                await _listen(server, address, credentials)
            log.info("serving at %s from revision %d", options.listen, store.cache.revision)
            await _report_health(store, health_service)


def _server(
    gate: Gate, table: dict[str, calls.Call], health_service: Any, most: int | None
) -> grpc.aio.Server:
    server = grpc.aio.server(options=_OPTIONS, maximum_concurrent_rpcs=most)
    services: dict[str, dict[str, Any]] = {name: {} for name in _SERVICES}
    for method in wire.methods():
        handler = Handler(gate, method, table[method.name])
        services[method.containing_service.full_name][method.name] = handler.for_grpc()
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(*each) for each in services.items()]
    )
    health_pb2_grpc.add_HealthServicer_to_server(health_service, server)
    reflection.enable_server_reflection([*_SERVICES, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    return server


async def _listen(server: grpc.aio.Server, address: str, credentials: grpc.ServerCredentials) -> None:
    try:
        server.add_secure_port(address, credentials)
    except RuntimeError as error:
        raise Invalid(f"cannot listen at {address}: it is taken, or is not this machine's") from error
    await server.start()


async def _report_health(store: Store, health_service: Any) -> None:
    """A server is healthy while it can serve a read."""
    trouble = ""
    judge_by(lambda: trouble)
    while True:
        try:
            await store.sync()
            trouble, status = "", health_pb2.HealthCheckResponse.SERVING
        except Unavailable as error:
            trouble, status = str(error), health_pb2.HealthCheckResponse.NOT_SERVING
        for service in ("", *_SERVICES):
            await health_service.set(service, status)
        await asyncio.sleep(_HEALTH_SECONDS)
