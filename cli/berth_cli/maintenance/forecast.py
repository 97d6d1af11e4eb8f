"""Asks the scheduler, before anything is evicted, which pods would have nowhere to go."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

import berth
from berth import api
from berth.errors import BerthError
from berth.machinery import objects
from berth.machinery.objects import name_of
from berth_cli import terminal

# Enough for a change of leader. A drain doesn't wait for a scheduler that is down.
_RETRY_SECONDS = 5


def report(
    connection: berth.Connection, nodes: Sequence[str], pods: Sequence[api.Pod], surged: Container[str]
) -> None:
    """`surged` has the UIDs of the pods that stay until their replacements are ready."""
    living = [pod for pod in pods if not objects.is_finished(pod) and not objects.is_deleting(pod)]
    if not living:
        return
    # Pods without a controller go last: nothing recreates them, so they must not take the others' room.
    living.sort(key=lambda pod: not objects.controller_of(pod))
    moves = [api.PodMove(uid=pod.metadata.uid, surge=pod.metadata.uid in surged) for pod in living]
    try:
        with berth.Client(connection, retry_for=_RETRY_SECONDS) as client:
            forecast = client.forecast(moves, cordoned=nodes)
    except BerthError as error:
        terminal.note(f"Warning: cannot tell whether the pods have somewhere to go: {error}")
        return
    found = [*warnings(forecast, {*nodes}, {name_of(pod) for pod in living if pod.metadata.uid in surged})]
    for warning in found:
        terminal.note(f"Warning: {warning}")
    if not found:
        terminal.echo(["every pod would fit on another node"])


def warnings(forecast: Mapping[str, Any], nodes: Container[str], surged: Container[str]) -> Iterator[str]:
    for pod, why in forecast["pending"].items():
        consequence = " --surge keeps it running, and waits for room." if pod in surged else ""
        yield f"pod {pod} would have nowhere to go: {why}{consequence}"
    for pod, node in forecast["placed"].items():
        if node in nodes:
            yield f"pod {pod} would come back to {node}: its template names the node, or tolerates the cordon"
    if forecast["preempted"]:
        yield f"to make room, these pods would be preempted: {', '.join(forecast['preempted'])}"
    yield from forecast["notes"]
