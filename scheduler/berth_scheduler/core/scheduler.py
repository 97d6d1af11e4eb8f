"""The core's boundary: changes, outcomes and the time go in, and actions come out."""

import logging
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager

from berth import api
from berth.client.watching import Change
from berth.machinery import objects
from berth_scheduler.core import outcomes, rebalance, why
from berth_scheduler.core.actions import Action, AskExtenders, BindGang, BindPod, Evict, Nominate, Report
from berth_scheduler.core.algorithm import extenders
from berth_scheduler.core.algorithm.runtime import NO_EXTENDERS, ExtenderResult, Framework
from berth_scheduler.core.cycle import Decision, SchedulingCycle
from berth_scheduler.core.observer import Observer
from berth_scheduler.core.queue.entries import QueuedPod
from berth_scheduler.core.sharing import policy
from berth_scheduler.core.state.status import StatusUpdate, status_update
from berth_scheduler.core.utilisation import Usage, requested_ratios, utilisation
from berth_scheduler.core.why import accounting, answers, disagreements, forecasts, listing, turns
from berth_scheduler.core.why.capacity import count_copies
from berth_scheduler.framework import ClusterEvent, NodeTable
from berth_scheduler.framework.objects import KINDS as OTHER_KINDS
from berth_scheduler.framework.plugin import PluginError
from berth_scheduler.framework.pods import Shapes
from berth_scheduler.framework.profile import Profile
from berth_scheduler.plugins import DEFAULT_PROFILE
from berth_scheduler.plugins.affinity_terms import HeldTerms
from berth_scheduler.plugins.volumes.cache import Booking, VolumeCache
from berth_scheduler.plugins.volumes.progress import Progress, VolumeTracker

log = logging.getLogger(__name__)

# Batches of reports are small, so that they leave the API server to the binds.
_REPORT_BATCH, _RECORD_BATCH = 100, 50
_ANY_POD = Shapes().of(api.Pod(spec=api.PodSpec(containers=[api.Container(image="any")])))


