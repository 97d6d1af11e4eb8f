"""Takes a claim from Pending to Bound or Lost, and removes its finalizer once no pod uses it."""

from __future__ import annotations

from collections.abc import Iterator

from berth import api
from berth.client.watching import Change
from berth.conventions import volumes
from berth.conventions.volumes import Claim, Demand, Volume
from berth.machinery import objects
from berth_controller.plan import Affected, Lookup, Plan, Reconciler
from berth_controller.reconcilers.storage import events, index, provisioning
from berth_controller.state import State


def affected(change: Change, state: State) -> Iterator[Affected]:
    obj = change.object
    found: list[Claim | None] = []
    if isinstance(obj, api.Pod):
        for name in objects.claim_names(obj):
            claim = state.named(api.PersistentVolumeClaim, obj.metadata.namespace, name)
            if claim and (objects.is_deleting(claim) or not claim.spec.volume_name):
                found.append(claim)
    elif isinstance(obj, api.PersistentVolumeClaim):
        found.append(obj)
    elif isinstance(obj, api.PersistentVolume):
        found += index.find(state, "naming", obj.metadata.name)
        found += kept_by(change, state)
        was = change.previous or obj
        if volumes.is_free(was) and not index.first(state, "free", volumes.class_name(was)):
            yield Lookup(index.find, ("unbound", volumes.class_name(was)))
    elif isinstance(obj, api.StorageClass):
        yield from (Lookup(index.find, ("unbound", name)) for name in (obj.metadata.name, ""))
    elif isinstance(obj, api.Node):
        yield from index.awaiting(change, api.PersistentVolumeClaim)
    yield from (claim.metadata.uid for claim in found if claim)


def reconcile(claim: Claim, state: State, now: float) -> Plan:
    if objects.is_deleting(claim):
        if volumes.CLAIM_PROTECTION in claim.metadata.finalizers and not _is_in_use(claim, state):
            return Plan(update=[objects.without_finalizer(claim, volumes.CLAIM_PROTECTION)])
        if not volumes.is_bound(claim):
            return Plan()
    if claim.spec.volume_name:
        volume = state.named(api.PersistentVolume, "", claim.spec.volume_name)
        return (
            _stay_bound(claim, volume)
            if volumes.is_bound(claim)
            else _bind_named_volume(claim, volume, state, now)
        )
    if volume := kept_volume(claim, state):
        return _bind(claim, volume)
    if default := volumes.default_class(claim, state.everywhere(api.StorageClass)):
        classed: Claim = objects.copy(claim)
        classed.spec.storage_class_name = default
        return Plan(update=[classed])
    retry_at = provisioning.retry_at(claim)
    if retry_at is not None and retry_at <= now:
        retried: Claim = objects.copy(claim)
        del retried.metadata.annotations[volumes.FAILURES]
        return Plan(update=[retried])
    plan = Plan() if is_left_to_matching(claim, state) else provisioning.plan(claim, state, now)
    plan.again_at = retry_at
    return plan


def kept_by(change: Change, state: State) -> Iterator[Claim]:
    """The claims that a volume names, or named before the change."""
    refs = (version.spec.claim_ref for version in (change.object, change.previous) if version)
    return filter(None, (state.named(api.PersistentVolumeClaim, ref.namespace, ref.name) for ref in refs))


def is_left_to_matching(claim: Claim, state: State) -> bool:
    """Whether `matching` handles the claim.

    It does while the class binds immediately and has free volumes, even for claims that get none of them.
    """
    name = volumes.class_name(claim)
    storage_class = state.named(api.StorageClass, "", name)
    at_once = storage_class is None or not volumes.waits_for_pod(storage_class)
    return at_once and index.first(state, "free", name) is not None


def kept_volume(claim: Claim, state: State) -> Volume | None:
    """The volume that was reserved for the claim. As in Kubernetes, its class and labels don't count."""
    meta, demand = claim.metadata, Demand.of(claim)
    kept = [
        volume
        for volume in index.find(state, "kept for", meta.namespace, meta.name)
        if volumes.is_reserved_for(volume, claim)
        and (volume.spec.claim_ref.uid or not objects.is_deleting(volume))
        and not demand._replace(storage_class=volumes.class_name(volume)).mismatch(volume)
    ]
    return min(kept, key=lambda each: (not each.spec.claim_ref.uid, volumes.rank(each)), default=None)


