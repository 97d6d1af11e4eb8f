"""Place pods by the network latency to their users, and to the pods that they talk to."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from berth import Invalid, api
from berth.machinery import selectors
from berth_scheduler.framework import (
    ALL,
    Filter,
    Mask,
    NodeTable,
    RelativeScorer,
    Rows,
    Scores,
    Shape,
    Unplaceable,
)
from berth_scheduler.plugins.pod_counts import PodCounts, PodSelector

SITE_LABEL = "berth.dev/site"
COORDINATES, USERS = "berth.dev/coordinates", "berth.dev/users"
TALKS_TO, MAX_LATENCY = "berth.dev/talks-to", "berth.dev/max-latency"

# A round trip in optical fibre, along a route 1.5 times as long as the great circle.
_MS_PER_KM = 0.015
_EARTH_KM = 6371
# Worse than any real link, and still a number.
_UNKNOWN_MS = 1e6
_MAX_USERS = 100
_NUMBER = r"[0-9]{1,9}(?:\.[0-9]{1,9})?"
_POINT = re.compile(rf"\s*(-?{_NUMBER})\s*/\s*(-?{_NUMBER})\s*")
_TOO_FAR = "node(s) exceeded the pod's latency limit"

Point = tuple[float, float]


class Place(NamedTuple):
    """A site, some coordinates, or both."""

    site: str
    point: Point | None


def _point(text: str) -> Point | None:
    found = _POINT.fullmatch(text)
    point = (float(found[1]), float(found[2])) if found else None
    return point if point and abs(point[0]) <= 90 and abs(point[1]) <= 180 else None


class SiteMap:
    """Where sites are, and the round trips between them that were declared, in milliseconds."""

    def __init__(
        self,
        label: str = SITE_LABEL,
        points: Mapping[str, Point] = {},
        links: Mapping[frozenset[str], float] = {},
    ) -> None:
        self._label, self._points, self._links = label, points, links

    def __call__(self, node: api.Node) -> Place:
        """As a trait of the nodes."""
        site = node.metadata.labels.get(self._label, "")
        return Place(site, self._points.get(site) or _point(node.metadata.annotations.get(COORDINATES, "")))

    def find(self, text: str, nodes: NodeTable) -> Place:
        if point := _point(text):
            return Place("", point)
        there = nodes.trait(self).where(lambda place: place.site == text and bool(place.point), ALL)
        points = [self(nodes.infos[row].node).point or (0, 0) for row in there.nonzero()[0]]
        return Place(text, self._points.get(text) or min(points, default=None))

    def latency(self, one: Place, other: Place) -> float:
        if (declared := self._links.get(frozenset((one.site, other.site)))) is not None:
            return declared
        if one.site and one.site == other.site:
            return 0
        if not (one.point and other.point):
            return _UNKNOWN_MS
        north, east, other_north, other_east = map(math.radians, (*one.point, *other.point))
        across = math.cos(north) * math.cos(other_north) * math.sin((east - other_east) / 2) ** 2
        half_chord = math.sqrt(math.sin((north - other_north) / 2) ** 2 + across)
        return 2 * _EARTH_KM * math.asin(min(half_chord, 1)) * _MS_PER_KM


class Traffic(NamedTuple):
    """Whom a pod exchanges traffic with."""

    users: tuple[tuple[Place, float], ...]
    peers: PodSelector | None
    limit_ms: float

    @classmethod
    def of(cls, pod: Shape, site_map: SiteMap, nodes: NodeTable) -> Traffic | None:
        """Raises Unplaceable for an annotation that can't be read."""
        users, peers, limit = (pod.annotations.get(key, "") for key in (USERS, TALKS_TO, MAX_LATENCY))
        if limit and not re.fullmatch(f"{_NUMBER}ms", limit):
            raise Unplaceable(f"annotation {MAX_LATENCY} must be milliseconds, as in 20ms")
        if not (users or peers):
            if limit:
                raise Unplaceable(f"annotation {MAX_LATENCY} needs {USERS} or {TALKS_TO}")
            return None
        try:
            picks = PodSelector(frozenset([pod.namespace]), selectors.parse(peers), False) if peers else None
        except Invalid as error:
            raise Unplaceable(f"annotation {TALKS_TO}: {error}") from error
        nodes.depend_on(nodes.node_changes)
        found = tuple((site_map.find(place, nodes), weight) for place, weight in _users(users))
        return cls(found, picks, float(limit.removesuffix("ms") or "inf"))

    def ends(self, site_map: SiteMap, nodes: NodeTable) -> list[tuple[Place, float]]:
        """Each place with its share of the traffic. The users count as much as the peers."""
        peers: list[tuple[Place, float]] = []
        if self.peers:
            counts, codes = nodes.index(PodCounts).per_row(self.peers), nodes.trait(site_map).codes(ALL)
            rows, by_code = counts.nonzero()[0], np.bincount(codes, counts)
            one_each = rows[np.unique(codes[rows], return_index=True)[1]]
            peers = sorted(
                ((site_map(nodes.infos[row].node), by_code[codes[row]]) for row in one_each), key=str
            )
        sides = [(side, sum(weight for _, weight in side)) for side in (self.users, peers) if side]
        return [(place, weight / total / len(sides)) for side, total in sides for place, weight in side]