class Scheduler:
    """After any `observe` or `handle`, and at `next_due`, call `next_actions` until it returns None.

    A standby only observes. Times are seconds on any steady clock. The other methods are questions.

    `clock` times the steps, to slice long work and share the time among namespaces. The default stands still,
    so that every attempt is one step, and the decisions don't depend on the machine. `keeps_scores` is for a
    host that may be asked why a pod went where it did. `wall_clock` gives the time on objects.
    Without `has_transactions`, all of a gang's pods are stored as nominated before any is bound.
    """

    KINDS = (api.Node, api.Pod, *OTHER_KINDS, *policy.KINDS)

    def __init__(
        self,
        profiles: Sequence[Profile],
        seed: int | None = None,
        observer: Observer | None = None,
        clock: Callable[[], float] = float,
        keeps_scores: bool = True,
        wall_clock: Callable[[], float] | None = None,
        has_transactions: bool = True,
    ) -> None:
        self.profiles = {each.scheduler_name: each for each in profiles}
        self._cycle = SchedulingCycle(profiles, seed, observer, clock, keeps_scores, wall_clock)
        self._cycle.gangs.has_transactions = has_transactions
        self._nodes = self._cycle.cache.nodes
        # The default profile, so that no user's plugin is asked about a pod that doesn't exist.
        self._warming = Framework(self._nodes, DEFAULT_PROFILE)
        self._warm_at = -1
        # Create the index now, so that it fills pod by pod instead of in one long step later.
        self._nodes.index(HeldTerms)
        # Reports, evictions and each profile's extender calls go out one action at a time.
        self._in_flight: set[Hashable] = set()
        self._answers: deque[outcomes.ExtendersAnswered] = deque()
        # Whether to look for reports and evictions. They let a run of plain binds skip those checks.
        self._check_pending = self._check_evictions = False

    def observe(self, changes: Iterable[Change], now: float = 0) -> None:
        """Take in changes to objects of the `KINDS`."""
        if self._cycle.sharing.now:
            self._cycle.tick(now)
        self._check_pending = self._check_evictions = True
        for change in changes:
            try:
                self._cycle.observe(change, now)
            except Exception:
                # Every replica sees the same object, so raising here would crash them all.
                log.exception(
                    "leaving out %s %s", type(change.object).__name__, objects.name_of(change.object)
                )

    def handle(self, outcome: outcomes.Outcome, now: float) -> None:
        self._check_pending = self._check_evictions = True
        cycle = self._cycle
        match outcome:
            case outcomes.BindRefused(uid, reason):
                cycle.refused(uid, reason, now)
            case outcomes.BindUnconfirmed(uid, reason):
                cycle.stalled(uid, reason)
            case outcomes.VolumesBound(uid):
                self._nodes.index(VolumeCache).release(uid)
            case outcomes.ReportLost(uid) if uid in cycle.queue.entries:
                cycle.pending.report(cycle.queue.entries[uid])
            case outcomes.PreemptionFailed(uid, reason):
                cycle.preemption_failed(uid, reason, now)
            case outcomes.ExtendersAnswered():
                self._answers.append(outcome)
            case outcomes.Done(action):
                self._in_flight.discard(
                    (Report, action.message_only) if isinstance(action, Report) else Evict
                )
            case outcomes.RecordLost(namespace):
                cycle.sharing.accounts.change(namespace)
            case outcomes.MonitorUpdated():
                cycle.cache.notify(ClusterEvent.NODE_CHANGED)
            case outcomes.OtherKindsChanged():
                self._nodes.objects.touch(api.StorageClass)
                # As a new node does, this has every waiting pod tried again.
                cycle.cache.notify(ClusterEvent.NODE_ADDED)
                cycle.cache.notify(ClusterEvent.STORAGE)

    def next_actions(self, now: float) -> Sequence[Action] | None:
        """Take one step, which tries at most one pod, or a slice of a gang, and may need no action.

        None means that nothing is due.
        """
        decision: Decision | None
        if self._answers:
            request, answer = self._answers.popleft()
            self._in_flight.discard(request.profile.scheduler_name)
            decision = self._cycle.decide_with_extenders(request.pod, answer, now)
        elif self._check_pending and (actions := [*self._pending_work(now)]):
            return actions
        elif (decision := self._cycle.decide(now)) is None:
            self._check_evictions = True
            return [*self._pending_work(now)] or None
        if decision and decision.node:
            return (self._bind(decision.entry),)
        self._check_pending = True
        parts = [[self._bind(each.entry) for each in part] for part in decision.gang] if decision else []
        return [BindGang(parts)] if parts else ()

    def next_due(self) -> float:
        """When a pod is next to be tried, if nothing else happens: -inf for now, inf for never."""
        return self._cycle.next_due()

    def forget_unconfirmed(self) -> None:
        """For a host that stops leading: drop every action under way, as if the cluster were just listed."""
        self._in_flight.clear()
        self._answers.clear()
        self._cycle.forget_unconfirmed()

    def warm_up(self, now: float = 0) -> None:
        """Once the cluster is listed, and then now and again: count its use, and prepare for a takeover."""
        self._cycle.tick(now)
        if self._warm_at != self._nodes.node_changes.clock and len(self._nodes.by_name()):
            self._warm_at = self._nodes.node_changes.clock
            self._warming.totals(_ANY_POD)

    def unsaved_records(self) -> list[tuple[api.UsageRecord, bool]]:
        """For the leader to store, each with whether it exists. Send `RecordLost` for one that fails."""
        return self._cycle.sharing.accounts.take_unsaved(_RECORD_BATCH)

    def assumed(self, uid: str) -> api.Pod | None:
        """The latest state of a pod whose bind is under way."""
        return self._cycle.assumed(uid)

    def node_of(self, uid: str) -> str | None:
        """Where a pod is bound or assumed."""
        placed = self._cycle.cache.placed(uid)
        return placed[0] if placed else None

    def booking(self, uid: str) -> Booking | None:
        """The volumes that are picked for an assumed pod, until they are bound."""
        return self._nodes.index(VolumeCache).bookings.get(uid)

    def volume_progress(self, tracker: VolumeTracker) -> list[Progress]:
        return tracker.steps(self._nodes)

    def pending_message(self, uid: str) -> str | None:
        """Why a pod's last attempt failed: "" if none has, and None if the pod is not queued here."""
        if entry := self._cycle.queue.entries.get(uid):
            return entry.failure.message if entry.failure else ""
        return None

    def unsupported(self, pod: api.Pod) -> str | None:
        """Why Berth can't tell where the pod may go, and so gives it no node. None for most pods."""
        try:
            return answers.unsupported(self._cycle, pod)
        except PluginError:
            return None  # `pending_message` has that.

    def queue_depths(self) -> dict[str, int]:
        return self._cycle.queue.depths()

    def utilisation(self) -> dict[str, Usage]:
        return utilisation(self._nodes)

    def requested_ratios(self) -> dict[tuple[str, ...], float]:
        return requested_ratios(self._nodes)

    def profiles_in_use(self) -> list[Profile]:
        """Those that some pod has named."""
        return [self.profiles[name] for name in self._cycle.in_use]

    def table_for_monitors(self) -> NodeTable:
        """What `Monitor.look` takes: a monitor keeps its findings in an index of it. Use it for no more."""
        return self._nodes

    def extender_request(self, pod: api.Pod) -> AskExtenders | None:
        """What to ask the extenders before `explain`, if anything. Raises PluginError."""
        framework = self._cycle.frameworks.get(pod.spec.scheduler_name)
        if framework is None or pod.spec.node_name or objects.is_finished(pod):
            return None
        return extenders.request(framework, self._cycle.shapes.info(pod))

    def question_step(self) -> AbstractContextManager[None]:
        """Take each step of a question inside this, so that one which overruns is given up."""
        return self._cycle.timer

    def review(self) -> why.Steps[None]:
        """For a host that only lists a cluster and asks: hold room as a leader's first attempts would."""
        self._cycle.tick(0)
        return turns.review(self._cycle)

    def explain(
        self, pod: api.Pod, external: ExtenderResult | None = None, audience: why.Audience = why.EVERYONE
    ) -> why.Steps[why.Answer]:
        return answers.answer(self._cycle, pod, external or NO_EXTENDERS, audience)

    def disagreement(self, pod: api.Pod, node: str, profile: str) -> str | None:
        """How a profile disagrees with putting the pod on `node` ("" for no node), or None if it agrees."""
        return disagreements.disagreement(self._cycle, pod, node, profile)

    def jobs(
        self, request: api.QueueRequest, audience: why.Audience = why.EVERYONE
    ) -> why.Steps[why.Listing]:
        return listing.listing(self._cycle, request, audience)

    def accounting(
        self, request: api.AccountingRequest, audience: why.Audience = why.EVERYONE
    ) -> why.Steps[why.Accounting]:
        return accounting.accounting(self._cycle, request, audience)

    def census(self) -> why.Steps[why.Census]:
        return listing.census(self._cycle)

    def quotas(self) -> dict[str, list[why.Quota]]:
        return listing.quotas(self._nodes)

    def reservation_age(self) -> float:
        sharing = self._cycle.sharing
        return sharing.now - sharing.reserved_since if sharing.reservation else 0

    def forecast(self, request: api.ForecastRequest) -> forecasts.ExtenderSteps[why.Forecast]:
        return forecasts.forecast(self._cycle, request)

    def replacement(self, pod: api.Pod) -> api.Pod:
        """What the pod's controller would create in its place."""
        return forecasts.replacement(pod, self._nodes)

    def _bind(self, entry: QueuedPod) -> BindPod:
        uid, shape = entry.uid, entry.info.shape
        held, identity = self._cycle.reservations.by_uid[uid], (shape.namespace, entry.pod_name, uid)
        volumes = self.booking(uid) if shape.has_claims else None
        return BindPod(entry.info.held(), identity, held.node, held.annotations, volumes, held.profile)

    def _pending_work(self, now: float) -> Iterator[Action]:
        """The extender calls, reports and evictions that are due, and that the host has room for."""
        self._check_pending, cycle = False, self._cycle
        for name, profile in self.profiles.items():
            is_free = profile.extenders and name not in self._in_flight
            if is_free and (request := cycle.next_extender_request(name, now)):
                self._in_flight.add(name)
                yield request
        for message_only, entries in (False, cycle.pending.unreported), (True, cycle.pending.reworded):
            if (
                entries
                and (Report, message_only) not in self._in_flight
                and (updates := _take_batch(entries))
            ):
                self._in_flight.add((Report, message_only))
                nominates = any(each.nomination != each.pod.status.nominated_node_name for each in updates)
                yield (Nominate if nominates else Report)(updates, message_only)
        if self._check_evictions and Evict not in self._in_flight and (evictions := cycle.evictions()):
            self._in_flight.add(Evict)
            yield Evict(evictions)
        self._check_evictions = False


def _take_batch(entries: OrderedDict[str, QueuedPod]) -> list[StatusUpdate]:
    updates: list[StatusUpdate] = []
    while entries and len(updates) < _REPORT_BATCH:
        if update := status_update(entries.popitem(last=False)[1]):
            updates.append(update)
    return updates


def capacity(
    cluster: Iterable[Change], profiles: Sequence[Profile], pod: api.Pod, tell: Callable[[str], None]
) -> why.Capacity:
    """How many more of a pod fit. It places them, so it takes a scheduler of its own. Raises PluginError."""
    return count_copies(_cycle_of(cluster, profiles), pod, tell)


def propose_moves(
    cluster: Iterable[Change],
    profiles: Sequence[Profile],
    tell: Callable[[str], None],
    pack: bool,
    tolerance: float,
) -> rebalance.Proposal:
    """The moves of `berth rebalance`, also made on a scheduler of its own. Raises PluginError."""
    return rebalance.propose(_cycle_of(cluster, profiles), tell, pack, tolerance)


def _cycle_of(cluster: Iterable[Change], profiles: Sequence[Profile]) -> SchedulingCycle:
    cycle = SchedulingCycle(profiles)
    for change in cluster:
        cycle.observe(change)
    return cycle
