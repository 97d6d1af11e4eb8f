"""The API's methods: what each takes, how it counts against its caller's limits, and what carries it out."""

from __future__ import annotations

from collections.abc import Callable, Iterable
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
from berth_apiserver.handlers.tunnel import Tunnel
from berth_apiserver.handlers.writes import Writes

# What the server keeps for each of a watch's selections, in the measure of a request's bytes.
_SELECTION_BYTES = 256


class Call(NamedTuple):
    run: Callable[[Any, Authorizer], Any]
    # From the request, or the first of a stream of them.
    needs: Callable[[Any], Iterable[Action]]
    traffic: Traffic = Traffic.CALLS
    # What it holds besides the request itself.
    weight: Callable[[Any], int] = lambda _: 0
    # A last reply that tells of a failure.
    failure_reply: Callable[[api.Failure], Any] | None = None


def _checked(run: Callable[[Any], Any], needed: Callable[[Any], Iterable[Action]], **more: Any) -> Call:
    """A call whose request shows all that it takes."""
    return Call(lambda request, _: run(request), needed, **more)


def _checking(run: Callable[[Any, Authorizer], Any], traffic: Traffic = Traffic.CALLS) -> Call:
    """A call that consults its permit itself, since what it takes depends on what it finds."""
    return Call(run, lambda _: (), traffic)


def table(
    reads: Reads, writes: Writes, elections: Elections, leases: NodeLeases, issuer: Issuer
) -> dict[str, Call]:
    tunnel = Tunnel()
    proxy = Proxy(reads, writes, tunnel)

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
        "Get": _checked(reads.get, attributes.get),
        "List": Call(list_, attributes.list_),
        "Watch": Call(
            watch, attributes.watch, streams, lambda asked: _SELECTION_BYTES * len(asked.selections)
        ),
        "Create": _checking(writes.create),
        "Update": _checking(writes.update),
        "UpdateStatus": _checking(writes.update_status),
        "Apply": _checking(writes.apply),
        "Delete": _checking(writes.delete),
        "Evict": _checking(writes.evict),
        "Bind": _checking(writes.bind),
        "Logs": _checked(proxy.logs, attributes.logs, traffic=streams),
        # A client that is still sending may miss the call's status.
        "Exec": Call(
            proxy.exec, attributes.exec_, streams, failure_reply=lambda why: api.ExecOutput(failure=why)
        ),
        "Usage": _checked(proxy.usage, attributes.usage),
        "Why": _checked(proxy.why, attributes.why),
        "Forecast": _checked(proxy.forecast, attributes.forecast),
        "Review": Call(issuer.review, attributes.review),
        "IssueCredential": Call(issuer.issue, attributes.issue),
        "Join": Call(issuer.join, attributes.join),
        "RenewCertificate": _checking(issuer.renew),
        "Campaign": _checked(elections.campaign, attributes.campaign, traffic=heartbeats),
        "AcquireNodeLease": _checked(leases.acquire, attributes.acquire, traffic=heartbeats),
        "RenewNodeLeases": _checking(leases.renew, heartbeats),
        "Attach": Call(tunnel.attach, attributes.attach, Traffic.ANSWERS),
        "Answer": _checking(tunnel.answer, Traffic.ANSWERS),
        "Listen": _checking(tunnel.listen, Traffic.ANSWERS),
    }
