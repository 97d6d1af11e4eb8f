"""What the controller that fills a disruption budget and the API server that spends it agree on."""

from berth import api
from berth.machinery import objects, selectors

CONDITION = "DisruptionAllowed"
SYNC_FAILED = "SyncFailed"


def selector(budget: api.PodDisruptionBudget) -> selectors.Selector | None:
    """None if the budget covers nothing. An empty selector covers its whole namespace."""
    return selectors.from_message(budget.spec.selector) if budget.spec.HasField("selector") else None


def covers(budget: api.PodDisruptionBudget, pod: api.Pod) -> bool:
    """For a pod of the budget's namespace."""
    picks = selector(budget)
    return picks is not None and selectors.matches(picks, pod.metadata.labels)


def allow(budget: api.PodDisruptionBudget, disruptions: int, now: float, failure: str = "") -> None:
    """Set how many evictions are left, and the condition that goes with that."""
    budget.status.disruptions_allowed = disruptions
    if disruptions:
        objects.set_condition(budget, CONDITION, "True", now, "SufficientPods")
    else:
        reason = SYNC_FAILED if failure else "InsufficientPods"
        objects.set_condition(budget, CONDITION, "False", now, reason, failure)
    objects.condition(budget, CONDITION).observed_generation = budget.status.observed_generation
