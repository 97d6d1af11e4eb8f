"""The scheduler's core, on a `Store`."""

import dataclasses
from collections.abc import Iterator, Sequence
from operator import attrgetter

from berth import api
from berth.client.watching import Change
from berth.errors import BerthError
from berth_scheduler.core import ExtenderResult, Profile, Scheduler, actions, outcomes
from berth_scheduler.plugins.volumes import VolumeReserve
from berth_sim.store import Store, Watch

# Seconds. Longer than any backoff in the scheduling queue.
_LONGEST_PAUSE = 100


def without_side_effects(profiles: Sequence[Profile], seed: int | None = None) -> list[Profile]:
    """The profiles without extenders, permit plugins or users' reserve plugins, and with ties seeded."""
    return [
        dataclasses.replace(
            each,
            extenders=(),
            permit=(),
            reserve=[plugin for plugin in each.reserve if isinstance(plugin, VolumeReserve)],
            seed=(each.seed or 0) if seed is None else seed,
        )
        for each in profiles
    ]


def listing(store: Store) -> Iterator[Change]:
    """All that a scheduler watches. By name, so that the order within a dump can't change an answer."""
    for kind in Scheduler.KINDS:
        found = sorted(store.everywhere(kind), key=attrgetter("metadata.namespace", "metadata.name"))
        yield from (Change("ADDED", obj) for obj in found)


class SchedulerHost:
    """Carries out the core's actions at once. Volumes that it picks stay booked, and are never bound."""

    def __init__(self, store: Store, profiles: Sequence[Profile]) -> None:
        self.core = Scheduler(profiles, keeps_scores=False, wall_clock=lambda: store.now)
        self.core.observe(listing(store), store.now)
        # By UID.
        self.preempted: dict[str, api.Pod] = {}
        # Why the latest attempt that ended in an error did so.
        self.error = ""
        self._store = store
        self._watch = Watch(store, Scheduler.KINDS)
        # The core's clock runs ahead of the store's, so that scheduler backoff takes no simulated time.
        self._ahead = 0

    def run(self) -> bool:
        """Try every pod that has cause to be tried. Returns whether any was bound or preempted."""
        self._ahead += _LONGEST_PAUSE
        return self.run_due()

    def run_due(self) -> bool:
        """Like `run`, but without skipping backoff. Call it again at `core.next_due()`."""
        core, now, progress = self.core, self._store.now + self._ahead, False
        core.observe(self._watch.take(), now)
        while (due := core.next_actions(now)) is not None:
            for action in due:
                progress |= self._carry_out(action, now)
            # The core need not see a run of plain binds until it ends.
            if not (due and isinstance(due[0], actions.BindPod)):
                core.observe(self._watch.take(), now)
        return progress

    def bind(self, action: actions.BindPod) -> None:
        self._store.bind(action.binding())

    def _carry_out(self, action: actions.Action, now: float) -> bool:
        """Returns whether a pod was bound or preempted."""
        store = self._store
        match action:
            case actions.BindPod():
                try:
                    self.bind(action)
                    return True
                except BerthError as error:
                    self.core.handle(outcomes.BindRefused(action.pod.metadata.uid, str(error)), now)
            case actions.BindGang(parts):
                return sum(self._carry_out(bind, now) for part in parts for bind in part) > 0
            case actions.Report(updates):
                for update in updates:
                    if update.failure and update.failure.reason == "SchedulerError":
                        self.error = update.failure.message
                # Nothing here reads a pending pod's condition, so only nominations are stored.
                for update in updates if isinstance(action, actions.Nominate) else ():
                    store.put_status(update.write(store.now))
                # Do not acknowledge message-only reports, or the core would send more: each change could
                # reword the whole backlog's messages.
                if not action.message_only:
                    self.core.handle(outcomes.Done(action), now)
            case actions.Evict(evictions):
                for eviction in evictions:
                    self.preempted[eviction.victim.metadata.uid] = eviction.victim
                    store.put_status(eviction.mark(store.now))
                    store.delete(eviction.deletion())
                self.core.handle(outcomes.Done(action), now)
                return True
            case actions.AskExtenders():
                self.core.handle(outcomes.ExtendersAnswered(action, ExtenderResult()), now)
        return False
