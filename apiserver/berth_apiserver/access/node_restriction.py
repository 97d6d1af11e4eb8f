"""What an agent may not put into the objects that it writes, after Kubernetes' NodeRestriction."""

from berth import api
from berth.conventions import identities, volumes
from berth.machinery import kinds, objects
from berth.machinery.kinds import Object
from berth_apiserver.access.node_authorizer import CLAIM, Agent
from berth_apiserver.store.cache import POD, Cache

_RESERVED_DOMAINS = (".kubernetes.io", ".k8s.io")
_OPEN_DOMAINS = (".kubelet.kubernetes.io", ".node.kubernetes.io")
_OPEN_LABELS = {
    *(f"kubernetes.io/{name}" for name in ("hostname", "os", "arch")),
    *(f"beta.kubernetes.io/{name}" for name in ("instance-type", "os", "arch")),
    *(f"topology.kubernetes.io/{name}" for name in ("zone", "region")),
    *(f"failure-domain.beta.kubernetes.io/{name}" for name in ("zone", "region")),
}
_CLASS = kinds.find("storageclasses")


def denial_reason(agent: Agent, new: Object, old: Object, cache: Cache) -> str | None:
    """Why the agent may not create or update this object, or None. Not called for status updates."""
    if isinstance(new, api.Node):
        return _node(agent, new, old)
    if isinstance(new, api.Event):
        if new.metadata.finalizers or new.metadata.owner_references:
            return "cannot give an Event finalizers or owners"
        return _event(agent, new.involved_object, cache)
    return _storage_update(agent, new, old) if old else _new_volume(agent, new, cache)


def _node(agent: Agent, node: api.Node, old: api.Node | None) -> str | None:
    was = old or api.Node()
    # Otherwise a node could attract pods, and so their Secrets, that were meant to stay off it.
    if old and node.spec != was.spec:
        return "cannot change its node's taints or any other part of its spec"
    if not old and (node.spec.pod_cidr or node.spec.pod_cidrs):
        return "cannot choose its node's podCIDR"
    if node.metadata.owner_references != was.metadata.owner_references:
        return "cannot change its node's owners"
    changed = sorted({key for key, _ in node.metadata.labels.items() ^ was.metadata.labels.items()})
    if reserved := [key for key in changed if not _may_label(agent, key)]:
        return f"cannot set the label {reserved[0]} on its own node: an administrator can, with `berth label`"
    return None


def _may_label(agent: Agent, key: str) -> bool:
    if key == identities.CONTROL_PLANE_LABEL:
        return agent.on_control_plane
    domain = "." + key.rpartition("/")[0]
    return key in _OPEN_LABELS or domain.endswith(_OPEN_DOMAINS) or not domain.endswith(_RESERVED_DOMAINS)


def _event(agent: Agent, about: api.ObjectReference, cache: Cache) -> str | None:
    pod = cache.objects[POD].get((about.namespace, about.name))
    # kubectl finds a pod's Events by name and UID, whatever kind they claim to be about.
    if about.kind == "Pod" or (pod and pod.decode().metadata.uid == about.uid):
        is_allowed = pod is None or agent.runs(pod.tag)
    elif about.kind == "Node":
        is_allowed = agent.runs(about.name)
    else:
        is_allowed = about.kind in ("Service", "PersistentVolume", "PersistentVolumeClaim")
    return None if is_allowed else f'cannot record an Event about the {about.kind[:63]} "{about.name[:253]}"'


def _storage_update(agent: Agent, new: Object, old: Object) -> str | None:
    rest: Object = objects.copy(old)
    for key in (volumes.UNFINISHED, volumes.RECLAIMED, volumes.SELECTED_NODE, volumes.FAILURES):
        rest.metadata.annotations.pop(key, None)
        if key in new.metadata.annotations and key != volumes.SELECTED_NODE:
            rest.metadata.annotations[key] = new.metadata.annotations[key]
    del rest.metadata.labels[volumes.WORKER]
    return None if rest == new else "can only hand it back, or record that its work on it is done"


def _new_volume(agent: Agent, volume: api.PersistentVolume, cache: Cache) -> str | None:
    ref, spec = volume.spec.claim_ref, volume.spec
    claim = cache.get(CLAIM, (ref.namespace, ref.name))
    if not agent.is_worker_for(claim) or (ref.uid, volume.metadata.name) != (
        claim.metadata.uid,
        f"pvc-{ref.uid}",
    ):
        return "can create a volume only for a claim that waits for it"
    node = claim.metadata.labels[volumes.WORKER]
    if volume.metadata.labels.get(volumes.WORKER, node) != node:
        return "cannot leave a volume to another node"
    sources = [field.name for field, _ in spec.persistent_volume_source.ListFields()]
    storage_class = cache.get(_CLASS, ("", volumes.class_name(claim)))
    if storage_class and storage_class.provisioner == volumes.NFS_PROVISIONER and sources == ["csi"]:
        matches = _matches_class(volume, storage_class)
        return None if matches else "can create an NFS volume only as its class says"
    # Otherwise it could have a pod mount any folder of another node.
    own = api.NodeSelectorRequirement(key=volumes.HOSTNAME, operator="In", values=[node])
    terms = spec.node_affinity.required.node_selector_terms
    is_pinned = [*terms] == [api.NodeSelectorTerm(match_expressions=[own])]
    return None if sources == ["local"] and is_pinned else "can create a local volume only on its own node"


def _matches_class(volume: api.PersistentVolume, storage_class: api.StorageClass) -> bool:
    csi = volume.spec.persistent_volume_source.csi
    ordered = volumes.nfs_parameters(storage_class) | {"subdir": volume.metadata.name}
    is_there = csi.driver == volumes.NFS_PROVISIONER and dict(csi.volume_attributes) == ordered
    return is_there and volume.spec.mount_options == storage_class.mount_options
