"""Whom a pod in a queue would evict, found by trying it."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

from berth.conventions.quota_tree import Key, Queue
from berth_scheduler.framework import Remedy
from berth_scheduler.plugins.queues.asks import borrowing_height
from berth_scheduler.plugins.queues.candidates import Candidates, Goal, Pools
from berth_scheduler.plugins.queues.ledger import summed
from berth_scheduler.plugins.queues.policy import Candidate, excess

# A placeholder quota key, for when the victims are in no queue.
_NO_QUOTA = "", ""


class _Unit(NamedTuple):
    """A victim, and the rest of its gang if that must go with it."""

    pods: list[Candidate]
    # Whether it takes its queue below the nominal quota, and whether it breaks a disruption budget.
    below_nominal: bool = False
    breaks_budget: bool = False
    # Whether only borrowWithinCohort lets it be taken.
    by_borrower: bool = False


class _Outcome(NamedTuple):
    cost: tuple[Any, ...]
    row: int
    victims: list[Candidate]


def for_quota(candidates: Candidates, goal: Goal) -> tuple[Remedy | None, bool]:
    """The cheapest victims that free enough quota, if the pod then has room; and whether any free enough."""
    has_quota = not goal.lacking()
    for trial in () if has_quota else _trials(candidates, goal):
        with trial:
            if trial.free(None):
                has_quota = True
                if (row := trial.find_room()) is not None and (found := trial.reprieve(row)):
                    return candidates.remedy(row, found.victims), True
    return None, has_quota


def for_room(candidates: Candidates, goal: Goal, rows: Iterable[int]) -> Remedy | None:
    """The cheapest victims that make room on one of these rows, and quota."""
    outcomes: list[_Outcome] = []
    floors = {
        row: _floor(candidates, row)
        for row in rows
        if candidates.nodes.present[row] and candidates.on_row(row)
    }
    for row in sorted(floors, key=floors.__getitem__):
        if any(each.cost <= floors[row] for each in outcomes):
            break
        for trial in _trials(candidates, goal):
            with trial:
                if trial.free(row) and candidates.attempt.fits(row) and (found := trial.reprieve(row)):
                    outcomes.append(found)
                    break
    best = min(outcomes, key=lambda each: each.cost, default=None)
    return candidates.remedy(best.row, best.victims) if best else None


def _floor(candidates: Candidates, row: int) -> tuple[Any, ...]:
    """No victims that make room on the row cost less."""
    order, priority, work = min(
        (
            candidates.first_order.get(pod.queue, ()),
            pod.info.shape.spec.priority,
            candidates.work(pod),
        )
        for pod in candidates.on_row(row).values()
    )
    return 0, 0, order, priority, work, 1, candidates.nodes.infos[row].name


def _trials(candidates: Candidates, goal: Goal) -> Iterator[_Trial]:
    yield _Trial(candidates, goal, within_nominal=False)
    if borrowing_height(goal.with_gang) and candidates.policy.queue in candidates.pools:
        yield _Trial(candidates, goal, within_nominal=True)


class _Trial(ExitStack):
    """Takes victims off until the pod fits, then gives back each that it can do without.

    `within_nominal` has it get within its nominal quota first, from its own queue, so that it may reclaim.
    """

    def __init__(self, candidates: Candidates, goal: Goal, within_nominal: bool) -> None:
        super().__init__()
        self._candidates, self._goal, self._policy = candidates, goal, candidates.policy
        self._units: list[_Unit] = []
        self._taken: dict[str, Candidate] = {}
        self._within_nominal = within_nominal
        self._height = 0 if within_nominal else borrowing_height(goal.with_gang)

    def free(self, row: int | None) -> bool:
        """Take victims until the pod has quota, and room on the row if there is one."""
        pools, own = self._candidates.pools, self._policy.queue
        if row is not None:
            self.enter_context(self._candidates.leaving.off(row))
        if self._within_nominal and not self._take_until({own: pools[own]}, self._above_nominal):
            return False
        return (row is None or self._make_room(row)) and self._take_until(pools, self._goal.lacking)

    def find_room(self) -> int | None:
        row = self._candidates.row_for(self._goal, [pod.row for pod in self._taken.values()])
        if row is not None:
            self.enter_context(self._candidates.leaving.off(row))
        return row

    def reprieve(self, row: int) -> _Outcome | None:
        candidates, goal, fits = self._candidates, self._goal, self._candidates.attempt.fits
        needed = []
        # Those that break a budget first, and then the last taken.
        for unit in sorted(self._units, key=lambda each: each.breaks_budget)[::-1]:
            with ExitStack() as back:
                for pod in unit.pods:
                    back.enter_context(candidates.nodes.trial(pod.row, adding={pod.uid: pod.info}))
                if goal.lacking() or self._above_nominal() or not fits(row):
                    needed.append(unit)
                else:
                    self.push(back.pop_all())
        if any(unit.by_borrower and self._could_reclaim(unit) for unit in needed):
            return None
        pods = [pod for unit in needed for pod in unit.pods]
        cost = (
            sum(unit.below_nominal for unit in needed),
            sum(unit.breaks_budget for unit in needed),
            max((candidates.first_order.get(pod.queue, ()) for pod in pods), default=()),
            max((pod.info.shape.spec.priority for pod in pods), default=0),
            candidates.losses.work(pod.info for pod in pods),
            len(pods),
            candidates.nodes.infos[row].name,
        )
        return _Outcome(cost, row, pods)

    def _above_nominal(self) -> set[Key]:
        wanted = self._goal.with_gang.items() if self._within_nominal else ()
        return {account.key for account, amount in wanted if account.borrowing_height(amount)}

    def _make_room(self, row: int) -> bool:
        candidates, nodes = self._candidates, self._candidates.nodes
        there: dict[Queue | None, list[Candidate]] = {}
        for pod in sorted(candidates.on_row(row).values(), key=candidates.rank):
            there.setdefault(pod.queue, []).append(pod)
        requests, asked = candidates.attempt.pod.shape.requests, {each.key[1] for each in self._goal.charges}
        keys = {
            each.key
            for pod in candidates.on_row(row).values()
            for each in pod.charges
            if each.key[1] in asked
        }

        def contested() -> set[Key]:
            """What it lacks there. If that is something else, such as a port, all that it asks for."""
            if candidates.attempt.fits(row):
                return set()
            short = {key for key in keys if nodes.resource(key[1]).free[row] < requests.get(key[1], 0)}
            return short or keys or {_NO_QUOTA}

        return self._take_until({queue: pods.copy for queue, pods in there.items()}, contested, is_room=True)

    def _take_until(
        self,
        pools: Pools,
        contested: Callable[[], set[Key]],
        is_room: bool = False,
    ) -> bool:
        """Take victims until nothing is contested, each only once all that do less harm are taken."""
        candidates, own, keys = self._candidates, self._policy.queue, contested()
        heap: list[tuple[Any, Any, Candidate, Iterator[Candidate]]] = []

        def push(pods: Iterator[Candidate]) -> None:
            if pod := next(pods, None):
                heapq.heappush(heap, (candidates.queue_order(pod.queue), candidates.rank(pod), pod, pods))

        for is_own, may_go_below, may_break in itertools.product((False, True), repeat=3):
            if not keys or (is_own and may_go_below):
                continue
            for queue, pool in pools.items():
                if (queue is own) == is_own and self._is_open(queue, keys):
                    push(iter(sorted(pool(), key=self._size) if may_go_below else pool()))
            while heap and keys:
                _, _, pod, pods = heapq.heappop(heap)
                helps = is_room or any(account.key in keys for account in pod.charges)
                unit = self._unit(pod, keys) if helps and pod.uid not in self._taken else None
                if unit and unit.below_nominal <= may_go_below and unit.breaks_budget <= may_break:
                    self._take(unit)
                    keys = contested()
                if self._is_open(pod.queue, keys):
                    push(pods)
        return not keys

    def _is_open(self, queue: Queue | None, keys: set[Key]) -> bool:
        """Whether pods may be taken from it. A borrower takes none from outside queues."""
        if queue is None or queue is self._policy.queue:
            return queue is not None or not self._height
        steps, their_steps = self._policy.distance(queue)
        if self._height >= steps and not self._policy.preempts_while_borrowing:
            return False
        return any(key in queue.accounts and excess(queue.accounts[key], their_steps) > 0 for key in keys)

    def _with_gang(self, pod: Candidate) -> list[Candidate] | None:
        """None if the gang must go whole, and has a pod that may not."""
        candidates = self._candidates
        gang = candidates.losses.gang_of(pod.info.shape)
        if gang is None or sum(uid in self._taken for uid in gang.members) < gang.surplus:
            return [pod]
        members = {uid: row for uid, (row, _) in gang.members.items() if not candidates.leaving.has(uid, row)}
        found = [candidates.on_row(row).get(uid) for uid, row in members.items()]
        pods = [each for each in found if each and each.queue is pod.queue]
        return pods if len(pods) == len(found) else None

    def _size(self, pod: Candidate) -> int:
        gang = self._candidates.losses.gang_of(pod.info.shape)
        pods = len(gang.members) if gang and gang.surplus < 1 else 1
        return self._candidates.losses.size(pod.info.shape) * pods

    def _unit(self, pod: Candidate, keys: set[Key]) -> _Unit | None:
        """None if it may not be taken."""
        policy, queue = self._policy, pod.queue
        if (pods := self._with_gang(pod)) is None:
            return None
        fresh = [each for each in pods if each.uid not in self._taken]
        unit = _Unit(pods, breaks_budget=self._breaks_budget(fresh))
        if queue is None or queue is policy.queue:
            return unit
        steps, their_steps = policy.distance(queue)
        freed = summed(each.charges for each in fresh)
        spare = {account: excess(account, their_steps) for account in freed if account.key in keys}
        if not any(amount > 0 for amount in spare.values()):
            return None
        unit = unit._replace(
            below_nominal=any(spare[each] < freed[each] for each in spare), by_borrower=self._height >= steps
        )
        if unit.by_borrower:
            if not all(policy.permits_while_borrowing(each.info.shape.spec.priority) for each in pods):
                return None
            # What the gang's other pods evict is not known here, so `_could_reclaim` can't tell.
            if (
                unit.below_nominal
                and _reclaims_any(queue)
                and self._candidates.attempt.rest_of_gang is not None
            ):
                return None
        return unit

    def _could_reclaim(self, unit: _Unit) -> bool:
        """Whether the victim's replacement could evict the pod in turn, which would never end."""
        first = unit.pods[0]
        gang = self._candidates.losses.gang_of(first.info.shape)
        returning = unit.pods[: max(len(unit.pods) - max(gang.surplus, 0), 1)] if gang else unit.pods
        assert first.queue
        height = borrowing_height(summed(pod.charges for pod in returning))
        return _reclaims_any(first.queue) and height < self._policy.distance(first.queue)[1]

    def _breaks_budget(self, pods: list[Candidate]) -> bool:
        budgets = self._candidates.budgets
        if not any(budgets.covering(pod.info.shape) for pod in pods):
            return False
        thresholds = budgets.violation_thresholds([pod.info for pod in (*self._taken.values(), *pods)])
        return min(thresholds[len(self._taken) :]) < math.inf

    def _take(self, unit: _Unit) -> None:
        uids = {pod.uid for pod in unit.pods}
        if not uids.isdisjoint(self._taken):
            # The pods that the gang could spare are given back only with the rest of it.
            self._units = [each for each in self._units if each.pods[0].uid not in uids]
        self._units.append(unit)
        for pod in unit.pods:
            if pod.uid not in self._taken:
                self._taken[pod.uid] = pod
                self.enter_context(self._candidates.nodes.trial(pod.row, without=[pod.uid]))


def _reclaims_any(queue: Queue) -> bool:
    return queue.spec.preemption.reclaim_within_cohort == "Any"
