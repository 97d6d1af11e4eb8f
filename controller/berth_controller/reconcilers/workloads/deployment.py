"""Gives each Deployment a ReplicaSet of its current template, and empties those of earlier ones."""

from __future__ import annotations

import base64
import hashlib

from berth import api, objects, selectors
from berth_controller import ownership
from berth_controller.plan import Plan, Reconciler
from berth_controller.state import State

_HASH_LABEL = "pod-template-hash"
_REVISION = "deployment.kubernetes.io/revision"


def reconcile(deployment: api.Deployment, state: State, now: float) -> Plan:
    if claims := ownership.claims(deployment, api.ReplicaSet, state):
        return Plan(update=claims)
    owned = sorted(state.controlled(api.ReplicaSet, deployment), key=_revision)
    template = _bare(deployment.spec.template)
    current = next((each for each in reversed(owned) if _bare(each.spec.template) == template), None)
    reported = _with_status(deployment, owned, current, now)

    plan = Plan()
    if objects.is_deleting(deployment):
        return plan
    if deployment.spec.paused:
        # Scaling still works, but a new template waits.
        if owned:
            _scale(plan, deployment, owned[-1], deployment.spec.replicas, _revision(owned[-1]))
    elif current:
        older = [each for each in owned if each is not current]
        revision = max(_revision(current), _next_revision(older))
        _scale(plan, deployment, current, deployment.spec.replicas, revision)
        for replicaset in older:
            _scale(plan, deployment, replicaset, 0, _revision(replicaset))
    else:
        new = _new_replicaset(deployment, _next_revision(owned))
        if state.named(api.ReplicaSet, new.metadata.namespace, new.metadata.name):
            reported.status.collision_count += 1
        else:
            plan.create.append(new)
            _note_scaling(plan, new, 0, new.spec.replicas)
    if reported.status != deployment.status:
        plan.update_status.append(reported)
    return plan


def _revision(replicaset: api.ReplicaSet) -> int:
    return selectors.integer(replicaset.metadata.annotations.get(_REVISION)) or 0


def _next_revision(replicasets: list[api.ReplicaSet]) -> int:
    return max(map(_revision, replicasets), default=0) + 1


def _bare(template: api.PodTemplateSpec) -> api.PodTemplateSpec:
    bare: api.PodTemplateSpec = objects.copy(template)
    bare.metadata.SetInParent()
    bare.metadata.labels.pop(_HASH_LABEL, None)
    return bare


def _new_replicaset(deployment: api.Deployment, revision: int) -> api.ReplicaSet:
    spec = deployment.spec
    content = spec.template.SerializeToString(deterministic=True) + b"%d" % deployment.status.collision_count
    digest = base64.b32hexencode(hashlib.sha256(content).digest())[:10].decode().lower()
    metadata = api.ObjectMeta(
        name=f"{deployment.metadata.name[:241].rstrip('.')}-{digest}",
        namespace=deployment.metadata.namespace,
        labels={**spec.template.metadata.labels, _HASH_LABEL: digest},
        annotations={_REVISION: str(revision)},
        owner_references=[ownership.reference(deployment)],
    )
    own = api.ReplicaSetSpec(
        replicas=spec.replicas,
        min_ready_seconds=spec.min_ready_seconds,
        selector=spec.selector,
        template=spec.template,
    )
    own.selector.match_labels[_HASH_LABEL] = own.template.metadata.labels[_HASH_LABEL] = digest
    return api.ReplicaSet(metadata=metadata, spec=own)


def _scale(
    plan: Plan, deployment: api.Deployment, replicaset: api.ReplicaSet, replicas: int, revision: int
) -> None:
    wanted: api.ReplicaSet = objects.copy(replicaset)
    wanted.spec.replicas, wanted.spec.min_ready_seconds = replicas, deployment.spec.min_ready_seconds
    if revision:
        wanted.metadata.annotations[_REVISION] = str(revision)
    if wanted != replicaset:
        plan.update.append(wanted)
        _note_scaling(plan, replicaset, replicaset.spec.replicas, replicas)


def _note_scaling(plan: Plan, replicaset: api.ReplicaSet, before: int, after: int) -> None:
    if before != after:
        way = "up" if after > before else "down"
        message = f"Scaled {way} replica set {replicaset.metadata.name} from {before} to {after}"
        plan.notes.append(("ScalingReplicaSet", message))


def _with_status(
    deployment: api.Deployment, owned: list[api.ReplicaSet], current: api.ReplicaSet | None, now: float
) -> api.Deployment:
    reported = api.Deployment(metadata=deployment.metadata, status=deployment.status)
    status = reported.status
    status.observed_generation = deployment.metadata.generation
    status.replicas = sum(each.status.replicas for each in owned)
    status.updated_replicas = current.status.replicas if current else 0
    status.ready_replicas = sum(each.status.ready_replicas for each in owned)
    status.available_replicas = sum(each.status.available_replicas for each in owned)
    status.unavailable_replicas = max(0, deployment.spec.replicas - status.available_replicas)
    if status.unavailable_replicas <= _tolerated(deployment):
        verdict, reason, verb = "True", "MinimumReplicasAvailable", "has"
    else:
        verdict, reason, verb = "False", "MinimumReplicasUnavailable", "does not have"
    objects.set_condition(
        reported, "Available", verdict, now, reason, f"Deployment {verb} minimum availability."
    )
    return reported


def _tolerated(deployment: api.Deployment) -> int:
    """How many replicas may be missing while the Deployment counts as available."""
    most = deployment.spec.strategy.rolling_update.max_unavailable
    return (
        deployment.spec.replicas * int(most.str_val.removesuffix("%")) // 100 if most.type else most.int_val
    )


RECONCILER = Reconciler(
    "deployment-controller", ownership.affected(api.Deployment, api.ReplicaSet), reconcile
)
