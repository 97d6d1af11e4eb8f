"""Stops a cohort's borrowing while one of its queues waits for its own nominal quota, as Kueue does."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from berth.conventions.quota_tree import Account
from berth_scheduler.core.algorithm.plans import Filtering
from berth_scheduler.core.algorithm.runtime import ExtenderResult, Framework
from berth_scheduler.core.sharing.reservation import Job
from berth_scheduler.framework import NodeTable, Shape
from berth_scheduler.plugins import queues


class Recall(NamedTuple):
    job: Job
    queue: str
    # For a pod: the filters that leave the job its quota.
    filters: Callable[[Shape], Sequence[Filtering]]


class Way(NamedTuple):
    """How a job could be charged."""

    # For each of its parts, a row with the flavors.
    rows: list[int]
    charges: Mapping[Account, int]


def _must_borrow(ways: list[Way]) -> bool:
    """Whether every way of charging the job borrows, at its queue's present usage."""
    return all(_borrows(way.charges) for way in ways)


def _size(ways: list[Way]) -> float:
    return max((amount / (account.nominal or 1) for account, amount in ways[0].charges.items()), default=0)


class Recalls:
    """Keeps lent quota that comes back for its owner, or small borrowers would keep taking it."""

    def __init__(self, nodes: NodeTable, frameworks: Mapping[str, Framework], waits: Callable[[Job], bool]):
        self._nodes, self._frameworks, self._waits = nodes, frameworks, waits
        # By cohort and queue: the waiting job that asks for the least of its nominal quota.
        self._lenders: dict[str, dict[str, tuple[Job, list[Way]]]] = {}
        # By the cohort at the root.
        self.by_cohort: dict[str, Recall] = {}

    def cohort_of(self, pod: Shape) -> str:
        """The root of its queue's tree, or ""."""
        queue = queues.ledger_of(self._nodes).queue_of(pod)
        return queue.path[-1].name if queue and queue.parent else ""

    def ways(self, job: Job) -> list[Way]:
        """One for each flavor that the job's first part may take."""
        first, *others = (self._rows(part[0].shape) for part in job.parts)
        ways = [[row, *(rows[0] for rows in others)] for row in first] if all(others) else []
        return [Way(rows, self._charges_of(job, rows)) for rows in ways]

    def note(self, job: Job, cohort: str, ways: list[Way]) -> Callable[[], bool]:
        """For a job that has failed. Returns a test of whether it would borrow what a lender waits for."""
        lenders, own = (
            self._lenders.setdefault(cohort, {}),
            queues.queue_of(job.first.info.shape, self._nodes)[1],
        )
        known = lenders.get(own)
        if ways and not (known and self._waits(known[0]) and _size(known[1]) <= _size(ways)):
            lenders[own] = job, ways

        def is_contested() -> bool:
            others = (each for queue, each in lenders.items() if queue != own)
            return _must_borrow(ways) and any(
                self._waits(other) and not _must_borrow(its) for other, its in others
            )

        return is_contested

    def of(self, job: Job, ways: list[Way]) -> Recall | None:
        """None unless the job is within its queue's nominal quota, and that is lent out."""
        way = next((each for each in ways if not _borrows(each.charges)), None)
        if way is None or all(account.fits(amount) for account, amount in way.charges.items()):
            return None
        added = [(row, info.shape) for row, part in zip(way.rows, job.parts, strict=True) for info in part]
        queue = queues.queue_of(job.first.info.shape, self._nodes)[1]
        return Recall(job, queue, queues.holding(added, (), self._nodes))

    def restrict(self, pod: Shape, count: int, external: ExtenderResult) -> ExtenderResult:
        """What a recall adds to the attempt of so many pods, if they would borrow."""
        recall = self.by_cohort.get(self.cohort_of(pod)) if self.by_cohort else None
        if not recall or recall.queue == queues.queue_of(pod, self._nodes)[1]:
            return external
        if not all(_borrows(self._charges([(row, pod, count)])) for row in self._rows(pod)):
            return external
        return external._replace(filters=[*external.filters, *recall.filters(pod)])

    def _charges_of(self, job: Job, rows: list[int]) -> Counter[Account]:
        return self._charges(
            [(row, part[0].shape, len(part)) for row, part in zip(rows, job.parts, strict=True)]
        )

    def _rows(self, pod: Shape) -> list[int]:
        """One row that suits the pod for each set of flavors."""
        ledger, rows = (
            queues.ledger_of(self._nodes),
            self._frameworks[pod.spec.scheduler_name].suitable(pod).nonzero()[0],
        )
        firsts = (
            np.unique(ledger.node_flavors().codes(rows), return_index=True)[1]
            if ledger.tree.has_choices
            else slice(1)
        )
        found: list[int] = rows[firsts].tolist()
        return found

    def _charges(self, pods: Sequence[tuple[int, Shape, int]]) -> Counter[Account]:
        ledger, total = queues.ledger_of(self._nodes), Counter[Account]()
        for row, pod, count in pods:
            for account, amount in ledger.charges(ledger.flavors_on(row), pod).items():
                total[account] += amount * count
        return total


def _borrows(charges: Mapping[Account, int]) -> bool:
    return any(account.borrowing_height(amount) for account, amount in charges.items())
