"""Works out how many evictions each PodDisruptionBudget allows.

An eviction changes the budget in the commit that deletes the pod. So a status worked out from a cache
that lacks an eviction carries an old resourceVersion, and is refused.
"""

from collections.abc import Iterable, Iterator

from berth import api
from berth.client.watching import Change
from berth.conventions import budgets
from berth.machinery import objects, selectors
from berth.machinery.kinds import SCALED, Object
from berth_controller import ownership, surge
from berth_controller.plan import Affected, Plan, Reconciler
from berth_controller.state import State

# A pod that is still not terminating this long after its eviction was granted counts as healthy again.
DISRUPTION_SECONDS = 120


class _NoScale(Exception):
    """The expected number of pods cannot be worked out."""


def affected(change: Change, state: State) -> Iterator[Affected]:
    obj = change.object
    if isinstance(obj, api.PodDisruptionBudget):
        yield obj.metadata.uid
    if not isinstance(obj, (api.Pod, *SCALED)):
        return
    nearby = state.of_kind(api.PodDisruptionBudget, obj.metadata.namespace)
    if not nearby or (
        change.type == "MODIFIED"
        and change.previous
        and _watched_fields(obj) == _watched_fields(change.previous)
    ):
        return
    pods = filter(None, (obj, change.previous)) if isinstance(obj, api.Pod) else _pods_of(obj, state)
    yield from (ownership.selecting(api.PodDisruptionBudget, pod) for pod in pods)


def _watched_fields(obj: Object) -> tuple[object, ...]:
    """All that a budget's status takes from a pod or a workload."""
    if isinstance(obj, api.Pod):
        return obj.metadata.labels, objects.controller_of(obj), objects.is_deleting(obj), _is_ready(obj)
    return _replicas(obj), objects.controller_of(obj)


def _pods_of(workload: Object, state: State) -> Iterator[api.Pod]:
    for owner in (workload, *state.controlled(api.ReplicaSet, workload)):
        yield from state.controlled(api.Pod, owner)


def reconcile(budget: api.PodDisruptionBudget, state: State, now: float) -> Plan:
    plan, pods = Plan(), _covered(budget, state)
    reported: api.PodDisruptionBudget = objects.copy(budget)
    status = reported.status
    status.observed_generation = budget.metadata.generation
    staying = {pod.metadata.name: pod for pod in pods if not objects.is_deleting(pod)}
    for name, granted in budget.status.disrupted_pods.items():
        expiry = granted.seconds + DISRUPTION_SECONDS
        # A StatefulSet's new pod has the name of the one that was evicted.
        is_due = name in staying and staying[name].metadata.creation_timestamp.seconds <= granted.seconds
        if is_due and now < expiry:
            plan.look_again(expiry)
            del staying[name]
        else:
            del status.disrupted_pods[name]
            if is_due:
                plan.warnings.append(("NotDeleted", f"Pod {name} was expected to be deleted, but it wasn't"))
    status.current_healthy = sum(map(_is_ready, staying.values()))
    try:
        status.expected_pods, status.desired_healthy = _wanted(budget.spec, pods, state)
        spare = status.current_healthy - status.desired_healthy if status.expected_pods else 0
        budgets.allow(reported, max(spare, 0), now)
    except _NoScale as failure:
        budgets.allow(reported, 0, now, str(failure))
        if status.conditions != budget.status.conditions:
            plan.warnings.append(("CalculateExpectedPodCountFailed", str(failure)))
    if status.observed_generation != budget.status.observed_generation:
        _add_spec_events(plan, budget.spec, pods)
    if status != budget.status:
        plan.update_status.append(reported)
    return plan


def _covered(budget: api.PodDisruptionBudget, state: State) -> list[api.Pod]:
    picks = budgets.selector(budget)
    if picks is None:
        return []
    namespace = budget.metadata.namespace
    # Each label's index has all the covered pods, so the smallest is searched.
    sources = [[state.of_kind(api.Pod, namespace)]] + [
        [state.labelled(namespace, each.key, value) for value in set(each.values)]
        for each in picks
        if each.operator == "In"
    ]
    fewest = min(sources, key=lambda parts: sum(map(len, parts)))
    return [pod for part in fewest for pod in part if selectors.matches(picks, pod.metadata.labels)]


def _is_ready(pod: api.Pod) -> bool:
    return objects.ready_since(pod) is not None


def _needs_scale(spec: api.PodDisruptionBudgetSpec) -> bool:
    return spec.HasField("max_unavailable") or bool(spec.min_available.type)


def _wanted(spec: api.PodDisruptionBudgetSpec, pods: list[api.Pod], state: State) -> tuple[int, int]:
    """How many pods there should be, and how many of them must be healthy."""
    if not _needs_scale(spec):
        return len(pods) if spec.HasField("min_available") else 0, spec.min_available.int_val
    expected = _scale(pods, state)
    if spec.HasField("max_unavailable"):
        return expected, max(
            0, expected - objects.scaled_value(spec.max_unavailable, expected, round_up=True)
        )
    return expected, objects.scaled_value(spec.min_available, expected, round_up=True)


def _scale(pods: Iterable[api.Pod], state: State) -> int:
    """The replicas that the pods' workloads ask for. A Deployment counts once for all its sets."""
    references = {owner.uid: owner for owner in map(objects.controller_of, pods) if owner}
    replicas: dict[str, int] = {}
    for uid, reference in sorted(references.items()):
        workload = state.by_uid.get(uid)
        if not isinstance(workload, SCALED):
            fault = "has no replica count" if workload else "is not found"
            raise _NoScale(
                f'the {reference.kind} "{reference.name}", which controls some of the pods, {fault}'
            )
        above = objects.controller_of(workload)
        if above and isinstance(deployment := state.by_uid.get(above.uid), api.Deployment):
            workload = deployment
        replicas[workload.metadata.uid] = _replicas(workload)
    # The status holds 32 bits.
    return min(sum(replicas.values()), 2**31 - 1)


def _replicas(workload: Object) -> int:
    # `drain --surge` adds pods so that others can be evicted, so they must not raise desiredHealthy.
    return surge.own_replicas(workload) if isinstance(workload, api.Deployment) else workload.spec.replicas


def _add_spec_events(plan: Plan, spec: api.PodDisruptionBudgetSpec, pods: list[api.Pod]) -> None:
    if not pods:
        plan.notes.append(("NoPods", "No matching pods found"))
    elif _needs_scale(spec) and not all(map(objects.controller_of, pods)):
        message = (
            "Some pods have no controller, so the expected count misses them: make minAvailable a number"
        )
        plan.warnings.append(("UnmanagedPods", message))


RECONCILER = Reconciler("disruption-controller", affected, reconcile, subjects=(api.PodDisruptionBudget,))
