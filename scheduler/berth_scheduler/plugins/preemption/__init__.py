"""Make room for a pod that fits nowhere, by evicting pods of lower priority."""

import numpy as np

from berth import api
from berth.machinery import objects
from berth_scheduler.framework import Attempt, Mask, Remedy
from berth_scheduler.framework.hooks import NeedsOnlyPostFilter
from berth_scheduler.framework.steps import Steps
from berth_scheduler.plugins.preemption.gang_floors import ShapeFacts
from berth_scheduler.plugins.preemption.gang_search import GangSearch
from berth_scheduler.plugins.preemption.gang_victims import Evictor
from berth_scheduler.plugins.preemption.gangs import Placed, has_lower_gang
from berth_scheduler.plugins.preemption.pod_table import PreemptionCache
from berth_scheduler.plugins.preemption.search import Search
from berth_scheduler.plugins.preemption.victims import NO_VICTIMS

_NOT_HELPFUL = "Preemption is not helpful for scheduling"


class DefaultPreemption(NeedsOnlyPostFilter):
    name = "DefaultPreemption"

    def search(self, attempt: Attempt) -> Steps[Remedy]:
        if attempt.pod.shape.spec.preemption_policy == "Never":
            return Remedy(remark="preemption: not eligible due to preemptionPolicy=Never.")
        potential = attempt.evicting_may_help()
        if _awaits_victims(attempt, potential):
            return Remedy(remark="preemption: not eligible due to a terminating pod on the nominated node.")
        nodes, cache = attempt.nodes, attempt.nodes.index(PreemptionCache)
        reasons: dict[str, int] = {NO_VICTIMS: int(np.count_nonzero(potential))}
        count, helpful = len(nodes.by_name()), reasons[NO_VICTIMS]
        if helpful and cache.has_lower(priority := attempt.pod.shape.spec.priority):
            clock = nodes.clock
            yield from cache.pod_table.refresh()
            if has_gangs := has_lower_gang(nodes, priority):
                yield from nodes.index(ShapeFacts).catch_up()
                yield from cache.pod_table.refresh()
            if nodes.clock != clock:
                potential = attempt.evicting_may_help()
                count, helpful = len(nodes.by_name()), int(np.count_nonzero(potential))
            search = (GangSearch if has_gangs else Search)(attempt, potential)
            if found := (yield from search.cheapest()):
                return _sparing_gangs(attempt, found) if has_lower_gang(nodes, priority) else found
            reasons = yield from search.reasons()
        return Remedy("", remark=_remark({**reasons, _NOT_HELPFUL: count - helpful}, count))


def _awaits_victims(attempt: Attempt, potential: Mask) -> bool:
    """Whether room is already being made for the pod, on a node where that can still help."""
    nodes, priority = attempt.nodes, attempt.pod.shape.spec.priority
    row = nodes.row_of(nodes.nominations.node_of(attempt.pod.pod.metadata.uid))
    if row is None or not potential[row]:
        return False
    return any(
        other.shape.terminating and other.shape.spec.priority < priority and was_preempted(other.pod)
        for other in nodes.infos[row].pods.values()
    )


def _sparing_gangs(attempt: Attempt, remedy: Remedy) -> Remedy:
    """Choose the victims again if they would break a gang, which may have formed while a search paused."""
    nodes, uids = attempt.nodes, {victim.metadata.uid for victim in remedy.victims}
    row = nodes.row_of(remedy.node or "")
    assert row is not None
    here = {uid: Placed(row, pod) for uid, pod in nodes.infos[row].pods.items() if uid in uids}
    evictor = Evictor(attempt, nodes.index(PreemptionCache).pod_table.budgets)
    if uids.issuperset(evictor.losses.with_gangs(here)):
        return remedy
    return evictor.remedy(row) or Remedy("")


def was_preempted(pod: api.Pod) -> bool:
    found = objects.condition(pod, "DisruptionTarget")
    return found is not None and (found.status, found.reason) == ("True", "PreemptionByScheduler")


def _remark(reasons: dict[str, int], nodes: int) -> str:
    if not nodes:
        return ""
    # Sorted as text, count and all, as kube-scheduler does.
    listed = ", ".join(sorted(f"{count} {reason}" for reason, count in reasons.items() if count))
    return f"preemption: 0/{nodes} nodes are available: {listed}."
