"""Picks a volume, or orders a new one, for each waiting claim of a pod that has just been given a node."""

from __future__ import annotations

from berth import api
from berth.conventions import volumes
from berth.machinery import objects
from berth_scheduler.framework import NodeTable, Reserve, Shape, Unplaceable
from berth_scheduler.plugins.volumes.binding import usable_claims, waiting
from berth_scheduler.plugins.volumes.cache import Booking, Pick, VolumeCache, reaches


class VolumeReserve(Reserve):
    """Only keeps the books. The service stores the picks, and binds the pod once its claims are bound."""

    name = "VolumeBinding"

    def __init__(self, timeout_seconds: float = 600) -> None:
        self._timeout_seconds = timeout_seconds

    def concerns(self, pod: Shape) -> bool:
        return pod.has_claims

    def reserve(self, pod: api.Pod, node: str, nodes: NodeTable) -> str | None:
        info = nodes.infos[nodes.row_of(node) or 0]
        try:
            claims = usable_claims(info.pods[pod.metadata.uid].shape, nodes)
            needs = [(claim, waiting(claim, nodes)) for claim in claims if not volumes.is_bound(claim)]
        except Unplaceable:
            return None  # Only in a profile that does without the filter.
        labels, picks = info.node.metadata.labels, list[Pick]()
        for claim, need in sorted(needs, key=lambda each: each[1].size):
            volume = need.offer.smallest(labels, {pick.volume for pick in picks})
            if not volume and not reaches(need.provisions, labels):
                return f'claim "{claim.metadata.name}" can get no volume on node {node}'
            picks.append(Pick(objects.reference(claim), node, volume or ""))
        if picks:
            nodes.index(VolumeCache).book(pod.metadata.uid, Booking(picks, self._timeout_seconds))
        return None

    def unreserve(self, pod: api.Pod, node: str, nodes: NodeTable) -> None:
        if pod.spec.volumes:
            nodes.index(VolumeCache).release(pod.metadata.uid)
