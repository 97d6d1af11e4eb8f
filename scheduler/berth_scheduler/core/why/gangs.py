"""What a pod's gang adds to the answer about the pod."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

from berth.machinery.objects import name_of
from berth_scheduler.core.algorithm.runtime import ExtenderResult, Framework
from berth_scheduler.core.cycle import SchedulingCycle
from berth_scheduler.core.gangs import checks, scheduling
from berth_scheduler.core.gangs.trial import QUICK_SECONDS, GangTrial, rehearse
from berth_scheduler.core.queue.entries import QueuedPod
from berth_scheduler.framework import Unplaceable
from berth_scheduler.framework.steps import Steps, finish


class Counts(TypedDict):
    name: str
    minMember: int
    # The pods that count already, those that could be placed, and how many of those fit at once.
    placed: int
    waiting: int
    fit: int


class Finding(NamedTuple):
    counts: Counts | None
    note: str
    # The scheduler's message, if the gang can't be placed; and else where the pod would go with it.
    message: str = ""
    node: str = ""
    victims: Sequence[str] = ()


def examine(scheduler: SchedulingCycle, own: QueuedPod) -> Steps[Finding | None]:
    """None if the pod is placed like any other. Leaves the cache as it was. Raises PluginError."""
    yield
    cache, uid = scheduler.cache, own.uid
    if cache.placed(uid):  # Since the question was asked.
        return None
    try:
        group = scheduler.gangs.pod_groups.state_of(own.info.shape, counting=True)
    except Unplaceable as reason:
        return Finding(None, f"It belongs to a gang, and {reason}.", str(reason))
    if group is None:
        return None
    others = [each for each in group.waiting if each.uid != uid]
    if own not in group.waiting:
        group = group._replace(waiting=[*others, own])
    frameworks = {
        name: Framework(cache.nodes, each.profile, seed=0) for name, each in scheduler.frameworks.items()
    }

    def hold(entry: QueuedPod, node: str, _: ExtenderResult) -> None:
        cache.place(entry.uid, scheduler.as_placed(entry.info, node, cache.nodes), node)

    external = scheduler.sharing.restrict_gang(group.waiting, group.lacking, group.gang, {})
    short_of = checks.lacking_resources(group, scheduler.gangs.pod_groups.object_of(group.gang).spec, cache)
    trial = GangTrial(group, cache, frameworks, hold, lambda entry: cache.release(entry.uid), external)
    try:
        is_over = trial.advance(QUICK_SECONDS)
    finally:
        finish(trial.undo())
    if not is_over:
        trial = yield from rehearse(group, cache, frameworks, scheduler.shapes, external)
    counts = Counts(
        name=str(group.gang),
        minMember=group.minimum,
        placed=group.minimum - group.lacking,
        waiting=len(group.waiting),
        fit=len(trial.nodes),
    )
    state = "Its gang {name} needs {minMember} pods: {placed} have nodes, and {waiting} wait".format(**counts)
    if group.is_binding:
        return Finding(counts, f"Its gang {group.gang} is being bound.")
    if len(group.waiting) < group.lacking:
        short = group.lacking - len(group.waiting)
        return Finding(counts, f"{state}. It takes {short} more, ungated.", scheduling.too_few(group))
    if not trial.has_minimum:
        note = f"{state}, of which only {counts['fit']} fit at once. For the next: {trial.obstacle}"
        return Finding(counts, note, scheduling.no_room(group, trial.obstacle))
    if short_of:
        lack = f"waits until the nodes have its minResources free. They lack: {short_of}."
        return Finding(counts, f"{state}. It {lack}", f"gang {group.gang} {lack}")
    victims = sorted(name_of(info.pod) for each in trial.victims.values() for _, info in each.values())
    cost = f", by preempting {len(victims)} pod(s)" if victims else ""
    return Finding(counts, f"{state}. Enough of them fit{cost}.", "", trial.nodes.get(own, ""), victims)
