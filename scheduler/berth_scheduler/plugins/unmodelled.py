"""What a Kubernetes cluster may have that Berth cannot model, whether it is live or in a dump."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from berth import api
from berth.conventions import placement, unsupported, volumes
from berth.machinery import kinds, objects
from berth.machinery.kinds import Object
from berth_scheduler.framework import Filter, Mask, NodeTable, Reads, Rows, Shape
from berth_scheduler.framework.unsupported import Unsupported
from berth_scheduler.plugins.volumes.claims import claim_of

# The messages in which a field that Berth doesn't know may well keep a pod off a node.
_PLACING = {
    *("PodSpec", "ResourceRequirements", "Toleration", "TopologySpreadConstraint", "Affinity"),
    *("NodeAffinity", "NodeSelector", "NodeSelectorTerm", "NodeSelectorRequirement"),
    *("PodAffinity", "PodAntiAffinity", "PodAffinityTerm", "LabelSelector", "LabelSelectorRequirement"),
    *("PodSchedulingGroup", "WorkloadReference", "PodGroupSpec", "Taint"),
}
_MIRROR = "kubernetes.io/config.mirror"
# That of system-node-critical.
_HIGHEST_PRIORITY = 2_000_001_000


def mark(obj: Object, unknown_fields: Iterable[str]) -> None:
    """Annotate the object, or its pod template, with the dropped fields that could affect placement."""
    lost = sorted(each for each in unknown_fields if each.partition(".")[0] in _PLACING)
    if lost:
        meta = obj.spec.template.metadata if isinstance(obj, kinds.WORKLOADS) else obj.metadata
        meta.annotations[unsupported.ANNOTATION] = f"the field {', '.join(lost)}"


def pin_if_static(pod: api.Pod) -> None:
    """A static pod runs from a file on its node. It never moves, and preempting its mirror frees nothing."""
    if _MIRROR not in pod.metadata.annotations:
        return
    if not objects.controller_of(pod):
        node = pod.spec.node_name
        pod.metadata.owner_references.add(api_version="v1", kind="Node", name=node, uid=node, controller=True)
    pod.spec.priority = _HIGHEST_PRIORITY


def at(value: Any, *path: str) -> Any:
    """The value at a path, or None. It trusts no type, since these manifests are not validated."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


class OtherKinds:
    """What objects of other kinds say about pods that look ordinary."""

    def __init__(self, manifests: Iterable[Mapping[str, Any]] = ()) -> None:
        self.read(manifests)

    def read(self, manifests: Iterable[Mapping[str, Any]]) -> None:
        """Replace the manifests read earlier. A running core must then be sent `OtherKindsChanged`."""
        self._devices, self._drivers, self._classes = set[str](), set[str](), set[str]()
        for each in manifests:
            kind = each.get("kind")
            if kind == "DeviceClass" and (name := at(each, "spec", "extendedResourceName")):
                self._devices.add(str(name))
            elif kind == "CSIDriver" and at(each, "spec", "storageCapacity"):
                self._drivers.add(str(at(each, "metadata", "name")))
            elif kind == "CSIStorageCapacity":
                self._classes.add(str(each.get("storageClassName")))

    def __bool__(self) -> bool:
        return bool(self._devices or self._drivers or self._classes)

    def find(self, pod: Shape, nodes: NodeTable) -> Iterator[str]:
        # `OtherKindsChanged` moves this clock, so reading it keeps a cached answer from outliving the change.
        nodes.objects.version(api.StorageClass)
        for name in sorted(pod.requests.keys() & self._devices):
            yield f"the device claims that a DeviceClass makes of {name}"
        for claim_name in filter(None, (claim_of(volume, pod) for volume in pod.spec.volumes)):
            claim = nodes.objects.get(api.PersistentVolumeClaim, *claim_name)
            if claim and not claim.spec.volume_name:
                found = nodes.objects.get(api.StorageClass, name := volumes.class_name(claim))
                if name in self._classes or (found and found.provisioner in self._drivers):
                    yield f'the CSIStorageCapacity of the class "{name}"'


def has_unknown_taint(node: api.Node) -> bool:
    marked = unsupported.ANNOTATION in node.metadata.annotations
    return marked or any(taint.effect not in unsupported.EFFECTS for taint in node.spec.taints)


class UnknownTaints(Filter[bool]):
    """Only a pod that tolerates every taint is sure to be let onto such a node."""

    name = Unsupported.name
    reads = Reads.NODE
    sees_requests = False

    def prepare(self, pod: Shape, nodes: NodeTable) -> bool | None:
        return None if placement.tolerates(pod.spec.tolerations, api.Taint()) else True

    def filter(self, need: bool, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        unknown = nodes.trait(has_unknown_taint).where(bool, rows)
        return {"node(s) had a taint that Berth cannot model": unknown}

    def evicting_may_help(self, need: bool, reason: str, nodes: NodeTable, rows: Rows) -> Mask:
        return False
