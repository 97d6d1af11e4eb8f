"""Finds the nodes on which a job that lacks room can start soonest. It changes nothing."""

import contextlib
import enum
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from berth_scheduler.core.algorithm.runtime import Framework
from berth_scheduler.core.queue.unschedulable import least_free
from berth_scheduler.core.sharing import openings
from berth_scheduler.core.sharing.accounts import Accounts, allocatable
from berth_scheduler.core.sharing.ends import Ends, Floats
from berth_scheduler.core.sharing.openings import Openings
from berth_scheduler.core.sharing.reservation import Job, Reservation
from berth_scheduler.framework import Mask, NodeTable, PodInfo, Reads
from berth_scheduler.framework.plugin import ResourceFilter
from berth_scheduler.framework.steps import LONGEST_STEP
from berth_scheduler.plugins import queues
from berth_scheduler.plugins.gpu import devices
from berth_scheduler.plugins.preemption import DefaultPreemption

# How many openings a job's filters may turn down before it goes without.
_MOST_REFUSALS = 200


class Obstacle(enum.StrEnum):
    """Why no room is held for a job."""

    TOO_LARGE = "it is too large for the nodes that suit it, even when they are empty"
    ENDLESS = "it is blocked by pods that never end, or that have run for too long to be waited for"
    RULES = "its other rules, or its queue's quota, would keep it out even once there is room"
    BUSY = "the scheduler is still reading when pods will end"


class _Part(NamedTuple):
    """Pods of one size."""

    pods: list[PodInfo]
    framework: Framework
    size: dict[str, int]
    suits: Mask
    # The filters that counting resources does not answer: quota's, and any others.
    has_quota: bool
    has_rules: bool


class _Choice(NamedTuple):
    # A row for each pod.
    rows: NDArray[np.intp]
    time: float
    awaited: int


