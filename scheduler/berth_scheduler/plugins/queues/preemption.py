"""Make quota and room for a pod in a queue, as far as its ClusterQueue's policies allow."""

from collections import Counter
from collections.abc import Iterator
from typing import cast

from berth.conventions import quota_tree
from berth.conventions.quota_tree import Queue
from berth_scheduler.framework import Attempt, NodeTable, Remedy, Shape
from berth_scheduler.framework.hooks import NeedsOnlyPostFilter
from berth_scheduler.framework.steps import Steps, batches
from berth_scheduler.plugins.queues import victims
from berth_scheduler.plugins.queues.asks import Ask, borrowing_height, combinations, is_governed
from berth_scheduler.plugins.queues.candidates import Candidates, Goal, QueuedAttempt, nomination_of
from berth_scheduler.plugins.queues.flavors import Flavors, choices
from berth_scheduler.plugins.queues.ledger import Ledger, ledger_of, summed
from berth_scheduler.plugins.queues.policy import Policy, has_policy

_NO_VICTIMS = "preemption: its queue's policies allow none that would help."
_IN_FLAVORS = Flavors()
# Where room is short, the nodes are compared so many at a time, and the first batch that has any wins.
_BATCH = 32


def may_preempt(pod: Shape, nodes: NodeTable) -> bool:
    """Whether its queue has a policy that might let it."""
    queue = ledger_of(nodes).queue_of(pod) if is_governed(pod, nodes) else None
    return queue is not None and has_policy(queue) and pod.spec.preemption_policy != "Never"


class QueuePreemption(NeedsOnlyPostFilter):
    """Takes the place of DefaultPreemption for a pod in a queue."""

    name = "QueuePreemption"

    def search(self, attempt: Attempt) -> Steps[Remedy]:
        ask = next((need for _, need in attempt.filters if isinstance(need, Ask)), None)
        if ask is None:
            return Remedy("")
        ledger = ledger_of(attempt.nodes)
        remark = _NO_VICTIMS if has_policy(ledger.tree.queues[ask.queue]) else ""
        if attempt.pod.shape.spec.preemption_policy == "Never":
            return Remedy("", remark=remark and "preemption: not eligible due to preemptionPolicy=Never.")
        found = yield from _search(cast(QueuedAttempt, attempt), ask, ledger)
        return found or Remedy("", remark=remark)


def _search(attempt: QueuedAttempt, ask: Ask, ledger: Ledger) -> Steps[Remedy | None]:
    nodes, pod = attempt.nodes, attempt.pod
    policy, version = Policy(pod, ledger.tree.queues[ask.queue], attempt.preempts_by_priority), ledger.version
    goals = [*_goals(attempt, ask, policy.queue)]
    with ledger.supposing({}, summed(tally.charges() for tally in ledger.terminating)):
        height = min(borrowing_height(each.with_gang) for each in goals)
    tallies = policy.tallies(ledger, height)
    if not tallies and not nomination_of(attempt):
        return None

    # The rows that are left to try for room, for each goal that quota can be freed for.
    left: list[tuple[Goal, list[int]]] = []
    with Candidates(attempt, policy, tallies) as candidates:
        # It evicts no more while those that are leaving make enough room, in whichever flavor.
        if found := next(filter(None, map(candidates.none, goals)), None):
            return found
        goals.sort(key=lambda each: borrowing_height(each.with_gang))
        for goal in filter(candidates.could_free_quota, goals):
            found, has_quota = victims.for_quota(candidates, goal)
            if has_quota and not found:
                rows = candidates.rows(attempt.possible(goal.filters))
                found = victims.for_room(candidates, goal, rows[:_BATCH])
                left.append((goal, rows[_BATCH:]))
            if found:
                return found
    for goal, rows in left:
        for batch in batches(rows, _BATCH):
            yield
            if ledger_of(nodes).version != version:
                return None
            with Candidates(attempt, policy, tallies) as candidates:
                if found := victims.for_room(candidates, goal, batch):
                    return found
    return None


def _goals(attempt: QueuedAttempt, ask: Ask, queue: Queue) -> Iterator[Goal]:
    """One for each choice of flavors, in order."""
    ledger, rest = ledger_of(attempt.nodes), Counter(attempt.rest_of_gang or ())
    for flavors in combinations(ask):
        charges = summed(part.charges(queue, flavor) for part, flavor in zip(ask.parts, flavors, strict=True))
        with_gang, accounts = charges.copy(), queue.charged(flavors)
        for shape, pods in rest.items():
            wanted = (
                quota_tree.demand(shape.requests, shape.annotations)
                if ledger.queue_of(shape) is queue
                else {}
            )
            with_gang.update(
                {accounts[name]: each * pods for name, each in wanted.items() if each and name in accounts}
            )
        need = choices([[flavor] for flavor in flavors], attempt.nodes)
        yield Goal(charges, with_gang, [(_IN_FLAVORS, need)] if need else [])
