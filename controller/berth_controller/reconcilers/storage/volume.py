"""Keeps a volume's phase, has it reclaimed once its claim is gone, and then removes its finalizer."""

from collections.abc import Iterator

from berth import api
from berth.client.watching import Change
from berth.conventions import volumes
from berth.conventions.volumes import Volume
from berth.machinery import objects
from berth_controller.plan import Affected, Plan, Reconciler, deletion
from berth_controller.reconcilers.storage import index, volume_nodes
from berth_controller.state import State


def affected(change: Change, state: State) -> Iterator[Affected]:
    obj = change.object
    if isinstance(obj, api.PersistentVolume):
        yield obj.metadata.uid
    elif isinstance(obj, api.PersistentVolumeClaim):
        kept = index.find(state, "kept for", obj.metadata.namespace, obj.metadata.name)
        named = state.named(api.PersistentVolume, "", obj.spec.volume_name)
        yield from (volume.metadata.uid for volume in (*kept, named) if volume)
    elif isinstance(obj, api.Node):
        yield from index.awaiting(change, api.PersistentVolume)


def reconcile(volume: Volume, state: State, now: float) -> Plan:
    meta, ref = volume.metadata, volume.spec.claim_ref
    if volumes.UNFINISHED in meta.annotations:
        return _unfinished(volume, state)
    if not ref.uid:
        if any(map(volumes.is_bound, index.find(state, "naming", meta.name))) and not volume.spec.HasField(
            "claim_ref"
        ):
            return Plan()  # Its claim takes it back.
        return _settle_or_remove(volume, "Available", now)
    claim = state.by_uid.get(ref.uid)
    if not isinstance(claim, api.PersistentVolumeClaim) or not volumes.is_reserved_for(volume, claim):
        return _released(volume, state, now)
    if claim.spec.volume_name == meta.name:
        return _assign(volume, None) or _set_phase(volume, "Bound", now) or Plan()
    if not claim.spec.volume_name:
        # The claim's half of the binding may be on its way, so the volume can't be offered to another.
        return Plan()
    # The claim went to another volume, and for good.
    if volumes.PROVISIONED_BY in meta.annotations and _policy(volume) == "Delete":
        return _released(volume, state, now)
    return _unbind(volume)


def _policy(volume: Volume) -> str:
    return volume.spec.persistent_volume_reclaim_policy


def _unfinished(volume: Volume, state: State) -> Plan:
    if volumes.RECLAIMED in volume.metadata.annotations:
        return _remove(volume)
    try:
        return _assign(volume, volume_nodes.node_for(volume, state)) or Plan()
    except volume_nodes.NoNode:
        # The folder was lost with its node. Delete the volume, so that a retry can use its name.
        return _remove(volume)


def _released(volume: Volume, state: State, now: float) -> Plan:
    marks, policy = volume.metadata.annotations, _policy(volume)
    phase = "Failed" if volume.status.phase == "Failed" else "Released"
    foreign = marks.get(volumes.PROVISIONED_BY, volumes.LOCAL_PROVISIONER) not in volumes.PROVISIONERS
    if policy == "Retain" or (policy == "Delete" and foreign):
        return _settle_or_remove(volume, phase, now)
    if marks.get(volumes.RECLAIMED) == volume.spec.claim_ref.uid or volumes.SIMULATED in marks:
        if policy == "Delete":
            return _remove(volume)
        plan = _unbind(volume)
        plan.notes.append(("VolumeRecycled", "the volume was emptied, and can be claimed again"))
        return plan
    if objects.is_deleting(volume) and phase == "Failed":
        return _remove(volume)
    try:
        node = volume_nodes.node_for(volume, state)
    except volume_nodes.NoNode as error:
        failed = volumes.failed(volume, str(error), now)
        if failed.status == volume.status:
            return _assign(volume, None) or Plan()
        return Plan(update_status=[failed], warnings=[(failed.status.reason, failed.status.message)])
    return _set_phase(volume, phase, now) or _assign(volume, node) or Plan()


def _settle_or_remove(volume: Volume, phase: str, now: float) -> Plan:
    if objects.is_deleting(volume):
        return _remove(volume)
    return _assign(volume, None) or _set_phase(volume, phase, now) or Plan()


def _set_phase(volume: Volume, phase: str, now: float) -> Plan | None:
    if volume.status.phase == phase:
        return None
    shown: Volume = objects.copy(volume)
    status = api.PersistentVolumeStatus(phase=phase, last_phase_transition_time=objects.timestamp(now))
    shown.status.CopyFrom(status)
    return Plan(update_status=[shown])


def _assign(volume: Volume, node: str | None) -> Plan | None:
    if volume.metadata.labels.get(volumes.WORKER) == node:
        return None
    assigned: Volume = objects.copy(volume)
    if node:
        assigned.metadata.labels[volumes.WORKER] = node
    else:
        del assigned.metadata.labels[volumes.WORKER]
    return Plan(update=[assigned])


def _unbind(volume: Volume) -> Plan:
    """Release the volume from its claim. A claimRef that a user set stays, for the next claim so named."""
    freed: Volume = objects.copy(volume)
    freed.metadata.labels.pop(volumes.WORKER, None)
    freed.metadata.annotations.pop(volumes.RECLAIMED, None)
    if freed.metadata.annotations.pop(volumes.BOUND_BY_CONTROLLER, None):
        freed.spec.ClearField("claim_ref")
    else:
        freed.spec.claim_ref.uid = ""
    return Plan(update=[freed])


def _remove(volume: Volume) -> Plan:
    if not objects.is_deleting(volume):
        return Plan(delete=[deletion(volume, if_unchanged=True)])
    if volumes.VOLUME_PROTECTION not in volume.metadata.finalizers:
        return Plan()
    return Plan(update=[objects.without_finalizer(volume, volumes.VOLUME_PROTECTION)])


RECONCILER = Reconciler("persistentvolume-lifecycle", affected, reconcile, subjects=(api.PersistentVolume,))
