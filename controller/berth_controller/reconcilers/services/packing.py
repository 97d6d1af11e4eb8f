"""Fits a Service's endpoints into slices, changing as few as it can: every node hears of each change."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from berth_controller.reconcilers.services.endpoints import Endpoint, Ports

MAX_ENDPOINTS = 100


class Content(NamedTuple):
    """What one slice holds. All its endpoints have the same ports."""

    ports: Ports
    endpoints: list[Endpoint]


def pack(stored: Sequence[Content], wanted: Mapping[Ports, Sequence[Endpoint]]) -> list[Content | None]:
    """What each stored slice is to hold, or None if it is to go. New slices follow."""
    unplaced = {ports: {each.uid: each for each in endpoints} for ports, endpoints in wanted.items()}
    packed: list[Content | None] = []
    alike: defaultdict[Ports, list[tuple[bool, list[Endpoint]]]] = defaultdict(list)
    for content in stored:
        waiting = unplaced.get(content.ports, {})
        kept = [waiting.pop(each.uid) for each in content.endpoints[:MAX_ENDPOINTS] if each.uid in waiting]
        packed.append(Content(content.ports, kept) if kept else None)
        if kept:
            alike[content.ports].append((kept != content.endpoints, kept))

    new = []
    for ports, waiting in unplaced.items():
        rest = _top_up(alike[ports], [*waiting.values()])
        new += [Content(ports, rest[at : at + MAX_ENDPOINTS]) for at in range(0, len(rest), MAX_ENDPOINTS)]
    if not new and not any(packed):
        # As in Kubernetes, an empty slice tells "no endpoints" from "not looked at yet".
        new.append(Content((), []))
    # Rewriting a slice is one write, where a delete and a create are two.
    return [each or (new.pop() if new else None) for each in packed] + [*new]


def _top_up(slices: list[tuple[bool, list[Endpoint]]], rest: list[Endpoint]) -> list[Endpoint]:
    """Add endpoints to slices that change anyway, and to one more if that avoids a new slice.

    Returns the endpoints that are left over.
    """
    for changed, endpoints in slices:
        if changed:
            room = MAX_ENDPOINTS - len(endpoints)
            endpoints += rest[:room]
            del rest[:room]
    odd = len(rest) % MAX_ENDPOINTS
    roomy = [endpoints for _, endpoints in slices if len(endpoints) + odd <= MAX_ENDPOINTS]
    if odd and roomy:
        max(roomy, key=len).extend(rest[-odd:])
        del rest[-odd:]
    return rest
