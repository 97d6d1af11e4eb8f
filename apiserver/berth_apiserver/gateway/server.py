"""Takes an HTTPS request through the filters to its handler."""

import asyncio
import contextlib
import logging
import re
import socket
import ssl
from collections.abc import Awaitable, Callable
from functools import partial
from http import HTTPStatus
from typing import TypeAlias

from aiohttp import web
from aiohttp.http import HttpProcessingError

from berth.client.connection import Connection
from berth.errors import BerthError, Invalid, NotFound, Overloaded, Unavailable, UnknownKind
from berth.machinery.catalog import Catalog
from berth.machinery.kinds import CustomKind
from berth_apiserver import metrics
from berth_apiserver.filters.chain import RECEIVE_SECONDS, Caller, FilterChain, RequestContext
from berth_apiserver.flowcontrol import fairness
from berth_apiserver.flowcontrol.limits import Traffic
from berth_apiserver.gateway import (
    bodies,
    discovery,
    listener,
    openapi,
    port_forward,
    routes,
    status,
    streams,
    usage,
)
from berth_apiserver.gateway.bodies import Body
from berth_apiserver.gateway.reading import Reading
from berth_apiserver.gateway.request import Reply, Request, encoded
from berth_apiserver.gateway.reviews import Reviews
from berth_apiserver.gateway.routes import Route
from berth_apiserver.gateway.status import Unsupported
from berth_apiserver.gateway.writing import Writing
from berth_apiserver.handlers.methods import Call, Handlers

_Verb: TypeAlias = Callable[[Request], Awaitable[Reply]]

# As in Kubernetes.
MAX_BODY_BYTES = 3 << 20
_MAX_WARNINGS, _WARNING_LENGTH = 20, 2000
_IDLE_SECONDS = 120

log = logging.getLogger(__name__)
# aiohttp would log each malformed request, which anyone can send and which may hold a token.
_http_log = logging.getLogger(f"{__name__}.http")
_http_log.disabled = True


