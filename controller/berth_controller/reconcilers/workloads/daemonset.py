"""Keeps one pod of each DaemonSet on every node that suits it, and replaces those of older templates."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from berth import api
from berth.client.watching import Change
from berth.machinery import objects
from berth_controller import ownership
from berth_controller.plan import BURST, Affected, Lookup, Plan, Reconciler, deletion
from berth_controller.reconcilers.workloads import backoff, daemon_nodes, history, pods
from berth_controller.reconcilers.workloads.daemon_nodes import Nodes
from berth_controller.state import State

_owners = ownership.affected(api.DaemonSet, api.Pod, api.ControllerRevision)


@dataclass
class _DaemonPods:
    """A DaemonSet's active pods, by node. Only in a surge does a node have both an old and a new one."""

    old: dict[str, api.Pod] = field(default_factory=dict)
    new: dict[str, api.Pod] = field(default_factory=dict)
    # Pods to delete, and nodes to give a pod.
    to_delete: list[api.Pod] = field(default_factory=list)
    starting: list[str] = field(default_factory=list)


def affected(change: Change, state: State) -> Iterator[Affected]:
    yield from _owners(change, state)
    node = change.object
    if isinstance(node, api.Node) and (
        change.type != "MODIFIED" or daemon_nodes.matters(change.previous, node)
    ):
        yield Lookup(State.everywhere, (api.DaemonSet,))


def reconcile(daemonset: api.DaemonSet, state: State, now: float) -> Plan:
    if objects.is_deleting(daemonset):
        return Plan()
    if claims := ownership.claims(daemonset, api.Pod, state):
        return Plan(update=claims)
    if recording := history.record(daemonset, state):
        return recording
    *earlier, latest = history.records(daemonset, api.ControllerRevision, state)
    digest, spec = _template_hash(latest), daemon_nodes.pod_spec(daemonset)
    nodes = daemon_nodes.eligible_nodes(spec, state)

    plan, owned = Plan(), state.controlled(api.Pod, daemonset)
    active: list[api.Pod] = []
    ended: list[api.Pod] = []
    for pod in owned:
        (active if pods.is_active(pod) else ended).append(pod)
    ready, available = pods.readiness(plan, active, daemonset.spec.min_ready_seconds, now)
    strategy = daemonset.spec.update_strategy
    rolling = strategy.rolling_update if strategy.type == "RollingUpdate" else None
    surge = objects.scaled_value(rolling.max_surge, len(nodes.wanted), round_up=True) if rolling else 0

    current = _group_by_node(active, digest, available, surging=bool(surge))
    _report(plan, daemonset, current, nodes, ready, available)
    _follow_nodes(current, nodes, ended)
    if surge:
        _update_with_surge(current, nodes, available, surge)
    elif rolling:
        most = objects.scaled_value(rolling.max_unavailable, len(nodes.wanted), round_up=True)
        _update_in_place(current, nodes.wanted, available, most)

    # An earlier template's failures say nothing about this one.
    failures = backoff.failed(ended)
    plan.delete += [deletion(pod) for pod in failures if _template_hash(pod) != digest][:BURST]
    if not backoff.holds_back(plan, [pod for pod in failures if _template_hash(pod) == digest], now):
        pods.create(plan, daemon_nodes.new_pods(daemonset, spec, digest, current.starting))
    pods.delete(plan, current.to_delete)
    in_use = {_template_hash(pod) for pod in current.old.values()}
    history.prune(plan, daemonset, earlier, lambda revision: _template_hash(revision) in in_use)
    return plan


def _template_hash(obj: api.Pod | api.ControllerRevision) -> str:
    return obj.metadata.labels.get(history.HASH_LABEL, "")


def _group_by_node(active: list[api.Pod], digest: str, available: set[str], surging: bool) -> _DaemonPods:
    """Of several pods on one node the best stays: available, then placed, then oldest."""
    by_node = defaultdict(list)
    for pod in active:
        by_node[daemon_nodes.node_of(pod)].append(pod)
    current = _DaemonPods()
    for node, found in by_node.items():
        if len(found) > 1:
            found.sort(
                key=lambda it: (it.metadata.name not in available, not it.spec.node_name, pods.seniority(it))
            )
        for pod in found:
            side = current.new if _template_hash(pod) == digest else current.old
            if node in side or (pod is not found[0] and not surging):
                current.to_delete.append(pod)
            else:
                side[node] = pod
    return current


def _follow_nodes(current: _DaemonPods, nodes: Nodes, ended: list[api.Pod]) -> None:
    for side in (current.old, current.new):
        current.to_delete += [side[node] for node in sorted(side.keys() - nodes.wanted - nodes.closed)]
    # A terminating pod may still hold the node's ports and files.
    stopping = {daemon_nodes.node_of(pod) for pod in ended if not objects.is_finished(pod)}
    current.starting += sorted(nodes.wanted - current.old.keys() - current.new.keys() - stopping)


def _update_in_place(current: _DaemonPods, wanted: set[str], available: set[str], most: int) -> None:
    """Delete old pods, so long as at most `most` nodes lack an available one."""
    serving = {node for node, pod in (current.old | current.new).items() if pod.metadata.name in available}
    outdated = wanted & current.old.keys()
    spare = max(most - len(wanted - serving), 0)
    current.to_delete += [
        current.old[node] for node in sorted(outdated - serving) + sorted(outdated & serving)[:spare]
    ]


def _update_with_surge(current: _DaemonPods, nodes: Nodes, available: set[str], surge: int) -> None:
    """Start new pods beside at most `surge` available old ones, and delete each old one once replaced."""
    waiting: list[str] = []
    for node in sorted(current.old.keys() & (nodes.wanted | nodes.closed)):
        old, new = current.old[node], current.new.get(node)
        serving = old.metadata.name in available
        if new and (new.metadata.name in available or not serving):
            current.to_delete.append(old)
        elif node in nodes.wanted and new:
            surge -= 1
        elif node in nodes.wanted:
            (waiting if serving else current.starting).append(node)
    current.starting += waiting[: max(surge, 0)]


def _report(
    plan: Plan,
    daemonset: api.DaemonSet,
    current: _DaemonPods,
    nodes: Nodes,
    ready: set[str],
    available: set[str],
) -> None:
    # In a surge a node is judged by its old pod, until that is deleted.
    present = current.new | current.old
    names = {pod.metadata.name for node, pod in present.items() if node in nodes.wanted}
    reported = api.DaemonSet(metadata=daemonset.metadata, status=daemonset.status)
    status = reported.status
    status.observed_generation = daemonset.metadata.generation
    status.desired_number_scheduled = len(nodes.wanted)
    status.current_number_scheduled = len(names)
    status.number_misscheduled = len(present) - len(names)
    status.updated_number_scheduled = len(nodes.wanted & current.new.keys() - current.old.keys())
    status.number_ready = len(names & ready)
    status.number_available = len(names & available)
    status.number_unavailable = len(nodes.wanted) - status.number_available
    if status != daemonset.status:
        plan.update_status.append(reported)


RECONCILER = Reconciler("daemonset-controller", affected, reconcile, subjects=(api.DaemonSet,))
