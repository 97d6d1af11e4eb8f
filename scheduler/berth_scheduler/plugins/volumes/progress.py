"""The next step in binding a claim to the volume that was picked for it. The host takes that step."""

from typing import NamedTuple

from berth import api
from berth.conventions import volumes
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_scheduler.framework import NodeTable
from berth_scheduler.plugins.volumes.cache import Booking, Pick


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
        if volumes.is_reserved_for(volume, claim) and not objects.is_deleting(volume):
            return Progress()
        if volumes.is_free(volume) and volumes.Demand.of(claim).is_met_by(volume):
            return Progress(write=volumes.with_claim_ref(volume, claim))
        return Progress(failure=f'volume "{wanted}" is no longer free for claim "{name}"')
    selected = claim.metadata.annotations.get(volumes.SELECTED_NODE)
    if selected == pick.node:
        return Progress()
    if selected is not None or ordered or pick.node in volumes.Failures.of(claim).nodes:
        return Progress(failure=f'provisioning for claim "{name}" failed on node {pick.node}')
    order: api.PersistentVolumeClaim = objects.copy(claim)
    order.metadata.annotations[volumes.SELECTED_NODE] = pick.node
    return Progress(write=order)


class VolumeTracker:
    """Follows one pod's booking, and remembers what the host has written for it."""

    def __init__(self, booking: Booking) -> None:
        self._picks = booking.picks
        # The versions that were overwritten. While the cache still shows one of them, it lags.
        self._sent: set[tuple[str, str]] = set()
        # The UIDs of the claims that have had a selected node.
        self._ordered: set[str] = set()

    def steps(self, nodes: NodeTable) -> list[Progress]:
        steps = []
        for pick in self._picks:
            claim = nodes.objects.get(api.PersistentVolumeClaim, pick.claim.name, pick.claim.namespace)
            if claim and volumes.SELECTED_NODE in claim.metadata.annotations:
                self._ordered.add(pick.claim.uid)
            lags = claim is not None and _version(claim) in self._sent
            step = progress(pick, nodes, pick.claim.uid in self._ordered and not lags)
            steps.append(Progress() if step.write and _version(step.write) in self._sent else step)
        return steps

    def stored(self, write: Object) -> None:
        self._sent.add(_version(write))
        self._ordered.add(write.metadata.uid)


def _version(obj: Object) -> tuple[str, str]:
    return obj.metadata.uid, obj.metadata.resource_version
