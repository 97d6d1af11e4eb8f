"""Reports how full each queue is, and keeps a ClusterQueue or a flavor that is in use from being deleted.

A LocalQueue's figures come from its pods, and a ClusterQueue's from its LocalQueues'. The scheduler reads
none of them.
"""

from collections.abc import Iterator
from typing import Any

from berth import api
from berth.client.watching import Change
from berth.conventions import gangs, placement, queues, quota_tree
from berth.conventions.quota_tree import QuotaTree
from berth.machinery import kinds, objects
from berth.machinery.kinds import Object
from berth_controller.plan import Affected, Lookup, Plan, Reconciler
from berth_controller.reconcilers.queues import queued_pods
from berth_controller.state import State

_READY = "Ready", "Can admit new workloads"


def affected(change: Change, state: State) -> Iterator[Affected]:
    obj, before = change.object, change.previous
    if isinstance(obj, api.Pod):
        if state.of_kind(api.LocalQueue, obj.metadata.namespace) and _changes_usage(change):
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


def _changes_usage(change: Change) -> bool:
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
        return Plan(update=_finalizer_update(obj, any(named)))
    reported = type(obj)(metadata=obj.metadata, status={"conditions": obj.status.conditions})
    status = reported.status
    if isinstance(obj, api.LocalQueue):
        reason, message = _count_local(obj, status, state)
    else:
        reason, message = _count_cluster(obj, status, state)
        if changed := _finalizer_update(obj, status.admitted_workloads > 0):
            return Plan(update=changed, again_at=now)
    status.reserving_workloads = status.admitted_workloads
    status.flavors_reservation.extend(status.flavors_usage)
    objects.set_condition(reported, "Active", str(reason == _READY[0]), now, reason, message)
    objects.condition(reported, "Active").observed_generation = obj.metadata.generation
    return Plan(update_status=[reported] if status != obj.status else [])


def _finalizer_update(obj: Object, is_used: bool) -> list[Object]:
    """The update, if any, that adds the in-use finalizer, or removes it to let a deletion finish."""
    has_it, is_deleting = queues.IN_USE in obj.metadata.finalizers, objects.is_deleting(obj)
    changed = objects.copy(obj)
    if is_used and not has_it and not is_deleting:
        changed.metadata.finalizers.append(queues.IN_USE)
    elif has_it and is_deleting and not is_used:
        changed.metadata.finalizers.remove(queues.IN_USE)
    return [changed] if changed != obj else []


def _count_local(local: api.LocalQueue, status: api.LocalQueueStatus, state: State) -> tuple[str, str]:
    """Fills in the figures, and returns the reason and message of the condition Active."""
    pods = [*queued_pods.unfinished(local, state)]
    placed = [pod for pod in pods if pod.spec.node_name]
    status.admitted_workloads = len({*map(_job_of, placed)})
    status.pending_workloads = len({*map(_job_of, pods)}) - status.admitted_workloads
    name = local.spec.cluster_queue
    if not (queue := state.named(api.ClusterQueue, "", name)):
        return "ClusterQueueDoesNotExist", f'There is no ClusterQueue "{name}"'
    tree = _tree_of(queue, state)
    for pod in placed:
        _charge(pod, tree, name, state)
    _show_usage(status, tree.queues[name])
    if quota_tree.is_stopped(local.spec):
        return "Stopped", f"Its stopPolicy is {local.spec.stop_policy}"
    if (reason := _reported_state(queue) or (tree.queues[name].inactive or _READY)[0]) != _READY[0]:
        return "ClusterQueueIsInactive", f'The ClusterQueue "{name}" is not active: {reason}'
    return _READY


def _job_of(pod: api.Pod) -> tuple[str, str]:
    meta, owner = pod.metadata, objects.controller_of(pod)
    if gang := gangs.gang_name(meta.labels, meta.annotations, pod.spec):
        return "gang", gang
    return "uid", owner.uid if owner and owner.kind == "Job" else meta.uid


def _tree_of(queue: api.ClusterQueue, state: State) -> QuotaTree:
    """A quota tree with only this queue, its flavors and the cohorts above it."""
    flavors = (state.named(api.ResourceFlavor, "", name) for name in queues.flavor_names(queue))
    name, above = queue.spec.cohort_name, dict[str, api.Cohort]()
    while name not in above and (cohort := state.named(api.Cohort, "", name)):
        above[name], name = cohort, cohort.spec.parent_name
    return QuotaTree(filter(None, flavors), above.values(), [queue])


def _charge(pod: api.Pod, tree: QuotaTree, queue: str, state: State) -> None:
    if node := state.named(api.Node, "", pod.spec.node_name):
        annotations, flavors = pod.metadata.annotations, tree.flavors_of(node.metadata.labels)
        accounts = tree.queues[queue].charged(flavors, annotations.get(quota_tree.FLAVORS, ""))
        asked = quota_tree.demand(placement.requests(pod.spec) | {"pods": 1}, annotations)
        for resource, account in accounts.items():
            account.add(asked.get(resource, 0))


def _count_cluster(queue: api.ClusterQueue, status: api.ClusterQueueStatus, state: State) -> tuple[str, str]:
    counted = _tree_of(queue, state).queues[queue.metadata.name]
    for local in state.feeding(queue.metadata.name):
        status.pending_workloads += local.status.pending_workloads
        status.admitted_workloads += local.status.admitted_workloads
        for flavor in local.status.flavors_usage:
            for each in flavor.resources:
                if account := counted.accounts.get((flavor.name, each.name)):
                    account.add(quota_tree.amount(each.name, each.total))
    _show_usage(status, counted)
    if counted.inactive:
        return counted.inactive[0], f"Can't admit new workloads: {counted.inactive[1]}"
    return _READY


def _show_usage(status: Any, queue: quota_tree.Queue) -> None:
    for resources, flavors in queue.groups:
        for flavor in flavors:
            shown = status.flavors_usage.add(name=flavor)
            for name in resources:
                account, usage = queue.accounts[flavor, name], shown.resources.add(name=name)
                usage.total.string = quota_tree.show(name, account.used)
                if isinstance(status, api.ClusterQueueStatus):
                    usage.borrowed.string = quota_tree.show(name, account.borrowed)


def _reported_state(queue: api.ClusterQueue) -> str:
    active = objects.condition(queue, "Active")
    return str(active.reason) if active else ""


RECONCILER = Reconciler("queue-controller", affected, reconcile, is_paced=True, subjects=kinds.QUEUES)
