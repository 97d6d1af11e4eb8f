"""Keeps each PodGroup's status, and creates a PodGroup for pods that state their gang's size."""

from collections import Counter
from collections.abc import Iterator

from berth import api
from berth.client.watching import Change
from berth.conventions import gangs
from berth.machinery import objects, selectors
from berth_controller.plan import Plan, Reconciler, deletion
from berth_controller.state import State

# Marks a PodGroup that was created for a Kueue-style pod group, which has only labels and no object. It is
# deleted with its last pod.
_MADE_FOR_PODS = "berth.dev/made-for-pods"
_LABELS = gangs.LABEL, gangs.KUEUE_LABEL


def affected(change: Change, state: State) -> Iterator[str]:
    obj = change.object
    if isinstance(obj, api.PodGroup):
        yield obj.metadata.uid
        if change.type == "DELETED":
            yield from _creating_pod(obj.metadata.namespace, obj.metadata.name, state)
    elif isinstance(obj, api.Pod):
        for meta in (pod.metadata for pod in (obj, change.previous) if pod):
            labels = meta.labels
            if not labels or not (name := labels.get(gangs.LABEL) or labels.get(gangs.KUEUE_LABEL)):
                continue
            if group := state.named(api.PodGroup, meta.namespace, name):
                yield group.metadata.uid
            else:
                yield from _creating_pod(meta.namespace, name, state)


def _creating_pod(namespace: str, name: str, state: State) -> list[str]:
    """The UID of the one pod whose reconcile creates the PodGroup, so a large gang sends one create."""
    first = next(filter(_stated_size, state.labelled(namespace, gangs.KUEUE_LABEL, name)), None)
    return [first.metadata.uid] if first else []


def _stated_size(pod: api.Pod) -> int:
    size = selectors.integer(pod.metadata.annotations.get(gangs.KUEUE_SIZE)) or 0
    return size if 0 < size <= gangs.MAX_MEMBERS else 0


def reconcile(subject: api.PodGroup | api.Pod, state: State, now: float) -> Plan:
    if isinstance(subject, api.Pod):
        return _create_group(subject, state)
    meta = subject.metadata
    members = (pod for label in _LABELS for pod in state.labelled(meta.namespace, label, meta.name))
    pods = [*{pod.metadata.uid: pod for pod in members}.values()]
    if _MADE_FOR_PODS in meta.annotations:
        if not pods:
            return Plan(delete=[deletion(subject)])
        # A later gang may have the same name.
        size = max((_stated_size(pod) for pod in pods if not objects.is_finished(pod)), default=0)
        if size not in (0, subject.spec.min_member):
            resized = objects.copy(subject)
            resized.spec.min_member = size
            return Plan(update=[resized])
    return _report(subject, pods)


def _create_group(pod: api.Pod, state: State) -> Plan:
    namespace, name = pod.metadata.namespace, pod.metadata.labels.get(gangs.KUEUE_LABEL, "")
    group = state.named(api.PodGroup, namespace, name)
    if group or not name or not (size := _stated_size(pod)):
        return Plan()
    meta = api.ObjectMeta(namespace=namespace, name=name, annotations={_MADE_FOR_PODS: "true"})
    return Plan(create=[api.PodGroup(metadata=meta, spec=api.PodGroupSpec(min_member=size))])


def _report(group: api.PodGroup, pods: list[api.Pod]) -> Plan:
    """The scheduler does not read this status."""
    phases = Counter(pod.status.phase for pod in pods)
    placed = sum(bool(pod.spec.node_name) for pod in pods if pod.status.phase == "Pending")
    running, succeeded, failed = phases["Running"], phases["Succeeded"], phases["Failed"]
    is_over, least = all(map(objects.is_finished, pods)), group.spec.min_member
    if is_over and (failed or succeeded >= least):
        phase = "Finished" if succeeded >= least else "Failed"
    elif running + succeeded >= least and running:
        phase = "Running"
    else:
        phase = "Scheduling" if placed and placed + running + succeeded >= least else "Pending"
    status = api.PodGroupStatus(phase=phase, running=running, succeeded=succeeded, failed=failed)
    stale = status != group.status
    return Plan(update_status=[api.PodGroup(metadata=group.metadata, status=status)] if stale else [])


RECONCILER = Reconciler("podgroup-controller", affected, reconcile)
