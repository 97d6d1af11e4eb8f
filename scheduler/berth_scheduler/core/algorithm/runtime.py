"""Runs a profile's plugins over the node table: filter, score, select."""

import math
import random
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from berth_scheduler.core.algorithm.nominated import FilterStatus, NominatedRejections
from berth_scheduler.core.algorithm.plans import Filtering, Plan, Plans, Scoring, Stage, runs_last
from berth_scheduler.core.algorithm.stage_columns import KEPT, KEPT_OF_USAGE, StageColumns
from berth_scheduler.core.algorithm.stopwatch import Stopwatch
from berth_scheduler.framework import (
    ALL,
    ClusterEvent,
    Column,
    Filter,
    Mask,
    NodeTable,
    Reads,
    RelativeScorer,
    Rows,
    Scorer,
    Scores,
    Shape,
)
from berth_scheduler.framework.columns import as_slice
from berth_scheduler.framework.plugin import PluginError
from berth_scheduler.framework.profile import Profile

# Where many nodes tie, trying random nodes until one has the top score is quicker than listing them.
_RANDOM_PROBES = 12

Totals = NDArray[np.float64]
RowList = NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class NoFit:
    """Why a pod fits nowhere, and what could change that."""

    message: str
    wakes_on: ClusterEvent


class Rejection(NamedTuple):
    """The rows that one reason rules out, of those that passed all earlier filters."""

    plugin: Filter[Any]
    need: Hashable
    reason: str
    rows: Mask


class ExtenderResult(NamedTuple):
    """What the extenders said about one pod, as more filters and scores. The core adds its own here too."""

    # They come after the profile's own.
    filters: Sequence[Filtering] = ()
    # Points to add, by node name.
    scores: Mapping[str, float] = {}
    # The nodes where it may not preempt.
    spared: Collection[str] = ()


NO_EXTENDERS = ExtenderResult()


