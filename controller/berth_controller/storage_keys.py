"""The index keys of volumes, claims and nodes, so that no reconciler has to walk them all."""

from berth import api
from berth.conventions import placement, volumes
from berth.machinery import objects
from berth.machinery.kinds import Object

KINDS = (api.PersistentVolume, api.PersistentVolumeClaim, api.Node)
Key = tuple[object, ...]


def keys(obj: Object) -> list[Key]:
    """Every key under which the object is indexed."""
    meta, found = obj.metadata, list[Key]()
    if isinstance(obj, api.Node):
        found.append(("host", meta.labels.get(volumes.HOSTNAME)))
        sort = "real" if placement.PROCESS_RUNTIME in placement.runtimes(obj) else "simulated"
        found.append((sort,))
        if has_live_agent(obj):
            found.append(("agents", sort))
        return found
    if worker := meta.labels.get(volumes.WORKER):
        found.append(("awaiting", worker))
    if isinstance(obj, api.PersistentVolume):
        if obj.spec.HasField("claim_ref"):
            found.append(("kept for", obj.spec.claim_ref.namespace, obj.spec.claim_ref.name))
        elif volumes.is_free(obj):
            found.append(("free", volumes.class_name(obj)))
        retained = obj.spec.persistent_volume_reclaim_policy == "Retain"
        due = volumes.UNFINISHED in meta.annotations or (
            obj.status.phase in ("Released", "Failed") and not retained
        )
        if due and not worker:
            found.append(("awaiting", None))
    elif obj.spec.volume_name:
        found.append(("naming", obj.spec.volume_name))
    else:
        found.append(("unbound", volumes.class_name(obj)))
        if selected := meta.annotations.get(volumes.SELECTED_NODE):
            found.append(("awaiting", selected))
        elif not worker and meta.annotations.get(volumes.STORAGE_PROVISIONER) in volumes.PROVISIONERS:
            found.append(("awaiting", None))
    return found


def has_live_agent(node: api.Node) -> bool:
    ready = objects.condition(node, "Ready")
    return bool(ready and ready.status == "True" and node.status.runtime_handlers)
