"""What to do next about a volume that was picked for a claim. The service does it."""

from __future__ import annotations

from typing import NamedTuple

from berth import api
from berth.conventions import volumes
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_scheduler.framework import NodeTable
from berth_scheduler.plugins.volumes.stock import Pick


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
