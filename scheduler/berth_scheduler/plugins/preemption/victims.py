"""Whom a pod would evict from one node, found by trying it."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from berth_scheduler.framework import Attempt, PodInfo
from berth_scheduler.plugins.preemption.budgets import Budgets

# Added to each priority in a sum, so that one more victim never makes the sum smaller.
OFFSET = 2**31
# The start of a pod that has not started: later than any time that can be written.
UNSTARTED = 2.0**40
NO_VICTIMS = "No preemption victims found for incoming pod"


class Cost(NamedTuple):
    """Sorts the best node first."""

    broken_budgets: float
    top_priority: float
    priority_sum: float
    evictions: float
    # Of the most important victim.
    negated_start: float


class Outcome(NamedTuple):
    """Either a cost and the victims' UIDs, or the reasons why evicting doesn't help."""

    cost: Cost | None = None
    victims: Sequence[str] = ()
    reasons: Sequence[str] = ()


def importance(pod: PodInfo) -> tuple[int, float, str, str]:
    """Sorts the most important first: by higher priority, then earlier start, then name."""
    shape, start = pod.shape, pod.started
    return -shape.spec.priority, start or UNSTARTED, shape.namespace, pod.pod.metadata.name


def try_evicting(attempt: Attempt, row: int, budgets: Budgets) -> Outcome:
    """Remove all lower pods, then reprieve each that leaves room: PDB violators first, then by importance."""
    nodes, priority = attempt.nodes, attempt.pod.shape.spec.priority
    pods = nodes.infos[row].pods
    lower = {uid: pod for uid, pod in pods.items() if pod.shape.spec.priority < priority}
    if not lower:
        return Outcome(reasons=[NO_VICTIMS])
    importances = {uid: importance(pod) for uid, pod in lower.items()}
    ranked = sorted(lower, key=importances.__getitem__)
    violation_thresholds = budgets.violation_thresholds([lower[uid] for uid in ranked])
    violating = {
        uid
        for uid, violates_above in zip(ranked, violation_thresholds, strict=True)
        if violates_above < priority
    }

    victims = []
    with nodes.trial(row, without=lower), ExitStack() as spared:
        if reasons := attempt.objections(row):
            return Outcome(reasons=reasons)
        for uid in sorted(ranked, key=lambda uid: uid not in violating):
            with ExitStack() as back:
                back.enter_context(nodes.trial(row, adding={uid: lower[uid]}))
                if attempt.objections(row):
                    victims.append(uid)
                else:
                    spared.push(back.pop_all())
    if not victims:
        return Outcome(reasons=[NO_VICTIMS])

    victims.sort(key=importances.__getitem__)
    priorities = [lower[uid].shape.spec.priority for uid in victims]
    cost = Cost(
        broken_budgets=len(violating.intersection(victims)),
        top_priority=priorities[0],
        priority_sum=sum(priorities) + OFFSET * len(victims),
        evictions=len(victims),
        negated_start=-importances[victims[0]][1],
    )
    return Outcome(cost, victims)