class Planner:
    def __init__(self, nodes: NodeTable, frameworks: Mapping[str, Framework], accounts: Accounts, ends: Ends):
        self._nodes, self._frameworks, self._accounts, self._ends = nodes, frameworks, accounts, ends

    def plan(self, job: Job, stays_firm: bool = False) -> Reservation | Obstacle:
        """Plan a reservation for the job, or say why there is none. Raises PluginError.

        With `stays_firm`, a start time that deadlines guarantee is never traded for an earlier estimate.
        """
        nodes, ends, parts = self._nodes, self._ends, [*map(self._part, job.parts)]
        for part in parts:
            empty = {name: allocatable(nodes, name) for name in part.size}
            if not part.size or openings.slots(part.size, empty)[part.suits].sum() < len(part.pods):
                return Obstacle.TOO_LARGE
        if not self._accounts.has_finite_pods():
            return Obstacle.ENDLESS
        if not ends.refresh():
            return Obstacle.BUSY
        below = _preempts_below(parts[0])
        firm, soft = ends.times(below)
        has_soft = bool((soft < np.inf).any())
        best, is_firm = self._choose(parts, firm, is_firm=True), True
        if has_soft and not (stays_firm and isinstance(best, _Choice)):
            guess = self._choose(parts, np.minimum(firm, soft), is_firm=False)
            if isinstance(best, Obstacle) or (isinstance(guess, _Choice) and guess.time < best.time):
                best, is_firm = guess, False
        if isinstance(best, Obstacle):
            return best
        soonest = best if is_firm else self._choose(parts, np.where(soft < np.inf, 0, firm), is_firm=True)
        horizon = soonest.time if isinstance(soonest, _Choice) else 0
        is_exclusive = any(part.has_rules for part in parts)
        made = Reservation(
            job, nodes, best.rows, best.time, is_firm, horizon, below, best.awaited > 1, is_exclusive
        )
        made.recount(ends)
        return made

    def _part(self, pods: list[PodInfo]) -> _Part:
        nodes, shape = self._nodes, pods[0].shape
        framework = self._frameworks[shape.spec.scheduler_name]
        plan, has_quota, has_rules = framework.plan(shape), False, False
        for plugin, need in plan.filters:
            if isinstance(plugin, devices.DevicesFit) and isinstance(need, devices.Ask):
                is_shared = (nodes.index(devices.Devices).whole(slice(None)) < np.inf).any()
                has_rules |= need.is_fraction or bool(is_shared)
            elif isinstance(plugin, queues.Quota):
                has_quota = True
            elif plugin.reads is not Reads.NODE and not isinstance(plugin, ResourceFilter):
                has_rules = True
        size = least_free(plan, nodes)
        if devices.FRACTION in shape.annotations and nodes.has_resource(devices.RESOURCE):
            size[devices.RESOURCE] = 1
        return _Part(pods, framework, size, framework.suitable(shape), has_quota, has_rules)

    def _choose(self, parts: list[_Part], times: Floats, is_firm: bool) -> _Choice | Obstacle:
        """Where the job goes if each pod ends at its time."""
        nodes, rows, time, awaited = self._nodes, [], 0.0, 0
        free = self._free({name for part in parts for name in part.size})
        with contextlib.ExitStack() as supposed:
            for part in parts:
                found = openings.find(part.size, free, part.suits, self._ends, times)
                # Estimated end times are unreliable, so with those prefer waiting for the fewest pods.
                order = np.lexsort((found.times,) if is_firm else (found.times, found.awaited))
                if (taken := found.first(order, len(part.pods))) is None:
                    return Obstacle.ENDLESS
                if (part.has_quota or part.has_rules) and (part.has_rules or taken.times.any()):
                    taken = self._verified(part, found, order, times, supposed)
                elif is_firm:
                    # Room that comes free last is taken first, which leaves the most to others meanwhile.
                    order = order[found.times[order] <= taken.times[-1]][::-1]
                    taken = found.first(order, len(part.pods))
                if taken is None:
                    return Obstacle.RULES
                rows.append(np.repeat(taken.rows, taken.pods.astype(np.intp)))
                time, awaited = max(time, taken.times.max()), awaited + int(taken.awaited.sum())
                if part is not parts[-1]:
                    pods = np.bincount(rows[-1], minlength=len(nodes.infos))
                    free = {name: left - pods * float(part.size.get(name, 0)) for name, left in free.items()}
        return _Choice(np.concatenate(rows), float(time), awaited)

    def _free(self, resources: set[str]) -> dict[str, Floats]:
        """Below zero where a node is overbooked. Room that a pod is nominated to is not free."""
        nodes = self._nodes
        free = {name: allocatable(nodes, name) - nodes.resource(name).requested for name in resources}
        for node, pods in nodes.nominations.by_node.items():
            if (row := nodes.row_of(node)) is not None:
                for name in resources:
                    free[name][row] -= sum(pod.shape.requests.get(name, 0) for pod in pods.values())
        return free

    def _verified(
        self,
        part: _Part,
        found: Openings,
        order: NDArray[np.intp],
        times: Floats,
        supposed: contextlib.ExitStack,
    ) -> Openings | None:
        """The first openings that the real filters accept, with the pods that have ended by then gone."""
        nodes, left, refusals = self._nodes, [*part.pods], 0
        taken = found.pick(order)
        for at, (row, time, count) in enumerate(zip(*(each.tolist() for each in taken[:3]), strict=True)):
            slots, there = self._ends.slots_on(row), nodes.infos[row].pods
            gone = [uid for uid, slot in slots.items() if times[slot] <= time and uid in there]
            supposed.enter_context(nodes.trial(row, without=gone))
            taken.pods[at] = 0
            while left and taken.pods[at] < count:
                uid = left[-1].pod.metadata.uid
                # Once a huge gang has used up the time, skip the filters and go by resources alone.
                if nodes.timer.elapsed() < LONGEST_STEP / 4:
                    if not part.framework.fits(left[-1].shape, uid, row):
                        refusals += not taken.pods[at]
                        break
                    supposed.enter_context(nodes.trial(row, adding={uid: left[-1]}))
                taken.pods[at] += 1
                left.pop()
            if not left:
                return taken.pick(taken.pods[: at + 1].nonzero()[0])
            if refusals > _MOST_REFUSALS:
                break
        return None


def _preempts_below(part: _Part) -> float:
    spec = part.pods[0].shape.spec
    may_preempt = spec.preemption_policy != "Never" and not part.has_quota
    has_plugin = any(isinstance(each, DefaultPreemption) for each in part.framework.profile.post_filters)
    return spec.priority if may_preempt and has_plugin else -math.inf
