"""Without running filters node by node: where preemption can't help, and its lowest cost elsewhere.

This rests on one thing about filters: one that passes a node both with and without its lower pods
passes it with any part of them. Only attach limits are known to break that, and are allowed for.
"""

import itertools
from collections import Counter
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from berth_scheduler.framework import ALL, Attempt, Filter, Mask, Reads, Rows, Shape
from berth_scheduler.plugins.affinity_terms import terms_of
from berth_scheduler.plugins.host_ports import HostPorts, clashes
from berth_scheduler.plugins.node_affinity import NamedNodes, NodeAffinity
from berth_scheduler.plugins.pod_affinity import PodAffinity
from berth_scheduler.plugins.preemption.estimates import Estimates, Wants, estimate
from berth_scheduler.plugins.preemption.pod_table import Matrix, PodTable, PreemptionCache
from berth_scheduler.plugins.preemption.victims import NO_VICTIMS
from berth_scheduler.plugins.resources_fit import ResourcesFit
from berth_scheduler.plugins.runtimes import Runtimes
from berth_scheduler.plugins.spread import Spread
from berth_scheduler.plugins.taints import Taints
from berth_scheduler.plugins.unschedulable import Unschedulable
from berth_scheduler.plugins.volumes import AttachLimits, DiskConflicts, SoleUse
from berth_scheduler.plugins.volumes.attach_limits import Wanted
from berth_scheduler.plugins.volumes.claims import named_claims

_UNRESOLVABLE = (NamedNodes, Unschedulable, Taints, NodeAffinity, Runtimes)


class Candidates(NamedTuple):
    # The rows where evicting might make room, and for each row a lower bound (floor) on its `Cost`.
    possible: Mask
    floors: Matrix
    # The rows where only resources stand in the way. There the floor is the cost of these slots' pods.
    settled: Mask
    victims: NDArray[np.uint8]
    # How many rows each reason rules out, and the rows whose reasons only a trial can tell.
    reasons: Counter[str]
    unexplained: Mask
    wants: Wants


def find_candidates(attempt: Attempt, cache: PreemptionCache, potential: Mask) -> Candidates:
    nodes, priority, filters = attempt.nodes, attempt.pod.shape.spec.priority, attempt.filters
    asks: Any = next((need for plugin, need in filters if type(plugin) is ResourcesFit), ())
    wants = tuple((resource, amount) for _, resource, amount in asks)
    estimates = cast(Estimates, cache.column(estimate, wants, priority).read())

    unknown = estimates.unknown & potential
    # The estimates count the pod's own nomination as another pod's, so they are wrong on that row.
    if (own := nodes.row_of(nodes.nominations.node_of(attempt.pod.pod.metadata.uid))) is not None:
        unknown[own] = potential[own]
    possible = potential & estimates.outranks & ~unknown
    unexplained = possible | unknown
    reasons = Counter({NO_VICTIMS: int(np.count_nonzero(potential & ~unexplained))})
    # Where it takes a trial to know what one of the filters so far will say.
    contested = np.zeros_like(possible)
    # The slot of a pod that the top victim is at least as important as.
    tops = estimates.top

    # The potential rows have passed any filters at the head of the list that no eviction could satisfy.
    for plugin, need in itertools.dropwhile(lambda each: type(each[0]) in _UNRESOLVABLE, filters):
        unresolvable = {}
        if type(plugin) is ResourcesFit:
            unresolvable = {reason: estimates.short[:, index] for index, (reason, _, _) in enumerate(asks)}
        elif plugin.reads is Reads.NODE:
            unresolvable = dict(plugin.filter(need, nodes, ALL))
        else:
            contested |= estimates.has_nominated
            if isinstance(plugin, AttachLimits):
                # Such a node passes only while it keeps a pod that shares the volumes, or few enough others.
                contested |= plugin.overfull(cast(Wanted, need), nodes, ALL)
            for reason, rows in plugin.filter(need, nodes, ALL).items():
                if (rows := rows & possible).any():
                    obstacle = cache.column(last_obstacle, plugin, need, priority).read()
                    curable = rows & (obstacle >= 0) & plugin.evicting_may_help(need, reason, nodes, ALL)
                    tops = np.where(curable, np.minimum(tops, obstacle), tops)
                    contested |= curable
                    unresolvable[reason] = rows & ~curable
        explained = possible & ~contested
        for reason, rows in unresolvable.items():
            if not np.count_nonzero(rows):
                continue
            reasons[reason] += int(np.count_nonzero(rows & explained))
            unexplained &= ~(rows & explained)
            possible &= ~rows

    floors = estimates.cost.copy(order="F")
    # A nominated pod can bring in a filter that has nothing to say without it.
    settled = possible & ~contested & ~estimates.has_nominated & estimates.lacking
    loose = np.flatnonzero(possible & ~settled)
    if len(loose):
        floors[loose] = _loose_floors(cache.pod_table, estimates.least[loose], loose, tops[loose])
    floors[unknown.nonzero()] = -np.inf
    return Candidates(possible | unknown, floors, settled, estimates.victims, reasons, unexplained, wants)


def _loose_floors(
    pod_table: PodTable, least: Matrix, rows: NDArray[np.intp], tops: NDArray[np.intp]
) -> Matrix:
    broken, evictions, others = least.T
    priority = pod_table.priority[rows, tops]
    return np.column_stack([broken, priority, priority + others, evictions, -pod_table.start[rows, tops]])


def last_obstacle(pod_table: PodTable, plugin: Filter[Any], need: Any, priority: int, rows: Rows) -> Any:
    """The slot of each row's least important lower pod that the filter could object to, or -1."""
    codes = pod_table.shape[rows]
    lower = pod_table.priority[rows] < priority
    lower &= np.arange(codes.shape[-1]) < pod_table.residents[rows, None]
    distinct = np.unique(codes[lower]).tolist()
    mattering = np.zeros(len(pod_table.shapes) + 1, bool)
    mattering[distinct] = [_matters(plugin, need, pod_table.shapes[code - 1]) for code in distinct]
    return np.where(lower & mattering[codes], np.arange(codes.shape[-1]), -1).max(axis=-1)


def _matters(plugin: Filter[Any], need: Any, pod: Shape) -> bool:
    """False only if the filter answers the same with and without this pod. A subclass may differ."""
    kind = type(plugin)
    if kind is HostPorts:
        return clashes(need, pod.host_ports)
    if kind is Spread:
        return any(constraint.pods.picks(pod) for constraint in need)
    if kind is PodAffinity:
        return (
            (need.required is not None and need.required.pods.picks(pod))
            or any(pods.picks(pod) for pods, _ in need.avoided)
            or any(term in terms_of(pod) for term, _ in need.repelled_by)
        )
    if kind is SoleUse:
        return not need.isdisjoint(named_claims(pod))
    if kind in (AttachLimits, DiskConflicts):
        return bool(pod.spec.volumes)
    return True
