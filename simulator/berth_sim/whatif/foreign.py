"""What a Kubernetes cluster may have that Berth has not: other schedulers, kinds and fields."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from berth import api
from berth.conventions import placement, queues, unsupported, volumes
from berth.errors import Invalid
from berth.machinery import kinds
from berth.machinery.kinds import Object
from berth.manifests import Document
from berth_scheduler.core import Profile
from berth_scheduler.framework import Filter, Mask, NodeTable, Reads, Rows, Shape
from berth_scheduler.framework.unsupported import Unsupported
from berth_scheduler.plugins.allocation import LeastAllocated, MostAllocated
from berth_scheduler.plugins.volumes.claims import claim_of

_DEFAULT, _GKE_PACKING = "default-scheduler", "gke.io/optimize-utilization-scheduler"
# The names that kube-scheduler itself goes by. They differ only in their scores.
_KUBE_SCHEDULER = (_DEFAULT, "gke.io/default-scheduler", _GKE_PACKING)
# The messages in which a field that Berth doesn't know may well keep a pod off a node.
_PLACING = {
    *("PodSpec", "ResourceRequirements", "Toleration", "TopologySpreadConstraint", "Affinity"),
    *("NodeAffinity", "NodeSelector", "NodeSelectorTerm", "NodeSelectorRequirement"),
    *("PodAffinity", "PodAntiAffinity", "PodAffinityTerm", "LabelSelector", "LabelSelectorRequirement"),
    *("PodSchedulingGroup", "WorkloadReference", "PodGroupSpec", "Taint"),
}


def mark(obj: Object, unknown_fields: Iterable[str]) -> None:
    """Leave word of the fields that were dropped and bear on placement, on the object or its template."""
    lost = sorted(each for each in unknown_fields if each.partition(".")[0] in _PLACING)
    if lost:
        meta = obj.spec.template.metadata if isinstance(obj, kinds.WORKLOADS) else obj.metadata
        meta.annotations[unsupported.ANNOTATION] = f"the field {', '.join(lost)}"


def stand_ins(profiles: Sequence[Profile]) -> dict[str, str]:
    """For each of kube-scheduler's names that has no profile: the profile that answers for it."""
    names = [each.scheduler_name for each in profiles]
    return {
        name: _DEFAULT if _DEFAULT in names else names[0] for name in _KUBE_SCHEDULER if name not in names
    }


def profiles_for(
    profiles: Sequence[Profile], dump: Sequence[Document], found: Sequence[Object]
) -> list[Profile]:
    """With the stand-ins, and with filters for what Berth cannot model of this dump."""
    by_name = {each.scheduler_name: each for each in profiles}
    for name, other in stand_ins(profiles).items():
        weights = {
            MostAllocated() if name == _GKE_PACKING and type(scorer) is LeastAllocated else scorer: weight
            for scorer, weight in by_name[other].weights.items()
        }
        by_name[name] = dataclasses.replace(by_name[other], scheduler_name=name, weights=weights)
    first: list[Filter[Any]] = []
    if other_kinds := _OtherKinds(dump):
        first.append(Unsupported(other_kinds.find))
    if any(_strange_taint(obj) for obj in found if isinstance(obj, api.Node)):
        first.append(_StrangeTaints())
    return [dataclasses.replace(each, filters=(*first, *each.filters)) for each in by_name.values()]


def workloads(documents: Iterable[Document], namespace: str) -> dict[str, str]:
    """Those among the manifests whose pods Berth can't foresee, as NAMESPACE/KIND/NAME, with the reason."""
    found = {}
    for document in documents:
        manifest, reason = document.manifest, ""
        kind = str(manifest.get("kind"))[:100]
        try:
            kinds.of_manifest(str(manifest.get("apiVersion")), kind)
        except Invalid:
            if kind not in ("CustomResourceDefinition", "PodTemplate") and _has_containers(manifest):
                reason = f"Berth cannot model the pods of a {kind}"
        if reason:
            where = _at(manifest, "metadata", "namespace") or namespace or "default"
            found[f"{where}/{kind.lower()}/{_at(manifest, 'metadata', 'name')}"] = reason
    return found


def queues_of_jobs(dump: Iterable[Document]) -> dict[tuple[str, str], str]:
    jobs = (each.manifest.get("metadata") for each in dump if each.manifest.get("kind") == "Job")
    return {
        (str(_at(meta, "namespace") or "default"), str(_at(meta, "name"))): name
        for meta in jobs
        if isinstance(name := _at(meta, "labels", queues.LABEL), str)
    }


def _has_containers(value: object) -> bool:
    if isinstance(value, dict):
        return isinstance(value.get("containers"), list) or any(map(_has_containers, value.values()))
    return isinstance(value, list) and any(map(_has_containers, value))


def _at(value: Any, *path: str) -> Any:
    """Nothing has checked manifests of other kinds."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


class _OtherKinds:
    """What a dump's objects of other kinds say about pods that look ordinary."""

    def __init__(self, dump: Sequence[Document]) -> None:
        def of(kind: str, field: str) -> list[Any]:
            found = (each.manifest for each in dump if each.manifest.get("kind") == kind)
            return [each for each in found if _at(each, "spec", field)]

        self._devices: Collection[str] = {
            str(each["spec"]["extendedResourceName"]) for each in of("DeviceClass", "extendedResourceName")
        }
        self._drivers = {str(_at(each, "metadata", "name")) for each in of("CSIDriver", "storageCapacity")}
        self._classes = {
            str(each.manifest.get("storageClassName"))
            for each in dump
            if each.manifest.get("kind") == "CSIStorageCapacity"
        }

    def __bool__(self) -> bool:
        return bool(self._devices or self._drivers or self._classes)

    def find(self, pod: Shape, nodes: NodeTable) -> Iterator[str]:
        for name in sorted(pod.requests.keys() & self._devices):
            yield f"the device claims that a DeviceClass makes of {name}"
        for claim_name in filter(None, (claim_of(volume, pod) for volume in pod.spec.volumes)):
            claim = nodes.objects.get(api.PersistentVolumeClaim, *claim_name)
            if claim and not claim.spec.volume_name:
                found = nodes.objects.get(api.StorageClass, name := volumes.class_name(claim))
                if name in self._classes or (found and found.provisioner in self._drivers):
                    yield f'the CSIStorageCapacity of the class "{name}"'


def _strange_taint(node: api.Node) -> bool:
    marked = unsupported.ANNOTATION in node.metadata.annotations
    return marked or any(taint.effect not in unsupported.EFFECTS for taint in node.spec.taints)


class _StrangeTaints(Filter[bool]):
    """Only a pod that tolerates every taint is sure to be let onto such a node."""

    name = Unsupported.name
    reads = Reads.NODE
    sees_requests = False

    def prepare(self, pod: Shape, nodes: NodeTable) -> bool | None:
        return None if placement.tolerates(pod.spec.tolerations, api.Taint()) else True

    def filter(self, need: bool, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        return {"node(s) had a taint that Berth cannot model": nodes.trait(_strange_taint).where(bool, rows)}

    def evicting_may_help(self, need: bool, reason: str, nodes: NodeTable, rows: Rows) -> Mask:
        return False
