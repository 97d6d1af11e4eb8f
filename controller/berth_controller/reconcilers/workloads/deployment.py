"""Gives each Deployment a ReplicaSet of its current template, and moves its pods over to that."""

from collections.abc import Iterator

from berth import api
from berth.client.watching import Change
from berth.conventions import powers, revisions
from berth.machinery import objects, selectors
from berth_controller import ownership
from berth_controller.plan import Affected, Plan, Reconciler
from berth_controller.reconcilers.workloads import deployment_status, history, rollout
from berth_controller.reconcilers.workloads.rollout import Counts, Limits
from berth_controller.state import State

_owners = ownership.affected(api.Deployment, api.ReplicaSet)


def affected(change: Change, state: State) -> Iterator[Affected]:
    yield from _owners(change, state)
    pod = change.object
    # Recreate and pruning wait for an emptied set's last pods, which its status doesn't count.
    if isinstance(pod, api.Pod) and (change.type == "DELETED" or objects.is_finished(pod)):
        controller = objects.controller_of(pod)
        replicaset = state.by_uid.get(controller.uid) if controller else None
        if isinstance(replicaset, api.ReplicaSet) and not replicaset.spec.replicas:
            yield from _owners(Change("MODIFIED", replicaset, replicaset), state)


def reconcile(deployment: api.Deployment, state: State, now: float) -> Plan:
    if claims := ownership.claims(deployment, api.ReplicaSet, state):
        return Plan(update=claims)
    plan, owned = Plan(), history.records(deployment, api.ReplicaSet, state)
    template = revisions.without_hash(deployment.spec.template)
    current = next((each for each in reversed(owned) if revisions.template(each) == template), None)
    old = [each for each in owned if each is not current]
    sets = [*old, current] if current else old

    if objects.is_deleting(deployment):
        deployment_status.report(plan, deployment, sets, current, now)
        return plan
    if current is None and not deployment.spec.paused:
        return _start_rollout(deployment, old, state)

    revision = max(revisions.number(current), history.next_number(old)) if current else 0
    for replicaset, size in zip(sets, _sizes(deployment, sets, state), strict=True):
        if size > replicaset.spec.replicas and powers.has_more(replicaset.spec.template, template):
            size = replicaset.spec.replicas
        wanted = _resized(plan, replicaset, size, deployment)
        if replicaset is current:
            wanted.spec.min_ready_seconds = deployment.spec.min_ready_seconds
            wanted.metadata.annotations.update(revisions.copied_annotations(deployment))
            wanted.metadata.annotations[revisions.REVISION] = str(revision)
        if wanted != replicaset:
            plan.update.append(wanted)

    if current and revision != revisions.number(deployment):
        # Write the revision first and the status on the next pass, so that whoever sees the status also sees
        # which revision it describes.
        plan.update.append(numbered := objects.copy(deployment))
        numbered.metadata.annotations[revisions.REVISION] = str(revision)
    elif deployment_status.report(plan, deployment, sets, current, now) and not plan.update:
        history.prune(plan, deployment, sets[:-1], lambda each: _has_pods(each, state))
    return plan


def _start_rollout(deployment: api.Deployment, old: list[api.ReplicaSet], state: State) -> Plan:
    spec, metadata = deployment.spec, history.new_metadata(deployment, revisions.HASH_LABEL)
    metadata.annotations[revisions.REVISION] = str(history.next_number(old))
    own = api.ReplicaSetSpec(
        replicas=0, min_ready_seconds=spec.min_ready_seconds, selector=spec.selector, template=spec.template
    )
    for labels in (own.selector.match_labels, own.template.metadata.labels):
        labels[revisions.HASH_LABEL] = metadata.labels[revisions.HASH_LABEL]
    new, plan = api.ReplicaSet(metadata=metadata, spec=own), Plan()
    plan.create.append(_resized(plan, new, _sizes(deployment, [*old, new], state)[-1], deployment))
    return history.avoid_collision(deployment, new, state) or plan


def _sizes(deployment: api.Deployment, sets: list[api.ReplicaSet], state: State) -> list[int]:
    """What size each set should have next. The last set is the latest."""
    spec, limits = deployment.spec, Limits.of(deployment.spec)
    counts = [*map(_counts, sets)]
    unchanged = [each.size for each in counts]
    active = [each for each in sets if each.spec.replicas]
    rescaled = any(
        _int_annotation(each, revisions.DESIRED_REPLICAS) not in (None, spec.replicas) for each in active
    )
    if spec.paused:
        return rollout.rescale(counts, limits) if sets and (rescaled or len(active) < 2) else unchanged
    if spec.strategy.type == "Recreate":
        waiting = any(_has_pods(each, state) for each in sets[:-1])
        return [0] * len(sets[:-1]) + [min(unchanged[-1], spec.replicas) if waiting else spec.replicas]
    if rescaled:
        return rollout.rescale(counts, limits)
    # Counts from before a set's last resize could take the rollout past its limits.
    return unchanged if any(map(_is_behind, sets)) else rollout.roll(counts, limits)


def _counts(replicaset: api.ReplicaSet) -> Counts:
    status, ceiling = replicaset.status, max(_int_annotation(replicaset, revisions.MAX_REPLICAS) or 0, 0)
    return Counts(replicaset.spec.replicas, status.replicas, status.available_replicas, ceiling)


def _int_annotation(replicaset: api.ReplicaSet, annotation: str) -> int | None:
    return selectors.integer(replicaset.metadata.annotations.get(annotation))


def _is_behind(replicaset: api.ReplicaSet) -> bool:
    return replicaset.status.observed_generation < replicaset.metadata.generation


def _has_pods(replicaset: api.ReplicaSet, state: State) -> bool:
    """Whether anything of it may run, terminating pods included."""
    if replicaset.spec.replicas or _is_behind(replicaset):
        return True
    return not all(map(objects.is_finished, state.controlled(api.Pod, replicaset)))


def _resized(plan: Plan, replicaset: api.ReplicaSet, size: int, deployment: api.Deployment) -> api.ReplicaSet:
    """A copy of the set with this size. A change is noted in the plan."""
    wanted: api.ReplicaSet = objects.copy(replicaset)
    before, wanted.spec.replicas = replicaset.spec.replicas, size
    if before or size:
        limits = Limits.of(deployment.spec)
        wanted.metadata.annotations[revisions.DESIRED_REPLICAS] = str(limits.replicas)
        wanted.metadata.annotations[revisions.MAX_REPLICAS] = str(limits.ceiling)
    if before != size:
        way = "up" if size > before else "down"
        message = f"Scaled {way} replica set {replicaset.metadata.name} from {before} to {size}"
        plan.notes.append(("ScalingReplicaSet", message))
    return wanted


RECONCILER = Reconciler("deployment-controller", affected, reconcile, subjects=(api.Deployment,))
