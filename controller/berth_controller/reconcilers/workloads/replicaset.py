"""Keeps each ReplicaSet's number of pods."""

from itertools import repeat

from berth import api
from berth.machinery import objects, selectors
from berth_controller import ownership
from berth_controller.plan import BURST, Plan, Reconciler
from berth_controller.reconcilers.workloads import backoff, pods, scale_down
from berth_controller.state import State


def reconcile(replicaset: api.ReplicaSet, state: State, now: float) -> Plan:
    if claims := ownership.claims(replicaset, api.Pod, state):
        return Plan(update=claims)
    plan, spec = Plan(), replicaset.spec
    owned = state.controlled(api.Pod, replicaset)
    active = [*filter(pods.is_active, owned)]
    ready, available = pods.readiness(plan, active, spec.min_ready_seconds, now)
    missing = spec.replicas - len(active)

    if not objects.is_deleting(replicaset):
        held_back = len(active) < len(owned) and backoff.holds_back(plan, backoff.failed(owned), now)
        if missing > 0 and not held_back:
            pods.create(plan, repeat(ownership.new_pod(replicaset, spec.template), missing))
        elif missing < 0:
            pods.delete(plan, scale_down.victims(replicaset, active, available, min(-missing, BURST), state))

    # All its pods have the selector's labels, and mostly the template has no others.
    required = spec.selector.match_labels
    more = {key: value for key, value in spec.template.metadata.labels.items() if required.get(key) != value}
    labels = selectors.from_labels(more)
    labeled = [pod for pod in active if selectors.matches(labels, pod.metadata.labels)] if more else active
    status = api.ReplicaSetStatus(
        replicas=len(active),
        fully_labeled_replicas=len(labeled),
        ready_replicas=len(ready),
        available_replicas=len(available),
        observed_generation=replicaset.metadata.generation,
        conditions=[
            each for each in replicaset.status.conditions if missing > 0 or each.type != "ReplicaFailure"
        ],
    )
    if status != replicaset.status:
        plan.update_status.append(api.ReplicaSet(metadata=replicaset.metadata, status=status))
    return plan


def show_refusal(replicaset: api.ReplicaSet, plan: Plan, message: str, now: float) -> None:
    """Add the ReplicaFailure condition, which `reconcile` drops once the set has its pods."""
    if not objects.condition(replicaset, "ReplicaFailure"):
        if not plan.update_status:
            plan.update_status.append(api.ReplicaSet(metadata=replicaset.metadata, status=replicaset.status))
        objects.set_condition(plan.update_status[0], "ReplicaFailure", "True", now, "FailedCreate", message)


RECONCILER = Reconciler(
    "replicaset-controller", ownership.affected(api.ReplicaSet, api.Pod), reconcile, show_refusal
)
