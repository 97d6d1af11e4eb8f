"""Evicts the pods of a queue that is drained, and gives waiting pods their flavors' tolerations."""

from collections.abc import Iterator
from functools import partial

from berth import api
from berth.client.watching import Change
from berth.conventions import queues
from berth.machinery import kinds, objects
from berth_controller.plan import BURST, Affected, Lookup, Plan, Reconciler
from berth_controller.reconcilers.nodes import node_util
from berth_controller.reconcilers.workloads import pods
from berth_controller.state import State


def local_queue(pod: api.Pod, state: State) -> api.LocalQueue | None:
    meta = pod.metadata
    if not state.of_kind(api.LocalQueue, meta.namespace):
        return None
    return state.named(api.LocalQueue, meta.namespace, queues.name(meta.labels))


def unfinished(local: api.LocalQueue, state: State) -> Iterator[api.Pod]:
    namespace, name = local.metadata.namespace, local.metadata.name
    if name == queues.DEFAULT:
        found = (pod for pod in state.of_kind(api.Pod, namespace) if queues.name(pod.metadata.labels) == name)
    else:
        found = (pod for pod in state.labelled(namespace, queues.LABEL, name))
    return (pod for pod in found if not objects.is_finished(pod))


def has_new_spec(change: Change) -> bool:
    """Whether the object is new, gone or has a new generation. Starting a deletion raises that too."""
    before = change.previous
    is_same = before and before.metadata.generation == change.object.metadata.generation
    return change.type == "DELETED" or not is_same


def affected(change: Change, state: State) -> Iterator[Affected]:
    obj = change.object
    if isinstance(obj, api.Pod):
        local = local_queue(obj, state)
        if local and (_drained_by(local, state) if obj.spec.node_name else _lacking(obj, local, state)):
            yield local.metadata.uid
    elif isinstance(obj, kinds.QUEUES) and has_new_spec(change):
        if isinstance(obj, api.LocalQueue):
            yield obj.metadata.uid
        elif isinstance(obj, api.ClusterQueue):
            yield Lookup(State.feeding, (obj.metadata.name,))
        elif isinstance(obj, api.ResourceFlavor) and obj.spec.tolerations:
            yield Lookup(State.everywhere, (api.LocalQueue,))


def reconcile(local: api.LocalQueue, state: State, now: float) -> Plan:
    plan, drained_by, marked = Plan(), _drained_by(local, state), list[api.Pod]()
    for pod in filter(pods.is_active, unfinished(local, state)):
        if not pod.spec.node_name:
            if lacking := _lacking(pod, local, state):
                plan.update.append(changed := objects.copy(pod))
                changed.spec.tolerations.extend(lacking)
        elif drained_by:
            # The mark must be stored first, or the pod's Job would count a failure.
            if (mark := objects.condition(pod, "DisruptionTarget")) and mark.status == "True":
                marked.append(pod)
            else:
                kind = kinds.of(drained_by).name
                why = f'Deleting the pod, because the {kind} "{drained_by.metadata.name}" is drained'
                plan.update_status.append(node_util.disrupted(pod, f"{kind}Stopped", why, now))
        if len(marked) + len(plan.update) + len(plan.update_status) == BURST:
            break
    pods.delete(plan, marked)
    return plan


def _drained_by(local: api.LocalQueue, state: State) -> api.LocalQueue | api.ClusterQueue | None:
    both = local, state.named(api.ClusterQueue, "", local.spec.cluster_queue)
    return next((each for each in both if each and each.spec.stop_policy == "HoldAndDrain"), None)


def _lacking(pod: api.Pod, local: api.LocalQueue, state: State) -> list[api.Toleration]:
    """The tolerations of the queue's flavors that the pod lacks.

    The API server adds them to new pods, but a pod may be older than its queue, or than the toleration.
    """
    queue = state.named(api.ClusterQueue, "", local.spec.cluster_queue)
    wanted = queues.tolerations(pod, queue, partial(state.named, api.ResourceFlavor, ""))
    return queues.lacking(pod.spec.tolerations, wanted)


RECONCILER = Reconciler("queued-pod-controller", affected, reconcile, subjects=(api.LocalQueue,))
