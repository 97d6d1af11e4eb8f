"""Evict: deletes a pod, and takes one disruption from its PodDisruptionBudget in the same commit."""

from berth import api
from berth.conventions import budgets
from berth.errors import DisruptionRefused, Forbidden
from berth.machinery import kinds, objects
from berth.machinery.kinds import Object
from berth_apiserver.writes.delete import Delete
from berth_apiserver.writes.step import Decision, View

_BUDGET = kinds.find("poddisruptionbudgets")
# The controller clears these entries. Without one, they must not grow until the budget can't be stored.
_MAX_UNCONFIRMED = 2000


class Evict(Delete):
    verbs, subresource = ("create", "create"), "eviction"
    # Needs a synced cache: no revision check could detect a budget that the cache has not seen yet.
    needs_synced_cache = True

    def __init__(self, deletion: api.Deletion) -> None:
        deletion.kind = "Pod"
        super().__init__(deletion)

    def decide(self, old: Object, view: View) -> Decision:
        was_going = old is not None and objects.is_deleting(old)
        decision = super().decide(old, view)
        if was_going or not decision.writes:
            return decision
        objects.set_condition(
            old, "DisruptionTarget", "True", view.now, "EvictionByEvictionAPI", "Eviction API: evicting"
        )
        nearby = (
            each.decode() for name, each in view.cache.objects[_BUDGET].items() if name[0] == self.name[0]
        )
        return decision._replace(also=charge(old, [*nearby], view.now))


def charge(pod: api.Pod, nearby: list[api.PodDisruptionBudget], now: float) -> list[api.PodDisruptionBudget]:
    """Take the pod's eviction out of the budget that covers it. Returns that budget, if it has changed."""
    if objects.is_finished(pod) or pod.status.phase == "Pending":
        return []
    covering = [budget for budget in nearby if budgets.covers(budget, pod)]
    if len(covering) > 1:
        names = ", ".join(sorted(budget.metadata.name for budget in covering))
        raise Forbidden(
            "This pod has more than one PodDisruptionBudget, which the eviction subresource does not "
            f"support. They are {names}."
        )
    is_healthy = objects.ready_since(pod) is not None
    if not covering or (not is_healthy and _lets_unhealthy_go(covering[0])):
        return []
    [budget] = covering
    if cause := _denial_reason(budget):
        raise DisruptionRefused(
            "Cannot evict pod as it would violate the pod's disruption budget. "
            f"The disruption budget {budget.metadata.name} {cause}."
        )
    status = budget.status
    budgets.allow(budget, status.disruptions_allowed - 1, now)
    status.current_healthy = max(0, status.current_healthy - is_healthy)
    status.disrupted_pods[pod.metadata.name].seconds = int(now)
    return covering


def _lets_unhealthy_go(budget: api.PodDisruptionBudget) -> bool:
    return (
        budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        or budget.status.current_healthy >= budget.status.desired_healthy > 0
    )


def _denial_reason(budget: api.PodDisruptionBudget) -> str:
    status, condition = budget.status, objects.condition(budget, budgets.CONDITION)
    is_stale = status.observed_generation < budget.metadata.generation
    if is_stale or len(status.disrupted_pods) >= _MAX_UNCONFIRMED:
        return "is still being processed by the server"
    if status.disruptions_allowed > 0:
        return ""
    if condition and condition.reason == budgets.SYNC_FAILED:
        return f"does not allow evicting pods currently because it failed sync: {condition.message}"
    if status.current_healthy > status.desired_healthy:
        return "does not allow evicting pods currently"
    return f"needs {status.desired_healthy} healthy pods and has {status.current_healthy} currently"
