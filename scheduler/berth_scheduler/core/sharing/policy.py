"""The order of the line, the job at its head that room is held for, and what that means for the rest."""

import functools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from berth import api
from berth.conventions import quota_tree
from berth.conventions.quota_tree import Member
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_scheduler.core.algorithm.runtime import NO_EXTENDERS, ExtenderResult, Framework, NoFit
from berth_scheduler.core.queue.entries import UNSCHEDULABLE, Order, QueuedPod
from berth_scheduler.core.queue.scheduling_queue import Queue
from berth_scheduler.core.queue.unschedulable import least_free
from berth_scheduler.core.sharing import openings
from berth_scheduler.core.sharing.accounts import Account, Accounts
from berth_scheduler.core.sharing.ends import OVERDUE_SECONDS, Ends
from berth_scheduler.core.sharing.planner import Obstacle, Planner
from berth_scheduler.core.sharing.recalls import Recalls
from berth_scheduler.core.sharing.reservation import Job, Reservation
from berth_scheduler.core.sharing.run_times import Deadlines, workload_of
from berth_scheduler.core.sharing.strict import StrictLines
from berth_scheduler.core.state.cache import Cache
from berth_scheduler.framework import ClusterEvent, Shape
from berth_scheduler.framework.plugin import PluginError
from berth_scheduler.framework.profile import Queueing
from berth_scheduler.framework.steps import Overrun
from berth_scheduler.plugins import queues
from berth_scheduler.plugins.preemption.pod_table import PreemptionCache

KINDS = (api.Job, api.UsageRecord)
# The assumed run time of a job with no deadline and no history.
_UNKNOWN_SECONDS = 3600
# Under `order: ShortestFirst`, shorter times count as this long.
_LEAST_SECONDS = 10
# A reservation is planned again only after this many times as long as its last plan took.
_REPLAN_PAUSE_FACTOR = 20
# Shares decay and fall. Where many namespaces wait at once, their order catches up this often.
_RELIST_SECONDS = 10
# A namespace's new pods are placed in runs of this much of the cluster, or of what their queue may use.
_RUN_SHARE = 1 / 1000
# The queue share for a job that would make its queue start borrowing. It sorts after jobs that don't borrow,
# because the lender might reclaim the quota at once.
_ABOUT_TO_BORROW = (1,)