def _users(text: str) -> Iterator[tuple[str, float]]:
    entries = [each.strip() for each in text.split(",") if each.strip()]
    for entry in entries:
        place, has_weight, weight = map(str.strip, entry.partition("="))
        is_weighed = not has_weight or (re.fullmatch(_NUMBER, weight) and float(weight) > 0)
        if not (place and is_weighed and ("/" not in place or _point(place))) or len(entries) > _MAX_USERS:
            form = f"up to {_MAX_USERS} places, as in paris=3,berlin,48.1/11.6"
            raise Unplaceable(f"annotation {USERS} must list {form}")
        yield place, float(weight or 1)


class LatencyLimit(Filter[Traffic]):
    name = "NetworkLatency"
    sees_requests = False

    def __init__(self, site_map: SiteMap) -> None:
        self._site_map = site_map

    def prepare(self, pod: Shape, nodes: NodeTable) -> Traffic | None:
        ties = Traffic.of(pod, self._site_map, nodes)
        return ties if ties and ties.limit_ms < math.inf else None

    def filter(self, need: Traffic, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        ends, latency = need.ends(self._site_map, nodes), self._site_map.latency
        places = nodes.trait(self._site_map)
        return {
            _TOO_FAR: places.where(
                lambda own: any(latency(own, end) > need.limit_ms for end, _ in ends), rows
            )
        }

    def evicting_may_help(self, need: Traffic, reason: str, nodes: NodeTable, rows: Rows) -> Mask:
        return False

    def particulars(self, need: Traffic, reason: str, nodes: NodeTable, row: int) -> str:
        own = self._site_map(nodes.infos[row].node)
        worst, end = max(
            ((self._site_map.latency(own, end), end) for end, _ in need.ends(self._site_map, nodes)),
            key=lambda each: each[0],
        )
        name = end.site or ("/".join(map(str, end.point)) if end.point else "a node with no site")
        took = "no known latency" if worst == _UNKNOWN_MS else f"{worst:.0f} ms"
        return f"{took} to {name}, and the limit is {need.limit_ms:g} ms"


class Latency(RelativeScorer[Traffic]):
    name = "NetworkLatency"
    sees_requests = False

    def __init__(self, site_map: SiteMap) -> None:
        self._site_map = site_map

    def prepare(self, pod: Shape, nodes: NodeTable) -> Traffic | None:
        return Traffic.of(pod, self._site_map, nodes)

    def score(self, need: Traffic, nodes: NodeTable, rows: Rows) -> Scores:
        """The mean latency."""
        ends, latency = need.ends(self._site_map, nodes), self._site_map.latency
        return nodes.trait(self._site_map).numbers(
            lambda own: sum(latency(own, end) * share for end, share in ends), rows
        )

    def normalize(self, need: Traffic, raw: Scores) -> Scores:
        """In proportion to the best, so that one far site doesn't make all near ones look alike."""
        return np.floor(100 * ((raw.min() + 1) / (raw + 1)))
