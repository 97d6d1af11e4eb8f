"""Get, list, watch and logs."""

import contextlib
import re
import time
from collections.abc import AsyncGenerator, Mapping, Sequence
from functools import partial
from itertools import chain

from berth import api
from berth.errors import Expired, Invalid
from berth.machinery import kinds, objects, scalars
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
# A list of Events shows a pod's binding for this long, unless it asks for that pod alone.
_SCHEDULED_SECONDS = 3600


def _named(name: str) -> str:
    return name and "metadata.name=" + re.sub(r"[\\,=]", r"\\\g<0>", name)


def selection(req: Request) -> api.Selection:
    route, query = req.route, req.query
    return api.Selection(
        kind=req.kind.resource,
        namespace=route.namespace,
        label_selector=query.get("labelSelector"),
        field_selector=",".join(filter(None, (_named(route.name), query.get("fieldSelector")))),
    )


def _since(query: Mapping[str, str]) -> int:
    seconds, moment = number(query, "sinceSeconds"), query.get("sinceTime")
    if seconds and moment:
        raise Invalid("only one of sinceSeconds and sinceTime may be given")
    if moment:
        try:
            given = api.MicroTime(**scalars.FORMS["MicroTime"].read(moment))
        except Invalid:
            raise Invalid("the parameter sinceTime must be a time such as 2025-01-31T09:30:00Z") from None
        return min(max(given.seconds, 0), 2**33) * 10**9 + given.nanos
    return max(time.time_ns() - seconds * 10**9, 0) if seconds else 0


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
        return Reply.of(scale.of(req.kind, obj) if part == "scale" else view.single(obj))

    async def list(self, req: Request) -> Reply:
        query = req.query
        request = api.ListRequest(
            selection=selection(req), limit=number(query, "limit"), continue_token=query.get("continue")
        )
        version = number(query, "resourceVersion", 2**64)
        if query.get("resourceVersionMatch") == "Exact" and version and not request.continue_token:
            request.continue_token = reads.token(version, ("", ""))
        await req.ctx.authorize(lambda: attributes.list_(self._reads.catalog, request))
        return Reply(self._listing(request, req, req.view))

    async def watch(self, req: Request) -> Reply:
        version = number(req.query, "resourceVersion", 2**64) or 0
        wants_existing = is_true(req.query, "sendInitialEvents")
        request = api.WatchRequest(selections=[selection(req)], version=0 if wants_existing else version)
        await req.ctx.authorize(lambda: attributes.watch(self._reads.catalog, request))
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
            timestamps=is_true(query, "timestamps"),
            since=_since(query),
        )
        await req.ctx.authorize(partial(attributes.logs, request))
        return Reply(self._output(request, req, number(query, "limitBytes", 2**63)), media_type="text/plain")

    async def _listing(
        self, request: api.ListRequest, req: Request, view: View
    ) -> AsyncGenerator[bytes, None]:
        opening, comma = encoded(view.heading())[:-1] + b',"%b":[' % view.items_key.encode(), b""
        derived = [] if request.continue_token else await self._derived_events(request.selection, req.route)
        async with contextlib.aclosing(self._calls["List"].run(request, req.ctx.authz)) as frames:
            async for frame in frames:
                chunk, items = api.ListChunk.FromString(frame), []
                for obj in chain(derived, map(kinds.unpack, chunk.objects)):
                    items.append(encoded(view.item(obj)))
                    if fairness.should_yield():
                        await fairness.pause()
                yield opening + comma * bool(items) + b",".join(items)
                opening, comma, derived = b"", b"," if items else comma, []
        more = {"continue": chunk.continue_token} if chunk.continue_token else {}
        yield b'],"metadata":%b}\n' % encoded({"resourceVersion": str(chunk.version), **more})

    async def _derived_events(self, asked: api.Selection, route: Route) -> Sequence[Object]:
        """A pod's Scheduled event is not stored, since that would double the writes of a bind."""
        if route.kind is None or route.kind.message is not api.Event or asked.label_selector:
            return ()
        fields = parse_fields(route.kind, asked.field_selector)
        fixed = {each.key: each.values[0] for each in fields if each.operator == "In"}
        if (fixed.get("involvedObject.kind", "Pod"), fixed.get("type", "Normal")) != ("Pod", "Normal"):
            return ()
        name = fixed.get("involvedObject.name", "")
        pods = api.Selection(kind=POD.plural, namespace=route.namespace, field_selector=_named(name))
        found, oldest = [], 0 if name else time.time() - _SCHEDULED_SECONDS
        for entry in await self._reads.selected(pods):
            events = objects.scheduled_events(entry.decode()) if entry.tag else ()
            found += [
                it for it in events if it.last_timestamp.seconds >= oldest and matches_fields(fields, it)
            ]
            if fairness.should_yield():
                await fairness.pause()
        return found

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
