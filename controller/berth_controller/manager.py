"""Which reconciler runs on which object, and what follows from the outcome. No I/O."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from berth import api
from berth.client.watching import Change
from berth.errors import AlreadyExists, BerthError, Conflict, NotFound
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_controller.plan import Plan, Reconciler
from berth_controller.state import State
from berth_controller.work_queue import Key, WorkQueue


@dataclass
class Task:
    """One run of one reconciler. Whoever makes the plan's writes adds their errors."""

    key: Key
    subject: Object
    plan: Plan
    errors: list[BerthError] = field(default_factory=list)

    @property
    def refusal(self) -> BerthError | None:
        """An error other than a lost race, after which the winner's write is only still to be seen."""
        return next((e for e in self.errors if not isinstance(e, Conflict | NotFound | AlreadyExists)), None)

    def events(self, now: float) -> Iterator[api.Event]:
        found = [("Normal", *note) for note in self.plan.notes]
        found += [("Warning", *note) for note in self.plan.warnings]
        if self.errors:
            reason = "FailedCreate" if self.plan.create else "FailedSync"
            found = [("Warning", reason, str(self.refusal))] if self.refusal else []
        return (objects.event(self.subject, self.key[0], *each, now) for each in found)


class Manager:
    """What one leader has to do. The caller keeps `state` up to date."""

    def __init__(self, reconcilers: Sequence[Reconciler], state: State) -> None:
        self.queue = WorkQueue()
        self._reconcilers = {reconciler.name: reconciler for reconciler in reconcilers}
        self._state = state

    def enqueue(self, change: Change) -> None:
        """Queue what a change affects. If reconcilers raise, the others are still asked first."""
        faults = {}
        for name, reconciler in self._reconcilers.items():
            try:
                for uid in reconciler.affected(change, self._state):
                    self.queue.add((name, uid))
            except Exception as fault:
                faults[name] = fault
        if faults:
            raise ExceptionGroup(
                f"{', '.join(faults)} failed on a change to {objects.name_of(change.object)}",
                [*faults.values()],
            )

    def reconcile(self, key: Key, now: float) -> Task | None:
        """None if the object is gone."""
        if (subject := self._state.by_uid.get(key[1])) is None:
            self.queue.succeeded(key)
            return None
        return Task(key, subject, self._reconcilers[key[0]].reconcile(subject, self._state, now))

    def conclude(self, task: Task, now: float) -> None:
        if task.plan.again_at:
            self.queue.add_at(task.key, task.plan.again_at)
        if task.errors:
            self.queue.failed(task.key, now)
        else:
            self.queue.succeeded(task.key)
