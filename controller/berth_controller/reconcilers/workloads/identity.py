"""What makes a StatefulSet's pod the same one each time: its name, labels and claims."""

import re
from collections.abc import Iterator

from berth import api
from berth.machinery import objects
from berth_controller import ownership
from berth_controller.reconcilers.workloads import history
from berth_controller.state import State

_NAME_LABEL = "statefulset.kubernetes.io/pod-name"
_INDEX_LABEL = "apps.kubernetes.io/pod-index"
_NUMBERED = re.compile(r"(.+)-(0|[1-9][0-9]{0,9})")


def ordinals(statefulset: api.StatefulSet) -> range:
    start = statefulset.spec.ordinals.start
    return range(start, start + statefulset.spec.replicas)


def pod_name(statefulset: api.StatefulSet, ordinal: int) -> str:
    return f"{statefulset.metadata.name}-{ordinal}"


def ordinal_of(statefulset: api.StatefulSet, pod: api.Pod) -> int | None:
    """None if the pod's name is not one of the set's."""
    parts = _NUMBERED.fullmatch(pod.metadata.name)
    return int(parts[2]) if parts and parts[1] == statefulset.metadata.name else None


def set_names(name: str) -> Iterator[str]:
    """The names of the sets that a pod or claim of this name could be meant for."""
    if parts := _NUMBERED.fullmatch(name):
        words = parts[1].split("-")
        yield from ("-".join(words[first:]) for first in range(len(words)))


def new_pod(
    statefulset: api.StatefulSet, ordinal: int, template: api.PodTemplateSpec, revision: str
) -> api.Pod:
    pod, name = ownership.new_pod(statefulset, template), pod_name(statefulset, ordinal)
    pod.metadata.name = pod.spec.hostname = name
    pod.spec.subdomain = statefulset.spec.service_name
    pod.metadata.labels.update({_NAME_LABEL: name, _INDEX_LABEL: str(ordinal), history.HASH_LABEL: revision})
    # A claim template takes the place of a volume with its name.
    claimed = {
        each.metadata.name: _claim_name(statefulset, each, ordinal)
        for each in statefulset.spec.volume_claim_templates
    }
    del pod.spec.volumes[:]
    for volume, claim in claimed.items():
        pod.spec.volumes.add(name=volume).volume_source.persistent_volume_claim.claim_name = claim
    pod.spec.volumes.extend(volume for volume in template.spec.volumes if volume.name not in claimed)
    return pod


def claims(statefulset: api.StatefulSet, ordinal: int, state: State) -> list[api.PersistentVolumeClaim]:
    """Those of a pod's claims that exist."""
    names = (_claim_name(statefulset, each, ordinal) for each in statefulset.spec.volume_claim_templates)
    found = (state.named(api.PersistentVolumeClaim, statefulset.metadata.namespace, name) for name in names)
    return [*filter(None, found)]


def new_claims(statefulset: api.StatefulSet, ordinal: int) -> list[api.PersistentVolumeClaim]:
    made = {}
    for template in statefulset.spec.volume_claim_templates:
        metadata = api.ObjectMeta(
            name=_claim_name(statefulset, template, ordinal),
            namespace=statefulset.metadata.namespace,
            labels={**template.metadata.labels, **statefulset.spec.selector.match_labels},
            annotations=template.metadata.annotations,
            finalizers=template.metadata.finalizers,
            owner_references=_claim_owners(statefulset, None),
        )
        made[metadata.name] = api.PersistentVolumeClaim(metadata=metadata, spec=template.spec)
    return [*made.values()]


def missing_claims(
    statefulset: api.StatefulSet, ordinal: int, state: State
) -> list[api.PersistentVolumeClaim]:
    present = {claim.metadata.name for claim in claims(statefulset, ordinal, state)}
    return [claim for claim in new_claims(statefulset, ordinal) if claim.metadata.name not in present]


def is_being_deleted(claim: api.PersistentVolumeClaim, pod_name: str) -> bool:
    """For a pod that is gone: whether its claim is being deleted, or was left to it and is about to be."""
    owners = [(each.kind, each.name) for each in claim.metadata.owner_references]
    return objects.is_deleting(claim) or owners == [("Pod", pod_name)]


def retention(
    statefulset: api.StatefulSet, by_ordinal: dict[int, api.Pod], state: State
) -> Iterator[api.PersistentVolumeClaim]:
    """The updates that apply the retention policy: a claim's owner is what it is to be deleted with."""
    wanted, seen = ordinals(statefulset), set()
    for ordinal, pod in by_ordinal.items():
        owners = _claim_owners(statefulset, None if ordinal in wanted else pod)
        for claim in claims(statefulset, ordinal, state):
            seen.add(claim.metadata.uid)
            yield from _with_claim_owners(claim, owners, {statefulset.metadata.uid, pod.metadata.uid})
    # Claims that have outlived their pods must follow a change to Retain too.
    for claim in state.controlled(api.PersistentVolumeClaim, statefulset):
        if claim.metadata.uid not in seen:
            yield from _with_claim_owners(claim, _claim_owners(statefulset, None), {statefulset.metadata.uid})


def _claim_name(statefulset: api.StatefulSet, template: api.PersistentVolumeClaim, ordinal: int) -> str:
    return f"{template.metadata.name}-{pod_name(statefulset, ordinal)}"


def _claim_owners(statefulset: api.StatefulSet, condemned: api.Pod | None) -> list[api.OwnerReference]:
    policy = statefulset.spec.persistent_volume_claim_retention_policy
    if condemned and policy.when_scaled == "Delete":
        return [ownership.reference(condemned)]
    return [ownership.reference(statefulset)] if policy.when_deleted == "Delete" else []


def _with_claim_owners(
    claim: api.PersistentVolumeClaim, owners: list[api.OwnerReference], ours: set[str]
) -> Iterator[api.PersistentVolumeClaim]:
    """Yield the claim with `owners` in place of the UIDs in `ours`, if that changes it.

    A claim that something else controls gets no new owner.
    """
    present = claim.metadata.owner_references[:]
    others = [each for each in present if each.uid not in ours]
    wanted = others if any(each.controller for each in others) else others + owners
    if {each.uid for each in wanted} != {each.uid for each in present}:
        yield ownership.with_owners(claim, wanted)
