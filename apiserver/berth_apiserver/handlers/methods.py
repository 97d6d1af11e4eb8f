"""The API's methods: each one's handler, the permissions it needs, and which limit it counts against."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from berth import api
from berth_apiserver.access import attributes
from berth_apiserver.access.actions import Action
from berth_apiserver.filters.authorizer import Authorizer
from berth_apiserver.flowcontrol.limits import Traffic
from berth_apiserver.handlers.elections import Elections
from berth_apiserver.handlers.issuer import Issuer
from berth_apiserver.handlers.leases import NodeLeases
from berth_apiserver.handlers.proxy import Proxy
from berth_apiserver.handlers.reads import Reads
from berth_apiserver.handlers.tokens import Tokens
from berth_apiserver.handlers.tunnel import Tunnel
from berth_apiserver.handlers.writes import Writes
from berth_apiserver.writes.save import Create, Update, UpdateStatus

# The memory that each of a watch's selections takes. It counts against the limit on request bytes.
_SELECTION_BYTES = 256


class Call(NamedTuple):
    run: Callable[[Any, Authorizer], Any]
    # The permissions that the (first) request needs. Without any, the handler asks the authorizer itself.
    needs: Callable[[Any], Iterable[Action]] = lambda _: ()
    traffic: Traffic = Traffic.CALLS
    # The bytes that it keeps in memory besides the request itself.
    weight: Callable[[Any], int] = lambda _: 0
    # Builds a final stream message that carries the error, for clients that may miss the call's status.
    failure_reply: Callable[[api.Failure], Any] | None = None


def _checked(run: Callable[[Any], Any], needed: Callable[[Any], Iterable[Action]], **more: Any) -> Call:
    """A call whose handler does not need the authorizer."""
    return Call(lambda request, _: run(request), needed, **more)


class Handlers(NamedTuple):
    reads: Reads
    writes: Writes
    elections: Elections
    leases: NodeLeases
    issuer: Issuer
    tokens: Tokens
    tunnel: Tunnel
    proxy: Proxy


def table(handlers: Handlers) -> dict[str, Call]:
    reads, writes, elections, leases, issuer, tokens, tunnel, proxy = handlers

    def list_(request: api.ListRequest, authz: Authorizer) -> Any:
        if request.continue_token:
            authz.require_history()
        return reads.list(request)

    def watch(request: api.WatchRequest, authz: Authorizer) -> Any:
        if request.version:
            authz.require_history()
        return reads.watch(request)

    streams, heartbeats = Traffic.STREAMS, Traffic.HEARTBEATS
    return {
        "Get": _checked(reads.get, lambda it: attributes.get(reads.catalog, it)),
        "List": Call(list_, lambda it: attributes.list_(reads.catalog, it)),
        "Definitions": _checked(reads.definitions, lambda _: ()),
        "Watch": Call(
            watch,
            lambda it: attributes.watch(reads.catalog, it),
            streams,
            lambda it: _SELECTION_BYTES * len(it.selections),
        ),
        "Create": Call(partial(writes.save, Create)),
        "Update": Call(partial(writes.save, Update)),
        "UpdateStatus": Call(partial(writes.save, UpdateStatus)),
        "Apply": Call(writes.apply),
        "Delete": Call(writes.delete),
        "Evict": Call(writes.evict),
        "Bind": Call(writes.bind),
        "Logs": _checked(proxy.logs, attributes.logs, traffic=streams),
        # A client that is still sending may miss the call's status.
        "Exec": Call(
            proxy.exec, attributes.exec_, streams, failure_reply=lambda f: api.ExecOutput(failure=f)
        ),
        "Usage": _checked(proxy.usage, attributes.usage),
        "Why": Call(proxy.why, attributes.why),
        "Forecast": _checked(proxy.forecast, attributes.forecast),
        "Queue": Call(proxy.queue, attributes.jobs),
        "Accounting": Call(proxy.accounting, attributes.jobs),
        "Review": Call(issuer.review, attributes.review),
        "IssueCredential": Call(issuer.issue, attributes.issue),
        "IssueToken": Call(tokens.issue),
        "Join": Call(issuer.join, attributes.join),
        "RenewCertificate": Call(issuer.renew),
        "Campaign": _checked(elections.campaign, attributes.campaign, traffic=heartbeats),
        "AcquireNodeLease": _checked(leases.acquire, attributes.acquire, traffic=heartbeats),
        "RenewNodeLeases": Call(leases.renew, traffic=heartbeats),
        "Attach": Call(tunnel.attach, attributes.attach, Traffic.ANSWERS),
        "Answer": Call(tunnel.answer, traffic=Traffic.ANSWERS),
        "Listen": Call(tunnel.listen, traffic=Traffic.ANSWERS),
    }
