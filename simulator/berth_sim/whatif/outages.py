"""What becomes of a node that stops answering, and of its pods, once their tolerations have run out."""

import math

from berth import api
from berth.conventions import node_health
from berth.machinery import objects
from berth_controller.reconcilers.nodes import taint_eviction
from berth_sim.store import Store

_EVICTING = api.Taint(key=node_health.UNREACHABLE, effect="NoExecute")


def unreachable(node: api.Node, now: float) -> api.Node:
    lost: api.Node = objects.copy(node)
    objects.set_condition(lost, "Ready", "Unknown", now, "NodeStatusUnknown")
    present = {each.effect for each in node.spec.taints if each.key == node_health.UNREACHABLE}
    for effect in sorted({"NoSchedule", "NoExecute"} - present):
        lost.spec.taints.add(key=node_health.UNREACHABLE, effect=effect)
    return lost


def is_evicted(pod: api.Pod) -> bool:
    return taint_eviction.deadline(pod, _EVICTING) < math.inf


def left_behind(pod: api.Pod, now: float) -> api.Pod:
    """No agent confirms that an evicted pod has stopped, so it stays Terminating, past its grace period."""
    left: api.Pod = objects.copy(pod)
    objects.set_condition(left, "Ready", "False", now, node_health.NODE_LOST)
    if is_evicted(pod) or objects.is_deleting(pod):
        left.metadata.deletion_grace_period_seconds = 1
        left.metadata.deletion_timestamp.seconds = int(now) - node_health.DEFAULT_TOLERATION_SECONDS
    return left


def why_stranded(pod: api.Pod, cluster: Store) -> str:
    """Why nothing takes the place of a pod on an unreachable node. Empty if something does."""
    where, owner = f'the unreachable node "{pod.spec.node_name}"', objects.controller_of(pod)
    if not is_evicted(pod):
        return f"it tolerates {node_health.UNREACHABLE} with no time limit, and so stays on {where}"
    job = owner and owner.kind == "Job" and cluster.get(api.Job, pod.metadata.namespace, owner.name)
    if owner and (owner.kind == "StatefulSet" or (job and job.spec.pod_replacement_policy == "Failed")):
        return (
            f"it stays Terminating on {where}, and its {owner.kind} makes no other until the node is "
            "removed or tainted out-of-service (--remove-node plans that)"
        )
    return ""
