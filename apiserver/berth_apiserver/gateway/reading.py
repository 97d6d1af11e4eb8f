"""Get, list, watch and logs."""

import contextlib
import re
from collections.abc import AsyncGenerator
from functools import partial

from berth import api
from berth.errors import Expired, Invalid, NotFound
from berth.machinery import kinds, objects
from berth.machinery.kinds import Object
from berth_apiserver.access import attributes
from berth_apiserver.access.actions import Action
from berth_apiserver.flowcontrol import fairness
from berth_apiserver.gateway import scale
from berth_apiserver.gateway.request import Reply, Request, encoded
from berth_apiserver.gateway.routes import Route, is_true, number
from berth_apiserver.gateway.views import View
from berth_apiserver.handlers import reads
from berth_apiserver.handlers.methods import Call
from berth_apiserver.store.cache import POD
from berth_apiserver.store.matching import matches_fields, parse_fields

_INITIAL_EVENTS_END = {"k8s.io/initial-events-end": "true"}
# Agents keep no timestamps with a container's output.
_NOT_IN_LOGS = ("sinceSeconds", "sinceTime")


def selection(req: Request) -> api.Selection:
    route, query = req.route, req.query
    named = route.name and "metadata.name=" + re.sub(r"[\\,=]", r"\\\g<0>", route.name)
    return api.Selection(
        kind=req.kind.plural,
        namespace=route.namespace,
        label_selector=query.get("labelSelector"),
        field_selector=",".join(filter(None, (named, query.get("fieldSelector")))),
    )


class Reading:
    """Makes the calls of the gRPC API, and passes their answers on as JSON."""

    def __init__(self, calls: dict[str, Call], source: reads.Reads) -> None:
        self._calls, self._reads = calls, source

    async def get(self, req: Request) -> Reply:
        _, part, _, namespace, name = req.route
        view = req.view
        await req.ctx.authorize(lambda: [Action.on("get", req.kind, namespace, name, part)])
        obj = (await self._reads.find(req.kind, namespace, name)).decode()
        req.ctx.authz.confirm_reads()
        return Reply.of(scale.of(obj) if part == "scale" else view.single(obj))

    async def list(self, req: Request) -> Reply:
        query = req.query
        request = api.ListRequest(
            selection=selection(req), limit=number(query, "limit"), continue_token=query.get("continue")
        )
        version = number(query, "resourceVersion", 2**64)
        if query.get("resourceVersionMatch") == "Exact" and version and not request.continue_token:
            request.continue_token = reads.token(version, ("", ""))
        await req.ctx.authorize(partial(attributes.list_, request))
        return Reply(self._listing(request, req, req.view))

    async def watch(self, req: Request) -> Reply:
        version = number(req.query, "resourceVersion", 2**64) or 0
        wants_existing = is_true(req.query, "sendInitialEvents")
        request = api.WatchRequest(selections=[selection(req)], version=0 if wants_existing else version)
        await req.ctx.authorize(partial(attributes.watch, request))
        if not request.version and not wants_existing and "sendInitialEvents" in req.query:
            request.version = await self._reads.latest_version()
        return Reply(self._events(request, req, req.view, wants_existing))

    async def log(self, req: Request) -> Reply:
        query = req.query
        request = api.LogsRequest(
            namespace=req.route.namespace,
            pod=req.route.name,
            container=query.get("container"),
            follow=is_true(query, "follow"),
            tail_lines=number(query, "tailLines", 2**63),
            previous=is_true(query, "previous"),
        )
        await req.ctx.authorize(partial(attributes.logs, request))
        if is_true(query, "timestamps") or any(map(query.get, _NOT_IN_LOGS)):
            raise Invalid(
                "Berth keeps no times with a container's output: use --tail, and not --since or --timestamps"
            )
        return Reply(self._output(request, req, number(query, "limitBytes", 2**63)), media_type="text/plain")

    async def _listing(
        self, request: api.ListRequest, req: Request, view: View
    ) -> AsyncGenerator[bytes, None]:
        opening, comma = encoded(view.heading())[:-1] + b',"%b":[' % view.items_key.encode(), b""
        derived = [] if request.continue_token else await self._derived_events(request.selection, req.route)
        async with contextlib.aclosing(self._calls["List"].run(request, req.ctx.authz)) as frames:
            async for frame in frames:
                chunk, items = api.ListChunk.FromString(frame), [encoded(view.item(each)) for each in derived]
                for packed in chunk.objects:
                    items.append(encoded(view.item(kinds.unpack(packed))))
                    if fairness.should_yield():
                        await fairness.pause()
                yield opening + comma * bool(items) + b",".join(items)
                opening, comma, derived = b"", b"," if items else comma, []
        more = {"continue": chunk.continue_token} if chunk.continue_token else {}
        yield b'],"metadata":%b}\n' % encoded({"resourceVersion": str(chunk.version), **more})

    async def _derived_events(self, asked: api.Selection, route: Route) -> tuple[Object, ...]:
        """A pod's Scheduled event is not stored. It is shown to whoever asks for that pod's events."""
        if route.kind is None or route.kind.message is not api.Event or asked.label_selector:
            return ()
        fields = parse_fields(route.kind, asked.field_selector)
        name = next((each.values[0] for each in fields if each[:2] == ("involvedObject.name", "In")), "")
        if not (name and route.namespace):
            return ()
        with contextlib.suppress(NotFound):
            pod = (await self._reads.find(POD, route.namespace, name)).decode()
            return tuple(each for each in objects.scheduled_events(pod) if matches_fields(fields, each))
        return ()

    async def _events(
        self, request: api.WatchRequest, req: Request, view: View, marks_end: bool
    ) -> AsyncGenerator[bytes, None]:
        wants_bookmarks = is_true(req.query, "allowWatchBookmarks")
        told, is_first = request.version, True
        async with contextlib.aclosing(self._batches(request, req)) as batches:
            async for batch in batches:
                lines = []
                for event in batch.events:
                    shown = view.single(kinds.unpack(event.object), is_first)
                    lines.append(encoded({"type": api.WatchEvent.Type.Name(event.type), "object": shown}))
                    is_first = False
                    if fairness.should_yield():
                        await fairness.pause()
                if batch.version and (marks_end or (wants_bookmarks and not lines and batch.version > told)):
                    mark = {"resourceVersion": str(batch.version)}
                    notes = {"annotations": _INITIAL_EVENTS_END} if marks_end else {}
                    lines.append(encoded({"type": "BOOKMARK", "object": view.bookmark(mark | notes)}))
                    told, marks_end = batch.version, False
                yield b"".join(line + b"\n" for line in lines)

    async def _batches(self, request: api.WatchRequest, req: Request) -> AsyncGenerator[api.WatchBatch, None]:
        try:
            async with contextlib.aclosing(self._calls["Watch"].run(request, req.ctx.authz)) as frames:
                async for frame in frames:
                    yield api.WatchBatch.FromString(frame)
        except Expired:
            # Clients expect this one as an event, after the 200, even if it is the first thing to happen.
            yield api.WatchBatch()
            raise

    async def _output(
        self, request: api.LogsRequest, req: Request, room: int | None
    ) -> AsyncGenerator[bytes, None]:
        async with contextlib.aclosing(self._calls["Logs"].run(request, req.ctx.authz)) as chunks:
            async for chunk in chunks:
                yield chunk.data[:room]
                if room is not None and (room := room - len(chunk.data)) <= 0:
                    return
