"""Which running pods a queue's policies let a pod preempt."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from berth.conventions.quota_tree import Account, Queue
from berth_scheduler.framework import PodInfo
from berth_scheduler.plugins.queues.ledger import Charges, Ledger, Tally

_NEVER = ("", "Never")


class Candidate(NamedTuple):
    uid: str
    row: int
    info: PodInfo
    # None for a pod outside queues.
    queue: Queue | None
    charges: Charges


def has_policy(queue: Queue) -> bool:
    policies = queue.spec.preemption
    return policies.within_cluster_queue not in _NEVER or policies.reclaim_within_cohort not in _NEVER


class Policy:
    """The rules of one pod's queue. With `takes_unqueued`, lower pods outside queues may go too."""

    def __init__(self, pod: PodInfo, queue: Queue, takes_unqueued: bool) -> None:
        self.queue, self._rules, self._takes_unqueued = queue, queue.spec.preemption, takes_unqueued
        self._priority, self._created = pod.shape.spec.priority, _created(pod)
        self.preempts_while_borrowing = self._rules.borrow_within_cohort.policy not in _NEVER

    def tallies(self, ledger: Ledger, height: int) -> list[Tally]:
        """The tallies that may hold a victim, found without looking at single pods.

        `height` is how far up the cohort tree the pod would borrow from: 0 if it would not.
        """
        rules, found = self._rules, [*self._outranked(ledger, self.queue)]
        # Preempting within its queue may bring the pod within the nominal quota.
        height = 0 if found else height
        if self._takes_unqueued and not height:
            found += self._outranked(ledger, None)
        may_reclaim = height < len(self.queue.path) - 1 or self.preempts_while_borrowing
        if may_reclaim and rules.reclaim_within_cohort not in _NEVER:
            for queue in ledger.tallies:
                if queue and queue is not self.queue and self._is_borrower(queue):
                    found += self._outranked(ledger, queue)
        return found

    def permits(self, queue: Queue | None, pod: PodInfo) -> bool:
        """By priority and age alone."""
        priority = pod.shape.spec.priority
        if queue is self.queue and priority == self._priority and _created(pod) <= self._created:
            return False
        return self._outranks(queue, priority)

    def permits_while_borrowing(self, priority: int) -> bool:
        rule = self._rules.borrow_within_cohort
        is_capped = rule.HasField("max_priority_threshold") and priority > rule.max_priority_threshold
        return self.preempts_while_borrowing and priority < self._priority and not is_capped

    def distance(self, other: Queue) -> tuple[int, int]:
        """How many steps lead up from the pod's queue, and from the other, to the cohort that has both."""
        common = next(member for member in self.queue.path if member in other.path)
        return self.queue.path.index(common), other.path.index(common)

    def _outranked(self, ledger: Ledger, queue: Queue | None) -> Iterator[Tally]:
        return (each for each in ledger.tallies.get(queue, ()) if self._outranks(queue, each.source.priority))

    def _is_borrower(self, queue: Queue) -> bool:
        shares_quota = queue.path[-1] is self.queue.path[-1]
        return shares_quota and any(account.used > account.nominal for account in queue.accounts.values())

    def _outranks(self, queue: Queue | None, priority: int) -> bool:
        if queue is None:
            return self._takes_unqueued and priority < self._priority
        if queue is not self.queue and queue.path[-1] is not self.queue.path[-1]:
            return False
        rules = self._rules
        rule = rules.within_cluster_queue if queue is self.queue else rules.reclaim_within_cohort
        if rule == "LowerOrNewerEqualPriority":
            return priority <= self._priority
        return rule == "Any" or (rule == "LowerPriority" and priority < self._priority)


def excess(account: Account, steps: int) -> int:
    """The smallest use beyond nominal quota among the first `steps` accounts from this one to the root."""
    own = account.used - account.nominal
    return min(own, excess(account.parent, steps - 1)) if steps > 1 and account.parent else own


def _created(pod: PodInfo) -> tuple[int, int]:
    time = pod.pod.metadata.creation_timestamp
    return time.seconds, time.nanos
