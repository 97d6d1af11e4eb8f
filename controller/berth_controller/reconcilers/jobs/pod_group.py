"""Shows on each PodGroup how its pods fare. The scheduler does not read this."""

from collections import Counter
from collections.abc import Iterator

from berth import api
from berth.client.watching import Change
from berth.conventions import gangs
from berth.machinery import objects
from berth_controller.plan import Plan, Reconciler
from berth_controller.state import State


def affected(change: Change, state: State) -> Iterator[str]:
    if isinstance(change.object, api.PodGroup):
        yield change.object.metadata.uid
    elif isinstance(change.object, api.Pod):
        for meta in (pod.metadata for pod in (change.object, change.previous) if pod):
            name = meta.labels.get(gangs.LABEL)
            if name and (group := state.named(api.PodGroup, meta.namespace, name)):
                yield group.metadata.uid


def reconcile(group: api.PodGroup, state: State, now: float) -> Plan:
    pods = state.labelled(group.metadata.namespace, gangs.LABEL, group.metadata.name)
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
