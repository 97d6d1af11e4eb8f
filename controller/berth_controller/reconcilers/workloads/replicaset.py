"""Keeps each ReplicaSet's number of pods."""

from __future__ import annotations

from collections import Counter

from berth import api, objects, selectors
from berth_controller import ownership
from berth_controller.plan import BURST, Plan, Reconciler, deletion
from berth_controller.state import State

_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
# Failed pods are kept to be looked at, and to count the attempts: one from each of the latest.
_KEPT_ATTEMPTS = 7
_PHASE_ORDER = {"Pending": 0, "Unknown": 1, "Running": 2}


def reconcile(replicaset: api.ReplicaSet, state: State, now: float) -> Plan:
    if claims := ownership.claims(replicaset, api.Pod, state):
        return Plan(update=claims)
    active: list[api.Pod] = []
    finished: list[api.Pod] = []
    for pod in state.controlled(api.Pod, replicaset):
        if not objects.is_deleting(pod):
            (finished if objects.is_finished(pod) else active).append(pod)

    plan = Plan()
    if not objects.is_deleting(replicaset):
        _scale(plan, replicaset, active, _prune(plan, finished), now)
    _report(plan, replicaset, active, now)
    return plan


def _prune(plan: Plan, finished: list[api.Pod]) -> float:
    """Delete surplus failed pods, and return when the next attempt may be made.

    Without this, a template that every agent refuses would be tried hundreds of times a second.
    """
    finished.sort(key=lambda pod: pod.metadata.name)
    by_second = {pod.metadata.creation_timestamp.seconds: pod.metadata.uid for pod in finished}
    attempts = sorted(by_second)[-_KEPT_ATTEMPTS:]
    kept = {by_second[second] for second in attempts}
    plan.delete += [deletion(pod) for pod in finished if pod.metadata.uid not in kept][:BURST]
    return float(attempts[-1] + 2 ** (len(attempts) - 1)) if attempts else 0


def _scale(
    plan: Plan, replicaset: api.ReplicaSet, active: list[api.Pod], not_before: float, now: float
) -> None:
    missing = replicaset.spec.replicas - len(active)
    if missing > 0 and now < not_before:
        plan.look_again(not_before)
    elif missing > 0:
        plan.create = [ownership.new_pod(replicaset, replicaset.spec.template)] * min(missing, BURST)
        plan.notes.append(("SuccessfulCreate", f"Created {_pods(len(plan.create))}"))
    elif missing < 0:
        surplus = _least_useful_first(active)[: min(-missing, BURST)]
        plan.delete += map(deletion, surplus)
        plan.notes.append(("SuccessfulDelete", f"Deleted {_pods(len(surplus))}"))


def _pods(count: int) -> str:
    return "1 pod" if count == 1 else f"{count} pods"


def _least_useful_first(pods: list[api.Pod]) -> list[api.Pod]:
    """Unplaced, not running, not ready, cheap to delete, on a crowded node, new."""

    def worth(pod: api.Pod) -> tuple[int, ...]:
        cost = selectors.integer(pod.metadata.annotations.get(_DELETION_COST)) or 0
        phase = _PHASE_ORDER.get(pod.status.phase, 0)
        return bool(pod.spec.node_name), phase, objects.ready_since(pod) is not None, cost

    # A pod's place among its node's pods, oldest first: taking the highest keeps the rest spread.
    on_node: Counter[str] = Counter()
    ranked: list[tuple[tuple[int, ...], api.Pod]] = []
    for pod in sorted(pods, key=lambda pod: (pod.metadata.creation_timestamp.seconds, pod.metadata.name)):
        on_node[pod.spec.node_name] += 1
        ranked.append(((*worth(pod), -on_node[pod.spec.node_name], -len(ranked)), pod))
    return [pod for _, pod in sorted(ranked, key=lambda pair: pair[0])]


def _report(plan: Plan, replicaset: api.ReplicaSet, active: list[api.Pod], now: float) -> None:
    wait = replicaset.spec.min_ready_seconds
    ready = [since + wait for since in map(objects.ready_since, active) if since is not None]
    unproven = [available_at for available_at in ready if wait and available_at > now]
    if unproven:
        plan.look_again(min(unproven))
    labels = selectors.from_labels(replicaset.spec.template.metadata.labels)
    status = api.ReplicaSetStatus(
        replicas=len(active),
        fully_labeled_replicas=sum(selectors.matches(labels, pod.metadata.labels) for pod in active),
        ready_replicas=len(ready),
        available_replicas=len(ready) - len(unproven),
        observed_generation=replicaset.metadata.generation,
    )
    if status != replicaset.status:
        plan.update_status.append(api.ReplicaSet(metadata=replicaset.metadata, status=status))


RECONCILER = Reconciler("replicaset-controller", ownership.affected(api.ReplicaSet, api.Pod), reconcile)