def _is_in_use(claim: Claim, state: State) -> bool:
    meta, owner = claim.metadata, objects.controller_of(claim)

    def holds(pod: api.Pod) -> bool:
        if owner is not None and owner.uid == pod.metadata.uid:
            # A stopped pod may itself be waiting, in a foreground deletion, for the claim to go.
            return not objects.is_deleting(pod) or bool(pod.metadata.deletion_grace_period_seconds)
        sources = (volume.volume_source for volume in pod.spec.volumes)
        return any(source.persistent_volume_claim.claim_name == meta.name for source in sources)

    return any(pod.spec.node_name and holds(pod) for pod in state.using_claim(meta.namespace, meta.name))


def _bind_named_volume(claim: Claim, volume: Volume | None, state: State, now: float) -> Plan:
    """For a claim that names its volume."""
    name = claim.spec.volume_name
    if volume is None:
        reason, message = "FailedBinding", f'volume "{name}" does not exist'
    elif volumes.is_reserved_for(volume, claim):
        return _bind(claim, volume)
    elif volume.spec.HasField("claim_ref"):
        reason, message = "FailedBinding", f'volume "{name}" already bound to a different claim.'
    elif why := "it is being deleted" if objects.is_deleting(volume) else Demand.of(claim).mismatch(volume):
        reason, message = "VolumeMismatch", f'Cannot bind to requested volume "{name}": {why}'
    elif any(map(volumes.is_bound, index.find(state, "naming", name))):
        return Plan()  # It goes back to the claim that had it.
    else:
        return _bind(claim, volume)
    return events.once(claim, state, now, "Warning", reason, message)


def _bind(claim: Claim, volume: Volume) -> Plan:
    if volumes.UNFINISHED in volume.metadata.annotations:
        return Plan()
    if volume.spec.claim_ref.uid != claim.metadata.uid:
        return Plan(update=[volumes.with_claim_ref(volume, claim)])
    bound: Claim = objects.copy(claim)
    if not claim.spec.volume_name:
        bound.spec.volume_name = volume.metadata.name
        bound.metadata.annotations[volumes.BOUND_BY_CONTROLLER] = "yes"
    bound.metadata.annotations[volumes.BIND_COMPLETED] = "yes"
    bound.metadata.annotations.pop(volumes.FAILURES, None)
    bound.metadata.labels.pop(volumes.WORKER, None)
    return Plan(update=[bound])


def _stay_bound(claim: Claim, volume: Volume | None) -> Plan:
    if volume is None:
        return _mark_lost(claim, "ClaimLost", f'its volume "{claim.spec.volume_name}" no longer exists')
    if volume.spec.claim_ref.uid != claim.metadata.uid:
        if volume.spec.HasField("claim_ref") and not volumes.is_reserved_for(volume, claim):
            return _mark_lost(
                claim, "ClaimMisbound", f'its volume "{volume.metadata.name}" names another claim'
            )
        return Plan(update=[volumes.with_claim_ref(volume, claim)])
    shown: Claim = objects.copy(claim)
    shown.status.phase = "Bound"
    shown.status.access_modes[:] = volume.spec.access_modes
    if claim.status.phase != "Bound":
        shown.status.capacity["storage"].CopyFrom(volume.spec.capacity["storage"])
    return Plan(update_status=[shown] if shown != claim else [])


def _mark_lost(claim: Claim, reason: str, message: str) -> Plan:
    if claim.status.phase == "Lost":
        return Plan()
    lost: Claim = objects.copy(claim)
    lost.status.CopyFrom(api.PersistentVolumeClaimStatus(phase="Lost"))
    return Plan(update_status=[lost], warnings=[(reason, message)])


RECONCILER = Reconciler(events.SOURCE, affected, reconcile, subjects=(api.PersistentVolumeClaim,))
