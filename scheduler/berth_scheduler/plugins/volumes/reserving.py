"""Picks a volume, or orders a new one, for each waiting claim of a pod that has just been given a node."""

from __future__ import annotations

from typing import NamedTuple

from berth import api, objects, volumes
from berth.kinds import Object
from berth_scheduler.framework import NodeTable, Reserve, Shape, Unplaceable
from berth_scheduler.plugins.volumes.binding import usable_claims, waiting
from berth_scheduler.plugins.volumes.stock import Booking, Pick, Stock, reaches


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
            picks.append(Pick(volumes.reference(claim), node, volume or ""))
        if picks:
            nodes.index(Stock).book(pod.metadata.uid, Booking(picks, self._timeout_seconds))
        return None

    def unreserve(self, pod: api.Pod, node: str, nodes: NodeTable) -> None:
        if pod.spec.volumes:
            nodes.index(Stock).release(pod.metadata.uid)


class Progress(NamedTuple):
    """How far one pick has come. With nothing set, it waits for a controller or a provisioner."""

    done: bool = False
    write: Object = None
    failure: str = ""


def progress(pick: Pick, nodes: NodeTable, ordered: bool) -> Progress:
    """`ordered` says that the claim is known to have had this node as its selected one."""
    name, node = pick.claim.name, nodes.node(pick.node)
    claim = nodes.objects.get(api.PersistentVolumeClaim, name, pick.claim.namespace)
    if node is None:
        return Progress(failure=f"node {pick.node} was deleted while the pod waited for its volumes")
    if claim is None or claim.metadata.uid != pick.claim.uid or objects.is_deleting(claim):
        return Progress(failure=f'claim "{name}" was deleted')
    if wanted := claim.spec.volume_name or pick.volume:
        volume = nodes.objects.get(api.PersistentVolume, wanted)
        if volume is None or not volumes.is_reachable(volume, node):
            return Progress(
                failure=f'volume "{wanted}" of claim "{name}" is not to be had on node {pick.node}'
            )
        if claim.spec.volume_name:
            return Progress(done=volumes.is_bound(claim))
        if volumes.is_kept_for(volume, claim) and not objects.is_deleting(volume):
            return Progress()
        if volumes.is_free(volume) and volumes.Demand.of(claim).is_met_by(volume):
            return Progress(write=volumes.given_to(volume, claim))
        return Progress(failure=f'volume "{wanted}" is no longer free for claim "{name}"')
    selected = claim.metadata.annotations.get(volumes.SELECTED_NODE)
    if selected == pick.node:
        return Progress()
    if selected is not None or ordered or pick.node in volumes.Failures.of(claim).nodes:
        return Progress(failure=f'provisioning for claim "{name}" failed on node {pick.node}')
    order: api.PersistentVolumeClaim = objects.copy(claim)
    order.metadata.annotations[volumes.SELECTED_NODE] = pick.node
    return Progress(write=order)
