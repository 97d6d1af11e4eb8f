"""The API's methods: what each takes, how it counts against its caller's limits, and what carries it out."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from berth import api
from berth_apiserver.access import needs
from berth_apiserver.access.actions import Action
from berth_apiserver.access.permit import Permit
from berth_apiserver.elections import Elections
from berth_apiserver.issuer import Issuer
from berth_apiserver.leases import NodeLeases
from berth_apiserver.load.limits import Traffic
from berth_apiserver.reads import Reads
from berth_apiserver.relayed import Relayed
from berth_apiserver.tunnel import Tunnel
from berth_apiserver.writes.calls import Writes

# What the server keeps for each of a watch's selections, in the measure of a request's bytes.
_SELECTION_BYTES = 256


class Call(NamedTuple):
    run: Callable[[Any, Permit], Any]
    # From the request, or the first of a stream of them.
    needs: Callable[[Any], Iterable[Action]]
    traffic: Traffic = Traffic.CALLS
    # What it holds besides the request itself.
    weight: Callable[[Any], int] = lambda _: 0
    # A last reply that tells of a failure.
    farewell: Callable[[api.Failure], Any] | None = None


def _checked(run: Callable[[Any], Any], needed: Callable[[Any], Iterable[Action]], **more: Any) -> Call:
    """A call whose request shows all that it takes."""
    return Call(lambda request, _: run(request), needed, **more)


def _checking(run: Callable[[Any, Permit], Any], traffic: Traffic = Traffic.CALLS) -> Call:
    """A call that consults its permit itself, since what it takes depends on what it finds."""
    return Call(run, lambda _: (), traffic)


def table(
    reads: Reads, writes: Writes, elections: Elections, leases: NodeLeases, issuer: Issuer
) -> dict[str, Call]:
    tunnel = Tunnel()
    relayed = Relayed(reads, writes, tunnel)

    def list_(request: api.ListRequest, permit: Permit) -> Any:
        if request.continue_token:
            permit.require_history()
        return reads.list(request)

    def watch(request: api.WatchRequest, permit: Permit) -> Any:
        if request.version:
            permit.require_history()
        return reads.watch(request)

    streams, heartbeats = Traffic.STREAMS, Traffic.HEARTBEATS
    return {
        "Get": _checked(reads.get, needs.get),
        "List": Call(list_, needs.list_),
        "Watch": Call(watch, needs.watch, streams, lambda asked: _SELECTION_BYTES * len(asked.selections)),
        "Create": _checking(writes.create),
        "Update": _checking(writes.update),
        "UpdateStatus": _checking(writes.update_status),
        "Apply": _checking(writes.apply),
        "Delete": _checking(writes.delete),
        "Evict": _checking(writes.evict),
        "Bind": _checking(writes.bind),
        "Logs": _checked(relayed.logs, needs.logs, traffic=streams),
        # A client that is still sending may miss the call's status.
        "Exec": Call(relayed.exec, needs.exec_, streams, farewell=lambda why: api.ExecOutput(failure=why)),
        "Usage": _checked(relayed.usage, needs.usage),
        "Why": _checked(relayed.why, needs.why),
        "Forecast": _checked(relayed.forecast, needs.forecast),
        "Review": Call(issuer.review, needs.review),
        "IssueCredential": Call(issuer.issue, needs.issue),
        "Join": Call(issuer.join, needs.join),
        "RenewCertificate": _checking(issuer.renew),
        "Campaign": _checked(elections.campaign, needs.campaign, traffic=heartbeats),
        "AcquireNodeLease": _checked(leases.acquire, needs.acquire, traffic=heartbeats),
        "RenewNodeLeases": _checking(leases.renew, heartbeats),
        "Attach": Call(tunnel.attach, needs.attach, Traffic.ANSWERS),
        "Answer": _checking(tunnel.answer, Traffic.ANSWERS),
        "Listen": _checking(tunnel.listen, Traffic.ANSWERS),
    }
