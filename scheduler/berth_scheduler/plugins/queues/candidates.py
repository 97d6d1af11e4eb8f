"""The pods that a pod in a queue might evict, in the order in which they would go."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple, Protocol

from berth.conventions.quota_tree import Account, Key, Queue
from berth_scheduler.framework import Attempt, Filter, Index, Mask, NodeTable, Remedy, Shape
from berth_scheduler.plugins.preemption.budgets import Budgets
from berth_scheduler.plugins.preemption.gangs import GangKey, Losses
from berth_scheduler.plugins.queues.leaving import Leaving
from berth_scheduler.plugins.queues.ledger import Charges, NodeFlavors, Tally, ledger_of
from berth_scheduler.plugins.queues.policy import Candidate, Policy

Filters = Sequence[tuple[Filter[Any], Hashable]]
Pools = Mapping[Queue | None, Callable[[], Iterable[Candidate]]]
# A queue's pods are ranked so many nodes at a time, from the nodes that changed last.
_RANKED_ROWS = 32
# Scoring the nodes needs a trial for each nominated pod. With more than this many, use a victim's node
# unscored.
_MANY_NOMINATED = 16


class QueuedAttempt(Attempt, Protocol):
    @property
    def rest_of_gang(self) -> Sequence[Shape] | None:
        """In a gang's trial, the pods that the gang lacks besides this one."""

    @property
    def preempts_by_priority(self) -> bool:
        """Whether its profile has DefaultPreemption."""

    def possible(self, more: Filters) -> Mask:
        """`evicting_may_help`, with more filters and never from a cache."""

    def best_row(self, more: Filters) -> int | None:
        """Where the pod would go now, with more filters."""

    def fits(self, row: int, more: Filters = ()) -> bool: ...


class Goal(NamedTuple):
    """What it takes to start the pod with one choice of flavors."""

    charges: Charges
    # With the rest of its gang. This decides whether it borrows.
    with_gang: Charges
    filters: Filters

    def lacking(self) -> set[Key]:
        return {account.key for account, amount in self.charges.items() if not account.fits(amount)}


def nomination_of(attempt: Attempt) -> str:
    """A gang's trial drops its pods' nominations from the table, so there the stored one counts."""
    pod = attempt.pod.pod
    return attempt.nodes.nominations.node_of(pod.metadata.uid) or pod.status.nominated_node_name


class _Budgets(Index):
    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.budgets = Budgets(nodes)


