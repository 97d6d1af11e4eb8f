"""Deletes the pods that don't tolerate their node's NoExecute taints, or no longer do."""

import math

from berth import api
from berth.conventions import node_health, placement
from berth.machinery import objects
from berth_controller.plan import Plan, Reconciler, deletion
from berth_controller.reconcilers.nodes import node_util
from berth_controller.reconcilers.workloads import backoff
from berth_controller.state import State

_REASON = "DeletionByTaintManager"


def deadline(pod: api.Pod, taint: api.Taint) -> float:
    """When the pod must go. It comes from stored times, so a change of leader restarts nothing."""
    toleration = next((each for each in pod.spec.tolerations if placement.tolerates([each], taint)), None)
    if toleration and not toleration.HasField("toleration_seconds"):
        return math.inf
    if not toleration or toleration.toleration_seconds <= 0:
        return 0
    scheduled = objects.condition(pod, "PodScheduled")
    arrived = (scheduled.last_transition_time if scheduled else pod.metadata.creation_timestamp).seconds
    # Stored times are rounded down, and a pod must get all its time.
    return float(max(taint.time_added.seconds, arrived) + 1 + toleration.toleration_seconds)


def reconcile(pod: api.Pod, state: State, now: float) -> Plan:
    node = state.named(api.Node, "", pod.spec.node_name)
    if not node or objects.is_deleting(pod):
        return Plan()
    deadlines = (
        (
            max(
                deadline(pod, taint),
                _outage_grace(node, taint, state, now),
                _pinned_pod_grace(pod, taint, state),
            ),
            taint.key,
        )
        for taint in node.spec.taints
        if taint.effect == "NoExecute"
    )
    due, key = min(deadlines, default=(math.inf, ""))
    if due > now:
        return Plan(again_at=None if due == math.inf else due)
    marked = objects.condition(pod, "DisruptionTarget")
    if not objects.is_finished(pod) and not (marked and marked.status == "True"):
        why = f"Deleting the pod, because its node has the NoExecute taint {key}"
        return Plan(update_status=[node_util.disrupted(pod, _REASON, why, now)])
    note = "TaintManagerEviction", f"Evicted from {pod.spec.node_name} by its taint {key}"
    return Plan(delete=[deletion(pod)], notes=[note])


def _outage_grace(node: api.Node, taint: api.Taint, state: State, now: float) -> float:
    """Until when to wait after an outage of the control plane, in which the node may have come back."""
    if taint.key != node_health.UNREACHABLE:
        return 0
    # An outage ends every node's lease, which a mere change of leader does not.
    timeout, heard_since = node_util.timeout(node), now
    for lease in state.of_kind(api.Lease, node_health.LEASES_NAMESPACE):
        heard_since = min(heard_since, lease.spec.acquire_time.seconds)
        if heard_since + timeout <= now:
            break
    return heard_since + timeout


def _pinned_pod_grace(pod: api.Pod, taint: api.Taint, state: State) -> float:
    """Until when to keep a pod that doesn't run, and that its owner put on the node in spite of the taint.

    Its replacement would land there too, as fast as we delete them. Left to fail, it slows its owner down.
    """
    created, reference = pod.metadata.creation_timestamp.seconds, objects.controller_of(pod)
    owner = state.by_uid.get(reference.uid) if reference else None
    is_pinned = isinstance(owner, api.ReplicaSet | api.StatefulSet) and owner.spec.template.spec.node_name
    if is_pinned and created >= taint.time_added.seconds and pod.status.phase in ("Pending", "Failed"):
        return float(created + backoff.LONGEST_SECONDS)
    return 0


def _has_evicting_taint(node: api.Node | None) -> bool:
    return node is not None and any(taint.effect == "NoExecute" for taint in node.spec.taints)


RECONCILER = Reconciler("taint-eviction-controller", node_util.pods_concerned(_has_evicting_taint), reconcile)
