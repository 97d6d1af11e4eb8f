"""Reports how full each queue is, and keeps a ClusterQueue or a flavor that is in use from being deleted.

A LocalQueue's figures come from its pods, and a ClusterQueue's from its LocalQueues'. The scheduler reads
none of them.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from berth import api
from berth.client.watching import Change
from berth.conventions import gangs, placement, queues
from berth.machinery import kinds, objects, quantity
from berth.machinery.kinds import Object
from berth_controller.plan import Affected, Lookup, Plan, Reconciler
from berth_controller.reconcilers.queues import queued_pods
from berth_controller.state import State

_READY = "Ready", "Can admit new workloads"


def affected(change: Change, state: State) -> Iterator[Affected]:
    obj, before = change.object, change.previous
    if isinstance(obj, api.Pod):
        if state.of_kind(api.LocalQueue, obj.metadata.namespace) and _counts_anew(change):
            found = (queued_pods.local_queue(pod, state) for pod in (obj, before) if pod)
            yield from (local.metadata.uid for local in found if local)
    elif isinstance(obj, kinds.QUEUES):
        is_new = queued_pods.has_new_spec(change)
        if is_new and not isinstance(obj, api.Cohort):
            yield obj.metadata.uid
        if isinstance(obj, api.LocalQueue):
            if queue := state.named(api.ClusterQueue, "", obj.spec.cluster_queue):
                yield queue.metadata.uid
        elif isinstance(obj, api.ClusterQueue):
            if is_new:
                yield Lookup(State.everywhere, (api.ResourceFlavor,))
            if is_new or _reported_state(obj) != _reported_state(before):
                yield Lookup(State.feeding, (obj.metadata.name,))
        elif is_new:
            yield Lookup(State.everywhere, (api.ClusterQueue,))


def _counts_anew(change: Change) -> bool:
    pod, before = change.object, change.previous
    if change.type == "DELETED" or not before or pod.spec.node_name != before.spec.node_name:
        return True
    return (
        objects.is_finished(pod) != objects.is_finished(before)
        or pod.metadata.labels != before.metadata.labels
    )


def reconcile(obj: Object, state: State, now: float) -> Plan:
    if isinstance(obj, api.ResourceFlavor):
        named = (
            obj.metadata.name in queues.flavor_names(each) for each in state.everywhere(api.ClusterQueue)
        )
        return Plan(update=_kept(obj, any(named)))
    reported = type(obj)(metadata=obj.metadata, status={"conditions": obj.status.conditions})
    status = reported.status
    if isinstance(obj, api.LocalQueue):
        reason, message = _count_local(obj, status, state)
    else:
        reason, message = _count_cluster(obj, status, state)
        if changed := _kept(obj, status.admitted_workloads > 0):
            return Plan(update=changed, again_at=now)
    status.reserving_workloads = status.admitted_workloads
    status.flavors_reservation.extend(status.flavors_usage)
    objects.set_condition(reported, "Active", str(reason == _READY[0]), now, reason, message)
    objects.condition(reported, "Active").observed_generation = obj.metadata.generation
    return Plan(update_status=[reported] if status != obj.status else [])


def _kept(obj: Object, is_used: bool) -> list[Object]:
    """The update that gives an object in use the finalizer, or takes it off to let a deletion through."""
    has_it, is_deleting = queues.IN_USE in obj.metadata.finalizers, objects.is_deleting(obj)
    changed = objects.copy(obj)
    if is_used and not has_it and not is_deleting:
        changed.metadata.finalizers.append(queues.IN_USE)
    elif has_it and is_deleting and not is_used:
        changed.metadata.finalizers.remove(queues.IN_USE)
    return [changed] if changed != obj else []


def _count_local(local: api.LocalQueue, status: api.LocalQueueStatus, state: State) -> tuple[str, str]:
    """Fills in the figures, and returns the reason and message of the condition Active."""
    name = local.spec.cluster_queue
    queue, used = state.named(api.ClusterQueue, "", name), Counter[tuple[str, str]]()
    jobs, admitted = set(), set()
    for pod in queued_pods.unfinished(local, state):
        jobs.add(job := _job_of(pod))
        if pod.spec.node_name:
            admitted.add(job)
            used.update(_charged(pod, queue, state) if queue else {})
    status.pending_workloads, status.admitted_workloads = len(jobs - admitted), len(admitted)
    if not queue:
        return "ClusterQueueDoesNotExist", f'There is no ClusterQueue "{name}"'
    _show_usage(status, queue, used)
    if local.spec.stop_policy != "None":
        return "Stopped", f"Its stopPolicy is {local.spec.stop_policy}"
    if (reason := _reported_state(queue) or _state_of(queue, state)[0]) != _READY[0]:
        return "ClusterQueueIsInactive", f'The ClusterQueue "{name}" is not active: {reason}'
    return _READY


def _job_of(pod: api.Pod) -> tuple[str, str]:
    meta, owner = pod.metadata, objects.controller_of(pod)
    if gang := gangs.gang_name(meta.labels, meta.annotations, pod.spec):
        return "gang", gang
    return "uid", owner.uid if owner and owner.kind == "Job" else meta.uid


def _charged(pod: api.Pod, queue: api.ClusterQueue, state: State) -> dict[tuple[str, str], int]:
    node, charged = state.named(api.Node, "", pod.spec.node_name), dict[tuple[str, str], int]()
    asked = placement.requests(pod.spec) | {"pods": 1}
    for group in queue.spec.resource_groups if node else ():
        for name in (each.name for each in group.flavors):
            flavor = state.named(api.ResourceFlavor, "", name)
            if node and flavor and flavor.spec.node_labels.items() <= node.metadata.labels.items():
                charged |= {(name, each): asked[each] for each in group.covered_resources if each in asked}
                break
    return charged


def _count_cluster(queue: api.ClusterQueue, status: api.ClusterQueueStatus, state: State) -> tuple[str, str]:
    used = Counter[tuple[str, str]]()
    for local in state.feeding(queue.metadata.name):
        status.pending_workloads += local.status.pending_workloads
        status.admitted_workloads += local.status.admitted_workloads
        for flavor in local.status.flavors_usage:
            for each in flavor.resources:
                used[flavor.name, each.name] += quantity.amount(each.name, each.total.string or "0")
    _show_usage(status, queue, used)
    return _state_of(queue, state)


def _show_usage(status: Any, queue: api.ClusterQueue, used: Mapping[tuple[str, str], int]) -> None:
    for flavor in (each for group in queue.spec.resource_groups for each in group.flavors):
        shown = status.flavors_usage.add(name=flavor.name)
        for quota in flavor.resources:
            name, total = quota.name, used[flavor.name, quota.name]
            usage = shown.resources.add(name=name, total={"string": quantity.show(name, total)})
            if isinstance(status, api.ClusterQueueStatus):
                above = max(total - quantity.amount(name, quota.nominal_quota.string), 0)
                usage.borrowed.string = quantity.show(name, above)


def _state_of(queue: api.ClusterQueue, state: State) -> tuple[str, str]:
    if objects.is_deleting(queue):
        return "Terminating", "It is being deleted, and waits for its pods to end"
    if queue.spec.stop_policy != "None":
        return "Stopped", f"Its stopPolicy is {queue.spec.stop_policy}"
    for name in queues.flavor_names(queue):
        if not state.named(api.ResourceFlavor, "", name):
            return "FlavorNotFound", f'There is no ResourceFlavor "{name}"'
    name, above = queue.spec.cohort_name, set()
    while cohort := state.named(api.Cohort, "", name):
        if name in above:
            return "CohortCycle", f'The parents of the Cohort "{name}" form a cycle'
        above.add(name)
        name = cohort.spec.parent_name
    return _READY


def _reported_state(queue: api.ClusterQueue) -> str:
    active = objects.condition(queue, "Active")
    return str(active.reason) if active else ""


RECONCILER = Reconciler("queue-controller", affected, reconcile, is_paced=True)
