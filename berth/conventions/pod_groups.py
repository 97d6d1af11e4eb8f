"""Translates other schedulers' gang objects into PodGroups. Settings that are lost are marked unsupported."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from berth import api
from berth.conventions import gangs, unsupported
from berth.machinery import kinds
from berth.manifests import Document

Manifest = dict[str, Any]

_VOLCANO = "scheduling.volcano.sh"
_NATIVE = "scheduling.k8s.io"
# Volcano, kube-batch, and Coscheduling before it moved.
_WITH_MIN_MEMBER = (_VOLCANO, "scheduling.incubator.k8s.io", "scheduling.sigs.k8s.io")
# These say where a group came from, or how it is ordered, timed or evicted, and not where it may start.
_HARMLESS = {
    *("minMember", "minResources", "scheduleTimeoutSeconds", "queue", "schedulingPolicy", "name", "policy"),
    *("priorityClassName", "priority", "preemptionPolicy", "disruptionMode"),
    *("workloadRef", "podGroupTemplateRef"),
}
_KEPT_METADATA = ("name", "namespace", "labels")


def translated(documents: Sequence[Document]) -> list[Document]:
    """The same documents, but for the groups among them."""
    queues = _limited_queues(each.manifest for each in documents)
    return [
        document if manifest is document.manifest else replace(document, manifest=manifest)
        for document in documents
        for manifest in _translated(document.manifest, queues)
    ]


def _limited_queues(manifests: Iterable[Manifest]) -> set[str]:
    """The names of the Volcano queues that may hold a group back although there is room."""
    return {
        str(_part(each, "metadata").get("name"))
        for each in manifests
        if _type(each) == (_VOLCANO, "Queue")
        and (_part(each, "spec").get("capability") or _part(each, "status").get("state", "Open") != "Open")
    }


def _translated(manifest: Manifest, queues: Collection[str]) -> list[Manifest]:
    """The PodGroups that stand for a manifest, or else the manifest. `queues` are the limited ones."""
    group, kind = _type(manifest)
    meta, spec = _part(manifest, "metadata"), _part(manifest, "spec")
    if kind == "PodGroup" and group in _WITH_MIN_MEMBER:
        # With one task, its minimum says no more than the group's.
        lost = _others({**spec, "minTaskMember": len(_part(spec, "minTaskMember")) > 1})
        if group == _VOLCANO and (queue := str(spec.get("queue") or "default")) in queues:
            lost.append(f'the limits on the queue "{queue}"')
        own = {"minMember": spec.get("minMember") or 1, "minResources": spec.get("minResources")}
        return [_pod_group(meta, own, lost)]
    if (group, kind) == (_NATIVE, "PodGroup"):
        return [_native(meta, spec, _part(spec, "schedulingPolicy"))]
    if (group, kind) == (_NATIVE, "Workload") and isinstance(groups := spec.get("podGroups"), list):
        found = [each for each in groups if isinstance(each, dict) and meta.get("name")]
        names = (gangs.workload_group(meta["name"], each.get("name", "")) for each in found)
        return [
            _native({**meta, "name": name}, each, _part(each, "policy"))
            for name, each in zip(names, found, strict=True)
        ] or [manifest]
    return [manifest]


def _native(meta: Manifest, spec: Manifest, policy: Manifest) -> Manifest:
    lost, gang = _others(spec), _part(policy, "gang")
    given = [key for key in policy if policy[key] is not None]
    if not (given == ["basic"] or (given == ["gang"] and [*gang] == ["minCount"])):
        lost.append("the scheduling policy")
    return _pod_group(meta, {"minMember": gang.get("minCount", 1)}, lost)


def _others(spec: Manifest) -> list[str]:
    return [f"the field {key}" for key in sorted(spec) if spec[key] and key not in _HARMLESS]


def _pod_group(meta: Manifest, spec: Manifest, lost: list[str]) -> Manifest:
    metadata = {key: meta[key] for key in _KEPT_METADATA if key in meta}
    if lost:
        metadata["annotations"] = {unsupported.ANNOTATION: " and ".join(lost)}
    kind = kinds.of(api.PodGroup())
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": spec}


def _type(manifest: Manifest) -> tuple[str, object]:
    return str(manifest.get("apiVersion")).partition("/")[0], manifest.get("kind")


def _part(holder: Mapping[str, Any], key: str) -> Manifest:
    """Nothing has checked these manifests yet."""
    return part if isinstance(part := holder.get(key), dict) else {}
