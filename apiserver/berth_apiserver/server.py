"""Puts the API server together, and serves it over TLS."""

import asyncio
import contextlib
import logging
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any

import grpc
from cryptography import x509
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from berth.client import wire
from berth.client.connection import MAX_MESSAGE_BYTES, Connection
from berth.errors import Invalid, Unavailable
from berth.telemetry.health import set_readiness_check
from berth_apiserver import metrics
from berth_apiserver.access.registry import Registry
from berth_apiserver.filters.audit import Audit
from berth_apiserver.filters.chain import FilterChain
from berth_apiserver.gateway import listener
from berth_apiserver.gateway.server import Gateway
from berth_apiserver.grpc_handler import Handler
from berth_apiserver.handlers import advertising, announcing, expiry, methods, quotas
from berth_apiserver.handlers.elections import Elections, keeping_leases_alive
from berth_apiserver.handlers.issuer import Issuer
from berth_apiserver.handlers.leases import NodeLeases
from berth_apiserver.handlers.proxy import Proxy
from berth_apiserver.handlers.reads import Reads
from berth_apiserver.handlers.tokens import Tokens
from berth_apiserver.handlers.tunnel import Tunnel
from berth_apiserver.handlers.writes import Writes
from berth_apiserver.pki import tls
from berth_apiserver.store.etcd import Etcd
from berth_apiserver.store.store import Store
from berth_apiserver.writes import builtin
from berth_apiserver.writes.step import Defaults

log = logging.getLogger(__name__)

_OPTIONS = [
    # Otherwise a second server could bind the same port, with no error.
    ("grpc.so_reuseport", 0),
    ("grpc.enable_channelz", 0),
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
_MAX_TOKEN_CALLS = 10_000
_HEALTH_SECONDS = 1
_SERVICES = [*dict.fromkeys(method.containing_service.full_name for method in wire.methods())]


@dataclass(frozen=True)
class Options:
    """The flags, once they are checked."""

    listen: str
    token_listen: str | None
    gateway_listen: str | None
    ca: Path
    ca_key: Path | None
    certificate: Path
    key: Path
    renew: Path | None
    advertise: Path | None
    etcd: Connection
    encryption_keys: Path
    seed: Path | None
    audit_log: Path | None
    compact_seconds: int
    event_seconds: int
    defaults: Defaults


async def serve(options: Options) -> None:
    """Serve until cancelled."""
    if options.renew:
        tls.renew(options.renew)
    identity = Connection((), options.ca, options.certificate, options.key)
    # The main port opens last, since whoever starts us takes that for readiness.
    ports = [
        (address, tls.server_credentials(identity, for_tokens=for_tokens), for_tokens)
        for address, for_tokens in ((options.token_listen, True), (options.listen, False))
        if address
    ]
    authority = tls.authority(options.ca, options.ca_key) if options.ca_key else None
    rotated_ca = identity.pems()[0] if tls.retired(options.ca) else b""
    authorities = x509.load_pem_x509_certificates(rotated_ca) if rotated_ca else []
    audit = Audit(options.audit_log)
    async with contextlib.AsyncExitStack() as cleanup:
        etcd = Etcd(options.etcd)
        cleanup.push_async_callback(etcd.aclose)
        async with keeping_leases_alive(etcd):
            store = await Store.open(etcd, options.encryption_keys, options.seed)
            await store.space.look()
            await announcing.check_releases(etcd)
        registry = Registry(store, cleanup.enter_context(store.watchers.open(Registry.TOPICS)), authorities)
        reads, writes = Reads(store), Writes(store, options.defaults)
        elections, leases = Elections(store), NodeLeases(store)
        about = partial(advertising.cluster_info, options.advertise, rotated_ca, registry.signer.key_name)
        issuer = Issuer(store, registry, authority, about)
        tokens, tunnel = Tokens(store, registry), Tunnel()
        handlers = methods.Handlers(
            reads, writes, elections, leases, issuer, tokens, tunnel, Proxy(reads, writes, tunnel)
        )
        table = methods.table(handlers)
        filters, health_service = FilterChain(store, registry, audit), health.aio.HealthServicer()
        for_etcd = {"etcd-ca": options.etcd.ca, "etcd-client": options.etcd.certificate}
        metrics.observe(store, filters.limits, {"ca": options.ca, "serving": options.certificate, **for_etcd})

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(store.run(options.compact_seconds))
            tasks.create_task(elections.run())
            tasks.create_task(leases.run())
            tasks.create_task(quotas.report_usage(store))
            tasks.create_task(expiry.expire(store, options.event_seconds))
            if options.renew:
                tasks.create_task(tls.keep_renewed(options.renew))
            await writes.ensure(registry, builtin.objects())
            if options.gateway_listen:
                gateway = Gateway(filters, table, handlers)
                listening = cleanup.enter_context(listener.bind(options.gateway_listen))
                announcer = announcing.Announcer(
                    store,
                    partial(writes.ensure, registry),
                    partial(tls.add_names, options.certificate, authority),
                    options.defaults.cluster_ips,
                    announcing.address_of(listening, options.etcd.servers[0]),
                )
                await announcer.announce()
                tasks.create_task(announcer.run())
                tasks.create_task(gateway.serve(listening, identity))
            for address, credentials, for_tokens in ports:
                server = _server(filters, table, health_service, _MAX_TOKEN_CALLS if for_tokens else None)
                # The tasks end before the server stops, so our own shutdown ends no leader's term.
                cleanup.push_async_callback(server.stop, None)
                await _listen(server, address, credentials)
            log.info("serving at %s from revision %d", options.listen, store.cache.revision)
            await _report_health(store, health_service)


def _server(
    filters: FilterChain, table: dict[str, methods.Call], health_service: Any, most: int | None
) -> grpc.aio.Server:
    server = grpc.aio.server(options=_OPTIONS, maximum_concurrent_rpcs=most)
    services: dict[str, dict[str, Any]] = {}
    for method in wire.methods():
        handlers = {method.name: Handler(filters, method, table[method.name]).for_grpc()}
        services.setdefault(method.containing_service.full_name, {}).update(handlers)
    server.add_generic_rpc_handlers([*starmap(grpc.method_handlers_generic_handler, services.items())])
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
    reason = ""
    set_readiness_check(lambda: reason)
    while True:
        try:
            await store.sync()
            reason, status = "", health_pb2.HealthCheckResponse.SERVING
        except Unavailable as error:
            reason, status = str(error), health_pb2.HealthCheckResponse.NOT_SERVING
        for service in ("", *_SERVICES):
            await health_service.set(service, status)
        await asyncio.sleep(_HEALTH_SECONDS)
