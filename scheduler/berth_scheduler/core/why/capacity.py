"""How many more of a pod fit, and what then stands in the way. It fills the given scheduler's cache."""

from collections import Counter
from collections.abc import Callable
from typing import Any, TypedDict

import numpy as np

from berth import api
from berth.machinery.objects import name_of
from berth_scheduler.core.algorithm.runtime import Framework, NoFit
from berth_scheduler.core.cycle import SchedulingCycle
from berth_scheduler.core.why import answers
from berth_scheduler.framework import ALL, Filter, Mask, NodeTable, PodInfo, Reads, Shape, Unplaceable
from berth_scheduler.plugins.gpu.devices import Devices, DevicesFit
from berth_scheduler.plugins.resources_fit import Asks, ResourcesFit

# For a profile that sets no limit, such as one without NodeResourcesFit.
MAX_PLACED = 1_000_000


class Capacity(TypedDict):
    pod: str
    count: int
    # How many each node takes, for those that take any.
    nodes: dict[str, int]
    # By reason, commonest first: on how many of those nodes it ends there, and on how many of the others.
    runsOut: dict[str, int]
    ruledOut: dict[str, int]
    unsupported: str | None
    gaps: list[str]


def count_copies(
    scheduler: SchedulingCycle, pod: api.Pod, tell: Callable[[str], None], dividing: bool = True
) -> Capacity:
    """Raises PluginError. `dividing` allows the shortcut, which gives the same answer."""
    found = Capacity(pod=name_of(pod), count=0, nodes={}, runsOut={}, ruledOut={}, unsupported=None, gaps=[])
    if reason := answers.unsupported(scheduler, pod):
        found["unsupported"] = reason
        return found
    framework, info = scheduler.frameworks[pod.spec.scheduler_name], scheduler.shapes.info(pod)
    nodes, plan = framework.nodes, framework.plan(info.shape)
    changing = [step for step in plan.filters if not _is_steady(*step, nodes)]
    fits = framework.totals(info.shape) > -np.inf
    ruled_out = _reasons(framework, info.shape, ~fits)
    match changing:
        case [(ResourcesFit(), tuple(asks))] if dividing and not nodes.nominations.by_node:
            counts, runs_out = _divide(framework, asks, fits)
        case _:
            counts = _fill(scheduler, framework, info, tell)
            runs_out, ruled_out = (
                _reasons(framework, info.shape, side) for side in (counts > 0, counts == 0)
            )
    taken = {nodes.infos[row].name: int(counts[row]) for row in nodes.by_name() if counts[row]}
    found["count"], found["nodes"] = sum(taken.values()), taken
    found["runsOut"], found["ruledOut"] = _ranked(runs_out), _ranked(ruled_out)
    if scheduler.gangs.pod_groups.gang_of(info.shape):
        _check_gang(scheduler, info, found)
    return found


def _check_gang(scheduler: SchedulingCycle, pod: PodInfo, found: Capacity) -> None:
    """Fewer than a gang lacks would not start."""
    try:
        group = scheduler.gangs.pod_groups.state_of(pod.shape, counting=True)
        if group is None or not 0 < found["count"] < group.lacking:
            return
        reason = f"gang {group.gang} needs {group.lacking} pods at once, and only {found['count']} fit"
    except Unplaceable as missing:
        reason = str(missing)
    if taking := len(found["nodes"]):
        found["ruledOut"] = {reason: taking, **found["ruledOut"]}
    found["count"], found["nodes"], found["runsOut"] = 0, {}, {}


def _is_steady(plugin: Filter[Any], need: Any, nodes: NodeTable) -> bool:
    """Whether a filter's answers stay the same as copies of the pod are placed."""
    if isinstance(plugin, DevicesFit):
        return not need.is_fraction and bool(np.isinf(nodes.index(Devices).whole(ALL)).all())
    return plugin.reads is Reads.NODE


def _divide(framework: Framework, asks: Asks, fits: Mask) -> tuple[Mask, Counter[str]]:
    """Where only resources get used up, a node's count is its free amount over the request."""
    each = {reason: framework.nodes.resource(name).free // amount for reason, name, amount in asks}
    counts = np.min([*each.values()], axis=0) * fits
    return counts, Counter({reason: int((fits & (most == counts)).sum()) for reason, most in each.items()})


def _fill(
    scheduler: SchedulingCycle, framework: Framework, pod: PodInfo, tell: Callable[[str], None]
) -> Mask:
    nodes = framework.nodes
    counts = np.zeros(len(nodes.infos), np.int64)
    for number in range(MAX_PLACED):
        if isinstance(node := framework.choose(pod.shape), NoFit):
            break
        scheduler.cache.place(f"one-more-{number}", scheduler.as_placed(pod, node, nodes), node)
        counts[nodes.row_of(node)] += 1
        if number % 1000 == 999:
            tell(f"{number + 1:,} fit so far")
    return counts


def _reasons(framework: Framework, pod: Shape, rows: Mask) -> Counter[str]:
    found: Counter[str] = Counter()
    for rejection in framework.rejections(pod):
        found[rejection.reason] += int((rejection.rows & rows).sum())
    return found


def _ranked(reasons: Counter[str]) -> dict[str, int]:
    return dict(sorted((+reasons).items(), key=lambda each: (-each[1], each[0])))