class Gateway:
    def __init__(self, filters: FilterChain, calls: dict[str, Call], handlers: Handlers) -> None:
        self._filters, self._proxy = filters, handlers.proxy
        reading, writing = Reading(calls, handlers.reads), Writing(handlers.writes, handlers.reads)
        reviews, measure = (
            Reviews(handlers.issuer, handlers.tokens),
            partial(usage.serve, handlers.reads, self._proxy),
        )
        edits = {"get": reading.get, "update": writing.update, "patch": writing.patch}
        self._verbs: dict[tuple[str, str], _Verb] = {
            **{(verb, part): run for verb, run in edits.items() for part in ("", "status", "scale")},
            ("list", ""): reading.list,
            ("watch", ""): reading.watch,
            ("get", "log"): reading.log,
            ("create", ""): writing.create,
            ("delete", ""): writing.delete,
            ("deletecollection", ""): writing.delete_collection,
            ("create", "binding"): writing.bind,
            ("create", "eviction"): writing.evict,
            ("create", "selfsubjectaccessreviews"): reviews.access,
            ("create", "selfsubjectrulesreviews"): reviews.rules,
            ("create", "selfsubjectreviews"): reviews.user,
            ("create", "subjectaccessreviews"): reviews.access_of_another,
            ("create", "tokenreviews"): reviews.token,
            ("create", "token"): reviews.new_token,
            **dict.fromkeys([("get", "metrics"), ("list", "metrics")], measure),
        }
        for verb, part in (*self._verbs, *(("get", each) for each in routes.STREAMS)):
            metrics.expect_calls(_call_name(Route(verb, part)))

    async def serve(self, listening: socket.socket, identity: Connection) -> None:
        """Until cancelled."""
        # A watch ends when its client goes, and a compressed body can't swell past the limit.
        server = web.Server(
            self._handle,
            handler_cancellation=True,
            auto_decompress=False,
            keepalive_timeout=_IDLE_SECONDS,
            access_log=None,
            logger=_http_log,
            max_line_size=64 << 10,
            read_bufsize=listener.BUFFER_BYTES,
        )
        try:
            await listener.accept(listening, server, identity)
        finally:
            await server.shutdown(0.01)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        segments = [each for each in request.rel_url.parts[1:] if each]
        path = "/" + "/".join(segments)
        if request.method == "GET" and (page := self._public_page(path)):
            return web.Response(body=page.body, status=page.code, content_type=page.media_type)
        route, unroutable = Route("other"), None
        try:
            route = _route(request, path, segments, self._filters.store.cache.catalog)
        except BerthError as error:
            # It is raised after authentication, so that a stranger learns nothing of the paths.
            unroutable = error
        req = Request(
            RequestContext(self._filters, _caller(request), _call_name(route)),
            route,
            request.query,
            ",".join(request.headers.getall("Accept", ())),
            Body(b"", request.headers.get("Content-Type", "").partition(";")[0].strip().lower()),
            request.headers.get("User-Agent", ""),
        )
        response = web.StreamResponse()
        try:
            is_long_running = route.verb == "watch" or route.subresource in ("log", *routes.STREAMS)
            with req.ctx.observed(is_long_running, request.headers.get("traceparent", "")):
                await req.ctx.enter(Traffic.STREAMS if is_long_running else Traffic.CALLS)
                if isinstance(unroutable, UnknownKind) or route.verb == "discover":
                    # Another server may just have stored a CRD. If etcd is down, answer from the cache
                    # anyway.
                    with contextlib.suppress(Unavailable):
                        await self._filters.store.sync()
                    req.route = route = _route(request, path, segments, self._filters.store.cache.catalog)
                elif unroutable:
                    raise unroutable
                await _impersonate(request, req.ctx)
                if route.subresource in routes.STREAMS:
                    serve = port_forward.serve if route.subresource == "portforward" else streams.serve
                    return await serve(request, req, self._proxy)
                await _send(request, response, req, await self._answer(request, req, path))
        except BerthError as error:
            await _send_failure(request, response, req, error)
        except ConnectionError:
            pass  # The client has gone.
        except Exception:
            log.exception("cannot answer a request to %s", req.route.verb)
            await _send_failure(
                request, response, req, BerthError("an internal error: see the API server's log")
            )
        finally:
            req.ctx.leave()
        return response

    async def _answer(self, request: web.BaseRequest, req: Request, path: str) -> Reply:
        route = req.route
        if route.verb == "discover":
            return await _document(path, self._filters.store.cache.catalog)
        req.body = req.body._replace(data=await _receive(request, req.ctx))
        if req.body.media_type in (bodies.YAML, bodies.APPLY):
            # Parsing a large YAML body would block the event loop long enough to delay heartbeats.
            req.body = await asyncio.to_thread(req.body.as_json)
        reply = await self._verbs[route.verb, route.subresource](req)
        if isinstance(kind := route.kind, CustomKind) and kind.version.deprecated:
            req.warnings.append(
                kind.version.deprecation_warning or f"{kind.api_version} {kind.name} is deprecated"
            )
        return reply

    def _public_page(self, path: str) -> Reply | None:
        """As in Kubernetes, these need no user."""
        if path == "/version":
            return Reply.of(discovery.version())
        if path == "/readyz":
            try:
                self._filters.store.require_etcd()
            except Unavailable as error:
                return Reply(str(error).encode(), 503, "text/plain")
        return Reply(b"ok", 200, "text/plain") if path in ("/healthz", "/livez", "/readyz") else None


def _call_name(route: Route) -> str:
    return f"REST {route.verb} {route.subresource}".strip()


def _caller(request: web.BaseRequest) -> Caller:
    tls = request.get_extra_info("ssl_object")
    der = tls and tls.getpeercert(binary_form=True)
    host, port, *_ = request.get_extra_info("peername") or ("", 0)
    certificate = ssl.DER_cert_to_PEM_cert(der).encode() if der else b""
    return Caller(certificate, request.headers.get("Authorization", ""), f"{host}:{port}")


async def _impersonate(request: web.BaseRequest, ctx: RequestContext) -> None:
    """kubectl's --as. To ignore it would act with the caller's own, greater rights."""
    user = request.headers.get("Impersonate-User", "")
    groups = request.headers.getall("Impersonate-Group", [])
    if user or groups:
        if not (user and (user + "".join(groups)).isprintable()):
            raise Invalid("Impersonate-User must name a user, and groups need one")
        await ctx.impersonate(user, groups)


