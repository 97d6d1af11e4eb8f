"""Place a pod near some pods and away from others, by its own terms and by those of the placed pods."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import chain, islice
from operator import and_, iadd, or_
from typing import NamedTuple

import numpy as np

from berth_scheduler.framework import (
    ClusterEvent,
    Filter,
    Mask,
    NodeTable,
    RelativeScorer,
    Rows,
    Scores,
    Shape,
)
from berth_scheduler.plugins.affinity_terms import HeldTerms, Term, TermKind, terms_of
from berth_scheduler.plugins.domains import Partition, Tally, Topology
from berth_scheduler.plugins.label_index import PodSelector
from berth_scheduler.plugins.pod_counts import PodCounts

_AFFINITY = "node(s) didn't match pod affinity rules"
_ANTI_AFFINITY = "node(s) didn't match pod anti-affinity rules"
_OF_EXISTING = "node(s) didn't satisfy existing pods anti-affinity rules"


class RequiredAffinity(NamedTuple):
    """A pod's required affinity. Only pods that match all of its terms count, in each term's domain."""

    pods: PodSelector
    partitions: tuple[Partition, ...]
    includes_itself: bool


class Rules(NamedTuple):
    required: RequiredAffinity | None
    avoided: tuple[tuple[PodSelector, Partition], ...]
    # The placed pods' anti-affinity terms that are about this pod, and where their holders are.
    repelled_by: tuple[tuple[Term, Tally], ...]


class PodAffinity(Filter[Rules]):
    name = "InterPodAffinity"
    sees_requests = False
    wakes_on = (
        ClusterEvent.POD_ARRIVED
        | ClusterEvent.POD_LEFT
        | ClusterEvent.NODE_LABELS
        | ClusterEvent.NODE_REMOVED
        | ClusterEvent.GROUPS
    )

    def prepare(self, pod: Shape, nodes: NodeTable) -> Rules | None:
        own, held = terms_of(pod), nodes.index(HeldTerms).concerning(pod)
        if not own and not held:
            return None
        rules = Rules(
            _required_affinity(pod, [term for term in own if term.kind is TermKind.ATTRACTS], nodes),
            tuple((term.resolve(nodes), term.partition) for term in own if term.kind is TermKind.REPELS),
            tuple((term, holders) for term, holders in held if term.kind is TermKind.REPELS),
        )
        return rules if any(rules) else None

    def filter(self, need: Rules, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        topology = nodes.index(Topology)
        avoided = (
            (nodes.index(PodCounts).tally(pods), partition)
            for pods, partition in nodes.timer.checking(need.avoided)
        )
        repelling = ((holders, term.partition) for term, holders in need.repelled_by)
        found = {_AFFINITY: _unmet(need.required, nodes, rows)} if need.required else {}
        for reason, unwanted in (_ANTI_AFFINITY, avoided), (_OF_EXISTING, repelling):
            near = [
                topology.totals(tally, partition).occupied(rows)
                for tally, partition in unwanted
                if tally.rows
            ]
            if near:
                mask = reduce(or_, near)
                # A node gives only the first reason that applies.
                for earlier in found.values():
                    mask &= ~earlier
                found[reason] = mask
        return found

    def evicting_may_help(self, need: Rules, reason: str, nodes: NodeTable, rows: Rows) -> Mask:
        return reason != _AFFINITY

    def particulars(self, need: Rules, reason: str, nodes: NodeTable, row: int) -> str:
        if reason == _AFFINITY and need.required:
            return _missing_affinity(need.required, nodes, row)
        if reason == _ANTI_AFFINITY:
            for pods, partition in need.avoided:
                if name := _neighbour(nodes.index(PodCounts).tally(pods), pods.picks, partition, nodes, row):
                    return f"it avoids {pods}, and {name} has the same {partition.key}"
        else:
            for term, holders in sorted(
                need.repelled_by, key=lambda held: (str(held[0].pods), held[0].partition)
            ):
                if name := _neighbour(holders, partial(_holds, term), term.partition, nodes, row):
                    return f"{name} avoids {term.resolve(nodes)}, and has the same {term.partition.key}"
        return "a pod that is nominated to the node conflicts with it"


class Preferences(NamedTuple):
    """What each pod in a node's domain adds to its score: by this pod's terms, and by those of others."""

    own: tuple[tuple[PodSelector, Partition, int], ...]
    held: tuple[tuple[Tally, Partition, int], ...]


class PreferredPodAffinity(RelativeScorer[Preferences]):
    """`hard_weight` is the worth of a placed pod's required affinity to this pod.

    With `ignore_preferred_of_existing`, a pod that has no preferences of its own isn't scored.
    """

    name = "InterPodAffinity"
    sees_requests = False

    def __init__(self, hard_weight: int = 1, ignore_preferred_of_existing: bool = False) -> None:
        self.hard_weight = hard_weight
        self.ignore_preferred_of_existing = ignore_preferred_of_existing

    def prepare(self, pod: Shape, nodes: NodeTable) -> Preferences | None:
        own = [
            (term.resolve(nodes), term.partition, term.weight)
            for term in terms_of(pod)
            if term.kind is TermKind.PREFERS
        ]
        if self.ignore_preferred_of_existing and not own:
            return None
        held = [
            (holders, term.partition, weight)
            for term, holders in nodes.index(HeldTerms).concerning(pod)
            if (weight := self.hard_weight if term.kind is TermKind.ATTRACTS else term.weight)
        ]
        return Preferences(tuple(own), tuple(held)) if own or held else None

    def score(self, need: Preferences, nodes: NodeTable, rows: Rows) -> Scores:
        topology = nodes.index(Topology)
        own = (
            (nodes.index(PodCounts).tally(pods), partition, weight)
            for pods, partition, weight in nodes.timer.checking(need.own)
        )
        # Summed by domain first, so that the nodes are gone through once for each key and not for each term.
        points: dict[Partition, Scores] = {}
        for tally, partition, weight in chain(own, need.held):
            if tally.rows and nodes.has_label(partition.key or ""):
                more = topology.totals(tally, partition).by_domain * float(weight)
                points[partition] = points[partition] + more if partition in points else more
        by_row = [each.take(topology.domains(partition).of_row[rows]) for partition, each in points.items()]
        return reduce(iadd, by_row) if by_row else 0

    def normalize(self, need: Preferences, raw: Scores) -> Scores:
        low, high = raw[raw.argmin()], raw[raw.argmax()]
        # Dividing first, as kube-scheduler does, makes some scores one less.
        return np.floor((raw - low) / (high - low) * 100) if high > low else np.zeros(len(raw))


def _required_affinity(pod: Shape, terms: list[Term], nodes: NodeTable) -> RequiredAffinity | None:
    if not terms:
        return None
    wanted = [term.resolve(nodes) for term in terms]
    limits = [each.namespaces for each in wanted if each.namespaces is not None]
    pods = PodSelector(
        frozenset.intersection(*limits) if limits else None,
        tuple(dict.fromkeys(requirement for each in wanted for requirement in each.labels)),
    )
    return RequiredAffinity(pods, tuple(dict.fromkeys(term.partition for term in terms)), pods.picks(pod))


def _unmet(required: RequiredAffinity, nodes: NodeTable, rows: Rows) -> Mask:
    if not all(nodes.has_label(partition.key or "") for partition in required.partitions):
        return np.ones_like(nodes.present[rows])[()]
    tally, topology = nodes.index(PodCounts).tally(required.pods), nodes.index(Topology)
    totals = [topology.totals(tally, partition) for partition in required.partitions]
    # The first pod with affinity to its own kind may go to any labelled node, or none could start.
    if required.includes_itself and not any(np.count_nonzero(each.by_domain) for each in totals):
        return ~reduce(and_, [each.domains.labelled[rows] for each in totals])
    return ~reduce(and_, [each.occupied(rows) for each in totals])


def _missing_affinity(required: RequiredAffinity, nodes: NodeTable, row: int) -> str:
    labels = nodes.infos[row].node.metadata.labels
    lacking = [*islice((key for each in required.partitions if (key := each.key or "") not in labels), 4)]
    if lacking:
        return f"no label {', '.join(lacking[:3])}" + (", ..." if lacking[3:] else "")
    counts = nodes.index(PodCounts)
    empty = [
        str(each.key) for each in required.partitions if not counts.totals(required.pods, each).occupied(row)
    ]
    return f"it needs {required.pods}, and none has the same {' or '.join(empty)}"


def _holds(term: Term, pod: Shape) -> bool:
    return term in terms_of(pod)


def _neighbour(
    tally: Tally, tallied: Callable[[Shape], bool], partition: Partition, nodes: NodeTable, row: int
) -> str:
    """One of the tally's pods in the row's domain, or "": the first by the name of its node, then its own."""
    topology = nodes.index(Topology)
    totals = topology.totals(tally, partition)
    if not totals.occupied(row):
        return ""
    hosts = (totals.domains.counted_in == totals.domains.of_row[row]) & (topology.per_row(tally) > 0)
    rows = nodes.by_name()
    pods = nodes.infos[rows[hosts[rows].argmax()]].pods.values()
    return min(f"pod {each.shape.namespace}/{each.pod.metadata.name}" for each in pods if tallied(each.shape))
