"""Marks silent nodes, and decides which unhealthy nodes get the taint that evicts their pods.

That takes a view of all nodes, since many that fall silent together point at the control plane or the
network. So there is one job, whose subject is the namespace of their leases.
"""

import math
from collections.abc import Iterator

from berth import api
from berth.client.watching import Change
from berth.conventions import node_health
from berth.conventions.node_health import LEASES_NAMESPACE
from berth.machinery import objects
from berth.machinery.kinds import ELECTIONS_NAMESPACE
from berth_controller.plan import BURST, Plan, Reconciler
from berth_controller.reconcilers.nodes import node_util
from berth_controller.state import State

_STATUS_UNKNOWN = "NodeStatusUnknown"
# With this many unhealthy nodes, and this share of all, evictions start on one node per period.
_MANY, _MANY_SHARE, _SLOW_SECONDS = 3, 0.55, 10
# Slack on top of one renewal period: etcd expires leases only twice a second, and stored times are whole
# seconds.
_CONFIRM_SECONDS = 2


def affected(change: Change, state: State) -> Iterator[str]:
    obj, previous = change.object, change.previous
    if isinstance(obj, api.Node):
        matters = (
            change.type != "MODIFIED" or not previous or _watched_fields(obj) != _watched_fields(previous)
        )
    else:
        matters = isinstance(obj, api.Lease)
    if matters and (subject := state.named(api.Namespace, "", LEASES_NAMESPACE)):
        yield subject.metadata.uid


def _watched_fields(node: api.Node) -> object:
    return node_util.readiness(node), node_util.timeout(node), _tainted_at(node)


def reconcile(_: api.Namespace, state: State, now: float) -> Plan:
    plan = Plan()
    leases = {lease.metadata.name: lease for lease in state.of_kind(api.Lease, LEASES_NAMESPACE)}
    own_lease = state.named(api.Lease, ELECTIONS_NAMESPACE, "controller")
    # A control plane outage ends our leader lease, so nodes have been able to renew theirs at least since we
    # acquired it.
    leading_since = own_lease.spec.acquire_time.seconds if own_lease else now

    nodes, unhealthy = state.everywhere(api.Node), []
    has_agents = False
    for node in nodes:
        ready, timeout = objects.condition(node, "Ready"), node_util.timeout(node)
        is_live = node.metadata.name in leases
        has_agents |= bool(timeout)
        if is_live and ready and ready.reason == _STATUS_UNKNOWN:
            _set_ready(plan, node, "True", "KubeletReady", "the agent is running", now)
        elif timeout and not is_live and not (ready and ready.status == "Unknown"):
            # An agent registers its node before it takes the lease.
            due = max(leading_since, ready.last_transition_time.seconds if ready else 0) + timeout
            if due <= now:
                _set_ready(
                    plan, node, "Unknown", _STATUS_UNKNOWN, "the agent has stopped renewing its lease", now
                )
            else:
                plan.look_again(due)
        elif ready and ready.status != "True":
            unhealthy.append(node)

    if len(unhealthy) == len(nodes) or (has_agents and not leases):
        for node in [node for node in unhealthy if _tainted_at(node)][:BURST]:
            kept = [taint for taint in node.spec.taints if not node_util.evicts_for_health(taint)]
            plan.update.append(node_util.with_taints(node, kept))
    # Only once every silent node is marked is it known how many there are.
    elif not plan.update_status:
        heard_since = min((lease.spec.acquire_time.seconds for lease in leases.values()), default=0)
        _start_evictions(plan, unhealthy, len(nodes), max(leading_since, heard_since), now)
    return plan


def _start_evictions(
    plan: Plan, unhealthy: list[api.Node], total: int, heard_since: float, now: float
) -> None:
    due = sorted((_due(node, heard_since), at) for at, node in enumerate(unhealthy) if not _tainted_at(node))
    if len(unhealthy) >= max(_MANY, _MANY_SHARE * total):
        turn = max(map(_tainted_at, unhealthy)) + _SLOW_SECONDS
        due = [(max(when, turn), at) for when, at in due[:1]]
    for when, at in due[:BURST]:
        if when > now:
            plan.look_again(when)
            return
        node = unhealthy[at]
        taint = api.Taint(key=node_util.ready_taint(node), effect="NoExecute")
        plan.update.append(node_util.with_taints(node, [*node.spec.taints, taint]))


def _due(node: api.Node, heard_since: float) -> float:
    """When an unhealthy node may get the NoExecute taint.

    `heard_since` is the time since which node leases have been reaching the control plane.
    """
    ready, timeout = objects.condition(node, "Ready"), node_util.timeout(node)
    if ready.status == "False":
        return 0
    # Nodes that were cut off together are marked up to a renewal period apart.
    confirmed = ready.last_transition_time.seconds + math.ceil(node_health.renewal_seconds(timeout))
    return float(max(confirmed + _CONFIRM_SECONDS, heard_since + timeout))


def _tainted_at(node: api.Node) -> int:
    return max(
        (each.time_added.seconds for each in node.spec.taints if node_util.evicts_for_health(each)), default=0
    )


def _set_ready(plan: Plan, node: api.Node, status: str, reason: str, message: str, now: float) -> None:
    if len(plan.update_status) < BURST:
        update = api.Node(metadata=node.metadata, status=node.status)
        objects.set_condition(update, "Ready", status, now, reason, message)
        plan.update_status.append(update)


RECONCILER = Reconciler("node-monitor", affected, reconcile)