def _route(request: web.BaseRequest, path: str, segments: list[str], catalog: Catalog) -> Route:
    if request.method == "GET" and (
        path.startswith("/openapi/") or (len(segments) < 4 and path in discovery.documents(catalog))
    ):
        return Route("discover")
    return routes.parse(request.method, segments, request.query, catalog)


async def _document(path: str, catalog: Catalog) -> Reply:
    if found := discovery.documents(catalog).get(path):
        return Reply.of(found)
    if path == "/openapi/v2":
        # An empty protobuf document. kubectl needs one for a List, and finds all else in version 3.
        return Reply(b"", media_type="application/octet-stream")
    # The first call builds the document, which would block the loop long enough to delay heartbeats.
    if text := await asyncio.to_thread(openapi.document, path, [*catalog.served()]):
        return Reply(text)
    raise NotFound("the server could not find the requested resource")


async def _receive(request: web.BaseRequest, ctx: RequestContext) -> bytes:
    if not request.body_exists:
        return b""
    if request.headers.get("Content-Encoding", "identity") != "identity":
        raise Unsupported("the body must not be compressed", HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
    data = bytearray()
    try:
        async with asyncio.timeout(RECEIVE_SECONDS), ctx.reservation.receiving:
            is_small = (request.content_length or 0) <= MAX_BODY_BYTES
            if is_small and request.headers.get("Expect", "").lower() == "100-continue":
                await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            while is_small and (piece := await request.content.readany()):
                data += piece
                is_small = len(data) <= MAX_BODY_BYTES
    except TimeoutError:
        raise Unavailable(f"the body did not arrive within {RECEIVE_SECONDS} s") from None
    except HttpProcessingError:
        raise Invalid("the body is cut short, or its chunks are malformed") from None
    if not is_small:
        why = f"the body is too large: the limit is {MAX_BODY_BYTES:,} bytes"
        raise Unsupported(why, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    ctx.reservation.take(Traffic.BYTES, len(data))
    await fairness.checkpoint()
    return bytes(data)


async def _begin(request: web.BaseRequest, response: web.StreamResponse, req: Request, reply: Reply) -> None:
    response.set_status(reply.code)
    response.content_type = reply.media_type
    # So that no browser takes a pod's output for a page.
    response.headers["X-Content-Type-Options"] = "nosniff"
    for warning in req.warnings[:_MAX_WARNINGS]:
        quoted = re.sub(r'["\\]', r"\\\g<0>", re.sub(r"[^ -~]", "?", warning[:_WARNING_LENGTH]))
        response.headers.add("Warning", f'299 - "{quoted}"')
    if isinstance(reply.body, bytes):
        response.content_length = len(reply.body)
    await response.prepare(request)


async def _send(request: web.BaseRequest, response: web.StreamResponse, req: Request, reply: Reply) -> None:
    if isinstance(reply.body, bytes):
        # The audit log has the write before its caller hears of it.
        req.ctx.record()
        await _begin(request, response, req, reply)
        await response.write_eof(b"" if request.method == "HEAD" else reply.body)
        return
    seconds = routes.number(req.query, "timeoutSeconds") if req.route.verb == "watch" else None
    with contextlib.suppress(TimeoutError):
        async with contextlib.aclosing(reply.body) as pieces, asyncio.timeout(seconds or None):
            async for piece in pieces:
                # Revoking a permission also ends the streams that needed it.
                req.ctx.authz.confirm()
                if not response.prepared:
                    await _begin(request, response, req, reply)
                await response.write(piece)
    if not response.prepared:
        await _begin(request, response, req, reply)
    await response.write_eof()


async def _send_failure(
    request: web.BaseRequest, response: web.StreamResponse, req: Request, error: BerthError
) -> None:
    told = status.failure(error, req.route.kind, req.route.name[:253])
    with contextlib.suppress(ConnectionError):
        if not response.prepared:
            if isinstance(error, Overloaded):
                response.headers["Retry-After"] = "1"
            elif isinstance(error, Unavailable):
                # The next connection may have a renewed certificate, or reach another server.
                response.force_close()
            await _send(request, response, req, Reply.of(told, told["code"]))
        elif req.route.verb == "watch":
            await response.write_eof(encoded({"type": "ERROR", "object": told}) + b"\n")
        elif request.transport:
            # A truncated list or log must not look complete.
            request.transport.abort()
