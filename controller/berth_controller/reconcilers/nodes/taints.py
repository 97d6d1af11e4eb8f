"""Keeps each node's taints in line with its conditions, which the scheduler does not read."""

from collections.abc import Iterator

from berth import api
from berth.client.watching import Change
from berth_controller.plan import Plan, Reconciler
from berth_controller.reconcilers.nodes import node_util
from berth_controller.state import State

_CORDONED = "node.kubernetes.io/unschedulable"
_BY_CONDITION = {
    "MemoryPressure": "node.kubernetes.io/memory-pressure",
    "DiskPressure": "node.kubernetes.io/disk-pressure",
    "PIDPressure": "node.kubernetes.io/pid-pressure",
    "NetworkUnavailable": "node.kubernetes.io/network-unavailable",
}


def affected(change: Change, state: State) -> Iterator[str]:
    if isinstance(change.object, api.Node):
        yield change.object.metadata.uid


def reconcile(node: api.Node, state: State, now: float) -> Plan:
    health_taint = node_util.ready_taint(node)
    wanted = {_BY_CONDITION.get(each.type, "") for each in node.status.conditions if each.status == "True"}
    wanted = (wanted | {health_taint, _CORDONED if node.spec.unschedulable else ""}) - {""}
    # A node with no conditions was written by a user and has no agent, so its taints stay.
    ours = (
        {_CORDONED, *node_util.READY_TAINTS, *_BY_CONDITION.values()}
        if node.status.conditions
        else {_CORDONED}
    )

    taints: dict[tuple[str, str], api.Taint] = {}
    for taint in node.spec.taints:
        if taint.key not in ours:
            taints[taint.key, taint.effect] = taint
        elif node_util.evicts_for_health(taint):
            # The node monitor adds it. A swap of not-ready and unreachable keeps the time added.
            if health_taint:
                taints[health_taint, "NoExecute"] = api.Taint(
                    key=health_taint, effect="NoExecute", time_added=taint.time_added
                )
        elif taint.effect != "NoSchedule" or taint.key in wanted:
            taints[taint.key, taint.effect] = taint
    plan = Plan()
    for key in sorted(wanted):
        if (key, "NoSchedule") not in taints:
            taints[key, "NoSchedule"] = api.Taint(key=key, effect="NoSchedule")
            if key == health_taint:
                plan.warnings.append(
                    ("NodeNotReady", f"Node {node.metadata.name} status is now: NodeNotReady")
                )
    if [*taints.values()] != node.spec.taints[:]:
        plan.update.append(node_util.with_taints(node, [*taints.values()]))
    return plan


RECONCILER = Reconciler("node-controller", affected, reconcile)
