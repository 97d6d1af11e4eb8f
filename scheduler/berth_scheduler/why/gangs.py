"""What a pod's gang adds to the answer about the pod."""

from __future__ import annotations

from typing import NamedTuple, TypedDict

from berth_scheduler.core import gangs
from berth_scheduler.core.entries import Entry
from berth_scheduler.core.gang_trials import Trial
from berth_scheduler.core.placer import Advice, Placer
from berth_scheduler.core.plugin import Unplaceable
from berth_scheduler.core.pods import PodInfo
from berth_scheduler.core.scheduler import Scheduler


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


def examine(scheduler: Scheduler, pod: PodInfo) -> Finding | None:
    """None if the pod is placed like any other. Leaves the cache as it was. Raises PluginError."""
    cache, uid = scheduler.cache, pod.pod.metadata.uid
    if cache.placed(uid):  # Since the question was asked.
        return None
    try:
        muster = scheduler.gangs.rosters.muster(pod.shape, counting=True)
    except Unplaceable as reason:
        return Finding(None, f"It belongs to a gang, and {reason}.", str(reason))
    if muster is None:
        return None
    others = [each for each in muster.waiting if each.uid != uid]
    own = scheduler.queue.entries.get(uid) or Entry(uid, pod, age=0, nominated="")
    if own not in muster.waiting:
        muster = muster._replace(waiting=[*others, own])
    placers = {name: Placer(cache.nodes, each.profile, seed=0) for name, each in scheduler.placers.items()}

    def hold(entry: Entry, node: str, _: Advice) -> None:
        cache.place(entry.uid, scheduler.as_placed(entry.info, node, cache.nodes), node)

    trial = Trial(muster, cache, placers, hold, release=lambda entry: cache.release(entry.uid))
    with cache.quiet():
        try:
            trial.run()
        finally:
            trial.undo()
    counts = Counts(
        name=str(muster.gang),
        minMember=muster.minimum,
        placed=muster.minimum - muster.lacking,
        waiting=len(muster.waiting),
        fit=len(trial.nodes),
    )
    state = "Its gang {name} needs {minMember} pods: {placed} have nodes, and {waiting} wait".format(**counts)
    if muster.is_binding:
        return Finding(counts, f"Its gang {muster.gang} is being bound.")
    if len(muster.waiting) < muster.lacking:
        short = muster.lacking - len(muster.waiting)
        return Finding(counts, f"{state}. It takes {short} more, ungated.", gangs.too_few(muster))
    if not trial.is_whole:
        note = f"{state}, of which only {counts['fit']} fit at once. For the next: {trial.obstacle}"
        return Finding(counts, note, gangs.no_room(muster, trial.obstacle))
    victims = sum(map(len, trial.victims.values()))
    cost = f", by preempting {victims} pod(s)" if victims else ""
    return Finding(counts, f"{state}. Enough of them fit{cost}.", node=trial.nodes.get(own, ""))
