"""Makes a claim for each generic ephemeral volume of a pod. The pod owns it, so it goes with the pod."""

from collections.abc import Iterator

from berth import api
from berth.client.watching import Change
from berth.machinery import objects
from berth_controller import ownership
from berth_controller.plan import Plan, Reconciler
from berth_controller.reconcilers.storage import events
from berth_controller.state import State


def affected(change: Change, state: State) -> Iterator[str]:
    obj = change.object
    if isinstance(obj, api.Pod):
        if any(volume.volume_source.HasField("ephemeral") for volume in obj.spec.volumes):
            yield obj.metadata.uid
    elif isinstance(obj, api.PersistentVolumeClaim) and change.type == "DELETED":
        yield from (pod.metadata.uid for pod in state.using_claim(obj.metadata.namespace, obj.metadata.name))


def reconcile(pod: api.Pod, state: State, now: float) -> Plan:
    plan, meta = Plan(), pod.metadata
    if objects.is_deleting(pod) or objects.is_finished(pod):
        return plan
    for volume in pod.spec.volumes:
        if not volume.volume_source.HasField("ephemeral"):
            continue
        name, template = f"{meta.name}-{volume.name}", volume.volume_source.ephemeral.volume_claim_template
        claim = state.named(api.PersistentVolumeClaim, meta.namespace, name)
        if claim is None:
            metadata = api.ObjectMeta(
                namespace=meta.namespace,
                name=name,
                labels=template.metadata.labels,
                annotations=template.metadata.annotations,
                owner_references=[ownership.reference(pod)],
            )
            plan.create.append(api.PersistentVolumeClaim(metadata=metadata, spec=template.spec))
        elif (owner := objects.controller_of(claim)) is None or owner.uid != meta.uid:
            message = f'ephemeral volume {volume.name}: the claim "{name}" exists, and is not this pod\'s'
            plan.create += events.once(pod, state, now, "Warning", "FailedBinding", message).create
    return plan


RECONCILER = Reconciler("ephemeral-volume", affected, reconcile)
