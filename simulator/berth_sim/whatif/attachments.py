"""A dump's VolumeAttachments: a volume that stays attached with no pod counts toward its node's limit."""

from collections import Counter
from collections.abc import Iterable, Sequence

from berth import api
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth.manifests import Document

KIND = "VolumeAttachment"


def lower_limits(found: Sequence[Object], dump: Iterable[Document]) -> None:
    """Take the volumes that no pod accounts for off the counts of the CSINodes."""
    attached = set()
    for manifest in (each.manifest for each in dump if each.manifest.get("kind") == KIND):
        match manifest.get("spec"):
            case {
                "nodeName": str(node),
                "attacher": str(driver),
                "source": {"persistentVolumeName": str(name)},
            }:
                attached.add((node, driver, name))
    if not attached:
        return
    bound = {
        (obj.metadata.namespace, obj.metadata.name): obj.spec.volume_name
        for obj in found
        if isinstance(obj, api.PersistentVolumeClaim)
    }
    used = {
        (obj.spec.node_name, bound.get((obj.metadata.namespace, claim)))
        for obj in found
        if isinstance(obj, api.Pod) and not objects.is_finished(obj)
        for claim in objects.claim_names(obj)
    }
    idle = Counter((node, driver) for node, driver, name in attached if (node, name) not in used)
    for limits in (obj for obj in found if isinstance(obj, api.CSINode)):
        for each in limits.spec.drivers:
            if each.allocatable.HasField("count"):
                each.allocatable.count = max(
                    each.allocatable.count - idle[limits.metadata.name, each.name], 0
                )