class Framework:
    """Chooses nodes, and changes nothing. Its answers depend only on the table's contents and the seed.

    A pod's `uid` matters only in that its own nomination doesn't count against it. Any method may
    raise PluginError.
    """

    def __init__(self, nodes: NodeTable, profile: Profile, seed: int | None = None) -> None:
        self.nodes = nodes
        self.profile = profile
        self.stopwatch = Stopwatch()
        self.plan = Plans(nodes, profile, self.stopwatch).of
        # The total scores behind the latest choice, if it scored. They hold until the table changes.
        self.chosen_by: Totals | None = None
        self._seed = profile.seed if seed is None else seed
        self._random = random.Random()
        self._columns = StageColumns(nodes, self.stopwatch)
        self._nominated_rejections = lru_cache(KEPT_OF_USAGE)(lambda *_key: NominatedRejections(nodes))
        self._raw_column = lru_cache(KEPT)(self._new_raw_column)
        self._diagnosis = lru_cache(KEPT)(lambda pod, uid, _clock: self._diagnose(pod, uid, NO_EXTENDERS))

    def choose(self, pod: Shape, uid: str = "", external: ExtenderResult = NO_EXTENDERS) -> str | NoFit:
        """The pod's nominated node if it fits there; else one with the top total, drawn among equals."""
        nodes = self.nodes
        rows = nodes.by_name()
        if not len(rows):
            return NoFit("no nodes available to schedule pods", ClusterEvent.NODE_ADDED)
        nominated, self.chosen_by = nodes.nominations.node_of(uid), None
        if nominated and (row := nodes.row_of(nominated)) is not None and self.fits(pod, uid, row, external):
            return nominated
        totals = self.chosen_by = self.totals(pod, uid, external)
        top = totals.item(totals.argmax())
        if math.isnan(top):
            fault = ValueError("it gave a score that is not a number")
            feasible = (totals != -np.inf).nonzero()[0]
            for step in self.plan(pod).scorers:
                if not np.isfinite(self._weighted(step, feasible)).all():
                    raise PluginError(step[0], fault)
            raise fault
        if top > -np.inf:
            return nodes.infos[self._draw(rows, totals, top)].name
        return self.diagnose(pod, uid, external)[0]

    def diagnose(
        self, pod: Shape, uid: str = "", external: ExtenderResult = NO_EXTENDERS
    ) -> tuple[NoFit, Mask]:
        """Why a pod fits nowhere, and the rows where evicting might cure that. Don't change the array."""
        if external is NO_EXTENDERS:
            return self._diagnosis(pod, uid if self.nodes.nominations.node_of(uid) else "", self.nodes.clock)
        return self._diagnose(pod, uid, external)

    def totals(self, pod: Shape, uid: str = "", external: ExtenderResult = NO_EXTENDERS) -> Totals:
        """Each row's weighted score, or -inf where the pod can't go. Don't change or keep the array.

        A scorer that gives every node the same may be left out of it.
        """
        plan = self.plan(pod)
        if plan.refusal:
            return np.full(len(self.nodes.infos), -np.inf)
        totals: Totals = self._columns.read(plan.by_usage)
        for stage in plan.uncached:
            if not (stage.passes_all and stage.passes_all()):
                totals = self._columns.evaluate(stage, ALL, totals)
        if self.nodes.nominations.by_node:
            for rows in self._held_for_nominated(pod, uid, totals > -np.inf).values():
                totals = np.where(rows, -np.inf, totals)
        if external is not NO_EXTENDERS:
            totals = totals + self._extender_points(external)
        if (deciding := self._deciding(plan)) and len(feasible := (totals > -np.inf).nonzero()[0]):
            totals = totals.copy()
            totals[as_slice(feasible)] += reduce(add, [self._weighted(step, feasible) for step in deciding])
        return totals

    def suitable(self, pod: Shape) -> Mask:
        """The rows that pass the filters which read only the Node object, and so ignore its pods."""
        plan = self.plan(pod)
        return self.nodes.present & (not plan.refusal and self._columns.read(plan.by_node) > -np.inf)

    def scores(self, pod: Shape, feasible: RowList, rows: RowList | None = None) -> dict[str, Scores]:
        """Each scorer's weighted score on the feasible rows (in rising order), or on some of them."""
        rows = feasible if rows is None else rows
        found: dict[str, Scores] = {}
        for step in self.plan(pod).scorers if len(rows) else ():
            if runs_last(step[0]) and not self._is_uniform(step):
                scores = self._weighted(step, feasible)[feasible.searchsorted(rows)]
            else:
                scores = self._weighted(step, rows)
            found[step[0].name] = found.get(step[0].name, 0) + scores
        return found

    def rejections(
        self, pod: Shape, uid: str = "", external: ExtenderResult = NO_EXTENDERS
    ) -> Iterator[Rejection]:
        """Why nodes are ruled out. Each node appears under the first filter that it fails."""
        plan, passing = self.plan(pod), self.nodes.present.copy()
        if plan.refusal:
            yield Rejection(plan.refusal[0], None, plan.refusal[1], passing)
            return
        filters = plan.filters
        # Mostly the cached column shows that every node passes the filters that read only the node.
        if np.count_nonzero(self._columns.read(plan.by_node) != -np.inf) == len(self.nodes.by_name()):
            filters = [each for each in filters if each[0].reads is not Reads.NODE]
        yield from self._reject_rows(filters, passing)
        for status, rows in self._held_for_nominated(pod, uid, passing).items():
            passing &= ~rows
            yield Rejection(*status, rows.copy())
        yield from self._reject_rows(external.filters, passing)

    def fits(self, pod: Shape, uid: str, row: int, external: ExtenderResult = NO_EXTENDERS) -> bool:
        """Whether the pod passes every filter on one row, both with and without those nominated there."""
        return not self.run_filters(pod, uid, row) and not self._first_failure(external.filters, row)

    def run_filters(self, pod: Shape, uid: str, row: int) -> list[FilterStatus]:
        """The reasons of the first filter that one row fails, with those nominated there or else without."""
        return self._run_filters_with_nominated(pod, uid, row) or self._run_filters_alone(pod, row)

    def _reject_rows(self, filters: Sequence[Filtering], passing: Mask) -> list[Rejection]:
        """Takes the rejected rows out of `passing`."""
        rejections = []
        for plugin, need in filters:
            try:
                reasons = self.stopwatch.call(plugin, "Filter", plugin.filter, need, self.nodes, ALL)
                found = [Rejection(plugin, need, reason, rows & passing) for reason, rows in reasons.items()]
            except Exception as error:
                raise PluginError(plugin, error) from error
            for rejection in found:
                if np.count_nonzero(rejection.rows):
                    passing &= ~rejection.rows
                    rejections.append(rejection)
        return rejections

    def _run_filters_alone(self, pod: Shape, row: int) -> list[FilterStatus]:
        plan = self.plan(pod)
        if plan.refusal:
            return [FilterStatus(plan.refusal[0], None, plan.refusal[1])]
        return self._first_failure(plan.filters, row)

    def _first_failure(self, filters: Sequence[Filtering], row: int) -> list[FilterStatus]:
        """The reasons of the first filter that one row fails."""
        for plugin, need in filters:
            try:
                reasons = plugin.filter(need, self.nodes, row).items()
                if found := [FilterStatus(plugin, need, reason) for reason, out in reasons if out]:
                    return found
            except Exception as error:
                raise PluginError(plugin, error) from error
        return []

    def _run_filters_with_nominated(self, pod: Shape, uid: str, row: int) -> list[FilterStatus]:
        ahead = self.nodes.nominations.ahead_of(uid, pod.spec.priority, self.nodes.infos[row].name)
        if not ahead:
            return []
        with self.nodes.trial(row, adding=ahead):
            return self._run_filters_alone(pod, row)

    def _held_for_nominated(self, pod: Shape, uid: str, passing: Mask) -> dict[FilterStatus, Mask]:
        """The passing rows where the pod doesn't fit beside the others that are nominated there."""
        nodes, filters = self.nodes, tuple(self.plan(pod).filters)
        if not nodes.nominations.by_node:
            return {}
        if nodes.open_trials or any(plugin.reads is Reads.CLUSTER for plugin, _ in filters):
            cached = NominatedRejections(nodes)
        else:
            cached = self._nominated_rejections(pod, filters, nodes.objects.changes.clock, len(passing))
        found = cached.read(passing, partial(self._run_filters_with_nominated, pod, ""))
        own = nodes.row_of(nodes.nominations.node_of(uid))
        if own is None or not passing[own]:
            return found
        alone = np.arange(len(passing)) == own
        found = {each: kept for each, rows in found.items() if np.count_nonzero(kept := rows & ~alone)}
        for each in self._run_filters_with_nominated(pod, uid, own):
            found[each] = found.get(each, False) | alone
        return found

    def _extender_points(self, external: ExtenderResult) -> Totals:
        extra: Totals = self._columns.evaluate(Stage(Reads.CLUSTER, tuple(external.filters), ()), ALL)
        for name, points in external.scores.items():
            if (row := self.nodes.row_of(name)) is not None:
                extra[row] += points
        return extra

    def _draw(self, rows: RowList, totals: Totals, top: float) -> int:
        """One of the rows whose total is `top`, each as likely as any other."""
        if self._seed is not None:
            # Seed from the table's state alone, so that a new leader or an offline plan breaks the tie the
            # same way.
            self._random.seed(self._seed + (self.nodes.pod_count << 32))
        draw, count = self._random.random, len(rows)
        for _ in range(_RANDOM_PROBES):
            row: int = rows.item(int(draw() * count))
            if totals.item(row) == top:
                return row
        best = (totals == top).take(rows).nonzero()[0]
        return int(rows[best[int(draw() * len(best))]])

    def _diagnose(self, pod: Shape, uid: str, external: ExtenderResult) -> tuple[NoFit, Mask]:
        counts: Counter[str] = Counter()
        wakes_on = ClusterEvent.NODE_ADDED
        refusal, potential = self.plan(pod).refusal, self.nodes.present.copy()
        for plugin, need, reason, rows in self.rejections(pod, uid, external):
            counts[reason] += int(np.count_nonzero(rows))
            wakes_on |= plugin.wakes_on
            try:
                potential &= ~rows | (not refusal and plugin.evicting_may_help(need, reason, self.nodes, ALL))
            except Exception as error:
                raise PluginError(plugin, error) from error
        if external.spared:
            potential &= ~self.nodes.names.among(external.spared, ALL)
        # Sorted as text, count and all, as kube-scheduler does.
        reasons = (
            refusal[1] if refusal else ", ".join(sorted(f"{n} {reason}" for reason, n in counts.items()))
        )
        return NoFit(f"0/{len(self.nodes.by_name())} nodes are available: {reasons}.", wakes_on), potential

    def _new_raw_column(self, scorer: Scorer[Any], need: Hashable) -> Column:
        log = self.nodes.node_changes if scorer.reads is Reads.NODE else self.nodes.usage_changes
        return Column(log, partial(self._raw, scorer, need))

    def _deciding(self, plan: Plan) -> Sequence[Scoring]:
        """The scorers that run last, without those that give every node the same score."""
        clock = self.nodes.node_changes.clock
        if plan.deciding_at != clock:
            plan.deciding = [step for step in plan.last if not self._is_uniform(step)]
            if Reads.USAGE not in [step[0].reads for step in plan.last]:
                plan.deciding_at = clock
        return plan.deciding

    def _is_uniform(self, step: Scoring) -> bool:
        scorer, need, _ = step
        return scorer.reads is not Reads.CLUSTER and self._raw_column(scorer, need).is_uniform(
            self.nodes.by_name()
        )

    def _raw(self, scorer: Scorer[Any], need: Hashable, rows: Rows) -> Scores:
        try:
            scores = self.stopwatch.call(scorer, "Score", scorer.score, need, self.nodes, rows)
            shape = rows.shape if isinstance(rows, np.ndarray) else self.nodes.present[rows].shape
            if scorer.reads is Reads.CLUSTER and getattr(scores, "shape", None) == shape:
                return scores.astype(float, copy=False)
            # The sum gives floats of our own to cache, one for each row, whatever the plugin returned.
            return scores + np.zeros(shape)
        except Exception as error:
            raise PluginError(scorer, error) from error

    def _weighted(self, step: Scoring, rows: RowList) -> Scores:
        scorer, need, weight = step
        if not isinstance(scorer, RelativeScorer):
            return self._raw(scorer, need, rows) * weight
        kept = scorer.reads is not Reads.CLUSTER
        raw = self._raw_column(scorer, need).read()[rows] if kept else self._raw(scorer, need, rows)
        try:
            return self.stopwatch.call(scorer, "Score", scorer.normalize, need, raw) * weight
        except Exception as error:
            raise PluginError(scorer, error) from error
