"""Tries a gang's pods on the cache itself, in such a way that it can all be taken back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from berth_scheduler.core import remedies
from berth_scheduler.core.cache import Cache
from berth_scheduler.core.entries import Entry
from berth_scheduler.core.placer import NO_ADVICE, Advice, NoFit, Placer
from berth_scheduler.core.plugin import ClusterEvent
from berth_scheduler.core.pods import PodInfo, Shape
from berth_scheduler.core.rosters import Muster

# A trial is one step of the leader's, and a search for victims takes milliseconds.
_MOST_PREEMPTORS = 500


class Trial:
    """Use it while the cache is quiet. `hold` books a pod's room, and `release` undoes that."""

    def __init__(
        self,
        muster: Muster,
        cache: Cache,
        placers: Mapping[str, Placer],
        hold: Callable[[Entry, str, Advice], None],
        release: Callable[[Entry], object],
        advice: Mapping[str, Advice] = {},
    ) -> None:
        self.nodes: dict[Entry, str] = {}
        # The pods that would have to go, by the pod that they make room for.
        self.victims: dict[Entry, dict[str, tuple[str, PodInfo]]] = {}
        # Why the first pod that was left over fitted nowhere, and what might help any of them.
        self.obstacle = ""
        self.wakes_on = ClusterEvent.NONE
        # Whether room is already being made for a pod that was left over.
        self.awaits_victims = False
        self._muster, self._cache, self._placers = muster, cache, placers
        self._hold, self._release, self._advice = hold, release, advice

    @property
    def is_whole(self) -> bool:
        return len(self.nodes) >= self._muster.lacking

    def run(self) -> None:
        """Whatever it raises, `undo` takes back what it has done."""
        # Those with a node held go first and straight there. To count each one's room against all the others
        # would take quadratic time.
        left = sorted(self._muster.waiting, key=lambda entry: not entry.nomination)
        for entry in left:
            self._cache.drop_nomination(entry.uid)
        # Again after any progress, since a pod may need another of the gang beside it.
        while len(rest := self._round(left, preempting=False)) < len(left):
            left = rest
        self._round(left, preempting=True)

    def undo(self) -> None:
        for entry in reversed(self.nodes):
            self._release(entry)
        for entry in self._muster.waiting:
            if entry.nomination:
                self._cache.nominate(entry.uid, entry.info, entry.nomination)
        for victims in self.victims.values():
            for uid, (node, info) in victims.items():
                self._cache.place(uid, info, node)

    def _round(self, entries: Sequence[Entry], preempting: bool) -> list[Entry]:
        """Returns those that got no node."""
        left, hopeless = [], set[Shape]()
        if not preempting:
            self.obstacle = ""
        for entry in entries:
            is_due = not self.is_whole and (entry.nomination or entry.info.shape not in hopeless)
            if not (is_due and self._place(entry, preempting)):
                left.append(entry)
                hopeless.add(entry.info.shape)
        return left

    def _place(self, entry: Entry, preempting: bool) -> bool:
        placer = self._placers[entry.info.shape.spec.scheduler_name]
        advice = self._advice.get(entry.uid, NO_ADVICE)
        shape, row = entry.info.shape, placer.nodes.row_of(entry.nomination)
        is_held = row is not None and placer.fits(shape, entry.uid, row, advice)
        choice = entry.nomination if is_held else placer.choose(shape, entry.uid, advice)
        if isinstance(choice, NoFit):
            self.obstacle = self.obstacle or choice.message
            self.wakes_on |= choice.wakes_on
            if not preempting or not (choice := self._preempt(entry, placer, advice)):
                return False
        self.nodes[entry] = choice
        self._hold(entry, choice, advice)
        return True

    def _preempt(self, entry: Entry, placer: Placer, advice: Advice) -> str:
        row = placer.nodes.row_of(entry.nomination)
        if row is not None and any(pod.shape.terminating for pod in placer.nodes.infos[row].pods.values()):
            self.awaits_victims = True
        if self.awaits_victims or len(self.victims) == _MOST_PREEMPTORS:
            return ""
        remedy = remedies.find(placer, entry.info, advice)
        uids = [victim.metadata.uid for victim in remedy.victims]
        if not remedy.node or {*uids} & {*self._muster.bound, *(each.uid for each in self.nodes)}:
            return ""
        self.victims[entry] = {uid: placed for uid in uids if (placed := self._cache.placed(uid))}
        for uid in uids:
            self._cache.release(uid)
        return remedy.node