class Sharing:
    """`wall_clock` gives seconds since 1970. Without one, the core's steady clock stands in for it."""

    def __init__(
        self,
        cache: Cache,
        queue: Queue,
        frameworks: Mapping[str, Framework],
        rules: Queueing,
        wall_clock: Callable[[], float] | None,
    ) -> None:
        self._cache, self._queue, self._nodes, self._rules = cache, queue, cache.nodes, rules
        self._frameworks, self._wall_clock = frameworks, wall_clock
        self.accounts = Accounts(cache, rules.half_life_seconds)
        self.deadlines = Deadlines()
        self.strict = StrictLines(queue, cache.nodes, rules.backfill == "Never")
        self._ends = Ends(cache.nodes, self.accounts, self.deadlines)
        self.planner = Planner(cache.nodes, frameworks, self.accounts, self._ends)
        self.reservation: Reservation | None = None
        self.recalls = Recalls(cache.nodes, frameworks, lambda job: self._still_waits(job.first))
        # The clocks' readings when the reservation was planned and counted, and when it may next be improved.
        self._planned_at: Hashable = None
        self._counted_at, self._replan_after = (-1, -1), 0.0
        # Whether the head has just failed, so that the rest of this round is backfill.
        self._is_backfilling = False
        self._has_queues = False
        # When each Job was created, by its UID.
        self.job_times: dict[str, int] = {}
        # When the job at the head first had room held for it.
        self.reserved_since = 0
        self._run_lengths = functools.lru_cache(1024)(self._new_run_length)
        queue.turns.order, queue.turns.run_length = self.order, self._run_length

    @property
    def now(self) -> int:
        return self.accounts.now

    def tick(self, now: float) -> None:
        """Call it before any change is taken in or any step is taken, once the cluster has been listed."""
        wall = int(self._wall_clock() if self._wall_clock else now) or 1
        if wall > self.accounts.now:
            self._queue.turns.expire(if_cheap=wall // _RELIST_SECONDS == self.now // _RELIST_SECONDS)
            self.accounts.tick(wall)
            self._nodes.now = wall

    def observe(self, obj: Object, is_deleted: bool) -> None:
        """Call it before the cache takes in an object that is no pod or node."""
        if isinstance(obj, api.Job):
            self.deadlines.observe(obj, is_deleted)
            self.job_times[obj.metadata.uid] = obj.metadata.creation_timestamp.seconds
            if is_deleted:
                del self.job_times[obj.metadata.uid]
        elif isinstance(obj, api.UsageRecord):
            self.accounts.adopt(obj, is_deleted)
        elif isinstance(obj, api.LocalQueue) and is_deleted:
            self.accounts.change(obj.metadata.namespace)
        elif isinstance(obj, api.ClusterQueue):
            self._has_queues = True
            self.strict.is_on |= obj.spec.queueing_strategy == "StrictFIFO"

    def learn(self, pod: api.Pod, shape: Shape) -> None:
        """Record the run time of a pod that has just finished, unless it was evicted."""
        if (start := pod.status.start_time.seconds) and not objects.condition(pod, "DisruptionTarget"):
            self.accounts.change(shape.namespace).run_times.learn(shape, start, self.now)

    def limit(self, pod: Shape) -> float:
        """The most seconds that a pod may run if it starts now, or infinity."""
        return self.deadlines.end(pod, self.now) - self.now

    def predicted(self, pod: Shape) -> float | None:
        """How long a pod will run. None if it has no deadline and its user has no finished runs."""
        seconds = min(self.accounts.of(pod.namespace).run_times.predict(pod) or math.inf, self.limit(pod))
        return None if seconds == math.inf else seconds

    def likeness(self, pod: Shape) -> Hashable:
        """A key that is equal for pods which are ordered by age alone, and which backfill treats alike."""
        return workload_of(pod), self.deadlines.of_job(pod)

    def place_in_line(self, entry: QueuedPod) -> Order:
        """Lowest goes first."""
        held, shape, rules = self.reservation, entry.info.shape, self._rules
        if rules.order == "ShortestFirst" and self.now - entry.since < rules.overdue_seconds:
            return entry.rank, self._share(entry), self._length(shape), entry.age
        if held and held.is_big and entry is held.job.first:
            # Shares go up and down, and a big job that lost its place each time would never start.
            return entry.rank, (_ABOUT_TO_BORROW if entry.borrows() else (), 0.0), -math.inf, entry.age
        return entry.rank, self._share(entry), 0, entry.age

    def order(self, entry: QueuedPod) -> Order:
        """The order of attempts: `place_in_line`, but shortest first while backfilling behind the head."""
        if not self._is_backfilling:
            return self.place_in_line(entry)
        shape = entry.info.shape
        seconds = self._length(shape) if self._rules.order == "ShortestFirst" else self.predicted(shape)
        return entry.rank, self._share(entry), seconds or _UNKNOWN_SECONDS, entry.age

    def refresh(self) -> None:
        """Call it before each step."""
        if not (self.reservation or self._is_backfilling or self.strict.is_on or self.recalls.by_cohort):
            return
        for each in [
            each.job for each in self.recalls.by_cohort.values() if not self._still_waits(each.job.first)
        ]:
            self.release(each.key)
        if self.strict.is_on:
            self.strict.advance()
        if (held := self.reservation) and not self._still_waits(held.job.first):
            self.release(held.job.key)
        is_backfilling = (
            self.reservation is not None
            and self._rules.backfill == "ShortestFirst"
            and self._queue.is_asleep(self.reservation.job.first)
        )
        if is_backfilling != self._is_backfilling:
            self._is_backfilling = is_backfilling
            self._queue.reorder()

    def consider(self, job: Job) -> None:
        """Reserve room for a job that has just failed for lack of it, if the job is first in line."""
        held = self.reservation
        if job.first.nomination:
            return
        if self._has_queues:
            self._recall(job)
        if self._rules.backfill == "Always":
            return
        if held and held.job.key == job.key:
            if held.job is not job or self.now >= held.until:
                self._plan(job)
        elif not held or not self.is_behind(job.first, job.gang):
            self._plan(job)
        if (held := self.reservation) and held.job is job:
            # If the room has not come by then, the pods that it waits for are given up on.
            self._queue.set_alarm(
                job.first, max(held.until - self.now, 0) + (OVERDUE_SECONDS if held.is_firm else 1)
            )

    def release(self, key: Hashable) -> None:
        """Hold no more room or quota for the job with this key, if any is held."""
        for cohort in [name for name, each in self.recalls.by_cohort.items() if each.job.key == key]:
            del self.recalls.by_cohort[cohort]
            self._cache.notify(ClusterEvent.POD_LEFT)
        if self.reservation and self.reservation.job.key == key:
            self._hold(None)

    def is_behind(self, entry: QueuedPod, gang: Hashable) -> bool:
        """Whether a pod has to respect the reservation."""
        if not (held := self.reservation) or held.job.key == (gang or entry.uid) or entry.nomination:
            return False
        return self.place_in_line(entry) > self.place_in_line(held.job.first)

    def restrict(self, pod: Shape, external: ExtenderResult) -> ExtenderResult:
        """What the reservation adds to the attempt of a pod that is behind it."""
        if not (held := self._counted()) or self.now + self.limit(pod) <= held.horizon:
            return external
        filters = [*external.filters, *held.filters(pod, self._ends)]
        return external._replace(filters=filters, spared=held.nodes)

    def backfill(
        self, entry: QueuedPod, framework: Framework, choice: str | NoFit, external: ExtenderResult
    ) -> tuple[str | NoFit, ExtenderResult]:
        """Check the `choice` of a pod that is behind the reserved job against the reservation.

        Returns the node that it gets, and the extra filters that applied.
        """
        shape = entry.info.shape
        if isinstance(choice, NoFit) and not self._may_preempt(shape):
            return choice, external
        if (limits := self.restrict(shape, external)) is external:
            return choice, external
        other = framework.choose(shape, entry.uid, limits)
        if isinstance(choice, str) and isinstance(other, NoFit) and self.improve():
            other = framework.choose(shape, entry.uid, limits := self.restrict(shape, external))
        return other, limits

    def restrict_gang(
        self,
        entries: Sequence[QueuedPod],
        lacking: int,
        gang: Hashable,
        external: Mapping[str, ExtenderResult],
    ) -> Mapping[str, ExtenderResult]:
        """For a gang's pods, by UID: what a recall adds and, if the gang is behind it, the reservation."""
        lent = self.recalls.restrict(entries[0].info.shape, lacking, NO_EXTENDERS)
        job = Job(entries[:lacking], gang)
        is_behind = self.is_behind(job.first, gang) and self._might_start(entries, lacking)
        if not (is_behind or lent.filters):
            return external
        self.improve()
        own = functools.cache(lambda pod: self.restrict(pod, lent) if is_behind else lent)
        found = {entry.uid: own(entry.info.shape) for entry in entries}
        for uid, result in external.items():
            if uid in found and result is not NO_EXTENDERS:
                found[uid] = found[uid]._replace(
                    filters=[*result.filters, *found[uid].filters], scores=result.scores
                )
        return found

    def keeps_out(self, job: Job, size: Mapping[str, int]) -> bool:
        """Whether the unreserved room is too little for a job whose pods each need at least `size`."""
        if not self.is_behind(job.first, job.gang):
            return False
        self.improve()
        if not (held := self._counted()) or self.now + min(map(self.limit, job.kinds)) <= held.horizon:
            return False
        return bool(openings.slots(size, {name: held.spare(name) for name in size}).sum() < len(job.entries))

    def improve(self) -> bool:
        """Plan the reservation again if pods came or went, since it may shrink. Returns whether it did."""
        if not (self.reservation and self._may_improve()):
            return False
        self._plan(self.reservation.job, has_failed=False)
        return True

    def _recall(self, job: Job) -> None:
        """The first job in line that waits for its queue's own quota stops its cohort's borrowing."""
        if not (cohort := self.recalls.cohort_of(job.first.info.shape)):
            return
        try:
            ways = self.recalls.ways(job)
        except (PluginError, Overrun):
            return
        borrows = self.recalls.note(job, cohort, ways)
        for entry in job.entries:
            entry.borrows = borrows
        known = self.recalls.by_cohort.get(cohort)
        is_own = known is not None and known.job.key == job.key
        if known and not is_own and self.place_in_line(known.job.first) < self.place_in_line(job.first):
            return
        if recall := self.recalls.of(job, ways):
            self.recalls.by_cohort[cohort] = recall
        elif is_own:
            del self.recalls.by_cohort[cohort]
            self._cache.notify(ClusterEvent.POD_LEFT)

    def _might_start(self, entries: Sequence[QueuedPod], lacking: int) -> bool:
        """False if a gang lacks room even with what is held, which then needs no fresh plan."""
        shape, nodes = entries[0].info.shape, self._nodes
        if any(entry.info.shape is not shape for entry in entries) or self._may_preempt(shape):
            return True
        size = least_free(self._frameworks[shape.spec.scheduler_name].plan(shape), nodes)
        free = {name: nodes.resource(name).free.astype(float) for name in size}
        return not size or bool(openings.slots(size, free).sum() >= lacking)

    def _may_preempt(self, pod: Shape) -> bool:
        has_lower = self._nodes.index(PreemptionCache).has_lower(pod.spec.priority)
        return has_lower or queues.may_preempt(pod, self._nodes)

    def _may_improve(self) -> bool:
        return self._planned_at != self._usage() and self._nodes.timer.clock() >= self._replan_after

    def _usage(self) -> Hashable:
        """Changes when a pod comes or goes, but not for a trial that is undone."""
        return self._cache.departures, self._nodes.pod_count, self._nodes.nominations.changes.clock

    def _counted(self) -> Reservation | None:
        """The reservation, with the room that has come free since it was planned held too."""
        held, nodes = self.reservation, self._nodes
        if held and self._counted_at[0] != nodes.node_changes.clock:
            self._plan(held.job, has_failed=False)
        elif held and self._counted_at[1] != self._cache.departures and not self.improve():
            while not self._ends.refresh():
                pass
            held.recount(self._ends)
            self._counted_at = nodes.node_changes.clock, self._cache.departures
        return self.reservation

    def _plan(self, job: Job, has_failed: bool = True) -> None:
        held, timer = self.reservation, self._nodes.timer
        is_head, began = held is not None and held.job.key == job.key, timer.clock()
        # Whether the previous leader's reservation was firm is not stored, so assume that it was.
        stays_firm = held.is_firm if held and is_head else self._account_of(job).reserved_for == _claim(job)
        plan: Reservation | Obstacle = Obstacle.RULES
        try:
            plan = self.planner.plan(job, stays_firm)
            while plan is Obstacle.BUSY and is_head:
                plan = self.planner.plan(job, stays_firm)
        except (PluginError, Overrun):
            pass  # Its own attempts report that.
        if plan is Obstacle.BUSY:
            self._queue.set_alarm(job.first, 0)
        if isinstance(plan, Obstacle) or (has_failed and not plan.until):
            if is_head:
                self._hold(None)
            return
        plan.is_big |= bool(held and is_head and held.is_big)
        self._hold(plan)
        self._planned_at = self._usage()
        self._counted_at = self._nodes.node_changes.clock, self._cache.departures
        self._replan_after = timer.clock() + (timer.clock() - began) * _REPLAN_PAUSE_FACTOR

    def _hold(self, new: Reservation | None) -> None:
        old, self.reservation = self.reservation, new
        is_same_job = bool(old and new and old.job.key == new.job.key)
        if old and not (is_same_job and self.now < old.until):
            # Others have been waiting for its room, or for its place at the head.
            self._cache.notify(ClusterEvent.POD_LEFT)
        if not is_same_job:
            self.reserved_since = self.now
            if old:
                self._store_claim(old.job, "")
        if new and new.is_big:
            self._store_claim(new.job, _claim(new.job))

    def _store_claim(self, job: Job, claim: str) -> None:
        if self._account_of(job).reserved_for != claim:
            self.accounts.change(job.first.info.shape.namespace).reserved_for = claim

    def _account_of(self, job: Job) -> Account:
        return self.accounts.of(job.first.info.shape.namespace)

    def _still_waits(self, entry: QueuedPod) -> bool:
        has_failed = entry.failure is not None and entry.failure.reason == UNSCHEDULABLE
        return has_failed and self._queue.entries.get(entry.uid) is entry and not entry.nomination

    def _share(self, entry: QueuedPod) -> tuple[tuple[int, ...], float]:
        """Its queue's, and then its namespace's."""
        pod = entry.info.shape
        own = self.accounts.share(pod.namespace) if self._rules.fair_share else 0.0
        if not self._has_queues:
            return (), own
        ledger = queues.ledger_of(self._nodes)
        borrowed = ledger.share(queue) if (queue := ledger.queue_of(pod)) else ()
        return borrowed or (_ABOUT_TO_BORROW if entry.borrows() else ()), own

    def _run_length(self, entry: QueuedPod) -> int:
        """How many such pods a namespace may place in a row.

        Switching namespaces after every pod would be slow, and on a large cluster no fairer.
        """
        pod = entry.info.shape
        queue = queues.ledger_of(self._nodes).queue_of(pod) if self._has_queues else None
        clock = self._nodes.node_changes.clock
        return self._run_lengths(tuple(pod.requests.items()), queue, clock) if self._rules.fair_share else 0

    def _new_run_length(self, requests: Iterable[tuple[str, int]], queue: Member | None, _clock: int) -> int:
        wanted = dict(requests)
        fraction, taken = self.accounts.fraction(wanted), quota_tree.demand(wanted, {})
        for (_, resource), account in queue.accounts.items() if queue else ():
            fraction = max(fraction, taken.get(resource, 0) / (account.potential or 1))
        return int(_RUN_SHARE / fraction) if fraction else 0

    def _length(self, pod: Shape) -> float:
        """A job's length for ordering: the geometric mean of its predicted run time and its deadline.

        Each tells something that the other does not.
        """
        predicted, limit = max(self.predicted(pod) or _UNKNOWN_SECONDS, _LEAST_SECONDS), self.limit(pod)
        return predicted if limit == math.inf else math.sqrt(predicted * max(limit, _LEAST_SECONDS))


def _claim(job: Job) -> str:
    """The job's name in a UsageRecord's `reservedFor`: its gang's name, or its pod's UID."""
    return str(job.key).rpartition(f"{job.first.info.shape.namespace}/")[2]
