"""From a pod to its claims."""

from typing import NamedTuple

from berth import api
from berth_scheduler.framework import NodeTable, Shape, Unplaceable


class ClaimName(NamedTuple):
    name: str
    namespace: str


def named_claims(pod: Shape) -> list[ClaimName]:
    """The claims that the pod names itself, which leaves out those of its ephemeral volumes."""
    return [
        ClaimName(volume.volume_source.persistent_volume_claim.claim_name, pod.namespace)
        for volume in pod.spec.volumes
        if volume.volume_source.HasField("persistent_volume_claim")
    ]


def claim_of(volume: api.Volume, pod: Shape) -> ClaimName | None:
    """The claim that a volume names or, if it is ephemeral, that is made for it."""
    source = volume.volume_source
    if source.HasField("persistent_volume_claim"):
        return ClaimName(source.persistent_volume_claim.claim_name, pod.namespace)
    if pod.identity and source.HasField("ephemeral"):
        return ClaimName(f"{pod.identity.name}-{volume.name}", pod.namespace)
    return None


def existing_claim(name: ClaimName, nodes: NodeTable) -> api.PersistentVolumeClaim:
    """Raises Unplaceable if there is none."""
    claim = nodes.objects.get(api.PersistentVolumeClaim, *name)
    if claim is None:
        raise Unplaceable(f'persistentvolumeclaim "{name.name}" not found')
    return claim
