"""Stands in for the controller and the provisioners, for claims that don't wait for a pod."""

from __future__ import annotations

from berth import api, objects, volumes
from berth.kinds import Object
from berth_cli.model.snapshot import Snapshot


def binding(claim: api.PersistentVolumeClaim, cluster: Snapshot) -> list[Object]:
    """The volume and the claim once they are bound, or nothing. A new volume can be reached from anywhere."""
    storage_class = cluster.get(api.StorageClass, "", volumes.class_name(claim))
    named = claim.spec.volume_name
    if volumes.is_bound(claim) or (storage_class and volumes.waits_for_pod(storage_class) and not named):
        return []
    demand = volumes.Demand.of(claim)
    offered = [
        each
        for each in cluster.everywhere(api.PersistentVolume)
        if named in ("", each.metadata.name)
        and (volumes.is_kept_for(each, claim) or (volumes.is_free(each) and demand.is_met_by(each)))
    ]
    if not offered and not named and storage_class and volumes.provisions(storage_class):
        name = f"pvc-{claim.metadata.uid}"
        offered = [api.PersistentVolume(metadata=api.ObjectMeta(name=name, uid=name))]
    if not offered:
        return []
    volume, bound = volumes.given_to(min(offered, key=volumes.rank), claim), objects.copy(claim)
    bound.spec.volume_name, bound.status.phase = volume.metadata.name, "Bound"
    bound.metadata.annotations[volumes.BIND_COMPLETED] = "yes"
    return [volume, bound]
