"""What a Kubernetes cluster may have that Berth has not: other schedulers, kinds and fields."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from berth import api
from berth.conventions import queues
from berth.errors import Invalid
from berth.machinery import kinds
from berth.machinery.kinds import Object
from berth.manifests import Document
from berth_scheduler.core import Profile
from berth_scheduler.framework import Filter
from berth_scheduler.framework.unsupported import Unsupported
from berth_scheduler.plugins import unmodelled
from berth_scheduler.plugins.allocation import LeastAllocated, MostAllocated
from berth_scheduler.plugins.unmodelled import at

_DEFAULT, _GKE_PACKING = "default-scheduler", "gke.io/optimize-utilization-scheduler"
# The names that kube-scheduler itself goes by. They differ only in their scores.
_KUBE_SCHEDULER = (_DEFAULT, "gke.io/default-scheduler", _GKE_PACKING)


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
    if other_kinds := unmodelled.OtherKinds(each.manifest for each in dump):
        first.append(Unsupported(other_kinds.find))
    if any(unmodelled.has_unknown_taint(obj) for obj in found if isinstance(obj, api.Node)):
        first.append(unmodelled.UnknownTaints())
    return [dataclasses.replace(each, filters=(*first, *each.filters)) for each in by_name.values()]


def workloads(documents: Iterable[Document], namespace: str) -> dict[str, str]:
    """Those among the manifests whose pods Berth can't foresee, as NAMESPACE/KIND/NAME, with the reason."""
    found = {}
    for document in documents:
        manifest = document.manifest
        kind = str(manifest.get("kind"))[:100]
        try:
            is_modelled = kinds.of_manifest(str(manifest.get("apiVersion")), kind).message is not api.CronJob
        except Invalid:
            is_modelled = kind == "PodTemplate"
        if not is_modelled and _has_containers(manifest):
            reason = f"Berth cannot model the pods of a {kind}"
            where = at(manifest, "metadata", "namespace") or namespace or "default"
            found[f"{where}/{kind.lower()}/{at(manifest, 'metadata', 'name')}"] = reason
    return found


def queues_of_jobs(dump: Iterable[Document]) -> dict[tuple[str, str], str]:
    jobs = (each.manifest.get("metadata") for each in dump if each.manifest.get("kind") == "Job")
    return {
        (str(at(meta, "namespace") or "default"), str(at(meta, "name"))): name
        for meta in jobs
        if isinstance(name := at(meta, "labels", queues.LABEL), str)
    }


def _has_containers(value: object) -> bool:
    if isinstance(value, dict):
        return isinstance(value.get("containers"), list) or any(map(_has_containers, value.values()))
    return isinstance(value, list) and any(map(_has_containers, value))