class Candidates(ExitStack):
    """Inside it, the quotas are as they will be once the leaving pods are gone. Don't yield there.

    Other pods' nominations count as use, and the filter Quota passes everything: a `Goal` stands in for it.
    """

    def __init__(self, attempt: QueuedAttempt, policy: Policy, tallies: Sequence[Tally]) -> None:
        super().__init__()
        self.attempt, self.policy, self.nodes = attempt, policy, attempt.nodes
        self.ledger, self.losses = ledger_of(self.nodes), Losses(self.nodes)
        self.budgets = self.nodes.index(_Budgets).budgets
        self.budgets.refresh()
        self._tallies = tallies
        self._own_gang = self.losses.index.key_of(attempt.pod.shape)
        self.leaving = Leaving(self.ledger, attempt.pod.pod.metadata.uid)
        self._work: dict[tuple[Shape, int], int] = {}
        self._gang_work: dict[GangKey, int] = {}
        self._charged: dict[tuple[Shape, NodeFlavors], tuple[Queue | None, Charges]] = {}
        self._on_row: dict[int, dict[str, Candidate]] = {}
        self._ranked: dict[Queue | None, tuple[list[Candidate], list[int]]] = {}

    def __enter__(self) -> Candidates:
        each, held = self.ledger.nominated()
        self.enter_context(self.ledger.supposing(held, each.get(self.attempt.pod.pod.metadata.uid, {})))
        self.enter_context(self.ledger.supposing({}, self.leaving.charges(self.leaving.by_row)))
        self.ledger.is_waived = True
        self.callback(setattr, self.ledger, "is_waived", False)
        # Taken now, since evicting changes the tallies.
        self._rows: dict[Queue | None, dict[int, int]] = {}
        self._freeable: Counter[Account] = Counter()
        for tally in sorted(self._tallies, key=lambda each: -each.source.priority):
            if not tally.source.terminating:
                self._rows.setdefault(tally.queue, {}).update(
                    dict.fromkeys(tally.rows, tally.source.priority)
                )
                self._freeable.update(tally.charges())
        # By queue, its candidates in order; and the queues' own order before anything is evicted.
        self.pools: Pools = {queue: partial(self._in_queue, queue) for queue in self._rows if queue}
        self.first_order = {queue: self.queue_order(queue) for queue in self._rows}
        return self

    def none(self, goal: Goal) -> Remedy | None:
        """Where the pod can go with no more victims."""
        row = None if goal.lacking() else self.row_for(goal)
        return None if row is None else self.remedy(row, [])

    def row_for(self, goal: Goal, freed: Iterable[int] = ()) -> int | None:
        """Where the pod has room once the leaving pods are gone. Victims have left the `freed` rows."""
        attempt, nodes = self.attempt, self.nodes

        def fits(row: int) -> bool:
            with self.leaving.off(row):
                return attempt.fits(row, goal.filters)

        first = [row for row in [nodes.row_of(nomination_of(attempt))] if row is not None]
        if nodes.nominations.count > _MANY_NOMINATED:
            first += freed
        found = next(filter(fits, dict.fromkeys(first)), None)
        if found is None:
            found = attempt.best_row(goal.filters)
        return next(filter(fits, self.leaving.roomy(attempt.pod.shape)), None) if found is None else found

    def could_free_quota(self, goal: Goal) -> bool:
        with self.ledger.supposing({}, self._freeable):
            return bool(self._rows) and not goal.lacking()

    def rows(self, possible: Mask) -> list[int]:
        """Those that may have victims, the most promising first."""
        queues = sorted(self._rows, key=self.first_order.__getitem__)
        return [*dict.fromkeys(row for each in queues for row in self._rows_of(each) if possible[row])]

    def queue_order(self, queue: Queue | None) -> tuple[float, ...]:
        """Pods outside queues go first, then those of the highest share, and those of its own queue last."""
        if queue is None or queue is self.policy.queue:
            return (math.inf if queue else -math.inf,)
        return *(-each for each in self.ledger.share(queue)), 0

    def on_row(self, row: int) -> dict[str, Candidate]:
        """The pods there that priority and age let it evict. Ask before taking any off the row."""
        if row not in self._on_row:
            found = self._on_row[row] = {}
            flavors = self.ledger.flavors_on(row)
            for uid, pod in self.nodes.infos[row].pods.items():
                shape = pod.shape
                if (known := self._charged.get((shape, flavors))) is None:
                    known = self._charged[shape, flavors] = (
                        self.ledger.queue_of(shape),
                        self.ledger.charges(flavors, shape),
                    )
                is_own = self._own_gang and self.losses.index.key_of(shape) == self._own_gang
                if not (is_own or shape.terminating or self.leaving.has(uid, row)) and self.policy.permits(
                    known[0], pod
                ):
                    found[uid] = Candidate(uid, row, pod, *known)
        return self._on_row[row]

    def work(self, pod: Candidate) -> int:
        """What is lost with this one pod."""
        key = pod.info.shape, pod.info.started
        if key not in self._work:
            self._work[key] = self.losses.work([pod.info])
        return self._work[key]

    def rank(self, pod: Candidate) -> tuple[int, int, str, str]:
        """Lowest goes first: by priority, then by the work that is lost."""
        shape, gang = pod.info.shape, self.losses.gang_of(pod.info.shape)
        if gang is None or gang.surplus > 0:
            work = self.work(pod)
        elif (work := self._gang_work.get(gang.key, -1)) < 0:
            work = self._gang_work[gang.key] = self.losses.work(each.info for each in gang.members.values())
        return shape.spec.priority, work, shape.namespace, pod.info.pod.metadata.name

    def remedy(self, row: int, chosen: Iterable[Candidate]) -> Remedy:
        victims = [each.info.pod for each in chosen]
        if self.attempt.rest_of_gang is not None:
            # A gang's trial goes on as if the victims were gone, so it needs those that are leaving too.
            victims += [pod.pod for pods in self.leaving.by_row.values() for pod in pods.values()]
        return Remedy(self.nodes.infos[row].name, victims)

    def _in_queue(self, queue: Queue) -> Iterator[Candidate]:
        if queue not in self._ranked:
            self._ranked[queue] = [], self._rows_of(queue)
        (ranked, rows), done = self._ranked[queue], 0
        while done < len(ranked) or rows:
            if done == len(ranked):
                pods = (pod for row in rows[:_RANKED_ROWS] for pod in self.on_row(row).values())
                ranked += sorted((pod for pod in pods if pod.queue is queue), key=self.rank)
                del rows[:_RANKED_ROWS]
            else:
                yield ranked[done]
                done += 1

    def _rows_of(self, queue: Queue | None) -> list[int]:
        lowest, stamp = self._rows[queue], self.nodes.lasting_changes.stamp
        return sorted(lowest, key=lambda row: (lowest[row], -stamp(row)))
