"""Marks the pods of an unreachable node as not ready, and removes those of a deleted node."""

from berth import api
from berth.conventions import node_health
from berth.machinery import objects
from berth_controller.plan import Plan, Reconciler, deletion
from berth_controller.reconcilers.nodes import node_util
from berth_controller.state import State

# An operator sets this taint on a node that is switched off, so its pods have surely stopped.
_OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"
# A pod may name a node that has yet to register.
_ARRIVAL_SECONDS = 40


def reconcile(pod: api.Pod, state: State, now: float) -> Plan:
    name = pod.spec.node_name
    node = state.named(api.Node, "", name)
    if not node:
        scheduled = objects.condition(pod, "PodScheduled")
        has_existed = pod.status.HasField("start_time") or (scheduled and scheduled.status == "True")
        due = 0 if has_existed else pod.metadata.creation_timestamp.seconds + _ARRIVAL_SECONDS
        return Plan(again_at=due) if due > now else _collect(pod, f"its node {name} does not exist", now)
    if not node_util.ready_taint(node):
        return Plan()
    if objects.is_deleting(pod) and any(taint.key == _OUT_OF_SERVICE for taint in node.spec.taints):
        return _collect(pod, f"its node {name} is out of service", now)
    if (
        node_util.readiness(node) != "Unknown"
        or node_util.is_live(name, state)
        or pod.status.phase != "Running"
    ):
        return Plan()
    update = api.Pod(metadata=pod.metadata, status=pod.status)
    update.status.phase, update.status.reason = "Unknown", node_health.NODE_LOST
    update.status.message = f"Node {name}, which was running the pod, does not answer"
    objects.set_condition(update, "Ready", "False", now, node_health.NODE_LOST)
    return Plan(update_status=[update])


def _collect(pod: api.Pod, why: str, now: float) -> Plan:
    if not objects.is_finished(pod):
        update = node_util.disrupted(pod, "DeletionByPodGC", f"Deleting the pod, because {why}", now)
        update.status.phase = "Failed"
        return Plan(update_status=[update])
    only_finalizers_are_left = objects.is_deleting(pod) and not pod.metadata.deletion_grace_period_seconds
    return Plan() if only_finalizers_are_left else Plan(delete=[deletion(pod, grace_period_seconds=0)])


def _is_lost(node: api.Node | None) -> bool:
    return node is None or bool(node_util.ready_taint(node))


RECONCILER = Reconciler("pod-garbage-collector", node_util.pods_concerned(_is_lost), reconcile)
